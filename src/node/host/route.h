/* One service as the router uses it: its handlers here, and the messages that wait to leave for it. */
#ifndef ALDER_NODE_HOST_ROUTE_H
#define ALDER_NODE_HOST_ROUTE_H

#include <sys/queue.h>

#include "node/control/envelope.h"
#include "node/host/engine.h"

struct handler {
    struct caller *caller;
    uint64_t tag;
    bool informed; /* Of the present set of providers. */
};

struct bus_message {
    STAILQ_ENTRY(bus_message) next;
    struct route *route;
    uint32_t sender; /* The number of its caller. */
    uint64_t id;     /* 0 if its sender wants no word of it. */
    uint32_t timeout_ms;
    struct peer_id as; /* Whom it is sent as, to an owned address. */
    enum { TO_NEXT, TO_CLOSEST, TO_NODE } aim;
    struct node_id target;    /* The point for TO_CLOSEST, or the node. */
    struct node_id last_node; /* Where it was last sent. */
    unsigned tries;
    uint64_t since_ms;
    struct buffer envelope;
};

struct route {
    char service[CORE_SERVICE_NAME_MAX + 1];
    char address[BUS_ADDRESS_SIZE_MAX + 1]; /* Empty for replies. */
    bool is_replies;
    bool has_news; /* For its handlers, perhaps. */
    unsigned roles;
    ARRAY_OF(struct handler) handlers;
    size_t next_handler, next_provider;
    struct node_id providers_sum; /* The XOR of their ids, to tell when the set has changed. */
    STAILQ_HEAD(, bus_message) waiting;
    size_t messages; /* Waiting or in flight. */
    uint64_t used_ms;
};

/* The service of an address, or with an empty one that of replies. */
enum alder_status route_service(char out[CORE_SERVICE_NAME_MAX + 1], struct slice address, struct alder_error *err);
void route_init(struct route *route, const char *service, struct slice address);
/* With its waiting messages. */
void route_free(struct route *route);
void bus_message_free(struct bus_message *message);
struct slice route_address(const struct route *route);

/* Tells the core what the handlers now make of this node. With `afresh`, it looks for providers again. */
enum alder_status route_set_roles(struct engine *engine, struct route *route, bool afresh, struct alder_error *err);
/* The node for a message, or NULL if there is none. */
const struct node_id *route_choose(struct engine *engine, struct route *route, const struct bus_message *message);
/* Sends PROVIDERS to the handlers that have not heard of the present set. */
void route_inform_handlers(struct engine *engine, struct route *route, const struct node_id *self);

#endif
