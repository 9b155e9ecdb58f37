/* Following topics as server-sent events. The request is parked whenever there is nothing to send. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "gateway/access/admit.h"
#include "gateway/follower.h"
#include "gateway/http/routes.h"
#include "gateway/http/server.h"

enum { BATCH_BYTES = 64 << 10, BLOCK_BYTES = 1 << 10, HEARTBEAT_MS = 15000 };

static const char START[] = "start";

struct feed {
    struct request *request;
    const char *topic, *filter;
    bool pattern;
    char from[ALDER_BOOKMARK_TEXT_SIZE];
    char first_id[ALDER_BOOKMARK_TEXT_SIZE]; /* The same, with a position in place of "now". */
    struct job job;
    struct alder_error failure; /* The job's. */
    struct follower *follower;  /* NULL once nothing more will come. */
    struct buffer unsent;
    size_t sent;
};

static void format(struct follower_batch *batch, const struct alder_event *event)
{
    static const char *const openings[] = {[ALDER_EVENT] = "data: ",
                                           [ALDER_WITHDRAWN] = "event: withdrawn\ndata: ",
                                           [ALDER_FORK] = "event: fork\ndata: ",
                                           [ALDER_GAP] = "event: gap\ndata: ",
                                           [ALDER_CAUGHT_UP] = "event: caught-up\ndata: {}"};
    if (event->kind > ALDER_CAUGHT_UP)
        return;
    if (event->kind == ALDER_EVENT && event->arrival > 0) {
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
    json_put_event(&batch->text, event, &batch->cache);
    buffer_append_text(&batch->text, "\n\n");
}

static void free_feed(void *context)
{
    struct feed *feed = context;
    follower_close(feed->follower);
    buffer_free(&feed->unsent);
    free(feed);
}

static void on_failed(void *context, const struct alder_error *cause)
{
    struct feed *feed = context;
    if (!feed->request->streams) {
        request_fail(feed->request, cause);
        free_feed(feed);
        return;
    }
    request_put_failure_event(&feed->unsent, cause->message);
    follower_close(feed->follower);
    feed->follower = NULL;
    request_unpark(feed->request);
}

static void end(struct feed *feed, const char *why)
{
    struct alder_error cause;
    error_set(&cause, ALDER_INTERRUPTED, "%s", why);
    on_failed(feed, &cause);
}

static void on_hurry(struct request *request)
{
    struct feed *feed = request->holder;
    if (!feed->follower)
        return;
    if (request->cut) {
        end(feed, request->cut->why);
        return;
    }
    /* Keeps proxies from timing out, and finds a client that has vanished. */
    buffer_append_text(&feed->unsent, ":\n\n");
    request_unpark(request);
}

static ssize_t on_writable(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct feed *feed = context;
    struct request *request = feed->request;
    if (feed->unsent.failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t len = feed->unsent.len - feed->sent < room ? feed->unsent.len - feed->sent : room;
    if (len > 0) {
        memcpy(out, feed->unsent.data + feed->sent, len);
        feed->sent += len;
        return (ssize_t)len;
    }
    if (!feed->follower)
        return MHD_CONTENT_READER_END_OF_STREAM;
    buffer_free(&feed->unsent);
    feed->sent = 0;
    request_park(request, on_hurry, feed);
    request_hurry_in(request, HEARTBEAT_MS);
    follower_pull(feed->follower);
    return 0;
}

/* With an id before any event, a client that loses the connection at once still knows where it was. */
static void put_opening(struct buffer *out, const struct feed *feed)
{
    buffer_append_text(out, ":\nretry: 1000\nid: ");
    buffer_append_text(out, feed->first_id);
    buffer_append_text(out, "\n\n");
}

static void on_opened(void *context)
{
    struct feed *feed = context;
    struct request *request = feed->request;
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, on_writable, feed, free_feed);
    if (!response) {
        end(feed, "out of memory");
        return;
    }
    request->streams = true; /* From here on, the response owns the feed. */
    put_opening(&feed->unsent, feed);
    MHD_add_response_header(response, "X-Accel-Buffering", "no");
    request_respond(request, MHD_HTTP_OK, "text/event-stream", response);
}

static void on_batch(void *context, struct slice batch)
{
    struct feed *feed = context;
    if (batch.len == 0)
        return;
    buffer_append(&feed->unsent, batch.data, batch.len);
    request_unpark(feed->request);
}

static const struct follower_port PORT = {format, BATCH_BYTES, on_opened, on_batch, on_failed};

static void subscribe(struct feed *feed)
{
    struct request *request = feed->request;
    if (server_turns_away(request)) {
        free(feed);
        return;
    }
    struct follower_options options = {
        .port = &PORT,
        .context = feed,
        .caller = &request->caller,
        .topic = feed->topic,
        .pattern = feed->pattern,
        .from = strcmp(feed->from, START) == 0 ? NULL : feed->from,
        .filter = feed->filter,
    };
    if (follower_open(&feed->follower, request->gateway, &options, &feed->failure) == ALDER_OK)
        request_park(request, on_hurry, feed);
    else
        on_failed(feed, &feed->failure);
}

static void find_now(struct job *job)
{
    struct feed *feed = CONTAINER_OF(job, struct feed, job);
    const struct request *request = feed->request;
    char *topic = NULL;
    enum alder_status status = ALDER_OK;
    if (!feed->pattern)
        status = admit_topic(request->gateway, &request->caller, ACCESS_READ, feed->topic, &topic, &feed->failure);
    if (status == ALDER_OK)
        status = alder_position_now(request->gateway->options.node, topic, feed->first_id, &feed->failure);
    feed->failure.status = status;
    alder_free(topic);
}

static void on_now_found(struct job *job)
{
    struct feed *feed = CONTAINER_OF(job, struct feed, job);
    struct request *request = feed->request;
    /* The server passes over a request that is with a worker when it ends those whose token is gone. */
    if (!tokens_still_admit(&request->gateway->tokens, &request->caller))
        error_set(&feed->failure, ALDER_REJECTED, "a valid token is needed now");
    if (feed->failure.status != ALDER_OK) {
        on_failed(feed, &feed->failure);
        return;
    }
    put_opening(&request->answer, feed); /* In case it is turned away. */
    subscribe(feed);
}

static enum alder_status follow(struct request *request, const char *topic, bool pattern, struct alder_error *err)
{
    const char *filter;
    TRY(request_query_filter(&filter, request, err));
    const char *last = request_header(request, "Last-Event-ID");
    const char *given = last && last[0] ? last : request_query(request, "from");
    struct slice from = json_trim(slice_from_text(given ? given : START));
    if (from.len == 0 || from.len >= ALDER_BOOKMARK_TEXT_SIZE)
        return error_set(err, ALDER_INVALID, "from must be 'start', 'now', or an event's id or cursor");
    struct feed *feed = malloc(sizeof *feed);
    if (!feed)
        return error_no_memory(err);
    *feed = (struct feed){.request = request,
                          .topic = topic,
                          .filter = filter,
                          .pattern = pattern,
                          .job = {.run = find_now, .done = on_now_found}};
    memcpy(feed->from, from.data, from.len);
    memcpy(feed->first_id, from.data, from.len); /* It is sent only once the subscription has taken it. */
    if (strcasecmp(feed->from, "now") != 0) {
        subscribe(feed);
        return ALDER_OK;
    }
    request_park(request, NULL, NULL);
    workers_submit(&request->gateway->readers, &feed->job);
    return ALDER_OK;
}

enum alder_status route_events_of_topic(struct request *request, struct alder_error *err)
{
    return follow(request, request->argument, false, err);
}

enum alder_status route_events_of_pattern(struct request *request, struct alder_error *err)
{
    const char *pattern = request_query(request, "pattern");
    return follow(request, pattern ? pattern : "#", true, err);
}
