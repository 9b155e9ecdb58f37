/* jetstream_kv ADDRESS WRITES SUBJECTS: puts 200-byte values under the keys in turn, and ends once all are
 * acknowledged. kvStore_Put waits for each answer, so this publishes to the bucket's subjects as it does, without
 * waiting. */
#include <nats/nats.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void must(natsStatus status)
{
    if (status == NATS_OK)
        return;
    nats_PrintLastErrorStack(stderr);
    exit(1);
}

static void on_refusal(jsCtx *stream, jsPubAckErr *refusal, void *context)
{
    (void)stream;
    (void)context;
    fprintf(stderr, "refused: %s\n", refusal->ErrText);
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long writes = strtol(argv[2], NULL, 10), subjects = strtol(argv[3], NULL, 10);
    natsConnection *link = NULL;
    jsCtx *stream = NULL;
    jsOptions options;
    jsOptions_Init(&options);
    options.PublishAsync.ErrHandler = on_refusal;
    options.PublishAsync.MaxPending = 32768;
    options.PublishAsync.StallWait = 60000;
    must(natsConnection_ConnectTo(&link, argv[1]));
    must(natsConnection_JetStream(&stream, link, &options));
    kvStore *bucket = NULL;
    kvConfig config;
    kvConfig_Init(&config);
    config.Bucket = "bench";
    config.StorageType = js_FileStorage;
    must(js_CreateKeyValue(&bucket, stream, &config));

    char value[200], subject[64];
    memset(value, 'x', sizeof value);
    for (long i = 0; i < writes; i++) {
        snprintf(subject, sizeof subject, "$KV.bench.item/%ld", i % subjects);
        must(js_PublishAsync(stream, subject, value, sizeof value, NULL));
    }
    must(js_PublishAsyncComplete(stream, NULL));
    kvEntry *last = NULL;
    must(kvStore_Get(&last, bucket, subject + strlen("$KV.bench.")));
    return kvEntry_Revision(last) != (uint64_t)writes;
}
