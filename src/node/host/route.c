#include "node/host/route.h"

#include <stdio.h>
#include <stdlib.h>

#include "node/control/envelope.h"
#include "node/host/state.h"

enum { ROUTES_MAX = 10000 };

static const char PREFIX[] = "bus:";
static const char REPLIES[] = "bus-reply";

struct route *route_find(struct host *host, const char *service)
{
    struct cid key = cid_of(slice_from_text(service));
    struct route **route = map_get(&host->router.routes, &key);
    return route ? *route : NULL;
}

static enum alder_status add_route(struct route **out, struct host *host, const char *service, struct alder_error *err)
{
    if (host->router.routes.count >= ROUTES_MAX)
        return error_set(err, ALDER_LIMIT, "this node is at its limit of %d addresses in use", ROUTES_MAX);
    struct cid key = cid_of(slice_from_text(service));
    struct route *route = calloc(1, sizeof *route);
    struct route **slot = route ? map_put(&host->router.routes, &key) : NULL;
    if (!slot) {
        free(route);
        return error_no_memory(err);
    }
    snprintf(route->service, sizeof route->service, "%s", service);
    route->is_replies = strcmp(service, REPLIES) == 0;
    STAILQ_INIT(&route->waiting);
    *out = *slot = route;
    return ALDER_OK;
}

enum alder_status route_open(struct route **out, struct host *host, struct slice address, struct alder_error *err)
{
    char service[CORE_SERVICE_NAME_MAX + 1];
    if (address.len == 0) {
        memcpy(service, REPLIES, sizeof REPLIES);
    } else {
        TRY(bus_address_check(address, err));
        snprintf(service, sizeof service, "%s%.*s", PREFIX, (int)address.len, (const char *)address.data);
    }
    *out = route_find(host, service);
    if (!*out)
        TRY(add_route(out, host, service, err));
    (*out)->used_ms = host->now.steady_ms;
    host->router.deadline_ms = 0;
    return route_set_roles(host, *out, false, err);
}

void route_free(struct route *route)
{
    for (struct letter *letter; (letter = STAILQ_FIRST(&route->waiting));) {
        STAILQ_REMOVE_HEAD(&route->waiting, next);
        free(letter);
    }
    free(route->handlers.items);
    free(route);
}

struct slice route_address(const struct route *route)
{
    return slice_from_text(route->service + strlen(PREFIX));
}

enum alder_status route_set_roles(struct host *host, struct route *route, bool afresh, struct alder_error *err)
{
    unsigned roles = route->is_replies           ? CORE_SERVICE_RECEIVE
                     : route->handlers.count > 0 ? CORE_SERVICE_PROVIDE | CORE_SERVICE_WATCH
                                                 : CORE_SERVICE_WATCH;
    if (afresh) {
        TRY(core_service_set(host->core, route->service, 0, host->now, err));
        route->roles = 0;
    }
    if (roles != route->roles)
        TRY(core_service_set(host->core, route->service, roles, host->now, err));
    route->roles = roles;
    return ALDER_OK;
}

static bool has_refused(const struct letter *letter, const struct node_id *node)
{
    return letter->tries > 0 && node_id_equal(node, &letter->last_node);
}

const struct node_id *route_choose(struct host *host, struct route *route, const struct letter *letter)
{
    if (letter->aim == TO_NODE)
        return has_refused(letter, &letter->target) ? NULL : &letter->target;
    const struct node_id *chosen = NULL, *node;
    size_t count = 0;
    for (; (node = core_service_provider(host->core, route->service, count)); count++)
        if (!has_refused(letter, node) && (!chosen || node_id_nearer(&letter->target, node, chosen)))
            chosen = node;
    if (!chosen || letter->aim == TO_CLOSEST)
        return chosen;
    do
        node = core_service_provider(host->core, route->service, route->next_provider++ % count);
    while (has_refused(letter, node));
    return node;
}

static void list_providers(struct buffer *ids, struct node_id *sum, struct core *core, const char *service)
{
    const struct node_id *node;
    for (size_t i = 0; (node = core_service_provider(core, service, i)); i++) {
        buffer_append(ids, node, sizeof *node);
        for (size_t byte = 0; byte < NODE_ID_SIZE; byte++)
            sum->bytes[byte] ^= node->bytes[byte];
    }
}

void route_inform_handlers(struct host *host, struct route *route)
{
    if (route->handlers.count == 0 || core_service_searching(host->core, route->service))
        return;
    struct buffer ids = {0};
    struct node_id sum = {0};
    list_providers(&ids, &sum, host->core, route->service);
    bool changed = !node_id_equal(&sum, &route->providers_sum);
    route->providers_sum = sum;
    route->has_news = false;
    for (size_t i = 0; i < route->handlers.count; i++) {
        struct handler *handler = &route->handlers.items[i];
        handler->connection->closing |= ids.failed;
        if ((changed || !handler->informed) && !ids.failed)
            stream_queue(&handler->connection->stream, &(struct control_message){.type = CONTROL_PROVIDERS,
                                                                                 .text = route_address(route),
                                                                                 .tag = handler->tag,
                                                                                 .bytes = buffer_view(&ids)});
        handler->informed = true;
    }
    buffer_free(&ids);
}
