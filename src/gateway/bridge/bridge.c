#include "gateway/bridge/bridge.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    UNSENT_MAX = 4 << 20,     /* Past it, the client's frames wait until it reads. */
    ALL_HELD_MAX = 256 << 20, /* Past it, a session that grows beyond a modest share is ended. */
    MODEST_SHARE = 256 << 10,
    HEARTBEAT_MS = 25000,
};

/* A client, and all that its frames have set up. */
struct session {
    LIST_ENTRY(session) next;
    struct bridge *bridge;
    struct client client;
    struct publishing publishing;
    struct sending sending;
    struct handlers handlers;
    size_t held_bytes;
    bool stalled; /* Its next frame waits for the bus. */
    uint64_t heartbeat_at_ms;
};

/* A session takes the first token that it shows, and keeps to it: its handlers were admitted under that one. */
static enum alder_status authenticate(struct session *session, const char *token, struct alder_error *err)
{
    struct caller caller;
    TRY(admit_caller(&session->client.hub->admission, token, &caller, err));
    if (session->client.caller.kind == CALLER_TOKEN && strcmp(caller.id, session->client.caller.id) != 0)
        return error_set(err, ALDER_REJECTED, "a connection has one token");
    if (session->client.caller.kind == CALLER_ANONYMOUS)
        handlers_remove_all(&session->handlers);
    session->client.caller = caller;
    return ALDER_OK;
}

static enum alder_status apply(struct session *session, struct frame *frame, struct alder_error *err)
{
    if (frame->token)
        TRY(authenticate(session, frame->token, err));
    if (frame->type == FRAME_PING) {
        if (!client_is_browser(&session->client))
            wire_put(&session->client.wire, (struct spliced){.before = slice_from_text("{\"type\":\"pong\"}")});
        return ALDER_OK;
    }
    if (session->client.caller.kind == CALLER_NOBODY)
        return error_set(err, ALDER_REJECTED, "a token is needed");
    if (frame->type == FRAME_SEND) {
        enum alder_status status = sending_send(&session->sending, frame, err);
        session->stalled = status == ALDER_BUSY;
        session->bridge->any_stalled |= session->stalled;
        return status;
    }
    TRY(exchange_check_address(frame->address, err));
    if (frame->type == FRAME_PUBLISH)
        return publishing_start(&session->publishing, err);
    return (frame->type == FRAME_REGISTER ? handlers_add : handlers_remove)(&session->handlers, frame->address, err);
}

/* Vert.x gives no address with the errors that it has a word for. Any other must reach whoever waits for the reply. */
static void refuse(struct session *session, const struct frame *frame, const struct alder_error *cause)
{
    if (frame->type == FRAME_SEND && frame->address && frame->reply_address && cause->status != ALDER_REJECTED)
        sending_refuse(&session->sending, frame, cause);
    else
        client_put_error(&session->client, cause);
}

static bool takes_frames(const struct session *session)
{
    return !session->client.busy && !session->stalled && !session->client.ending &&
           output_unsent(&session->client.wire.out) < UNSENT_MAX;
}

static void take_frames(struct session *session)
{
    if (!takes_frames(session))
        return;
    struct slice rest = wire_frames(&session->client.wire);
    for (struct slice after = rest, json; takes_frames(session) && prefixed_next(&after, &json);) {
        struct frame frame;
        struct alder_error err;
        enum alder_status status = frame_read(&frame, json, &err);
        bool publishes = status == ALDER_OK && frame.type == FRAME_PUBLISH;
        if (publishes) { /* Publishing reads from the start of the inbox. */
            wire_consume(&session->client.wire, rest);
            rest = after = wire_frames(&session->client.wire);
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
        session->client.hub->metrics[METRIC_FRAMES]++;
        rest = after;
    }
    wire_consume(&session->client.wire, rest);
}

static void account(struct session *session)
{
    struct bridge *bridge = session->bridge;
    size_t held = wire_held_bytes(&session->client.wire) + session->client.held_back;
    bridge->held_bytes = bridge->held_bytes - session->held_bytes + held;
    if (held > session->held_bytes && held > MODEST_SHARE && bridge->held_bytes > ALL_HELD_MAX)
        client_end(&session->client, "too many large frames are held at once");
    session->held_bytes = held;
}

static void on_poll_closed(uv_handle_t *poll)
{
    struct session *session = CONTAINER_OF(poll, struct session, client.poll);
    const struct client_socket *socket = &session->client.socket;
    if (socket->release) {
        socket->release(socket->owner);
    } else {
        close(socket->fd);
        session->bridge->hub->metrics[METRIC_CONNECTIONS]--;
    }
    session->bridge->held_bytes -= session->held_bytes;
    LIST_REMOVE(session, next);
    wire_close(&session->client.wire);
    map_free(&session->publishing.last);
    free(session);
}

static void on_turn_closed(uv_handle_t *turn)
{
    uv_close((uv_handle_t *)&CONTAINER_OF(turn, struct client, turn)->poll, on_poll_closed);
}

static void on_turn(uv_idle_t *turn)
{
    struct session *session = CONTAINER_OF(turn, struct session, client.turn);
    struct client *client = &session->client;
    struct wire *wire = &client->wire;
    take_frames(session);
    if (wire->input_ended && !client->busy && wire_frames(wire).len == 0)
        client_end(client, wire->fault.status == ALDER_OK ? NULL : wire->fault.message);
    account(session);
    bool was_full = output_unsent(&wire->out) >= UNSENT_MAX;
    client_send(client);
    if (client->ending)
        handlers_remove_all(&session->handlers);
    if (client->ending && client_has_ended(client)) {
        sending_forget(&session->sending);
        uv_close((uv_handle_t *)turn, on_turn_closed);
        return;
    }
    handlers_pull(&session->handlers);
    client_rest(client, takes_frames(session));
    if ((was_full && output_unsent(&wire->out) < UNSENT_MAX) || (wire->input_ended && takes_frames(session)))
        client_wake(client);
}

static void tick(struct session *session)
{
    struct client *client = &session->client;
    struct hub *hub = client->hub;
    if (hub->stopping) {
        client_end(client, NULL);
        client->close_by_ms = 0;
    } else if (!tokens_still_admit(&hub->admission.tokens, &client->caller)) {
        client_end(client, "access_denied");
    }
    publishing_tick(&session->publishing);
    bool beats = uv_now(hub->loop) >= session->heartbeat_at_ms;
    if (beats) {
        wire_put_heartbeat(&client->wire);
        session->heartbeat_at_ms = uv_now(hub->loop) + HEARTBEAT_MS;
    }
    if (beats || client->ending)
        client_wake(client);
}

bool bridge_serve(struct bridge *bridge, const struct client_socket *socket, const struct caller *caller,
                  struct slice early)
{
    struct hub *hub = bridge->hub;
    struct session *session = calloc(1, sizeof *session);
    if (!session || !client_open(&session->client, hub, socket, on_turn)) {
        free(session);
        return false;
    }
    struct client *client = &session->client;
    client->caller = *caller;
    session->bridge = bridge;
    session->heartbeat_at_ms = uv_now(hub->loop) + HEARTBEAT_MS;
    publishing_init(&session->publishing, client);
    session->sending = (struct sending){.client = client, .bus = &bridge->bus, .publishing = &session->publishing};
    session->handlers = (struct handlers){.client = client, .sending = &session->sending, .tags = &bridge->tags};
    LIST_INSERT_HEAD(&bridge->sessions, session, next);
    wire_feed(&client->wire, early);
    struct alder_error cause; /* The HTTP server counts and refuses its own connections. */
    if (!socket->release && ++hub->metrics[METRIC_CONNECTIONS] > hub->options.limits.connections) {
        hub_refuse_connection(hub, &cause);
        client_end(client, cause.message);
    }
    tick(session);
    return true;
}

static bool on_accepted(struct listener *listener, int fd, const struct sockaddr *peer, socklen_t peer_len)
{
    (void)peer, (void)peer_len;
    struct bridge *bridge = CONTAINER_OF(listener, struct bridge, listener);
    struct caller caller = {.kind = CALLER_NOBODY};
    admit_caller(&bridge->hub->admission, NULL, &caller, NULL);
    return bridge_serve(bridge, &(struct client_socket){.fd = fd, .dialect = DIALECT_TCP}, &caller, (struct slice){0});
}

static void on_bus_message(void *context, const struct alder_bus_message *message)
{
    struct bridge *bridge = context;
    if (message->kind == ALDER_BUS_MESSAGE)
        handlers_deliver(&bridge->tags, &bridge->bus.exchange, message);
}

static void on_bus_ready(void *context)
{
    struct bridge *bridge = context;
    if (!bridge->any_stalled)
        return;
    bridge->any_stalled = false;
    for (struct session *session = LIST_FIRST(&bridge->sessions); session; session = LIST_NEXT(session, next)) {
        if (session->stalled)
            client_wake(&session->client);
        session->stalled = false;
    }
}

enum alder_status bridge_open(struct bridge *bridge, struct hub *hub, struct alder_error *err)
{
    static const struct exchange_port port = {on_bus_message, on_bus_ready};
    *bridge = (struct bridge){.hub = hub, .listener.accepted = on_accepted};
    map_init(&bridge->tags.handlers, sizeof(uint64_t), sizeof(struct handler *), &hub->random);
    random_fill(&hub->random, bridge->bus.reply_key, sizeof bridge->bus.reply_key);
    prefixed_append(&bridge->refusal,
                    slice_from_text("{\"type\":\"err\",\"message\":\"the node has no room for a connection\"}"));
    bridge->listener.refusal = buffer_view(&bridge->refusal);
    if (hub->options.bridge)
        TRY(listener_open(&bridge->listener, hub, hub->options.bridge, err));
    return exchange_open(&bridge->bus.exchange, hub, &port, bridge, err);
}

void bridge_tick(struct bridge *bridge)
{
    for (struct session *session = LIST_FIRST(&bridge->sessions); session; session = LIST_NEXT(session, next))
        tick(session);
}

bool bridge_is_empty(const struct bridge *bridge)
{
    return LIST_EMPTY(&bridge->sessions);
}

void bridge_close(struct bridge *bridge)
{
    exchange_close(&bridge->bus.exchange);
    map_free(&bridge->tags.handlers);
    listener_close(&bridge->listener);
    buffer_free(&bridge->refusal);
}
