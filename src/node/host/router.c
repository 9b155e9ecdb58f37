#include "node/host/router.h"

#include <stdlib.h>

#include "node/control/envelope.h"
#include "node/host/route.h"
#include "node/host/state.h"

enum {
    LETTERS_BYTES_MAX = 16 << 20,
    UNSENT_MAX = 16 << 20, /* To a handler that does not read. */
    TRIES_MAX = 3,
    SEARCH_PATIENCE_MS = 2000, /* A letter waits for the look-up to end, or this long if it has found someone. */
    IDLE_MS = 60 * 1000,       /* An address without handlers is watched this long after its last use. */
};

void router_init(struct router *router, struct random *random)
{
    map_init(&router->routes, sizeof(struct cid), sizeof(struct route *), random);
    map_init(&router->in_flight, sizeof(uint64_t), sizeof(struct letter *), random);
    router->deadline_ms = MOMENT_NEVER;
}

static struct route *route_at(const struct router *router, size_t index)
{
    return *(struct route **)map_value_at(&router->routes, index);
}

void router_free(struct router *router)
{
    for (size_t i = 0; i < router->in_flight.count; i++)
        free(*(struct letter **)map_value_at(&router->in_flight, i));
    for (size_t i = 0; i < router->routes.count; i++)
        route_free(route_at(router, i));
    map_free(&router->in_flight);
    map_free(&router->routes);
}

enum alder_status router_register(struct connection *connection, const struct control_message *message,
                                  struct alder_error *err)
{
    struct route *route;
    TRY(bus_address_check(message->text, err));
    TRY(route_open(&route, connection->host, message->text, err));
    struct handler *handler = ARRAY_PUSH(&route->handlers);
    if (!handler)
        return error_no_memory(err);
    *handler = (struct handler){.connection = connection, .tag = message->tag};
    enum alder_status status = route_set_roles(connection->host, route, false, err);
    if (status != ALDER_OK)
        route->handlers.count--;
    route->has_news = connection->has_handled = true;
    return status;
}

enum alder_status router_unregister(struct connection *connection, const struct control_message *message,
                                    struct alder_error *err)
{
    struct route *route;
    TRY(route_open(&route, connection->host, message->text, err));
    for (size_t i = 0; i < route->handlers.count; i++) {
        if (route->handlers.items[i].connection == connection && route->handlers.items[i].tag == message->tag) {
            ARRAY_REMOVE(&route->handlers, i, 1);
            break;
        }
    }
    return route_set_roles(connection->host, route, false, err);
}

void router_forget(struct connection *connection)
{
    struct host *host = connection->host;
    for (size_t r = 0; connection->has_handled && r < host->router.routes.count; r++) {
        struct route *route = route_at(&host->router, r);
        for (size_t i = route->handlers.count; i-- > 0;)
            if (route->handlers.items[i].connection == connection)
                ARRAY_REMOVE(&route->handlers, i, 1);
        route_set_roles(host, route, false, NULL);
        host->router.deadline_ms = 0;
    }
}

static void report(struct host *host, uint32_t connection_number, uint64_t id, const struct alder_error *cause)
{
    struct connection *sender = id != 0 ? connection_find(host, connection_number) : NULL;
    if (sender)
        stream_queue(&sender->stream, &(struct control_message){.type = CONTROL_UNDELIVERED,
                                                                .tag = id,
                                                                .status = (uint8_t)cause->status,
                                                                .text = slice_from_text(cause->message)});
}

/* Its sender hears of a cause that is not NULL. */
static void end_letter(struct host *host, struct letter *letter, const struct alder_error *cause)
{
    if (cause)
        report(host, letter->connection, letter->id, cause);
    host->router.bytes -= sizeof *letter + letter->len;
    host->connections.stalls_may_end = true;
    letter->route->letters--;
    free(letter);
}

static enum alder_status post(struct connection *connection, const struct control_message *message,
                              struct alder_error *err)
{
    struct host *host = connection->host;
    struct route *route;
    TRY(route_open(&route, host, (struct slice){0}, err));
    if (message->type == CONTROL_SEND) {
        TRY(bus_address_check(message->text, err));
        TRY(route_open(&route, host, message->text, err));
        /* A handler may have come a moment ago, so "no handlers" is only ever the answer of a fresh look-up. */
        if (route->letters == 0 && !core_service_searching(host->core, route->service) &&
            !core_service_provider(host->core, route->service, 0))
            TRY(route_set_roles(host, route, true, err));
    }
    struct letter *letter = malloc(sizeof *letter + message->bytes.len);
    if (!letter)
        return error_no_memory(err);
    *letter = (struct letter){
        .route = route,
        .connection = connection->number,
        .id = message->tag,
        .aim = message->type == CONTROL_REPLY ? TO_NODE
               : message->closest             ? TO_CLOSEST
                                              : TO_NEXT,
        .target = message->node,
        .since_ms = host->now.steady_ms,
        .len = message->bytes.len,
    };
    if (letter->len > 0)
        memcpy(letter->envelope, message->bytes.data, letter->len);
    STAILQ_INSERT_TAIL(&route->waiting, letter, next);
    route->letters++;
    host->router.bytes += sizeof *letter + letter->len;
    return ALDER_OK;
}

enum alder_status router_send(struct connection *connection, const struct control_message *message,
                              struct alder_error *err)
{
    if (connection->host->router.bytes > LETTERS_BYTES_MAX)
        return ALDER_END;
    connection->has_sent = true;
    if (post(connection, message, err) != ALDER_OK)
        report(connection->host, connection->number, message->tag, err);
    return ALDER_OK;
}

/* False if the core has no room, and the letter is first in line again. */
static bool dispatch(struct host *host, struct letter *letter)
{
    struct router *router = &host->router;
    struct route *route = letter->route;
    struct alder_error err;
    const struct node_id *chosen = letter->tries < TRIES_MAX ? route_choose(host, route, letter) : NULL;
    uint64_t ticket = ++router->last_ticket;
    struct letter **slot = chosen ? map_put(&router->in_flight, &ticket) : NULL;
    if (!slot) {
        if (chosen)
            error_no_memory(&err);
        else
            error_set(&err, ALDER_NOT_FOUND, "no handlers");
        end_letter(host, letter, &err);
        return true;
    }
    *slot = letter;
    letter->last_node = *chosen;
    enum alder_status status =
        core_service_send(host->core, &letter->last_node, route->service, (struct slice){letter->envelope, letter->len},
                          ticket, host->now, &err);
    if (status == ALDER_BUSY) {
        map_remove(&router->in_flight, &ticket);
        STAILQ_INSERT_HEAD(&route->waiting, letter, next);
    } else if (status != ALDER_OK) {
        router_sent(host, ticket, &err);
    }
    return status != ALDER_BUSY;
}

/* Returns when the route next needs a turn, if nothing else happens. */
static uint64_t dispatch_waiting(struct host *host, struct route *route)
{
    for (struct letter *letter; (letter = STAILQ_FIRST(&route->waiting));) {
        if (!route->is_replies && core_service_searching(host->core, route->service)) {
            if (letter->aim == TO_CLOSEST || !core_service_provider(host->core, route->service, 0))
                return MOMENT_NEVER;
            if (host->now.steady_ms < letter->since_ms + SEARCH_PATIENCE_MS)
                return letter->since_ms + SEARCH_PATIENCE_MS;
        }
        STAILQ_REMOVE_HEAD(&route->waiting, next);
        if (!dispatch(host, letter))
            break;
    }
    return MOMENT_NEVER;
}

static uint64_t close_if_idle(struct host *host, size_t index)
{
    struct route *route = route_at(&host->router, index);
    if (route->is_replies || route->handlers.count > 0 || route->letters > 0)
        return MOMENT_NEVER;
    if (host->now.steady_ms < route->used_ms + IDLE_MS)
        return route->used_ms + IDLE_MS;
    struct cid key = *(const struct cid *)map_key_at(&host->router.routes, index);
    map_remove(&host->router.routes, &key);
    core_service_set(host->core, route->service, 0, host->now, NULL);
    route_free(route);
    return MOMENT_NEVER;
}

static void want_turn_by(struct router *router, uint64_t at_ms)
{
    if (at_ms < router->deadline_ms)
        router->deadline_ms = at_ms;
}

bool router_is_busy(const struct host *host)
{
    for (size_t i = 0; i < host->connections.all.count; i++) {
        const struct connection *connection = host->connections.all.items[i];
        if ((connection->has_handled || connection->has_sent) && byte_queue_view(&connection->stream.in).len > 0)
            return true;
    }
    return host->router.bytes > 0;
}

void router_turn(struct host *host)
{
    struct router *router = &host->router;
    if (router->deadline_ms > host->now.steady_ms)
        return;
    router->deadline_ms = MOMENT_NEVER;
    for (size_t i = router->routes.count; i-- > 0;) {
        struct route *route = route_at(router, i);
        if (route->has_news)
            route_inform_handlers(host, route);
        want_turn_by(router, dispatch_waiting(host, route));
        want_turn_by(router, close_if_idle(host, i));
    }
}

void router_providers(void *context, const char *service)
{
    struct host *host = context;
    struct route *route = route_find(host, service);
    if (route)
        route->has_news = true;
    host->router.deadline_ms = 0;
}

bool router_message(void *context, const char *service, const struct node_id *from, struct slice message)
{
    struct host *host = context;
    struct route *route = route_find(host, service);
    struct envelope envelope;
    if (!route || envelope_decode(&envelope, message, NULL) != ALDER_OK)
        return false;
    struct control_message delivery = {.type = CONTROL_DELIVER, .node = *from, .bytes = message};
    if (route->is_replies) {
        struct connection *sender = connection_find(host, envelope.to_bus);
        if (!sender || !sender->has_sent || stream_unsent(&sender->stream) > UNSENT_MAX)
            return false;
        stream_queue(&sender->stream, &delivery);
        return true;
    }
    for (size_t tried = 0; tried < route->handlers.count; tried++) {
        const struct handler *handler = &route->handlers.items[route->next_handler++ % route->handlers.count];
        if (stream_unsent(&handler->connection->stream) > UNSENT_MAX)
            continue;
        delivery.text = route_address(route);
        delivery.tag = handler->tag;
        stream_queue(&handler->connection->stream, &delivery);
        return true;
    }
    return false;
}

void router_sent(void *context, uint64_t ticket, const struct alder_error *cause)
{
    struct host *host = context;
    struct letter **slot = map_get(&host->router.in_flight, &ticket);
    if (!slot)
        return;
    struct letter *letter = *slot;
    map_remove(&host->router.in_flight, &ticket);
    host->router.deadline_ms = 0;
    if (cause && cause->status == ALDER_NOT_FOUND) { /* It was certainly not taken, so another node may have it. */
        letter->tries++;
        STAILQ_INSERT_HEAD(&letter->route->waiting, letter, next);
        return;
    }
    /* A letter that may have arrived may be answered too, so it is left to its sender's time-out. */
    bool may_have_arrived = !cause || cause->status == ALDER_IO || cause->status == ALDER_TIMEOUT;
    end_letter(host, letter, may_have_arrived ? NULL : cause);
}
