/* Publishing. Messages are numbered within a random session, which the store records, so a host that is given a message
 * again after a take-over answers with the first CID. */
#include <sodium.h>
#include <stdlib.h>

#include "event/event.h"
#include "node/client/calls.h"
#include "node/client/content.h"
#include "node/client/options.h"
#include "node/client/state.h"
#include "node/client/window.h"

enum { HELD_BYTES_MAX = 64 << 10, ID_SIZE_MAX = 1024 };

struct alder_publisher {
    struct topic_ref topic;
    uint64_t session;
    struct alder_publisher_options options;
    struct buffer headers; /* The adding thread's. */

    pthread_mutex_t mutex;
    struct channel channel;
    struct window window;
    size_t held_bytes; /* Added since the socket was last tried. */
    bool flush_due;    /* A FLUSH is to follow the window's frames. */
};

static struct control_message opening(const struct alder_publisher *publisher)
{
    struct control_message message = message_about(CONTROL_PUBLISH_TO, &publisher->topic);
    message.session = publisher->session;
    message.linger_ms = publisher->options.linger_ms;
    message.stops = publisher->options.stops_at_conflict != 0;
    return message;
}

static void restore(void *context)
{
    struct alder_publisher *publisher = context;
    struct control_message message = opening(publisher);
    stream_queue(&publisher->channel.stream, &message);
    window_rewind(&publisher->window);
    publisher->channel.more_to_send = window_unsent(&publisher->window).len > 0;
    publisher->flush_due = publisher->options.linger_ms > 0;
}

/* Frames go to the socket straight from the window. A channel that fails here is down, which the collector finds. */
static void push(struct alder_publisher *publisher)
{
    struct channel *channel = &publisher->channel;
    publisher->held_bytes = 0;
    if (stream_flush(&channel->stream, NULL) == ALDER_OK && stream_unsent(&channel->stream) == 0)
        publisher->window.sent += stream_send(&channel->stream, window_unsent(&publisher->window));
    channel->more_to_send = window_unsent(&publisher->window).len > 0;
    if (publisher->flush_due && !channel->more_to_send) {
        stream_queue(&channel->stream, &(struct control_message){.type = CONTROL_FLUSH});
        publisher->flush_due = false;
    }
    channel_flush(channel, NULL);
}

static enum alder_status open_publisher(struct alder_publisher **out, struct alder_node *node,
                                        const struct topic_ref *topic, struct alder_publisher_options options,
                                        uint64_t deadline_ms, struct alder_error *err)
{
    struct alder_publisher *publisher = calloc(1, sizeof *publisher);
    if (!publisher)
        return error_no_memory(err);
    *publisher = (struct alder_publisher){.topic = *topic, .options = options};
    pthread_mutex_init(&publisher->mutex, NULL);
    while (publisher->session == 0)
        randombytes_buf(&publisher->session, sizeof publisher->session);
    struct control_message answer;
    enum alder_status status = channel_open(&publisher->channel, node, err);
    if (status == ALDER_OK)
        status = channel_call(&publisher->channel, opening(publisher), &answer, deadline_ms, err);
    if (status != ALDER_OK) {
        alder_publisher_close(publisher);
        return status;
    }
    publisher->channel.restore = restore;
    publisher->channel.context = publisher;
    *out = publisher;
    return ALDER_OK;
}

enum alder_status alder_publisher_open(struct alder_publisher **out, struct alder_node *node, const char *topic,
                                       const struct alder_publisher_options *options, struct alder_error *err)
{
    struct alder_publisher_options chosen;
    struct topic_ref ref;
    TRY(OPTIONS_READ(&chosen, options, err));
    TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(alder_start(node, err));
    return open_publisher(out, node, &ref, chosen, MOMENT_NEVER, err);
}

void alder_publisher_close(struct alder_publisher *publisher)
{
    if (!publisher)
        return;
    channel_close(&publisher->channel);
    window_free(&publisher->window);
    buffer_free(&publisher->headers);
    pthread_mutex_destroy(&publisher->mutex);
    free(publisher);
}

static enum alder_status check_draft(const struct control_draft *draft, struct alder_error *err)
{
    if (draft->key.len > ID_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "id is %zu bytes, over the limit of %d", draft->key.len, ID_SIZE_MAX);
    if (draft->ttl_ms > OBJECT_NUMBER_MAX)
        return error_set(err, ALDER_LIMIT, "ttl is over the limit of 2^53 milliseconds");
    struct event content = {.payload = draft->payload, .subject = draft->subject, .headers = draft->headers};
    enum alder_status status = event_check_content(&content, err);
    return status == ALDER_MALFORMED ? error_wrap(err, ALDER_INVALID, "message") : status;
}

static enum alder_status make_draft(struct control_draft *draft, struct alder_publisher *publisher,
                                    const struct alder_message *given, struct alder_error *err)
{
    struct alder_message message;
    const struct identity *author;
    TRY(OPTIONS_READ(&message, given, err));
    TRY(node_identity(publisher->channel.node, message.as, &author, err));
    TRY(content_encode_headers(&publisher->headers, message.headers, message.header_count, err));
    *draft = (struct control_draft){
        .author = author->id,
        .subject = slice_from_text(message.subject),
        .headers = buffer_view(&publisher->headers),
        .key = slice_from_text(message.id),
        .ttl_ms = message.ttl_ms,
    };
    if (message.parent)
        memcpy(draft->parent.bytes, message.parent->bytes, CID_SIZE);
    TRY(content_slice(&draft->payload, message.payload, err));
    return check_draft(draft, err);
}

enum alder_status alder_publisher_add(struct alder_publisher *publisher, const struct alder_message *message, bool more,
                                      struct alder_error *err)
{
    struct control_draft draft;
    TRY(make_draft(&draft, publisher, message, err));
    pthread_mutex_lock(&publisher->mutex);
    enum alder_status status = window_add(&publisher->window, &draft, err);
    if (status == ALDER_OK)
        publisher->held_bytes += publisher->window.slots.items[publisher->window.slots.count - 1].frame_size;
    if (!more || status == ALDER_BUSY ? publisher->held_bytes > 0 : publisher->held_bytes >= HELD_BYTES_MAX)
        push(publisher);
    pthread_mutex_unlock(&publisher->mutex);
    return status;
}

enum alder_status alder_publisher_flush(struct alder_publisher *publisher, struct alder_error *err)
{
    (void)err;
    pthread_mutex_lock(&publisher->mutex);
    publisher->flush_due = publisher->options.linger_ms > 0;
    push(publisher);
    pthread_mutex_unlock(&publisher->mutex);
    return ALDER_OK;
}

/* Takes every answer that has come, and sends what there is room for. Fails only with ALDER_INTERRUPTED. */
static enum alder_status exchange(struct alder_publisher *publisher, uint64_t deadline_ms, struct alder_error *err)
{
    struct control_message answer;
    struct alder_error cause;
    enum alder_status status;
    while ((status = channel_next(&publisher->channel, &answer, deadline_ms, &cause)) == ALDER_OK)
        window_answer(&publisher->window, &answer);
    if (status == ALDER_INTERRUPTED)
        return error_set(err, status, "%s", cause.message);
    if (status == ALDER_END) {
        push(publisher);
    } else {
        error_wrap(&cause, ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
        window_fail_unanswered(&publisher->window, &cause);
    }
    return ALDER_OK;
}

/* As window_collect. */
static enum alder_status collect(struct alder_publisher *publisher, struct cid *cid, uint64_t deadline_ms,
                                 struct alder_error *err)
{
    if (publisher->held_bytes > 0)
        push(publisher);
    enum alder_status status = window_collect(&publisher->window, cid, err);
    if (status != ALDER_TIMEOUT && status != ALDER_END)
        return status;
    /* Also with nothing outstanding, since a host that has gone leaves the descriptor readable until it is replaced. */
    enum alder_status exchanged = exchange(publisher, deadline_ms, err);
    enum alder_status again = window_collect(&publisher->window, cid, err);
    return again == ALDER_TIMEOUT && exchanged != ALDER_OK ? exchanged : again;
}

static enum alder_status await_result(struct alder_publisher *publisher, struct alder_cid *cid, uint64_t deadline_ms,
                                      struct alder_error *err)
{
    struct alder_node *node = publisher->channel.node;
    for (;;) {
        struct cid published;
        pthread_mutex_lock(&publisher->mutex);
        enum alder_status status = collect(publisher, &published, deadline_ms, err);
        pthread_mutex_unlock(&publisher->mutex);
        if (status == ALDER_OK && cid)
            memcpy(cid->bytes, published.bytes, CID_SIZE);
        if (status != ALDER_TIMEOUT)
            return status;
        TRY(node_wait(node, publisher->channel.poll_fd, deadline_ms, err));
    }
}

enum alder_status alder_publisher_next(struct alder_publisher *publisher, struct alder_cid *cid, int timeout_ms,
                                       struct alder_error *err)
{
    return await_result(publisher, cid, node_deadline_ms(publisher->channel.node, timeout_ms), err);
}

size_t alder_publisher_requests_kept(struct alder_publisher *publisher)
{
    pthread_mutex_lock(&publisher->mutex);
    size_t kept = publisher->window.requests_kept;
    pthread_mutex_unlock(&publisher->mutex);
    return kept;
}

int alder_publisher_fd(const struct alder_publisher *publisher)
{
    return publisher->channel.poll_fd;
}

static struct alder_publisher *take_idle_at(struct alder_node *node, size_t index)
{
    struct alder_publisher *publisher = node->idle_publishers[index];
    array_remove(node->idle_publishers, &node->idle_publisher_count, sizeof(struct alder_publisher *), index, 1);
    return publisher;
}

/* NULL if there is none for the topic. */
static struct alder_publisher *take_idle(struct alder_node *node, const struct cid *topic)
{
    struct alder_publisher *publisher = NULL;
    pthread_mutex_lock(&node->mutex);
    for (size_t i = node->idle_publisher_count; !publisher && i-- > 0;)
        if (cid_equal(&node->idle_publishers[i]->topic.id, topic))
            publisher = take_idle_at(node, i);
    pthread_mutex_unlock(&node->mutex);
    return publisher;
}

static void keep_idle(struct alder_node *node, struct alder_publisher *publisher)
{
    pthread_mutex_lock(&node->mutex);
    struct alder_publisher *oldest = node->idle_publisher_count == IDLE_HANDLES_MAX ? take_idle_at(node, 0) : NULL;
    node->idle_publishers[node->idle_publisher_count++] = publisher;
    pthread_mutex_unlock(&node->mutex);
    alder_publisher_close(oldest);
}

enum alder_status alder_publish(struct alder_node *node, const char *topic, const struct alder_message *message,
                                int timeout_ms, struct alder_cid *cid, struct alder_error *err)
{
    uint64_t deadline_ms = node_deadline_ms(node, timeout_ms), open_by_ms = node_answer_deadline_ms(node, timeout_ms);
    struct topic_ref ref;
    TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(call_start(node, open_by_ms, err));
    struct alder_publisher *publisher = take_idle(node, &ref.id);
    if (!publisher)
        TRY(open_publisher(&publisher, node, &ref, (struct alder_publisher_options){0}, open_by_ms, err));
    enum alder_status status = alder_publisher_add(publisher, message, false, err);
    if (status == ALDER_OK)
        status = await_result(publisher, cid, deadline_ms, err);
    if (status == ALDER_TIMEOUT && alder_publisher_requests_kept(publisher) > 0)
        error_set(err, status, "no publisher has answered yet; the request is kept, and offered until one does");
    if (status == ALDER_TIMEOUT || status == ALDER_INTERRUPTED)
        alder_publisher_close(publisher);
    else
        keep_idle(node, publisher);
    return status;
}
