#include "node/host/route.h"

#include <stdio.h>
#include <stdlib.h>

static const char PREFIX[] = "bus:";
static const char REPLIES[] = "bus-reply";

enum alder_status route_service(char out[CORE_SERVICE_NAME_MAX + 1], struct slice address, struct alder_error *err)
{
    if (address.len == 0) {
        memcpy(out, REPLIES, sizeof REPLIES);
        return ALDER_OK;
    }
    TRY(bus_address_check(address, err));
    const char *text = (const char *)address.data;
    int owner_len = 0;
    if (text[0] == '@') {
        struct peer_id owner;
        owner_len = PEER_ID_TEXT_LEN + 2;
        if (address.len <= (size_t)owner_len || text[owner_len - 1] != '/')
            return error_set(err, ALDER_INVALID, "an owned address is @PEER_ID/name");
        TRY(peer_id_parse(&owner, (struct slice){address.data + 1, PEER_ID_TEXT_LEN}, err));
    }
    snprintf(out, CORE_SERVICE_NAME_MAX + 1, "%.*s%s%.*s", owner_len, text, PREFIX, (int)address.len - owner_len,
             text + owner_len);
    return ALDER_OK;
}

void route_init(struct route *route, const char *service, struct slice address)
{
    if (address.len > 0)
        memcpy(route->address, address.data, address.len);
    snprintf(route->service, sizeof route->service, "%s", service);
    route->is_replies = strcmp(service, REPLIES) == 0;
    STAILQ_INIT(&route->waiting);
}

void bus_message_free(struct bus_message *message)
{
    buffer_free(&message->envelope);
    free(message);
}

void route_free(struct route *route)
{
    for (struct bus_message *message; (message = STAILQ_FIRST(&route->waiting)); bus_message_free(message))
        STAILQ_REMOVE_HEAD(&route->waiting, next);
    free(route->handlers.items);
    free(route);
}

struct slice route_address(const struct route *route)
{
    return slice_from_text(route->address);
}

enum alder_status route_set_roles(struct engine *engine, struct route *route, bool afresh, struct alder_error *err)
{
    unsigned roles = route->is_replies           ? CORE_SERVICE_RECEIVE
                     : route->handlers.count > 0 ? CORE_SERVICE_PROVIDE | CORE_SERVICE_WATCH
                                                 : CORE_SERVICE_WATCH;
    if (afresh) {
        TRY(core_service_set(engine->core, route->service, 0, engine->now, err));
        route->roles = 0;
    }
    if (roles != route->roles)
        TRY(core_service_set(engine->core, route->service, roles, engine->now, err));
    route->roles = roles;
    return ALDER_OK;
}

static bool has_refused(const struct bus_message *message, const struct node_id *node)
{
    return message->tries > 0 && node_id_equal(node, &message->last_node);
}

const struct node_id *route_choose(struct engine *engine, struct route *route, const struct bus_message *message)
{
    if (message->aim == TO_NODE)
        return has_refused(message, &message->target) ? NULL : &message->target;
    const struct node_id *chosen = NULL, *node;
    size_t count = 0;
    for (; (node = core_service_provider(engine->core, route->service, count)); count++)
        if (!has_refused(message, node) && (!chosen || node_id_nearer(&message->target, node, chosen)))
            chosen = node;
    if (!chosen || message->aim == TO_CLOSEST)
        return chosen;
    do
        node = core_service_provider(engine->core, route->service, route->next_provider++ % count);
    while (has_refused(message, node));
    return node;
}

void route_inform_handlers(struct engine *engine, struct route *route, const struct node_id *self)
{
    if (route->handlers.count == 0 || core_service_searching(engine->core, route->service))
        return;
    struct buffer ids = {0};
    struct node_id sum = {0};
    const struct node_id *node;
    for (size_t i = 0; (node = core_service_provider(engine->core, route->service, i)); i++) {
        buffer_append(&ids, node, sizeof *node);
        for (size_t byte = 0; byte < NODE_ID_SIZE; byte++)
            sum.bytes[byte] ^= node->bytes[byte];
    }
    bool changed = !node_id_equal(&sum, &route->providers_sum);
    route->providers_sum = sum;
    route->has_news = false;
    for (size_t i = 0; i < route->handlers.count; i++) {
        struct handler *handler = &route->handlers.items[i];
        if (ids.failed)
            caller_cut_off(handler->caller);
        else if (changed || !handler->informed)
            caller_send(handler->caller, (struct control_message){.type = CONTROL_PROVIDERS,
                                                                  .text = route_address(route),
                                                                  .tag = handler->tag,
                                                                  .node = *self,
                                                                  .bytes = buffer_view(&ids)});
        handler->informed = true;
    }
    buffer_free(&ids);
}
