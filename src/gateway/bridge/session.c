#include "gateway/bridge/session.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gateway/access/admit.h"

enum {
    READ_BYTES = 64 << 10,
    UNSENT_MAX = 4 << 20, /* Past it, the client's frames wait until it reads. */
    KEPT_BYTES_MAX = 16 << 10,
    ALL_HELD_MAX = 256 << 20, /* Past it, a session that grows beyond a modest share is ended. */
    MODEST_SHARE = 256 << 10,
    HEARTBEAT_MS = 25000,
    LINGER_MS = 5000,
    KEEPALIVE_SECONDS = 60,
};

static uint64_t now_ms(const struct session *session)
{
    return uv_now(&session->bridge->gateway->loop);
}

bool session_is_browser(const struct session *session)
{
    return session->wire.dialect != DIALECT_TCP;
}

size_t session_unsent(const struct session *session)
{
    return session->wire.out.len - session->sent;
}

void session_put(struct session *session, struct buffer *frame)
{
    if (frame->failed)
        session->wire.out.failed = true;
    else
        wire_put(&session->wire, buffer_view(frame));
    buffer_free(frame);
    session_wake(session);
}

static void put_error(struct session *session, const char *message)
{
    struct buffer frame = {0};
    frame_put_error(&frame, session_is_browser(session), message);
    session_put(session, &frame);
}

void session_put_error(struct session *session, const struct alder_error *cause)
{
    put_error(session, cause->status == ALDER_REJECTED ? "access_denied" : cause->message);
}

void session_end(struct session *session, const char *why)
{
    if (session->ending)
        return;
    if (why)
        put_error(session, why);
    wire_put_end(&session->wire);
    session->ending = session->wire.input_ended = true;
    session->close_by_ms = now_ms(session) + LINGER_MS;
    session_wake(session);
}

/* A session takes the first token that it shows, and keeps to it: its handlers were admitted under that one. */
static enum alder_status authenticate(struct session *session, const char *token, struct alder_error *err)
{
    struct caller caller;
    TRY(admit_caller(session->bridge->gateway, token, &caller, err));
    if (session->caller.kind == CALLER_TOKEN && strcmp(caller.id, session->caller.id) != 0)
        return error_set(err, ALDER_REJECTED, "a connection has one token");
    if (session->caller.kind == CALLER_ANONYMOUS)
        handlers_remove_all(session);
    session->caller = caller;
    return ALDER_OK;
}

static enum alder_status apply(struct session *session, struct frame *frame, struct alder_error *err)
{
    if (frame->token)
        TRY(authenticate(session, frame->token, err));
    if (frame->type == FRAME_PING) {
        if (!session_is_browser(session))
            wire_put(&session->wire, slice_from_text("{\"type\":\"pong\"}"));
        return ALDER_OK;
    }
    if (session->caller.kind == CALLER_NOBODY)
        return error_set(err, ALDER_REJECTED, "a token is needed");
    if (frame->type == FRAME_SEND) {
        enum alder_status status = sending_send(session, frame, err);
        session->stalled = status == ALDER_BUSY;
        return status;
    }
    TRY(exchange_check_address(frame->address, err));
    if (frame->type == FRAME_PUBLISH)
        return publishing_start(session, err);
    return (frame->type == FRAME_REGISTER ? handlers_add : handlers_remove)(session, frame->address, err);
}

/* Vert.x gives no address with the errors that it has a word for. Any other must reach whoever waits for the reply. */
static void refuse(struct session *session, const struct frame *frame, const struct alder_error *cause)
{
    if (frame->type == FRAME_SEND && frame->address && frame->reply_address && cause->status != ALDER_REJECTED)
        sending_refuse(session, frame, cause);
    else
        session_put_error(session, cause);
}

static bool takes_frames(const struct session *session)
{
    return !session->busy && !session->stalled && !session->ending && session_unsent(session) < UNSENT_MAX;
}

static void take_frames(struct session *session)
{
    if (!takes_frames(session))
        return;
    struct slice rest = wire_frames(&session->wire);
    for (struct slice after = rest, json; takes_frames(session) && prefixed_next(&after, &json);) {
        struct frame frame;
        struct alder_error err;
        enum alder_status status = frame_read(&frame, json, &err);
        bool publishes = status == ALDER_OK && frame.type == FRAME_PUBLISH;
        if (publishes) { /* Publishing reads from the start of the inbox. */
            wire_consume(&session->wire, rest);
            rest = after = wire_frames(&session->wire);
            prefixed_next(&after, &json);
        }
        if (status == ALDER_OK)
            status = apply(session, &frame, &err);
        if (status != ALDER_OK && !session->stalled)
            refuse(session, &frame, &err);
        frame_free(&frame);
        if (publishes && status == ALDER_OK)
            return;
        if (session->stalled)
            break;
        session->bridge->gateway->metrics[METRIC_FRAMES]++;
        rest = after;
    }
    wire_consume(&session->wire, rest);
}

/* A client that no longer reads may still have sent frames, which must take effect. */
static void send_unsent(struct session *session)
{
    struct buffer *out = &session->wire.out;
    if (out->failed)
        session->unwritable = session->hung_up = session->wire.input_ended = true;
    if (!session->unwritable && session_unsent(session) > 0) {
        ssize_t len =
            send(session->fd, out->data + session->sent, session_unsent(session), MSG_NOSIGNAL | MSG_DONTWAIT);
        session->sent += len > 0 ? (size_t)len : 0;
        session->unwritable = len < 0 && errno != EAGAIN && errno != EINTR;
    }
    if (session->unwritable)
        session->sent = out->len;
    if (session->sent > 0 && session->sent >= session_unsent(session)) {
        buffer_consume(out, session->sent);
        session->sent = 0;
    }
    if (out->len == 0 && out->capacity > KEPT_BYTES_MAX)
        buffer_free(out);
}

static void give_socket_back(int fd, void (*release_socket)(void *), void *socket_owner)
{
    if (release_socket)
        release_socket(socket_owner);
    else
        close(fd);
}

static void on_closed(uv_handle_t *poll)
{
    struct session *session = CONTAINER_OF(poll, struct session, poll);
    give_socket_back(session->fd, session->release_socket, session->socket_owner);
    if (!session->release_socket)
        session->bridge->gateway->metrics[METRIC_CONNECTIONS]--;
    session->bridge->held_bytes -= session->held_bytes;
    LIST_REMOVE(session, next);
    wire_close(&session->wire);
    map_free(&session->published);
    free(session);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct session *session = CONTAINER_OF(poll, struct session, poll);
    if (status < 0) /* libuv has stopped the watch. */
        session->polled_events = 0;
    if ((session->polled_events & UV_READABLE || status < 0) && events != UV_WRITABLE && !session->busy) {
        uint8_t bytes[READ_BYTES];
        ssize_t len = recv(session->fd, bytes, sizeof bytes, MSG_DONTWAIT);
        if (len > 0)
            wire_feed(&session->wire, (struct slice){bytes, (size_t)len});
        else if (len == 0 || (errno != EAGAIN && errno != EINTR))
            session->hung_up = session->wire.input_ended = true;
    }
    session_wake(session);
}

/* Closing with unread input would reset the connection, and the client might never see why it was ended. */
static bool has_ended(struct session *session)
{
    handlers_remove_all(session);
    if (session_unsent(session) == 0)
        shutdown(session->fd, SHUT_WR);
    return !session->busy &&
           ((session->hung_up && session_unsent(session) == 0) || now_ms(session) >= session->close_by_ms);
}

static void account(struct session *session)
{
    struct bridge *bridge = session->bridge;
    size_t held = wire_held_bytes(&session->wire);
    bridge->held_bytes = bridge->held_bytes - session->held_bytes + held;
    if (held > session->held_bytes && held > MODEST_SHARE && bridge->held_bytes > ALL_HELD_MAX)
        session_end(session, "too many large frames are held at once");
    session->held_bytes = held;
}

static void advance(struct session *session)
{
    take_frames(session);
    if (session->wire.input_ended && !session->busy && wire_frames(&session->wire).len == 0)
        session_end(session, session->wire.fault.status == ALDER_OK ? NULL : session->wire.fault.message);
    account(session);
    bool was_full = session_unsent(session) >= UNSENT_MAX;
    send_unsent(session);
    if (session->ending && has_ended(session)) {
        sending_forget(session);
        uv_close((uv_handle_t *)&session->poll, on_closed);
        return; /* It stays `due`, so that nothing wakes it again. */
    }
    handlers_pull(session);
    bool reads = !session->hung_up && !session->busy && (session->ending || takes_frames(session));
    int events = (reads ? UV_READABLE : 0) | (session_unsent(session) > 0 ? UV_WRITABLE : 0);
    if (events != session->polled_events)
        uv_poll_start(&session->poll, events, on_ready);
    session->polled_events = events;
    session->due = false;
    if ((was_full && session_unsent(session) < UNSENT_MAX) || (session->wire.input_ended && takes_frames(session)))
        session_wake(session);
}

static void on_idle(uv_idle_t *idle)
{
    struct bridge *bridge = CONTAINER_OF(idle, struct bridge, idle);
    uv_idle_stop(idle);
    for (struct session *session; (session = LIST_FIRST(&bridge->due));) {
        LIST_REMOVE(session, next_due);
        advance(session);
    }
}

void session_wake(struct session *session)
{
    if (session->due)
        return;
    session->due = true;
    LIST_INSERT_HEAD(&session->bridge->due, session, next_due);
    uv_idle_start(&session->bridge->idle, on_idle);
}

void session_tick(struct session *session)
{
    struct gateway *gateway = session->bridge->gateway;
    if (gateway->stopping) {
        session_end(session, NULL);
        session->close_by_ms = 0;
    } else if (!tokens_still_admit(&gateway->tokens, &session->caller)) {
        session_end(session, "access_denied");
    }
    publishing_tick(session);
    bool beats = now_ms(session) >= session->heartbeat_at_ms;
    if (beats) {
        wire_put_heartbeat(&session->wire);
        session->heartbeat_at_ms = now_ms(session) + HEARTBEAT_MS;
    }
    if (beats || session->ending)
        session_wake(session);
}

static void tune(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
}

struct session *session_open(struct bridge *bridge, const struct session_options *options)
{
    struct gateway *gateway = bridge->gateway;
    struct session *session = calloc(1, sizeof *session);
    if (!session ||
        wire_open(&session->wire, options->dialect, (size_t)gateway->options.limits.frame_bytes, NULL) != ALDER_OK ||
        uv_poll_init(&gateway->loop, &session->poll, options->fd) != 0) {
        if (session)
            wire_close(&session->wire);
        free(session);
        give_socket_back(options->fd, options->release_socket, options->socket_owner);
        return NULL;
    }
    session->bridge = bridge;
    session->caller = *options->caller;
    session->fd = options->fd;
    session->release_socket = options->release_socket;
    session->socket_owner = options->socket_owner;
    session->heartbeat_at_ms = now_ms(session) + HEARTBEAT_MS;
    if (!session->release_socket) /* The HTTP server counts its own. */
        gateway->metrics[METRIC_CONNECTIONS]++;
    publishing_init(session);
    tune(session->fd);
    LIST_INSERT_HEAD(&bridge->sessions, session, next);
    session_wake(session);
    return session;
}
