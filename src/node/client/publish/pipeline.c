#include "node/client/publish/pipeline.h"

#include <sodium.h>
#include <stdlib.h>

enum { HELD_BYTES_MAX = 64 << 10 };

static struct control_message opening(const struct pipeline *pipeline)
{
    struct control_message message = message_about(CONTROL_PUBLISH_TO, &pipeline->topic);
    message.session = pipeline->session;
    message.linger_ms = pipeline->options.linger_ms;
    message.stops = pipeline->options.stops_at_conflict != 0;
    return message;
}

static void restore(void *context)
{
    struct pipeline *pipeline = context;
    channel_post(&pipeline->channel, opening(pipeline), NULL);
    /* What had left was perhaps flushed, and is not to linger a second time. */
    pipeline->flush_due |= pipeline->options.linger_ms > 0 && pipeline->window.sent > 0;
    window_rewind(&pipeline->window);
}

enum alder_status pipeline_open(struct pipeline **out, struct uplink *uplink, const struct topic_ref *topic,
                                struct alder_publisher_options options, struct alder_error *err)
{
    struct alder_handle *handle;
    TRY(handle_open(&handle, uplink->attachment->handles, err));
    struct pipeline *pipeline = malloc(sizeof *pipeline);
    if (!pipeline) {
        handle_close(handle);
        return error_no_memory(err);
    }
    *pipeline = (struct pipeline){.topic = *topic, .options = options, .handle = handle};
    pthread_mutex_init(&pipeline->mutex, NULL);
    while (pipeline->session == 0)
        randombytes_buf(&pipeline->session, sizeof pipeline->session);
    channel_open(&pipeline->channel, uplink, handle);
    pipeline->channel.restore = restore;
    pipeline->channel.context = pipeline;
    *out = pipeline;
    return ALDER_OK;
}

enum alder_status pipeline_join(struct pipeline *pipeline, struct alder_error *err)
{
    return channel_call(&pipeline->channel, opening(pipeline), MOMENT_NEVER, err);
}

void pipeline_close(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    channel_close(&pipeline->channel);
    handle_close(pipeline->handle);
    window_free(&pipeline->window);
    buffer_free(&pipeline->headers);
    pthread_mutex_destroy(&pipeline->mutex);
    free(pipeline);
}

static bool awaits_answers(const struct pipeline *pipeline)
{
    return pipeline->window.settled < pipeline->window.slots.count;
}

/* An interrupt ends the wait for the results, and not the messages. */
static void fail_unanswered(struct pipeline *pipeline, struct alder_error *cause)
{
    if (cause->status == ALDER_INTERRUPTED)
        return;
    error_wrap(cause, ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
    window_fail_unanswered(&pipeline->window, cause);
    handle_wake(pipeline->handle);
}

static void push(struct pipeline *pipeline)
{
    struct channel *channel = &pipeline->channel;
    struct alder_error cause;
    pipeline->held_bytes = 0;
    if (!awaits_answers(pipeline))
        return;
    if (channel_enter(channel, 0, &cause) != ALDER_OK) {
        fail_unanswered(pipeline, &cause);
        return;
    }
    struct slice unsent = window_unsent(&pipeline->window);
    if (unsent.len > 0 && !uplink_send(channel->uplink, &channel->port, unsent, true))
        return;
    pipeline->window.sent += unsent.len;
    if (pipeline->flush_due)
        channel_post(channel, (struct control_message){.type = CONTROL_FLUSH}, NULL);
    pipeline->flush_due = false;
}

enum alder_status pipeline_add(struct pipeline *pipeline, const struct control_draft *draft, bool more,
                               struct alder_error *err)
{
    pthread_mutex_lock(&pipeline->mutex);
    enum alder_status status = window_add(&pipeline->window, draft, err);
    if (status == ALDER_OK)
        pipeline->held_bytes += pipeline->window.slots.items[pipeline->window.slots.count - 1].frame_size;
    if (!more || status == ALDER_BUSY ? pipeline->held_bytes > 0 : pipeline->held_bytes >= HELD_BYTES_MAX)
        push(pipeline);
    pthread_mutex_unlock(&pipeline->mutex);
    return status;
}

void pipeline_flush(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->mutex);
    pipeline->flush_due = pipeline->options.linger_ms > 0 && awaits_answers(pipeline);
    push(pipeline);
    pthread_mutex_unlock(&pipeline->mutex);
}

/* As window_collect. If the result is not known yet, it takes every answer that has come. */
static enum alder_status collect(struct pipeline *pipeline, struct cid *cid, uint64_t deadline_ms,
                                 struct alder_error *err)
{
    if (pipeline->held_bytes > 0)
        push(pipeline);
    enum alder_status status = window_collect(&pipeline->window, cid, err);
    if (status != ALDER_TIMEOUT)
        return status;
    struct control_message answer;
    struct alder_error cause;
    while ((status = channel_next(&pipeline->channel, &answer, deadline_ms, &cause)) == ALDER_OK)
        window_answer(&pipeline->window, &answer);
    if (status == ALDER_END)
        push(pipeline);
    else
        fail_unanswered(pipeline, &cause);
    return window_collect(&pipeline->window, cid, err);
}

enum alder_status pipeline_next(struct pipeline *pipeline, struct alder_cid *cid, uint64_t deadline_ms,
                                struct alder_error *err)
{
    for (;;) {
        struct cid published;
        pthread_mutex_lock(&pipeline->mutex);
        enum alder_status status = collect(pipeline, &published, deadline_ms, err);
        pthread_mutex_unlock(&pipeline->mutex);
        if (status == ALDER_OK && cid)
            memcpy(cid->bytes, published.bytes, CID_SIZE);
        if (status == ALDER_TIMEOUT)
            TRY(handle_wait(pipeline->handle, deadline_ms, err));
        else if (status != ALDER_END || handle_wait(pipeline->handle, 0, NULL) != ALDER_OK)
            return status;
    }
}

size_t pipeline_requests_kept(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->mutex);
    size_t kept = pipeline->window.requests_kept;
    pthread_mutex_unlock(&pipeline->mutex);
    return kept;
}

void idle_pipelines_init(struct idle_pipelines *idle)
{
    pthread_mutex_init(&idle->mutex, NULL);
}

void idle_pipelines_free(struct idle_pipelines *idle)
{
    while (idle->count > 0)
        pipeline_close(idle->items[--idle->count]);
    pthread_mutex_destroy(&idle->mutex);
}

static struct pipeline *take_at(struct idle_pipelines *idle, size_t index)
{
    struct pipeline *pipeline = idle->items[index];
    array_remove(idle->items, &idle->count, sizeof(struct pipeline *), index, 1);
    return pipeline;
}

struct pipeline *idle_pipelines_take(struct idle_pipelines *idle, const struct cid *topic)
{
    struct pipeline *pipeline = NULL;
    pthread_mutex_lock(&idle->mutex);
    for (size_t i = idle->count; !pipeline && i-- > 0;)
        if (cid_equal(&idle->items[i]->topic.id, topic))
            pipeline = take_at(idle, i);
    pthread_mutex_unlock(&idle->mutex);
    return pipeline;
}

void idle_pipelines_keep(struct idle_pipelines *idle, struct pipeline *pipeline)
{
    pthread_mutex_lock(&idle->mutex);
    struct pipeline *oldest = idle->count == IDLE_PIPELINES_MAX ? take_at(idle, 0) : NULL;
    idle->items[idle->count++] = pipeline;
    pthread_mutex_unlock(&idle->mutex);
    pipeline_close(oldest);
}
