#include "node/client/bus/bus.h"

#include <stdlib.h>

#include "node/client/bus/address.h"
#include "node/options.h"

enum { TIMEOUT_DEFAULT_MS = 30 * 1000, UNSENT_MAX = 8 << 20, HANDLERS_MAX = 10000 };

/* Closing waits for the host to take all but this much, for as long as it takes some in each step. */
enum { DRAIN_LEFT_MAX = 4 * STREAM_TAKEN_SIZE, DRAIN_STEP_MS = 1000 };

static struct control_message handler_message(enum control_type type, const struct bus_handler *handler)
{
    return (struct control_message){
        .type = type, .text = slice_from_text(handler->address), .owner = handler->owner, .tag = handler->tag};
}

/* The new host is another node, which no reply to an earlier send can reach. */
static void restore(void *context)
{
    struct alder_bus *bus = context;
    for (size_t i = 0; i < bus->handlers.count; i++) {
        struct bus_handler *handler = &bus->handlers.items[i];
        conduit_post(&bus->conduit, handler_message(CONTROL_REGISTER, handler), NULL);
        handler->knows_providers = false;
    }
    bus->host_has_changed = true;
}

/* The sends fail no sooner, so that a program which answers the failure by sending again finds a host. */
bool bus_is_connected(struct alder_bus *bus)
{
    if (!uplink_state(bus->conduit.uplink, &bus->conduit.outlet).is_connected)
        return false;
    if (bus->host_has_changed && bus->sent.by_id.count > 0) {
        exchanges_lapse_all(&bus->sent);
        handle_wake(bus->conduit.outlet.handle);
    }
    bus->host_has_changed = false;
    return true;
}

static enum alder_status start(struct alder_bus *bus, struct alder_node *node, struct alder_error *err)
{
    bus->random = node_random();
    exchanges_init(&bus->sent, &bus->random);
    exchanges_init(&bus->received, &bus->random);
    bus->node = node;
    TRY(alder_start(node, err));
    TRY(conduit_open_alone(&bus->conduit, node_uplink(node), err));
    TRY(conduit_call(&bus->conduit, (struct control_message){.type = CONTROL_FLUSH}, MOMENT_NEVER, err));
    bus->conduit.restore = restore;
    bus->conduit.context = bus;
    return ALDER_OK;
}

enum alder_status alder_bus_open(struct alder_bus **out, struct alder_node *node, struct alder_error *err)
{
    struct alder_bus *bus = calloc(1, sizeof *bus);
    if (!bus)
        return error_no_memory(err);
    enum alder_status status = start(bus, node, err);
    if (status != ALDER_OK) {
        alder_bus_close(bus);
        return status;
    }
    *out = bus;
    return ALDER_OK;
}

static void remove_handler(struct alder_bus *bus, struct bus_handler *handler)
{
    free(handler->address);
    buffer_free(&handler->providers);
    *handler = bus->handlers.items[--bus->handlers.count];
}

static void drain(struct alder_bus *bus)
{
    size_t least = SIZE_MAX;
    for (uint64_t until_ms = MOMENT_NEVER; node_now(bus->node).steady_ms < until_ms; poll(NULL, 0, 1)) {
        struct uplink_state state = uplink_state(bus->conduit.uplink, &bus->conduit.outlet);
        if (!state.is_connected || (state.untaken <= DRAIN_LEFT_MAX && (state.unsent == 0 || !bus->envelope.data)))
            return;
        if (state.untaken < least)
            until_ms = node_deadline_ms(bus->node, DRAIN_STEP_MS);
        least = min_size(least, state.untaken);
    }
}

void alder_bus_close(struct alder_bus *bus)
{
    if (!bus)
        return;
    if (bus->conduit.outlet.handle)
        drain(bus);
    conduit_close(&bus->conduit);
    while (bus->handlers.count > 0)
        remove_handler(bus, &bus->handlers.items[bus->handlers.count - 1]);
    exchanges_free(&bus->sent);
    exchanges_free(&bus->received);
    buffer_free(&bus->headers);
    buffer_free(&bus->envelope);
    lent_texts_free(&bus->texts);
    free(bus->handlers.items);
    free(bus);
}

int alder_bus_fd(const struct alder_bus *bus)
{
    return handle_fd(bus->conduit.outlet.handle);
}

struct alder_handle *alder_bus_handle(const struct alder_bus *bus)
{
    return bus->conduit.outlet.handle;
}

struct bus_handler *bus_find_handler(struct alder_bus *bus, struct slice address, uint64_t tag)
{
    for (size_t i = 0; i < bus->handlers.count; i++) {
        struct bus_handler *handler = &bus->handlers.items[i];
        if (handler->tag == tag && slice_equal(slice_from_text(handler->address), address))
            return handler;
    }
    return NULL;
}

enum alder_status alder_bus_register(struct alder_bus *bus, const char *address, uint64_t tag, struct alder_error *err)
{
    struct bus_address resolved;
    TRY(bus_address_resolve(&resolved, bus->node, address, err));
    if (bus_find_handler(bus, slice_from_text(resolved.text), tag))
        return ALDER_OK;
    if (bus->handlers.count >= HANDLERS_MAX)
        return error_set(err, ALDER_LIMIT, "this bus is at its limit of %d handlers", HANDLERS_MAX);
    struct bus_handler handler = {.address = strdup(resolved.text), .owner = resolved.owner, .tag = tag};
    if (!handler.address || !ARRAY_PUSH(&bus->handlers)) {
        free(handler.address);
        return error_no_memory(err);
    }
    /* The room is taken now, but the handler counts only afterwards, or a change of host would register it twice. */
    bus->handlers.count--;
    enum alder_status status =
        conduit_call(&bus->conduit, handler_message(CONTROL_REGISTER, &handler), MOMENT_NEVER, err);
    if (status == ALDER_OK)
        bus->handlers.items[bus->handlers.count++] = handler;
    else
        free(handler.address);
    return status;
}

enum alder_status alder_bus_unregister(struct alder_bus *bus, const char *address, uint64_t tag,
                                       struct alder_error *err)
{
    struct bus_address resolved;
    bool valid = bus_address_resolve(&resolved, bus->node, address, NULL) == ALDER_OK;
    struct bus_handler *handler = valid ? bus_find_handler(bus, slice_from_text(resolved.text), tag) : NULL;
    if (!handler)
        return error_set(err, ALDER_NOT_FOUND, "this bus has no such handler");
    TRY(conduit_post(&bus->conduit, handler_message(CONTROL_UNREGISTER, handler), err));
    remove_handler(bus, handler);
    return ALDER_OK;
}

static enum alder_status fill_envelope(struct alder_bus *bus, struct envelope *envelope,
                                       const struct alder_bus_send *send, struct alder_error *err)
{
    if (send->body.len > PAYLOAD_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "body is %zu bytes, over the limit of %d", send->body.len, PAYLOAD_SIZE_MAX);
    if (conduit_enter(&bus->conduit, 0, NULL) != ALDER_OK || !bus_is_connected(bus))
        return error_set(err, ALDER_BUSY, "the node is between two hosts");
    if (!uplink_has_room(bus->conduit.uplink, &bus->conduit.outlet, UNSENT_MAX + DRAIN_LEFT_MAX))
        return error_set(err, ALDER_BUSY, "the bus has more than %d bytes waiting to be sent", UNSENT_MAX);
    TRY(content_slice(&envelope->body, send->body, err));
    TRY(content_encode_headers(&bus->headers, send->headers, send->header_count, err));
    envelope->headers = buffer_view(&bus->headers);
    memcpy(envelope->after.bytes, send->after.bytes, CID_SIZE);
    return ALDER_OK;
}

/* Completes the envelope and the message that carries it, and sends them. */
static enum alder_status post(struct alder_bus *bus, struct control_message message, struct envelope envelope,
                              const char *address, const struct alder_bus_send *send, struct alder_error *err)
{
    TRY(fill_envelope(bus, &envelope, send, err));
    if (send->wants_reply) {
        envelope.timeout_ms = send->timeout_ms ? send->timeout_ms : TIMEOUT_DEFAULT_MS;
        struct exchange exchange = {.deadline_ms = node_now(bus->node).steady_ms + envelope.timeout_ms,
                                    .tag = send->tag};
        TRY(exchanges_open(&bus->sent, &exchange, address, &envelope.id, err));
        handle_wake_at(bus->conduit.outlet.handle, timers_deadline_ms(&bus->sent.timers));
    }
    buffer_clear(&bus->envelope);
    envelope_write(&bus->envelope, &envelope);
    enum alder_status status = buffer_status(&bus->envelope, err);
    if (status == ALDER_OK) {
        message.bytes = buffer_view(&bus->envelope);
        message.tag = envelope.id;
        status = conduit_post(&bus->conduit, message, err);
    }
    if (status != ALDER_OK)
        free(exchanges_take(&bus->sent, envelope.id));
    return status;
}

enum alder_status alder_bus_send(struct alder_bus *bus, const char *address, const struct alder_bus_send *send,
                                 struct alder_error *err)
{
    struct alder_bus_send chosen;
    struct bus_address resolved;
    struct slice key;
    TRY(OPTIONS_READ(&chosen, send, err));
    TRY(bus_address_resolve(&resolved, bus->node, address, err));
    TRY(content_slice(&key, chosen.key, err));
    struct control_message message = {.type = CONTROL_SEND, .text = slice_from_text(resolved.text)};
    if (!peer_id_is_none(&resolved.owner)) {
        const struct identity *sender;
        TRY(node_identity(bus->node, chosen.as, &sender, err));
        message.owner = sender->id;
    }
    message.closest = chosen.route == ALDER_ROUTE_CLOSEST;
    if (message.closest)
        message.node = bus_key_point(key);
    return post(bus, message, (struct envelope){0}, resolved.text, &chosen, err);
}

static enum alder_status answer(struct alder_bus *bus, uint64_t reply_to, struct envelope envelope,
                                const struct alder_bus_send *send, struct alder_error *err)
{
    const struct exchange *asked = map_object(&bus->received.by_id, &reply_to);
    if (!asked || asked->deadline_ms <= node_now(bus->node).steady_ms)
        return error_set(err, ALDER_NOT_FOUND, "that message has been answered, or its sender no longer waits");
    envelope.to_bus = asked->bus;
    envelope.answers = asked->remote_id;
    TRY(post(bus, (struct control_message){.type = CONTROL_REPLY, .node = asked->node}, envelope, asked->address, send,
             err));
    free(exchanges_take(&bus->received, reply_to));
    return ALDER_OK;
}

enum alder_status alder_bus_reply(struct alder_bus *bus, uint64_t reply_to, const struct alder_bus_send *reply,
                                  struct alder_error *err)
{
    struct alder_bus_send chosen;
    TRY(OPTIONS_READ(&chosen, reply, err));
    return answer(bus, reply_to, (struct envelope){0}, &chosen, err);
}

enum alder_status alder_bus_fail(struct alder_bus *bus, uint64_t reply_to, int32_t code, const char *message,
                                 struct alder_error *err)
{
    struct alder_bus_send cause = {.body = {message, message ? strlen(message) : 0}};
    return answer(bus, reply_to, (struct envelope){.failed = true, .code = (uint32_t)code}, &cause, err);
}

static bool is_nearest(const struct node_id *self, const struct buffer *providers, const struct node_id *point)
{
    const struct node_id *ids = (const struct node_id *)providers->data;
    for (size_t i = 0; i < providers->len / sizeof *ids; i++)
        if (node_id_nearer(point, &ids[i], self))
            return false;
    return true;
}

enum alder_status alder_bus_is_closest(struct alder_bus *bus, const char *address, struct alder_bytes key,
                                       bool *closest, struct alder_error *err)
{
    struct slice key_bytes;
    TRY(content_slice(&key_bytes, key, err));
    struct bus_address resolved;
    TRY(bus_address_resolve(&resolved, bus->node, address, err));
    bool handled = false;
    for (size_t i = 0; i < bus->handlers.count; i++) {
        const struct bus_handler *handler = &bus->handlers.items[i];
        if (strcmp(handler->address, resolved.text) != 0)
            continue;
        handled = true;
        if (handler->knows_providers) {
            struct node_id point = bus_key_point(key_bytes);
            *closest = is_nearest(&bus->self, &handler->providers, &point);
            return ALDER_OK;
        }
    }
    return handled ? error_set(err, ALDER_BUSY, "the other handlers are still being looked up")
                   : error_set(err, ALDER_INVALID, "this bus does not handle that address");
}
