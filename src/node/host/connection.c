#include "node/host/connection.h"

#include <stdlib.h>

enum {
    /* Of one conduit, and of one process. The library holds its frames back long before either. */
    BACKLOG_MAX = 4 * CONTROL_FRAME_MAX,
    ALL_BACKLOGS_MAX = 1 << 30,
};

struct connection *connection_new(struct parts *parts, int fd)
{
    struct connection *connection = calloc(1, sizeof *connection);
    struct caller *process = connection ? caller_new(&parts->engine->callers, NULL, &connection->stream, 0) : NULL;
    if (!process || uv_poll_init(&parts->engine->loop, &connection->poll, fd) != 0) {
        if (process)
            caller_free(process);
        free(connection);
        return NULL;
    }
    connection->parts = parts;
    connection->stream.fd = fd;
    connection->poll.data = connection;
    connection->process = connection->last = process;
    map_init(&connection->callers, sizeof(uint32_t), sizeof(struct caller *), &parts->engine->random);
    return connection;
}

/* False if the frame has to wait. */
static bool run_frame(struct parts *parts, struct caller *caller, struct slice frames, size_t *size)
{
    struct control_message message;
    struct alder_error err;
    if (caller->answer_serial != 0)
        return false;
    enum alder_status status = control_decode(&message, size, frames, &err);
    bool is_call = status == ALDER_OK && message.call;
    if (status == ALDER_OK)
        status = operations_run(parts, caller, &message, &err);
    caller->stalled = status == ALDER_END;
    if (caller->stalled)
        return false;
    caller_end_operation(caller, is_call, status, &err);
    stream_note_taken(caller->stream, caller->conduit, &caller->used, *size);
    return true;
}

void connection_serve_backlog(struct parts *parts, struct caller *caller)
{
    joined_take_back_lost_join(&parts->topics, caller);
    size_t size, waiting = byte_queue_view(&caller->backlog).len;
    for (struct slice rest; (rest = byte_queue_view(&caller->backlog)).len > 0;
         byte_queue_drop(&caller->backlog, size)) {
        size = rest.len;
        if (!caller->has_failed && !run_frame(parts, caller, rest, &size))
            break;
        caller->process->all_backlogs -= size;
    }
    if (waiting == 0 || byte_queue_view(&caller->backlog).len < waiting)
        caller_review(caller);
}

static void close_caller(struct parts *parts, struct caller *caller, bool tries_backlog)
{
    caller->is_closing = true;
    if (tries_backlog)
        connection_serve_backlog(parts, caller);
    caller->process->all_backlogs -= byte_queue_view(&caller->backlog).len;
    operations_close_caller(parts, caller);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void connection_close(struct connection *connection, bool tries_backlogs)
{
    for (size_t i = 0; i < connection->callers.count; i++)
        close_caller(connection->parts, map_object_at(&connection->callers, i), tries_backlogs);
    close_caller(connection->parts, connection->process, false);
    map_free(&connection->callers);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    stream_close(&connection->stream);
}

/* Says so to the handle and to the operator. What the handle was waiting for ends, and its backlog is dropped. */
static void refuse(struct connection *connection, struct caller *caller)
{
    struct alder_error cause;
    error_set(&cause, ALDER_NO_MEMORY, "the node is out of memory");
    caller_fail(caller, false, &cause);
    waits_forget(&connection->parts->waits, caller);
    connection_serve_backlog(connection->parts, caller);
    notice_queue_add(&connection->parts->engine->notices, "attached", NULL,
                     "a handle of an attached process was turned away, since the node is out of memory");
}

static void take_frame(struct connection *connection, struct caller *caller, struct slice frame)
{
    size_t size, waiting = byte_queue_view(&caller->backlog).len;
    if (waiting > 0 || !run_frame(connection->parts, caller, frame, &size)) {
        if (waiting > BACKLOG_MAX || caller->process->all_backlogs > ALL_BACKLOGS_MAX ||
            !buffer_reserve(&caller->backlog.buffer, frame.len)) {
            refuse(connection, caller);
            return;
        }
        buffer_append(&caller->backlog.buffer, frame.data, frame.len);
        caller->process->all_backlogs += frame.len;
    }
    if (!caller->is_busy && (caller->stalled || caller->answer_serial != 0))
        caller_review(caller);
}

/* A conduit's first frame opens it. NULL if it is not open. With no memory even for that, the process is refused. */
static struct caller *caller_of(struct connection *connection, const struct stream_item *item)
{
    if (connection->last->conduit == item->conduit)
        return connection->last;
    struct caller *process = connection->process;
    struct caller **slot = item->conduit == 0 ? &process : map_get(&connection->callers, &item->conduit);
    if (slot)
        return connection->last = *slot;
    if (item->kind < STREAM_FRAME)
        return NULL;
    slot = map_put(&connection->callers, &item->conduit);
    if (slot && (*slot = caller_new(process->callers, process, &connection->stream, item->conduit)))
        return connection->last = *slot;
    map_remove(&connection->callers, &item->conduit);
    refuse(connection, process);
    return NULL;
}

static void take_item(struct connection *connection, const struct stream_item *item)
{
    struct caller *caller = caller_of(connection, item);
    if (!caller)
        return;
    if (item->kind == STREAM_TAKEN) {
        caller->untaken -= min_size(caller->untaken, STREAM_TAKEN_SIZE);
    } else if (item->kind == STREAM_CLOSE && caller != connection->process) {
        connection->last = connection->process;
        map_remove(&connection->callers, &item->conduit);
        close_caller(connection->parts, caller, true);
    } else if (item->kind == STREAM_LOST && !caller->has_failed) {
        refuse(connection, caller);
    } else if (item->kind == STREAM_FRAME && !caller->has_failed) {
        take_frame(connection, caller, item->frame);
    }
}

void connection_serve(struct connection *connection)
{
    struct stream_item item;
    struct alder_error err;
    enum alder_status status = ALDER_END;
    while (!connection->process->has_failed && (status = stream_next(&connection->stream, &item, &err)) == ALDER_OK) {
        take_item(connection, &item);
        stream_pop(&connection->stream);
    }
    if (status != ALDER_OK && status != ALDER_END)
        caller_fail(connection->process, false, &err);
}

static void on_ready(uv_poll_t *poll, int code, int events)
{
    struct connection *connection = poll->data;
    struct alder_error err;
    engine_want_turn(connection->parts->engine);
    if (code == 0 && !(events & UV_READABLE))
        return;
    /* After an error libuv polls no more, and what the process wrote before it went is still to be read. */
    enum alder_status status;
    while ((status = stream_read(&connection->stream, &err)) == ALDER_OK && code < 0)
        continue;
    connection->has_input = true;
    connection->stream.ended |= code < 0;
    if (status != ALDER_OK && status != ALDER_END)
        refuse(connection, connection->process);
}

bool connection_flush(struct connection *connection, bool reads)
{
    if (stream_flush(&connection->stream, NULL) != ALDER_OK || connection->process->has_failed ||
        connection->stream.ended)
        return false;
    connection->unsent = stream_unsent(&connection->stream);
    int events = (reads && connection->unsent <= CALLER_UNSENT_MAX ? UV_READABLE : 0) |
                 (connection->unsent > 0 ? UV_WRITABLE : 0);
    if (events != connection->polled)
        uv_poll_start(&connection->poll, events, on_ready);
    connection->polled = events;
    return true;
}
