#include "node/host/router.h"

#include <stdlib.h>

#include "node/control/envelope.h"
#include "node/host/route.h"

enum {
    MESSAGES_BYTES_MAX = 16 << 20,
    CLOSING_BYTES_MAX = 64 << 20, /* A bus that has closed cannot wait for room, and what it sent still has to leave. */
    UNTAKEN_MAX = 16 << 20,       /* To a handler that does not read. */
    ROUTES_MAX = 10000,
    TRIES_MAX = 3,
    SEARCH_PATIENCE_MS = 2000, /* A message waits for the look-up to end, or this long if it has found someone. */
    IDLE_MS = 60 * 1000,       /* An address without handlers is watched this long after its last use. */
};

void router_init(struct router *router, struct engine *engine)
{
    *router = (struct router){.engine = engine, .deadline_ms = MOMENT_NEVER};
    map_init(&router->routes, sizeof(struct cid), sizeof(struct route *), &engine->random);
    map_init(&router->in_flight, sizeof(uint64_t), sizeof(struct bus_message *), &engine->random);
    awaited_init(&router->awaited, &engine->random);
}

void router_free(struct router *router)
{
    for (size_t i = 0; i < router->in_flight.count; i++)
        bus_message_free(map_object_at(&router->in_flight, i));
    for (size_t i = 0; i < router->routes.count; i++)
        route_free(map_object_at(&router->routes, i));
    map_free(&router->in_flight);
    map_free(&router->routes);
    awaited_free(&router->awaited);
}

/* NULL if there is none. */
static struct route *find_route(struct router *router, const char *service)
{
    struct cid key = cid_of(slice_from_text(service));
    return map_object(&router->routes, &key);
}

/* The route to an address, or with an empty one that of replies; made if need be. */
static enum alder_status open_route(struct route **out, struct router *router, struct slice address,
                                    struct alder_error *err)
{
    char service[CORE_SERVICE_NAME_MAX + 1];
    TRY(route_service(service, address, err));
    if (!(*out = find_route(router, service))) {
        if (router->routes.count >= ROUTES_MAX)
            return error_set(err, ALDER_LIMIT, "this node is at its limit of %d addresses in use", ROUTES_MAX);
        struct cid key = cid_of(slice_from_text(service));
        if (!(*out = map_add_object(&router->routes, &key, sizeof **out)))
            return error_no_memory(err);
        route_init(*out, service, address);
    }
    (*out)->used_ms = router->engine->now.steady_ms;
    router->deadline_ms = 0;
    return route_set_roles(router->engine, *out, false, err);
}

/* An identity may be newer than the host. */
static enum alder_status load_identity(struct router *router, const struct peer_id *peer, struct alder_error *err)
{
    const struct identity *identity;
    return peer_id_is_none(peer) ? ALDER_OK : engine_find_identity(router->engine, peer, &identity, err);
}

enum alder_status router_register(struct router *router, struct caller *caller, const struct control_message *frame,
                                  struct alder_error *err)
{
    struct route *route;
    TRY(bus_address_check(frame->text, err));
    if (load_identity(router, &frame->owner, NULL) == ALDER_NOT_FOUND)
        return error_set(err, ALDER_REJECTED,
                         "only its owner can handle this address, and %s is no identity of this data folder",
                         peer_id_format(&frame->owner).text);
    TRY(open_route(&route, router, frame->text, err));
    TRY(ARRAY_APPEND(&route->handlers, ((struct handler){.caller = caller, .tag = frame->tag}), err));
    enum alder_status status = route_set_roles(router->engine, route, false, err);
    if (status != ALDER_OK)
        route->handlers.count--;
    route->has_news = caller->has_handled = caller->process->has_bus = true;
    return status;
}

enum alder_status router_unregister(struct router *router, struct caller *caller, const struct control_message *frame,
                                    struct alder_error *err)
{
    struct route *route;
    TRY(open_route(&route, router, frame->text, err));
    for (size_t i = 0; i < route->handlers.count; i++) {
        if (route->handlers.items[i].caller == caller && route->handlers.items[i].tag == frame->tag) {
            ARRAY_REMOVE(&route->handlers, i, 1);
            break;
        }
    }
    return route_set_roles(router->engine, route, false, err);
}

void router_forget(struct router *router, const struct caller *caller)
{
    if (caller->has_sent)
        awaited_forget_bus(&router->awaited, caller->number);
    for (size_t r = 0; caller->has_handled && r < router->routes.count; r++) {
        struct route *route = map_object_at(&router->routes, r);
        for (size_t i = route->handlers.count; i-- > 0;)
            if (route->handlers.items[i].caller == caller)
                ARRAY_REMOVE(&route->handlers, i, 1);
        route_set_roles(router->engine, route, false, NULL);
        router->deadline_ms = 0;
    }
}

static void report(struct router *router, uint32_t number, uint64_t id, const struct alder_error *cause)
{
    awaited_end(&router->awaited, (struct awaited_key){number, id});
    struct caller *sender = id != 0 ? callers_find(&router->engine->callers, number) : NULL;
    if (sender)
        caller_send(sender, (struct control_message){.type = CONTROL_UNDELIVERED,
                                                     .tag = id,
                                                     .status = (uint8_t)cause->status,
                                                     .text = slice_from_text(cause->message)});
}

/* The message's sender hears of the cause, unless that is NULL. */
static void end_message(struct router *router, struct bus_message *message, const struct alder_error *cause)
{
    if (cause)
        report(router, message->sender, message->id, cause);
    router->bytes -= sizeof *message + message->envelope.len;
    router->engine->callers.stalls_may_end = true;
    message->route->messages--;
    bus_message_free(message);
}

static enum alder_status post(struct router *router, struct caller *caller, const struct control_message *frame,
                              struct alder_error *err)
{
    struct route *route;
    TRY(open_route(&route, router, (struct slice){0}, err));
    if (frame->type == CONTROL_SEND) {
        TRY(bus_address_check(frame->text, err));
        TRY(load_identity(router, &frame->owner, err));
        TRY(open_route(&route, router, frame->text, err));
        /* A handler may have come a moment ago, so "no handlers" is only ever the answer of a fresh look-up. */
        if (route->messages == 0 && !core_service_searching(router->engine->core, route->service) &&
            !core_service_provider(router->engine->core, route->service, 0))
            TRY(route_set_roles(router->engine, route, true, err));
    }
    struct envelope envelope;
    TRY(envelope_decode(&envelope, frame->bytes, err));
    envelope.from_bus = envelope.id != 0 ? caller->number : 0;
    struct bus_message *message = malloc(sizeof *message);
    if (!message)
        return error_no_memory(err);
    *message = (struct bus_message){
        .route = route,
        .sender = caller->number,
        .id = frame->tag,
        .timeout_ms = envelope.timeout_ms,
        .as = frame->owner,
        .aim = frame->type == CONTROL_REPLY ? TO_NODE
               : frame->closest             ? TO_CLOSEST
                                            : TO_NEXT,
        .target = frame->node,
        .since_ms = router->engine->now.steady_ms,
    };
    caller->has_sent = caller->process->has_bus = true;
    envelope_write(&message->envelope, &envelope);
    if (message->envelope.failed) {
        bus_message_free(message);
        return error_no_memory(err);
    }
    STAILQ_INSERT_TAIL(&route->waiting, message, next);
    route->messages++;
    router->bytes += sizeof *message + message->envelope.len;
    return ALDER_OK;
}

enum alder_status router_send(struct router *router, struct caller *caller, const struct control_message *frame,
                              struct alder_error *err)
{
    if (router->bytes > (caller->is_closing ? CLOSING_BYTES_MAX : MESSAGES_BYTES_MAX))
        return ALDER_END;
    if (post(router, caller, frame, err) != ALDER_OK)
        report(router, caller->number, frame->tag, err);
    return ALDER_OK;
}

static bool expect_reply(struct router *router, const struct bus_message *message, const struct node_id *from)
{
    return message->id == 0 || awaited_expect(&router->awaited, (struct awaited_key){message->sender, message->id},
                                              from, message->since_ms + message->timeout_ms);
}

/* False if the core has no room, and the message is first in line again. */
static bool dispatch(struct router *router, struct bus_message *message)
{
    struct route *route = message->route;
    struct alder_error err;
    const struct node_id *chosen = message->tries < TRIES_MAX ? route_choose(router->engine, route, message) : NULL;
    uint64_t ticket = ++router->last_ticket;
    struct bus_message **slot =
        chosen && expect_reply(router, message, chosen) ? map_put(&router->in_flight, &ticket) : NULL;
    if (!slot) {
        if (chosen)
            error_no_memory(&err);
        else
            error_set(&err, ALDER_NOT_FOUND, "no handlers");
        end_message(router, message, &err);
        return true;
    }
    *slot = message;
    message->last_node = *chosen;
    struct core_letter letter = {route->service, *chosen, message->as, buffer_view(&message->envelope)};
    enum alder_status status = core_service_send(router->engine->core, &letter, ticket, router->engine->now, &err);
    if (status == ALDER_BUSY) {
        map_remove(&router->in_flight, &ticket);
        STAILQ_INSERT_HEAD(&route->waiting, message, next);
    } else if (status != ALDER_OK) {
        router_sent(router, ticket, &err);
    }
    return status != ALDER_BUSY;
}

/* Returns when the route next needs a turn, if nothing else happens. */
static uint64_t dispatch_waiting(struct router *router, struct route *route)
{
    for (struct bus_message *message; (message = STAILQ_FIRST(&route->waiting));) {
        if (!route->is_replies && core_service_searching(router->engine->core, route->service)) {
            if (message->aim == TO_CLOSEST || !core_service_provider(router->engine->core, route->service, 0))
                return MOMENT_NEVER;
            if (router->engine->now.steady_ms < message->since_ms + SEARCH_PATIENCE_MS)
                return message->since_ms + SEARCH_PATIENCE_MS;
        }
        STAILQ_REMOVE_HEAD(&route->waiting, next);
        if (!dispatch(router, message))
            break;
    }
    return MOMENT_NEVER;
}

static uint64_t close_if_idle(struct router *router, size_t index)
{
    struct route *route = map_object_at(&router->routes, index);
    if (route->is_replies || route->handlers.count > 0 || route->messages > 0)
        return MOMENT_NEVER;
    if (router->engine->now.steady_ms < route->used_ms + IDLE_MS)
        return route->used_ms + IDLE_MS;
    struct cid key = *(const struct cid *)map_key_at(&router->routes, index);
    map_remove(&router->routes, &key);
    core_service_set(router->engine->core, route->service, 0, router->engine->now, NULL);
    route_free(route);
    return MOMENT_NEVER;
}

void router_turn(struct router *router, const struct node_id *self)
{
    if (router->deadline_ms > router->engine->now.steady_ms)
        return;
    uint64_t next_ms = router->deadline_ms = MOMENT_NEVER;
    for (size_t i = router->routes.count; i-- > 0;) {
        struct route *route = map_object_at(&router->routes, i);
        if (route->has_news)
            route_inform_handlers(router->engine, route, self);
        next_ms = min_u64(next_ms, dispatch_waiting(router, route));
        next_ms = min_u64(next_ms, close_if_idle(router, i));
    }
    next_ms = min_u64(next_ms, awaited_expire(&router->awaited, router->engine->now.steady_ms));
    router->deadline_ms = min_u64(router->deadline_ms, next_ms); /* The core's callbacks may have set it meanwhile. */
}

void router_providers(struct router *router, const char *service)
{
    struct route *route = find_route(router, service);
    if (route)
        route->has_news = true;
    router->deadline_ms = 0;
}

static bool is_behind(const struct caller *bus)
{
    return bus->untaken > UNTAKEN_MAX || stream_unsent(bus->stream) > CALLER_UNSENT_MAX;
}

bool router_message(struct router *router, const struct core_letter *letter)
{
    struct route *route = find_route(router, letter->service);
    struct envelope envelope;
    if (!route || envelope_decode(&envelope, letter->body, NULL) != ALDER_OK)
        return false;
    struct control_message delivery = {
        .type = CONTROL_DELIVER, .node = letter->node, .owner = letter->sender, .bytes = letter->body};
    if (route->is_replies) {
        struct awaited_key key = {envelope.to_bus, envelope.answers};
        struct caller *asker = callers_find(&router->engine->callers, envelope.to_bus);
        if (!asker || is_behind(asker))
            return false;
        if (awaited_is_from(&router->awaited, key, &letter->node)) {
            awaited_end(&router->awaited, key);
            caller_send(asker, delivery);
        }
        return true;
    }
    for (size_t tried = 0; tried < route->handlers.count; tried++) {
        const struct handler *handler = &route->handlers.items[route->next_handler++ % route->handlers.count];
        if (is_behind(handler->caller))
            continue;
        delivery.text = route_address(route);
        delivery.tag = handler->tag;
        caller_send(handler->caller, delivery);
        return true;
    }
    return false;
}

void router_sent(struct router *router, uint64_t ticket, const struct alder_error *cause)
{
    struct bus_message *message = map_object(&router->in_flight, &ticket);
    if (!message)
        return;
    map_remove(&router->in_flight, &ticket);
    router->deadline_ms = 0;
    if (cause && cause->status == ALDER_NOT_FOUND) { /* It was certainly not taken, so another node may have it. */
        message->tries++;
        STAILQ_INSERT_HEAD(&message->route->waiting, message, next);
        return;
    }
    /* A message that may have arrived may be answered too, so it is left to its sender's time-out. */
    bool may_have_arrived = !cause || cause->status == ALDER_IO;
    end_message(router, message, may_have_arrived ? NULL : cause);
}
