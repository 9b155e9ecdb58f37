#include "gateway/bridge/handlers.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/bridge/holdback.h"
#include "gateway/shared/follower.h"

enum {
    BATCH_BYTES = 64 << 10,
    UNSENT_EVENTS_MAX = 256 << 10, /* Past it, events wait in the store. */
    UNSENT_MESSAGES_MAX = 32 << 20,
};

struct handler {
    LIST_ENTRY(handler) next;
    struct handler_tags *tags;
    struct exchange *exchange;
    struct handlers *handlers; /* NULL once it is off the client's list. */
    struct client *waiting;    /* Busy until this handler has come or gone. */
    struct follower *follower; /* NULL if no topic can stand behind the address. */
    struct holdback *holdback;
    struct handler_change change;
    bool opened, changing, on_bus, pulling;
    char *bus_address; /* Its one spelling, once the client may take sends. */
    char address[];
};

static void stop_waiting(struct handler *handler)
{
    if (!handler->waiting)
        return;
    handler->waiting->busy = false;
    client_wake(handler->waiting);
    handler->waiting = NULL;
}

static void change_bus(struct handler *handler, bool adds)
{
    handler->changing = true;
    handler->change.adds = adds;
    exchange_change(handler->exchange, &handler->change);
}

/* Takes the next step towards freeing it. */
static void retire(struct handler *handler)
{
    struct holdback *holdback = handler->holdback;
    handler->holdback = NULL;
    holdback_close(holdback);
    if (handler->handlers)
        LIST_REMOVE(handler, next);
    handler->handlers = NULL;
    follower_close(handler->follower);
    handler->follower = NULL;
    map_remove(&handler->tags->handlers, &handler->change.tag);
    if (handler->changing)
        return;
    if (handler->on_bus) {
        change_bus(handler, false);
        return;
    }
    stop_waiting(handler);
    alder_free(handler->bus_address);
    free(handler);
}

/* The empty frame stands for an `unregister`. */
static void on_released(void *context, struct buffer *frame)
{
    struct handler *handler = context;
    if (frame->len > 0 || frame->failed)
        client_put(handler->handlers->client, frame);
    else if (handler->holdback)
        retire(handler);
}

/* A bare name may stand for an owned topic, but on the bus it is everybody's, and is judged as such. */
static bool may_take_sends(struct handler *handler)
{
    if (!handler->bus_address)
        admit_address(&handler->exchange->hub->admission, &handler->handlers->client->caller, ACCESS_READ,
                      handler->address, &handler->bus_address, NULL);
    handler->change.address = handler->bus_address;
    return handler->bus_address != NULL;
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
    /* Sends need no topic: presence.updates names none, and a token may own an address whose topic it cannot add. */
    bool lacks_topic = cause->status == ALDER_INVALID && access_reserved_prefix(handler->address);
    bool may_be_own = handler->address[0] == '@' && (cause->status == ALDER_INVALID || cause->status == ALDER_REJECTED);
    if (!handler->opened && (lacks_topic || may_be_own) && may_take_sends(handler) &&
        (lacks_topic || handler->bus_address[0] == '@')) {
        follower_close(handler->follower);
        handler->follower = NULL;
        on_opened(handler);
        return;
    }
    client_put_error(handler->handlers->client, cause);
    retire(handler);
}

static void on_changed(struct handler_change *change)
{
    struct handler *handler = CONTAINER_OF(change, struct handler, change);
    handler->changing = false;
    handler->on_bus = change->adds && change->result.status == ALDER_OK;
    if (change->result.status == ALDER_LIMIT || change->result.status == ALDER_NO_MEMORY)
        hub_log_refusal(handler->exchange->hub, change->result.message);
    if (!handler->handlers)
        retire(handler);
    else if (!handler->on_bus)
        on_failed(handler, &change->result);
    else
        stop_waiting(handler);
}

static void put_body(struct buffer *out, struct alder_bytes payload)
{
    document_put_payload(out, NULL, payload);
}

static void put_sockjs_body(struct buffer *out, struct alder_bytes payload)
{
    struct buffer body = {0};
    put_body(&body, payload);
    wire_escape(out, buffer_view(&body));
    out->failed |= body.failed;
    buffer_free(&body);
}

/* A batch has for each event its place, its frame and a NUL, which JSON cannot hold. */
static void format(struct follower_batch *batch, const struct alder_event *event)
{
    if (event->kind != ALDER_EVENT)
        return;
    struct delivery delivery = {batch->typed,   NULL,
                                event->headers, event->header_count,
                                event->payload, .bodiless = event->payload.len >= PAYLOAD_SHARED_MIN};
    struct event_place place = {event->cid, event->arrival, event->index};
    struct buffer frame = {0};
    buffer_append(&batch->text, &place, sizeof place);
    size_t body_at = batch->text.len + frame_put_delivery(&frame, batch->form != DIALECT_TCP, &delivery);
    if (delivery.bodiless)
        follower_share(batch, body_at, event, batch->form == DIALECT_SOCKJS ? put_sockjs_body : put_body);
    buffer_append(&batch->text, frame.data, frame.len);
    buffer_append_byte(&batch->text, '\0');
    batch->text.failed |= frame.failed;
    buffer_free(&frame);
}

static void on_batch(void *context, struct spliced batch)
{
    struct handler *handler = context;
    if (batch.before.len == 0) {
        holdback_advance(handler->holdback, NULL);
        return;
    }
    struct client *client = handler->handlers->client;
    handler->pulling = false;
    client_wake(client);
    for (size_t at = 0, len; at < batch.before.len; at += len + 1) {
        struct event_place place;
        memcpy(&place, batch.before.data + at, sizeof place);
        at += sizeof place;
        len = strnlen((const char *)batch.before.data + at, batch.before.len - at);
        struct spliced frame = {.before = {batch.before.data + at, len}};
        if (at + len == batch.before.len) /* The frame goes on past the shared payload. */
            frame = (struct spliced){frame.before, batch.payload, {batch.after.data, batch.after.len - 1}};
        wire_put(&client->wire, frame);
        if (!holdback_advance(handler->holdback, &place))
            return;
    }
}

static const struct follower_port PORT = {format, BATCH_BYTES, on_opened, on_batch, on_failed};

void handlers_pull(struct handlers *handlers)
{
    if (output_unsent(&handlers->client->wire.out) > UNSENT_EVENTS_MAX)
        return;
    for (struct handler *handler = LIST_FIRST(&handlers->all); handler; handler = LIST_NEXT(handler, next)) {
        if (handler->follower && !handler->pulling)
            follower_pull(handler->follower);
        handler->pulling = true;
    }
}

static struct handler *find(struct handlers *handlers, const char *address)
{
    struct handler *handler = LIST_FIRST(&handlers->all);
    while (handler && strcmp(handler->address, address) != 0)
        handler = LIST_NEXT(handler, next);
    return handler;
}

enum alder_status handlers_add(struct handlers *handlers, const char *address, struct alder_error *err)
{
    struct client *client = handlers->client;
    if (find(handlers, address))
        return ALDER_OK;
    uint64_t tag = ++handlers->tags->last;
    struct handler *handler = map_add_object(&handlers->tags->handlers, &tag, sizeof *handler + strlen(address) + 1);
    if (!handler)
        return error_no_memory(err);
    memcpy(handler->address, address, strlen(address) + 1);
    handler->tags = handlers->tags;
    handler->exchange = &handlers->sending->bus->exchange;
    handler->change = (struct handler_change){.tag = tag, .done = on_changed};
    handler->handlers = handlers;
    handler->waiting = client;
    client->busy = true;
    LIST_INSERT_HEAD(&handlers->all, handler, next);
    struct follower_options options = {&PORT,   handler,       &client->caller,
                                       address, .from = "now", .form = client->wire.dialect};
    handler->holdback = holdback_open(client, address, on_released, handler);
    enum alder_status status =
        handler->holdback ? follower_open(&handler->follower, client->hub, &options, err) : error_no_memory(err);
    if (status != ALDER_OK)
        retire(handler);
    return status;
}

enum alder_status handlers_remove(struct handlers *handlers, const char *address, struct alder_error *err)
{
    struct handler *handler = find(handlers, address);
    if (!handler)
        return error_set(err, ALDER_NOT_FOUND, "unknown_address");
    handler->waiting = handlers->client;
    handlers->client->busy = true;
    holdback_add(handler->holdback, handler->follower ? publishing_last(handlers->sending->publishing, address) : NULL,
                 &(struct buffer){0});
    return ALDER_OK;
}

void handlers_remove_all(struct handlers *handlers)
{
    while (!LIST_EMPTY(&handlers->all))
        retire(LIST_FIRST(&handlers->all));
}

static void deliver(struct handler *handler, const struct alder_bus_message *message)
{
    bool waits = handler->follower && !sodium_is_zero(message->after.bytes, sizeof message->after.bytes);
    struct buffer frame = sending_format(handler->handlers->sending, handler->address, message);
    holdback_add(handler->holdback, waits ? &message->after : NULL, &frame);
}

void handlers_deliver(const struct handler_tags *tags, struct exchange *exchange,
                      const struct alder_bus_message *message)
{
    struct handler *handler = map_object(&tags->handlers, &message->tag);
    const struct client *client = handler ? handler->handlers->client : NULL;
    if (client && output_unsent(&client->wire.out) + client->held_back < UNSENT_MESSAGES_MAX)
        deliver(handler, message);
    else if (message->reply_to)
        exchange_fail(exchange, message->reply_to, -1,
                      handler ? "the handler does not read its messages" : "the handler has just gone", NULL);
}
