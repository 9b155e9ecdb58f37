#include "node/host/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "node/folder/lock.h"
#include "node/host/feeds.h"
#include "node/host/operations.h"
#include "node/host/publishing.h"
#include "node/host/state.h"
#include "node/host/topics.h"
#include "node/host/vetting.h"
#include "node/host/waits.h"

enum { ACCEPT_PAUSE_MS = 100 };

void connection_answer(struct connection *connection, struct control_message answer)
{
    answer.call = true;
    buffer_clear(&connection->answer);
    control_encode(&connection->answer, &answer);
}

void connection_answer_when_durable(struct connection *connection)
{
    struct overlay *overlay = core_overlay(connection->host->core);
    if (!overlay_is_empty(overlay))
        connection->answer_serial = overlay_written_serial(overlay);
}

struct connection *connection_find(struct host *host, uint32_t number)
{
    struct connections *connections = &host->connections;
    if (connections->last_found && connections->last_found->number == number)
        return connections->last_found;
    for (size_t i = 0; i < connections->all.count; i++)
        if (connections->all.items[i]->number == number)
            return connections->last_found = connections->all.items[i];
    return NULL;
}

static void fail(struct connection *connection, bool call, enum alder_status status, const char *cause)
{
    struct control_message failed = {
        .type = CONTROL_FAILED, .call = call, .status = (uint8_t)status, .text = slice_from_text(cause)};
    stream_queue(&connection->stream, &failed);
    buffer_free(&connection->answer);
    connection->answer_serial = 0;
    connection->awaits_purge = false;
    connection->join.state = JOIN_NONE;
    connection->closing |= !call;
}

static void send_answer_if_due(struct connection *connection)
{
    struct core *core = connection->host->core;
    if (connection->answer_serial > overlay_committed_serial(core_overlay(core)) ||
        (connection->awaits_purge && core_is_purging(core)))
        return;
    connection->answer_serial = 0;
    connection->awaits_purge = false;
    connection->join.state = JOIN_NONE;
    if (connection->answer.failed)
        fail(connection, true, ALDER_NO_MEMORY, "the node is out of memory");
    else if (connection->answer.len > 0)
        buffer_append(&connection->stream.out.buffer, connection->answer.data, connection->answer.len);
    buffer_free(&connection->answer);
}

/* False if there is no whole frame, or it has to wait. */
static bool take_frame(struct connection *connection)
{
    struct control_message message;
    struct alder_error err;
    enum alder_status status = stream_peek(&connection->stream, &message, &err);
    if (status != ALDER_OK) {
        if (status != ALDER_END)
            fail(connection, false, status, err.message);
        return false;
    }
    status = connection->answer_serial == 0 ? operation_run(connection, &message, &err) : ALDER_END;
    connection->stalled = status == ALDER_END;
    if (connection->stalled)
        return false;
    if (status != ALDER_OK) {
        fail(connection, message.call, status, err.message);
    } else if (message.call) {
        if (connection->answer.len == 0 && !connection->answer.failed)
            connection_answer(connection, (struct control_message){.type = CONTROL_DONE});
        send_answer_if_due(connection);
    } else {
        buffer_free(&connection->answer);
        connection->answer_serial = 0;
    }
    stream_pop(&connection->stream);
    return true;
}

void connections_serve(struct host *host)
{
    struct connections *connections = &host->connections;
    connections->stalls_may_end = false;
    for (size_t i = 0; i < connections->all.count && !connections->input_stopped; i++) {
        struct connection *connection = connections->all.items[i];
        topics_take_back_lost_join(connection);
        if (!connection->has_input && !connection->stalled)
            continue;
        connection->has_input = false;
        while (!connection->closing && take_frame(connection))
            continue;
        connection->closing |= connection->stream.ended;
    }
}

static void on_ready(uv_poll_t *poll, int code, int events)
{
    struct connection *connection = poll->data;
    struct alder_error err;
    host_want_turn(connection->host);
    if (code < 0 || (connection->stalled && (events & UV_DISCONNECT))) {
        connection->closing = true;
    } else if (events & UV_READABLE) {
        enum alder_status status = stream_read(&connection->stream, &err);
        connection->has_input = true;
        if (status != ALDER_OK && status != ALDER_END)
            fail(connection, false, status, err.message);
    }
}

static void poll_for_what_is_due(struct connection *connection)
{
    int events = connection->host->connections.input_stopped ? 0 : connection->stalled ? UV_DISCONNECT : UV_READABLE;
    if (stream_unsent(&connection->stream) > 0)
        events |= UV_WRITABLE;
    if (events != connection->polled)
        uv_poll_start(&connection->poll, events, on_ready);
    connection->polled = events;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void close_at(struct host *host, size_t index)
{
    struct connection *connection = host->connections.all.items[index];
    ARRAY_REMOVE(&host->connections.all, index, 1);
    host->connections.last_found = NULL;
    publishing_forget(connection);
    feeds_forget(connection);
    waits_forget(connection);
    vetting_forget(connection);
    router_forget(connection);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    stream_close(&connection->stream);
    buffer_free(&connection->answer);
}

static uint32_t unused_number(struct host *host)
{
    uint32_t *number = &host->connections.last_number;
    do
        *number = (*number + 1) % (1U << CONNECTION_NUMBER_BITS);
    while (*number == 0 || connection_find(host, *number));
    return *number;
}

static bool admit(struct host *host, int fd)
{
    uint32_t number = unused_number(host);
    struct connection *connection = calloc(1, sizeof *connection);
    struct connection **slot = connection ? ARRAY_PUSH(&host->connections.all) : NULL;
    if (!slot || uv_poll_init(&host->loop, &connection->poll, fd) != 0) {
        host->connections.all.count -= slot != NULL;
        free(connection);
        return false;
    }
    *slot = connection;
    connection->host = host;
    connection->number = number;
    connection->stream.fd = fd;
    connection->poll.data = connection;
    feeds_init(connection);
    return true;
}

static void on_caller(uv_poll_t *poll, int code, int events)
{
    struct host *host = poll->data;
    (void)code;
    (void)events;
    host_want_turn(host);
    int fd;
    while ((fd = lock_accept(host->folder, host->connections.listener_fd)) >= 0)
        if (!admit(host, fd))
            close(fd);
    if (errno != EAGAIN) { /* Out of descriptors: the caller stays in the backlog, and would wake us without end. */
        uv_poll_stop(poll);
        host->connections.accept_again_ms = host_now(host).steady_ms + ACCEPT_PAUSE_MS;
    }
}

static uint64_t resume_accepting(struct host *host)
{
    struct connections *connections = &host->connections;
    if (!connections->listening || connections->accept_again_ms == 0)
        return MOMENT_NEVER;
    if (connections->accept_again_ms > host->now.steady_ms)
        return connections->accept_again_ms;
    connections->accept_again_ms = 0;
    uv_poll_start(&connections->listener, UV_READABLE, on_caller);
    return MOMENT_NEVER;
}

uint64_t connections_flush(struct host *host)
{
    uint64_t next_ms = resume_accepting(host);
    for (size_t i = host->connections.all.count; i-- > 0;) {
        struct connection *connection = host->connections.all.items[i];
        if (connection->answer_serial != 0)
            send_answer_if_due(connection);
        publishing_send_results(connection);
        feeds_send_news(connection);
        size_t unsent = stream_unsent(&connection->stream);
        if (stream_flush(&connection->stream, NULL) != ALDER_OK || connection->closing) {
            close_at(host, i);
            continue;
        }
        /* What was held back for want of room in the socket can go on now. */
        bool has_room = stream_unsent(&connection->stream) < unsent;
        if (has_room && (connection->stalled || feeds_has_news(connection)))
            next_ms = 0;
        poll_for_what_is_due(connection);
        uint64_t wait_ms = waits_turn(connection);
        next_ms = wait_ms < next_ms ? wait_ms : next_ms;
        if (connection->stalled && host->connections.stalls_may_end && !host->connections.input_stopped)
            next_ms = 0;
    }
    return next_ms;
}

void connections_commit_failed(struct host *host, const struct alder_error *cause)
{
    host->connections.stalls_may_end = true;
    for (size_t i = 0; i < host->connections.all.count; i++) {
        struct connection *connection = host->connections.all.items[i];
        /* A purge that is stored stands, and its rows go when the disk allows. */
        connection->awaits_purge = false;
        if (connection->answer_serial <= overlay_committed_serial(core_overlay(host->core)))
            continue;
        bool joined = connection->join.state == JOIN_AWAITED;
        fail(connection, true, cause->status, cause->message);
        connection->join.state = joined ? JOIN_LOST : JOIN_NONE;
    }
}

enum alder_status connections_open(struct host *host, struct alder_error *err)
{
    struct connections *connections = &host->connections;
    TRY(lock_listen(host->folder, &connections->listener_fd, err));
    int code = uv_poll_init(&host->loop, &connections->listener, connections->listener_fd);
    if (code != 0) {
        lock_stop_listening(host->folder, connections->listener_fd);
        return error_system(err, -code, "cannot serve the folder's socket");
    }
    connections->listening = true;
    connections->listener.data = host;
    uv_poll_start(&connections->listener, UV_READABLE, on_caller);
    return ALDER_OK;
}

void connections_stop_input(struct host *host)
{
    struct connections *connections = &host->connections;
    connections->input_stopped = true;
    if (!connections->listening)
        return;
    connections->listening = false;
    uv_close((uv_handle_t *)&connections->listener, NULL);
    lock_stop_listening(host->folder, connections->listener_fd);
}

void connections_close(struct host *host)
{
    connections_stop_input(host);
    while (host->connections.all.count > 0)
        close_at(host, host->connections.all.count - 1);
    sent_close(&host->connections.sent);
    free(host->connections.all.items);
    host->connections.all.items = NULL;
}
