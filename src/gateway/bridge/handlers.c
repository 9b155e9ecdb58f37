/* A client's handlers. Each is a subscription for what is published, and a handler on the bus for what is sent. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/access/admit.h"
#include "gateway/bridge/holdback.h"
#include "gateway/bridge/session.h"
#include "gateway/follower.h"

enum {
    BATCH_BYTES = 64 << 10,
    UNSENT_EVENTS_MAX = 256 << 10, /* Past it, events wait in the store. */
    UNSENT_MESSAGES_MAX = 32 << 20,
};

struct handler {
    LIST_ENTRY(handler) next;
    struct bridge *bridge;
    struct session *session;   /* NULL once it is off the session's list. */
    struct session *waiting;   /* Busy until this handler has come or gone. */
    struct follower *follower; /* NULL if no topic can stand behind the address. */
    struct holdback *holdback;
    struct handler_change change;
    bool opened, changing, on_bus, pulling;
    char address[];
};

static void stop_waiting(struct handler *handler)
{
    if (!handler->waiting)
        return;
    handler->waiting->busy = false;
    session_wake(handler->waiting);
    handler->waiting = NULL;
}

static void change_bus(struct handler *handler, bool adds)
{
    handler->changing = true;
    handler->change.adds = adds;
    exchange_change(&handler->bridge->exchange, &handler->change);
}

/* Takes the next step towards freeing it. */
static void retire(struct handler *handler)
{
    struct holdback *holdback = handler->holdback;
    handler->holdback = NULL;
    holdback_close(holdback);
    if (handler->session)
        LIST_REMOVE(handler, next);
    handler->session = NULL;
    follower_close(handler->follower);
    handler->follower = NULL;
    map_remove(&handler->bridge->handlers, &handler->change.tag);
    if (handler->changing)
        return;
    if (handler->on_bus) {
        change_bus(handler, false);
        return;
    }
    stop_waiting(handler);
    free(handler);
}

/* The empty frame stands for an `unregister`. */
static void on_released(void *context, struct buffer *frame)
{
    struct handler *handler = context;
    if (frame->len > 0 || frame->failed)
        session_put(handler->session, frame);
    else if (handler->holdback)
        retire(handler);
}

/* A bare name may stand for an owned topic, but on the bus it is everybody's, and is judged as such. */
static bool may_take_sends(const struct handler *handler)
{
    return admit_name(handler->bridge->gateway, &handler->session->caller, ACCESS_READ, handler->address, NULL) ==
           ALDER_OK;
}

static void on_opened(void *context)
{
    struct handler *handler = context;
    handler->opened = true;
    if (may_take_sends(handler))
        change_bus(handler, true);
    else
        stop_waiting(handler);
}

static void on_failed(void *context, const struct alder_error *cause)
{
    struct handler *handler = context;
    /* An address such as presence.updates names no topic, but sends need none. */
    if (!handler->opened && cause->status == ALDER_INVALID && access_reserved_prefix(handler->address) &&
        may_take_sends(handler)) {
        follower_close(handler->follower);
        handler->follower = NULL;
        on_opened(handler);
        return;
    }
    session_put_error(handler->session, cause);
    retire(handler);
}

static void on_changed(struct handler_change *change)
{
    struct handler *handler = CONTAINER_OF(change, struct handler, change);
    handler->changing = false;
    handler->on_bus = change->adds && change->result.status == ALDER_OK;
    if (!handler->session)
        retire(handler);
    else if (!handler->on_bus)
        on_failed(handler, &change->result);
    else
        stop_waiting(handler);
}

/* A batch has for each event its place, its frame and a NUL, which JSON cannot hold. */
static void format(struct follower_batch *batch, const struct alder_event *event, bool to_browser)
{
    if (event->kind != ALDER_EVENT)
        return;
    struct buffer frame = {0};
    frame_put_delivery(
        &frame, to_browser,
        &(struct delivery){batch->typed, NULL, event->headers, event->header_count, event->payload, false});
    struct event_place place = {event->cid, event->arrival, event->index};
    buffer_append(&batch->text, &place, sizeof place);
    buffer_append(&batch->text, frame.data, frame.len);
    buffer_append_byte(&batch->text, '\0');
    batch->text.failed |= frame.failed;
    buffer_free(&frame);
}

static void format_for_tcp(struct follower_batch *batch, const struct alder_event *event)
{
    format(batch, event, false);
}

static void format_for_browser(struct follower_batch *batch, const struct alder_event *event)
{
    format(batch, event, true);
}

static void on_batch(void *context, struct slice batch)
{
    struct handler *handler = context;
    if (batch.len == 0) {
        holdback_advance(handler->holdback, NULL);
        return;
    }
    handler->pulling = false;
    session_wake(handler->session);
    for (size_t at = 0, len; at < batch.len; at += len + 1) {
        struct event_place place;
        memcpy(&place, batch.data + at, sizeof place);
        at += sizeof place;
        len = strlen((const char *)batch.data + at);
        wire_put(&handler->session->wire, (struct slice){batch.data + at, len});
        if (!holdback_advance(handler->holdback, &place))
            return;
    }
}

static const struct follower_port TCP_PORT = {format_for_tcp, BATCH_BYTES, on_opened, on_batch, on_failed};
static const struct follower_port BROWSER_PORT = {format_for_browser, BATCH_BYTES, on_opened, on_batch, on_failed};

void handlers_pull(struct session *session)
{
    if (session_unsent(session) > UNSENT_EVENTS_MAX)
        return;
    for (struct handler *handler = LIST_FIRST(&session->handlers); handler; handler = LIST_NEXT(handler, next)) {
        if (handler->follower && !handler->pulling)
            follower_pull(handler->follower);
        handler->pulling = true;
    }
}

static struct handler *find(struct session *session, const char *address)
{
    struct handler *handler = LIST_FIRST(&session->handlers);
    while (handler && strcmp(handler->address, address) != 0)
        handler = LIST_NEXT(handler, next);
    return handler;
}

enum alder_status handlers_add(struct session *session, const char *address, struct alder_error *err)
{
    struct bridge *bridge = session->bridge;
    if (find(session, address))
        return ALDER_OK;
    uint64_t tag = ++bridge->last_tag;
    struct handler *handler = calloc(1, sizeof *handler + strlen(address) + 1);
    struct handler **slot = handler ? map_put(&bridge->handlers, &tag) : NULL;
    if (!slot) {
        free(handler);
        return error_no_memory(err);
    }
    *slot = handler;
    memcpy(handler->address, address, strlen(address) + 1);
    handler->bridge = bridge;
    handler->change = (struct handler_change){.address = handler->address, .tag = tag, .done = on_changed};
    handler->session = handler->waiting = session;
    session->busy = true;
    LIST_INSERT_HEAD(&session->handlers, handler, next);
    struct follower_options options = {session_is_browser(session) ? &BROWSER_PORT : &TCP_PORT, handler,
                                       &session->caller, address, .from = "now"};
    handler->holdback = holdback_open(bridge->gateway, address, on_released, handler);
    enum alder_status status =
        handler->holdback ? follower_open(&handler->follower, bridge->gateway, &options, err) : error_no_memory(err);
    if (status != ALDER_OK)
        retire(handler);
    return status;
}

enum alder_status handlers_remove(struct session *session, const char *address, struct alder_error *err)
{
    struct handler *handler = find(session, address);
    if (!handler)
        return error_set(err, ALDER_NOT_FOUND, "unknown_address");
    handler->waiting = session;
    session->busy = true;
    holdback_add(handler->holdback, handler->follower ? publishing_last(session, address) : NULL, &(struct buffer){0});
    return ALDER_OK;
}

void handlers_remove_all(struct session *session)
{
    while (!LIST_EMPTY(&session->handlers))
        retire(LIST_FIRST(&session->handlers));
}

static void deliver(struct handler *handler, const struct alder_bus_message *message)
{
    bool waits = handler->follower && !sodium_is_zero(message->after.bytes, sizeof message->after.bytes);
    struct buffer frame = sending_format(handler->session, handler->address, message);
    holdback_add(handler->holdback, waits ? &message->after : NULL, &frame);
}

void handlers_deliver(void *context, const struct alder_bus_message *message)
{
    struct bridge *bridge = context;
    if (message->kind != ALDER_BUS_MESSAGE)
        return;
    struct handler **handler = map_get(&bridge->handlers, &message->tag);
    if (handler && session_unsent((*handler)->session) + holdback_bytes((*handler)->holdback) < UNSENT_MESSAGES_MAX)
        deliver(*handler, message);
    else if (message->reply_to)
        exchange_fail(&bridge->exchange, message->reply_to, -1,
                      handler ? "the handler does not read its messages" : "the handler has just gone", NULL);
}
