#include "gateway/bridge/publishing.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/bridge/frame.h"

enum { RUN_MAX = 256, PATIENCE_MS = 10000, IN_TRANSIT_MS = 60000 };

struct address_key {
    uint8_t bytes[16];
};

struct published {
    struct alder_cid cid;
    uint64_t at_ms;
};

struct run {
    struct job job;
    struct publishing *publishing; /* The worker reads its caller and its inbox, which stay as they are meanwhile. */
    struct slice rest;
    size_t taken;
    bool has_last;
    struct alder_cid last;
    struct address_key address;
    ARRAY_OF(struct alder_error) failures;
};

static struct address_key key_of(const char *address)
{
    struct address_key key;
    crypto_generichash(key.bytes, sizeof key.bytes, (const uint8_t *)address, strlen(address), NULL, 0);
    return key;
}

void publishing_init(struct publishing *publishing, struct client *client)
{
    publishing->client = client;
    map_init(&publishing->last, sizeof(struct address_key), sizeof(struct published), &client->hub->random);
}

const struct alder_cid *publishing_last(const struct publishing *publishing, const char *address)
{
    if (publishing->last.count == 0)
        return NULL;
    struct address_key key = key_of(address);
    const struct published *last = map_get(&publishing->last, &key);
    return last ? &last->cid : NULL;
}

void publishing_tick(struct publishing *publishing)
{
    struct map *published = &publishing->last;
    uint64_t now_ms = uv_now(publishing->client->hub->loop);
    for (size_t i = published->count; i-- > 0;) {
        struct address_key key = *(const struct address_key *)map_key_at(published, i);
        if (((const struct published *)map_value_at(published, i))->at_ms + IN_TRANSIT_MS <= now_ms)
            map_remove(published, &key);
    }
}

static void note(struct run *run, const struct alder_error *cause)
{
    struct alder_error *slot = ARRAY_PUSH(&run->failures);
    if (slot)
        *slot = *cause;
}

static bool is_like(const struct frame *frame, const struct frame *first)
{
    return frame->type == FRAME_PUBLISH && strcmp(frame->address, first->address) == 0 &&
           (!frame->token || (first->token && strcmp(frame->token, first->token) == 0));
}

static enum alder_status add(struct run *run, struct alder_publisher *publisher, const struct frame *frame,
                             struct alder_error *err)
{
    struct alder_message message = {
        .size = sizeof message,
        .payload = frame->payload,
        .as = caller_identity(&run->publishing->client->caller),
        .headers = frame->headers.items,
        .header_count = frame->headers.count,
        .ttl_ms = run->publishing->client->hub->options.bus_ttl_ms,
    };
    return alder_publisher_add(publisher, &message, true, err);
}

/* A frame that cannot be added is left to start the next run, where its error is reported. */
static size_t add_followers(struct run *run, struct alder_publisher *publisher, const struct frame *first)
{
    size_t added = 0;
    for (struct slice after = run->rest, json; added < RUN_MAX - 1 && prefixed_next(&after, &json); added++) {
        struct frame frame;
        bool fits = frame_read(&frame, json, NULL) == ALDER_OK && is_like(&frame, first) &&
                    add(run, publisher, &frame, NULL) == ALDER_OK;
        frame_free(&frame);
        if (!fits)
            break;
        run->rest = after;
    }
    return added;
}

static enum alder_status publish(struct run *run, const struct frame *first, struct alder_error *err)
{
    struct hub *hub = run->publishing->client->hub;
    char *topic;
    TRY(admit_topic(&hub->admission, &run->publishing->client->caller, ACCESS_WRITE, first->address, &topic, err));
    struct alder_publisher *publisher = NULL;
    enum alder_status status = alder_publisher_open(&publisher, hub->options.node, topic, NULL, err);
    if (status == ALDER_OK)
        status = add(run, publisher, first, err);
    if (status == ALDER_OK)
        run->taken += add_followers(run, publisher, first);
    run->address = key_of(first->address);
    int patience_ms = PATIENCE_MS;
    for (size_t i = 0; status == ALDER_OK && i < run->taken; i++) {
        enum alder_status result = alder_publisher_next(publisher, &run->last, patience_ms, err);
        health_note(&hub->health, result);
        run->has_last |= result == ALDER_OK;
        if (result != ALDER_OK)
            note(run, err);
        if (result == ALDER_TIMEOUT)
            patience_ms = 0;
    }
    alder_publisher_close(publisher);
    alder_free(topic);
    return status;
}

static void run_job(struct job *job)
{
    struct run *run = CONTAINER_OF(job, struct run, job);
    struct slice json = {0};
    prefixed_next(&run->rest, &json);
    run->taken = 1;
    struct frame first;
    struct alder_error err;
    if (frame_read(&first, json, &err) != ALDER_OK || publish(run, &first, &err) != ALDER_OK)
        note(run, &err);
    frame_free(&first);
}

static void after_job(struct job *job)
{
    struct run *run = CONTAINER_OF(job, struct run, job);
    struct publishing *publishing = run->publishing;
    for (size_t i = 0; i < run->failures.count; i++)
        client_put_error(publishing->client, &run->failures.items[i]);
    struct published *last = run->has_last ? map_put(&publishing->last, &run->address) : NULL;
    if (last)
        *last = (struct published){run->last, uv_now(publishing->client->hub->loop)};
    publishing->client->hub->metrics[METRIC_FRAMES] += run->taken;
    wire_consume(&publishing->client->wire, run->rest);
    publishing->client->busy = false;
    client_wake(publishing->client);
    free(run->failures.items);
    free(run);
}

enum alder_status publishing_start(struct publishing *publishing, struct alder_error *err)
{
    struct run *run = malloc(sizeof *run);
    if (!run)
        return error_no_memory(err);
    *run = (struct run){.job = {.run = run_job, .done = after_job},
                        .publishing = publishing,
                        .rest = wire_frames(&publishing->client->wire)};
    publishing->client->busy = true;
    workers_submit(&publishing->client->hub->writers, &run->job);
    return ALDER_OK;
}
