#include "node/client/pipeline/pipeline.h"

#include <sodium.h>
#include <stdlib.h>

enum { HELD_BYTES_MAX = 64 << 10 };

static struct control_message opening(const struct alder_publisher *publisher)
{
    struct control_message message = message_about(CONTROL_PUBLISH_TO, &publisher->topic);
    message.session = publisher->session;
    message.linger_ms = publisher->options.linger_ms;
    message.stops = publisher->options.stops_at_failure != 0;
    return message;
}

static void restore(void *context)
{
    struct alder_publisher *publisher = context;
    conduit_post(&publisher->conduit, opening(publisher), NULL);
    /* What had left was perhaps flushed, and is not to linger a second time. */
    publisher->flush_due |= publisher->options.linger_ms > 0 && publisher->window.sent > 0;
    window_rewind(&publisher->window);
}

enum alder_status pipeline_open(struct alder_publisher **out, struct uplink *uplink, const struct topic_ref *topic,
                                struct alder_publisher_options options, struct alder_error *err)
{
    struct alder_publisher *publisher = malloc(sizeof *publisher);
    if (!publisher)
        return error_no_memory(err);
    *publisher = (struct alder_publisher){.topic = *topic, .options = options, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (conduit_open_alone(&publisher->conduit, uplink, err) != ALDER_OK) {
        free(publisher);
        return ALDER_NO_MEMORY;
    }
    while (publisher->session == 0)
        randombytes_buf(&publisher->session, sizeof publisher->session);
    publisher->conduit.restore = restore;
    publisher->conduit.context = publisher;
    *out = publisher;
    return ALDER_OK;
}

enum alder_status pipeline_join(struct alder_publisher *publisher, struct alder_error *err)
{
    return conduit_call(&publisher->conduit, opening(publisher), MOMENT_NEVER, err);
}

void alder_publisher_close(struct alder_publisher *publisher)
{
    if (!publisher)
        return;
    conduit_close(&publisher->conduit);
    window_free(&publisher->window);
    buffer_free(&publisher->headers);
    pthread_mutex_destroy(&publisher->mutex);
    free(publisher);
}

static bool awaits_answers(const struct alder_publisher *publisher)
{
    return publisher->window.settled < publisher->window.slots.count;
}

/* An interrupt ends the wait for the results, and not the messages. */
static void fail_unanswered(struct alder_publisher *publisher, struct alder_error *cause)
{
    if (cause->status == ALDER_INTERRUPTED)
        return;
    error_wrap(cause, ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
    window_fail_unanswered(&publisher->window, cause);
    handle_wake(publisher->conduit.outlet.handle);
}

static void push(struct alder_publisher *publisher)
{
    struct conduit *conduit = &publisher->conduit;
    struct alder_error cause;
    publisher->held_bytes = 0;
    if (!awaits_answers(publisher))
        return;
    if (conduit_enter(conduit, 0, &cause) != ALDER_OK) {
        fail_unanswered(publisher, &cause);
        return;
    }
    for (struct slice piece; (piece = window_unsent(&publisher->window)).len > 0; publisher->window.sent += piece.len)
        if (!uplink_send(conduit->uplink, &conduit->outlet, piece, true))
            return;
    if (publisher->flush_due)
        conduit_post(conduit, (struct control_message){.type = CONTROL_FLUSH}, NULL);
    publisher->flush_due = false;
}

enum alder_status pipeline_add(struct alder_publisher *publisher, const struct control_draft *draft, bool more,
                               struct alder_error *err)
{
    SCOPED_LOCK(&publisher->mutex);
    enum alder_status status = window_add(&publisher->window, draft, err);
    if (status == ALDER_OK)
        publisher->held_bytes += publisher->window.slots.items[publisher->window.slots.count - 1].frame_size;
    if (!more || status == ALDER_BUSY ? publisher->held_bytes > 0 : publisher->held_bytes >= HELD_BYTES_MAX)
        push(publisher);
    return status;
}

enum alder_status alder_publisher_flush(struct alder_publisher *publisher, struct alder_error *err)
{
    (void)err;
    SCOPED_LOCK(&publisher->mutex);
    publisher->flush_due = publisher->options.linger_ms > 0 && awaits_answers(publisher);
    push(publisher);
    return ALDER_OK;
}

/* As window_collect. If the result is not known yet, it takes every answer that has come. */
static enum alder_status collect(struct alder_publisher *publisher, struct cid *cid, uint64_t deadline_ms,
                                 struct alder_error *err)
{
    SCOPED_LOCK(&publisher->mutex);
    if (publisher->held_bytes > 0)
        push(publisher);
    enum alder_status status = window_collect(&publisher->window, cid, err);
    if (status != ALDER_TIMEOUT)
        return status;
    struct control_message answer;
    struct alder_error cause;
    while ((status = conduit_next(&publisher->conduit, &answer, deadline_ms, &cause)) == ALDER_OK)
        window_answer(&publisher->window, &answer);
    if (status == ALDER_END)
        push(publisher);
    else
        fail_unanswered(publisher, &cause);
    return window_collect(&publisher->window, cid, err);
}

enum alder_status pipeline_next(struct alder_publisher *publisher, struct alder_cid *cid, uint64_t deadline_ms,
                                struct alder_error *err)
{
    for (;;) {
        struct cid published;
        enum alder_status status = collect(publisher, &published, deadline_ms, err);
        if (status == ALDER_OK && cid)
            memcpy(cid->bytes, published.bytes, CID_SIZE);
        if (status == ALDER_TIMEOUT)
            TRY(handle_wait(publisher->conduit.outlet.handle, deadline_ms, err));
        else if (status != ALDER_END || handle_wait(publisher->conduit.outlet.handle, 0, NULL) != ALDER_OK)
            return status;
    }
}

size_t alder_publisher_requests_kept(struct alder_publisher *publisher)
{
    SCOPED_LOCK(&publisher->mutex);
    return publisher->window.requests_kept;
}

bool alder_publisher_request_id(struct alder_publisher *publisher, size_t index, struct alder_cid *id)
{
    SCOPED_LOCK(&publisher->mutex);
    const struct window *window = &publisher->window;
    if (index >= window->slots.count - window->collected)
        return false;
    const struct window_slot *slot = &window->slots.items[window->collected + index];
    if (slot->answered || !slot->request_kept)
        return false;
    memcpy(id->bytes, slot->cid.bytes, CID_SIZE);
    return true;
}

void idle_publishers_free(struct idle_publishers *idle)
{
    while (idle->count > 0)
        alder_publisher_close(idle->items[--idle->count]);
    pthread_mutex_destroy(&idle->mutex);
}

static struct alder_publisher *take_at(struct idle_publishers *idle, size_t index)
{
    struct alder_publisher *publisher = idle->items[index];
    array_remove(idle->items, &idle->count, sizeof(struct alder_publisher *), index, 1);
    return publisher;
}

struct alder_publisher *idle_publishers_take(struct idle_publishers *idle, const struct cid *topic)
{
    SCOPED_LOCK(&idle->mutex);
    for (size_t i = idle->count; i-- > 0;)
        if (cid_equal(&idle->items[i]->topic.id, topic))
            return take_at(idle, i);
    return NULL;
}

void idle_publishers_keep(struct idle_publishers *idle, struct alder_publisher *publisher)
{
    SCOPED_LOCK(&idle->mutex);
    if (idle->count == IDLE_PUBLISHERS_MAX)
        alder_publisher_close(take_at(idle, 0));
    idle->items[idle->count++] = publisher;
}
