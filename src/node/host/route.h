/* One service as the router uses it: its handlers here, and the letters that wait to leave for it. */
#ifndef ALDER_NODE_HOST_ROUTE_H
#define ALDER_NODE_HOST_ROUTE_H

#include <sys/queue.h>

#include "core/core.h"
#include "node/host/connection.h"

struct handler {
    struct connection *connection;
    uint64_t tag;
    bool informed; /* Of the present set of providers. */
};

struct letter {
    STAILQ_ENTRY(letter) next;
    struct route *route;
    uint32_t connection;
    uint64_t id; /* 0 if its sender wants no word of it. */
    enum { TO_NEXT, TO_CLOSEST, TO_NODE } aim;
    struct node_id target;    /* The point for TO_CLOSEST, or the node. */
    struct node_id last_node; /* Where it was last sent. */
    unsigned tries;
    uint64_t since_ms;
    size_t len;
    uint8_t envelope[];
};

struct route {
    char service[CORE_SERVICE_NAME_MAX + 1];
    bool is_replies;
    bool has_news; /* For its handlers, perhaps. */
    unsigned roles;
    ARRAY_OF(struct handler) handlers;
    size_t next_handler, next_provider;
    struct node_id providers_sum; /* The XOR of their ids, to tell when the set has changed. */
    STAILQ_HEAD(, letter) waiting;
    size_t letters; /* Waiting or in flight. */
    uint64_t used_ms;
};

/* NULL if there is none. */
struct route *route_find(struct host *host, const char *service);
/* The route to an address, or with an empty one that of replies; made if need be. ALDER_LIMIT. */
enum alder_status route_open(struct route **out, struct host *host, struct slice address, struct alder_error *err);
/* With its waiting letters. The caller takes it out of the router's map. */
void route_free(struct route *route);
struct slice route_address(const struct route *route);

/* Tells the core what the handlers now make of this node. With `afresh`, it looks for providers again. */
enum alder_status route_set_roles(struct host *host, struct route *route, bool afresh, struct alder_error *err);
/* The node for a letter, or NULL if there is none. */
const struct node_id *route_choose(struct host *host, struct route *route, const struct letter *letter);
/* Sends PROVIDERS to the handlers that have not heard of the present set. */
void route_inform_handlers(struct host *host, struct route *route);

#endif
