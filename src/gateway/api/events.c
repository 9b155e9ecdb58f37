/* Following topics as server-sent events. The request is parked whenever there is nothing to send. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "gateway/api/handlers.h"
#include "gateway/shared/follower.h"

enum { BATCH_BYTES = 64 << 10, BLOCK_BYTES = 1 << 10, HEARTBEAT_MS = 15000 };

enum { FORM_EVENTS, FORM_STATE };

static const char START[] = "start";

struct event_stream {
    struct request *request;
    const char *topic, *filter;
    bool pattern, of_state;
    const char *group; /* With in_hand_max, for a worker. */
    uint64_t in_hand_max;
    char from[ALDER_BOOKMARK_TEXT_SIZE];
    char first_id[ALDER_BOOKMARK_TEXT_SIZE]; /* The same, with a position in place of "now". */
    struct job job;
    struct alder_error failure; /* The job's. */
    struct follower *follower;  /* NULL once nothing more will come. */
    struct output unsent;
};

static void format(struct follower_batch *batch, const struct alder_event *event)
{
    static const char *const openings[] = {[ALDER_EVENT] = "data: ",
                                           [ALDER_WITHDRAWN] = "event: withdrawn\ndata: ",
                                           [ALDER_FORK] = "event: fork\ndata: ",
                                           [ALDER_GAP] = "event: gap\ndata: ",
                                           [ALDER_CAUGHT_UP] = "event: caught-up\ndata: {}",
                                           [ALDER_DELETED] = "event: deleted\ndata: ",
                                           [ALDER_EXPIRED] = "event: expired\ndata: ",
                                           [ALDER_NO_VALUE] = "event: unset\ndata: "};
    if (event->kind == ALDER_EVENT && event->arrival > 0 && batch->form != FORM_STATE) {
        char id[ALDER_BOOKMARK_TEXT_SIZE];
        if (batch->pattern) /* A bookmark is a place in one topic. */
            alder_event_cursor(id, event);
        else
            alder_event_bookmark(id, event, batch->from);
        buffer_append_text(&batch->text, "id: ");
        buffer_append_text(&batch->text, id);
        buffer_append_text(&batch->text, "\n");
    }
    buffer_append_text(&batch->text, openings[event->kind]);
    if (event->kind == ALDER_EVENT && event->payload.len >= PAYLOAD_SHARED_MIN) {
        json_put_open(&batch->text, NULL, '{');
        json_put_event_head(&batch->text, event, &batch->cache);
        buffer_append_byte(&batch->text, ',');
        follower_share(batch, batch->text.len, event, json_put_payload);
        json_put_close(&batch->text, '}');
    } else {
        json_put_event(&batch->text, event, &batch->cache);
    }
    buffer_append_text(&batch->text, "\n\n");
}

static void free_stream(void *context)
{
    struct event_stream *stream = context;
    follower_close(stream->follower);
    output_free(&stream->unsent);
    free(stream);
}

static void on_failed(void *context, const struct alder_error *cause)
{
    struct event_stream *stream = context;
    if (!stream->request->streams) {
        request_fail(stream->request, cause);
        free_stream(stream);
        return;
    }
    request_put_failure_event(&stream->unsent.own, cause->message);
    follower_close(stream->follower);
    stream->follower = NULL;
    request_unpark(stream->request);
}

static void end(struct event_stream *stream, const char *why)
{
    struct alder_error cause;
    error_set(&cause, ALDER_INTERRUPTED, "%s", why);
    on_failed(stream, &cause);
}

static void on_hurry(struct request *request)
{
    struct event_stream *stream = request->holder;
    if (!stream->follower)
        return;
    if (request->cut) {
        end(stream, request->cut->why);
        return;
    }
    /* Keeps proxies from timing out, and finds a client that has vanished. */
    buffer_append_text(&stream->unsent.own, ":\n\n");
    request_unpark(request);
}

struct room {
    char *at;
    size_t left;
};

static size_t fill_room(void *context, struct slice bytes)
{
    struct room *room = context;
    size_t len = min_size(bytes.len, room->left);
    memcpy(room->at, bytes.data, len);
    *room = (struct room){room->at + len, room->left - len};
    return len;
}

static void on_loaded(struct payload_waiter *waiter)
{
    request_unpark(CONTAINER_OF(waiter, struct event_stream, unsent.waiter)->request);
}

static ssize_t on_writable(void *context, uint64_t position, char *out, size_t size)
{
    (void)position;
    struct event_stream *stream = context;
    struct room room = {out, size};
    enum alder_status status = output_send(&stream->unsent, fill_room, &room);
    if (room.left < size)
        return (ssize_t)(size - room.left);
    if (status != ALDER_OK && (status != ALDER_BUSY || !stream->follower))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!stream->follower)
        return MHD_CONTENT_READER_END_OF_STREAM;
    request_park(stream->request, on_hurry, stream);
    request_hurry_in(stream->request, HEARTBEAT_MS);
    if (status == ALDER_BUSY)
        output_await(&stream->unsent);
    else
        follower_pull(stream->follower);
    return 0;
}

/* With an id before any event, a client that loses the connection at once still knows where it was. */
static void put_opening(struct buffer *out, const struct event_stream *stream)
{
    if (stream->of_state) { /* It has no place to resume from, so a client starts afresh with each connection. */
        buffer_append_text(out, ":\nretry: 1000\nevent: snapshot\ndata: {}\n\n");
        return;
    }
    buffer_append_text(out, ":\nretry: 1000\nid: ");
    buffer_append_text(out, stream->first_id);
    buffer_append_text(out, "\n\n");
}

static void on_opened(void *context)
{
    struct event_stream *stream = context;
    struct request *request = stream->request;
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, on_writable, stream, free_stream);
    if (!response) {
        error_no_memory(&stream->failure);
        on_failed(stream, &stream->failure);
        return;
    }
    request->streams = true; /* From here on, the response owns the stream. */
    put_opening(&stream->unsent.own, stream);
    MHD_add_response_header(response, "X-Accel-Buffering", "no");
    request_respond(request, MHD_HTTP_OK, "text/event-stream", response);
}

static void on_batch(void *context, struct spliced batch)
{
    struct event_stream *stream = context;
    if (batch.before.len == 0)
        return;
    output_append(&stream->unsent, batch);
    request_unpark(stream->request);
}

static const struct follower_port PORT = {format, BATCH_BYTES, on_opened, on_batch, on_failed};

static void subscribe(struct event_stream *stream)
{
    struct request *request = stream->request;
    if (request_turn_away(request)) {
        free(stream);
        return;
    }
    struct follower_options options = {
        .port = &PORT,
        .context = stream,
        .caller = &request->caller,
        .topic = stream->topic,
        .pattern = stream->pattern,
        .of_state = stream->of_state,
        .form = stream->of_state ? FORM_STATE : FORM_EVENTS,
        .from = strcmp(stream->from, START) == 0 ? NULL : stream->from,
        .filter = stream->filter,
        .group = stream->group,
        .in_hand_max = stream->in_hand_max,
    };
    if (follower_open(&stream->follower, request->hub, &options, &stream->failure) == ALDER_OK)
        request_park(request, on_hurry, stream);
    else
        on_failed(stream, &stream->failure);
}

static void find_now(struct job *job)
{
    struct event_stream *stream = CONTAINER_OF(job, struct event_stream, job);
    const struct request *request = stream->request;
    char *topic = NULL;
    enum alder_status status = ALDER_OK;
    if (!stream->pattern)
        status = admit_topic(&request->hub->admission, &request->caller, ACCESS_READ, stream->topic, &topic,
                             &stream->failure);
    if (status == ALDER_OK)
        status = alder_position_now(request->hub->options.node, topic, stream->first_id, &stream->failure);
    stream->failure.status = status;
    alder_free(topic);
}

static void on_now_found(struct job *job)
{
    struct event_stream *stream = CONTAINER_OF(job, struct event_stream, job);
    struct request *request = stream->request;
    /* The server passes over a request that is with a worker when it ends those whose token is gone. */
    if (!tokens_still_admit(&request->hub->admission.tokens, &request->caller))
        error_set(&stream->failure, ALDER_REJECTED, "a valid token is needed now");
    if (stream->failure.status != ALDER_OK) {
        on_failed(stream, &stream->failure);
        return;
    }
    put_opening(&request->answer, stream); /* In case it is turned away. */
    subscribe(stream);
}

static enum alder_status follow(struct request *request, const char *topic, bool pattern, const char *group,
                                struct alder_error *err)
{
    uint64_t in_hand_max = group ? 1 : 0;
    if (group)
        TRY(request_query_count(&in_hand_max, request, "window", 1, ALDER_SHARED_MAX, err));
    const char *filter;
    TRY(request_query_filter(&filter, request, err));
    const char *last = group ? NULL : request_header(request, "Last-Event-ID"); /* A group has its own place. */
    const char *given = last && last[0] ? last : request_query(request, "from");
    struct slice from = json_trim(slice_from_text(given ? given : START));
    if (from.len == 0 || from.len >= ALDER_BOOKMARK_TEXT_SIZE)
        return error_set(err, ALDER_INVALID, "from must be 'start', 'now', or an event's id or cursor");
    struct event_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return error_no_memory(err);
    *stream = (struct event_stream){.request = request,
                                    .topic = topic,
                                    .filter = filter,
                                    .pattern = pattern,
                                    .group = group,
                                    .in_hand_max = in_hand_max,
                                    .unsent.waiter.loaded = on_loaded,
                                    .job = {.run = find_now, .done = on_now_found}};
    memcpy(stream->from, from.data, from.len);
    memcpy(stream->first_id, from.data, from.len); /* It is sent only once the subscription has taken it. */
    if (strcasecmp(stream->from, "now") != 0) {
        subscribe(stream);
        return ALDER_OK;
    }
    request_park(request, NULL, NULL);
    workers_submit(&request->hub->readers, &stream->job);
    return ALDER_OK;
}

enum alder_status route_events_of_topic(struct request *request, struct alder_error *err)
{
    return follow(request, request->argument, false, NULL, err);
}

enum alder_status route_events_for_worker(struct request *request, struct alder_error *err)
{
    const char *group = request_query(request, "group");
    return group ? follow(request, request->argument, false, group, err)
                 : error_set(err, ALDER_INVALID, "a worker needs a group");
}

enum alder_status route_events_of_pattern(struct request *request, struct alder_error *err)
{
    const char *pattern = request_query(request, "pattern");
    return follow(request, pattern ? pattern : "#", true, NULL, err);
}

enum alder_status route_events_of_state(struct request *request, struct alder_error *err)
{
    const char *filter;
    TRY(request_query_filter(&filter, request, err));
    struct event_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return error_no_memory(err);
    *stream = (struct event_stream){.request = request,
                                    .topic = request->argument,
                                    .filter = filter,
                                    .of_state = true,
                                    .unsent.waiter.loaded = on_loaded};
    subscribe(stream);
    return ALDER_OK;
}
