/* jetstream pub|sub ADDRESS: the same exchange as jetstream.mjs, through the NATS C client. */
#include <nats/nats.h>
#include <poll.h>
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

static void publish_lines(jsCtx *stream, const char *address)
{
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = "bench";
    config.Storage = js_FileStorage;
    must(js_AddStream(NULL, stream, &config, NULL, NULL));
    fprintf(stderr, "ready %s\n", address);

    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t len; (len = getline(&line, &capacity, stdin)) > 0;)
        must(js_PublishAsync(stream, "bench", line, (int)len - 1, NULL));
    free(line);
}

static void print_message(natsConnection *link, natsSubscription *subscription, natsMsg *message, void *count)
{
    (void)link;
    int pending = 0;
    fwrite(natsMsg_GetData(message), 1, (size_t)natsMsg_GetDataLength(message), stdout);
    putchar('\n');
    if (++*(uint64_t *)count % 256 == 0)
        must(natsMsg_Ack(message, NULL));
    natsMsg_Destroy(message);
    must(natsSubscription_GetPending(subscription, &pending, NULL));
    if (pending == 0)
        fflush(stdout);
}

static void print_lines(jsCtx *stream)
{
    static uint64_t count;
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.ManualAck = true;
    options.Config.Durable = "reader";
    options.Config.AckPolicy = js_AckAll;
    options.Config.MaxAckPending = 65536;
    natsSubscription *subscription = NULL;
    must(js_Subscribe(&subscription, stream, "bench", print_message, &count, NULL, &options, NULL));
    fputs("ready \n", stderr);
    poll(NULL, 0, -1);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    natsConnection *link = NULL;
    jsCtx *stream = NULL;
    jsOptions options;
    jsOptions_Init(&options);
    options.PublishAsync.ErrHandler = on_refusal;
    must(natsConnection_ConnectTo(&link, argv[2]));
    must(natsConnection_JetStream(&stream, link, &options));
    if (strcmp(argv[1], "pub") == 0)
        publish_lines(stream, argv[2]);
    else
        print_lines(stream);
    return 0;
}
