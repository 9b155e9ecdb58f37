#include "gateway/bridge/bridge.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gateway/access/admit.h"
#include "gateway/bridge/session.h"

static void on_bus_ready(void *context)
{
    struct bridge *bridge = context;
    for (struct session *session = LIST_FIRST(&bridge->sessions); session; session = LIST_NEXT(session, next)) {
        if (session->stalled)
            session_wake(session);
        session->stalled = false;
    }
}

static const struct exchange_port PORT = {handlers_deliver, on_bus_ready};

static void on_accepted(struct listener *listener, int fd, const struct sockaddr *peer, socklen_t peer_len)
{
    (void)peer, (void)peer_len;
    struct gateway *gateway = listener->gateway;
    struct caller caller = {.kind = CALLER_NOBODY};
    admit_caller(gateway, NULL, &caller, NULL);
    struct session *session =
        session_open(gateway->bridge, &(struct session_options){fd, DIALECT_TCP, .caller = &caller});
    uint64_t limit = gateway->options.limits.connections;
    if (session && gateway->metrics[METRIC_CONNECTIONS] > limit) {
        char why[96];
        (void)snprintf(why, sizeof why, "too many connections: the limit is %" PRIu64 " (max-connections)", limit);
        session_end(session, why);
    }
}

enum alder_status bridge_open(struct gateway *gateway, struct alder_error *err)
{
    struct bridge *bridge = gateway->bridge = calloc(1, sizeof *bridge);
    if (!bridge)
        return error_no_memory(err);
    bridge->gateway = gateway;
    bridge->listener.accepted = on_accepted;
    map_init(&bridge->handlers, sizeof(uint64_t), sizeof(struct handler *), &gateway->random);
    random_fill(&gateway->random, bridge->reply_key, sizeof bridge->reply_key);
    uv_idle_init(&gateway->loop, &bridge->idle);
    if (gateway->options.bridge)
        TRY(listener_open(&bridge->listener, gateway, gateway->options.bridge, gateway->addresses.bridge, err));
    return exchange_open(&bridge->exchange, gateway, &PORT, bridge, err);
}

void bridge_tick(struct bridge *bridge)
{
    listener_tick(&bridge->listener);
    for (struct session *session = LIST_FIRST(&bridge->sessions); session; session = LIST_NEXT(session, next))
        session_tick(session);
}

bool bridge_is_empty(const struct bridge *bridge)
{
    return LIST_EMPTY(&bridge->sessions);
}

void bridge_close(struct bridge *bridge)
{
    if (!bridge)
        return;
    exchange_close(&bridge->exchange);
    map_free(&bridge->handlers);
    uv_close((uv_handle_t *)&bridge->idle, NULL);
    listener_close(&bridge->listener);
}
