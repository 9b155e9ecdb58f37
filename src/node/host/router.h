/* Carries the buses' envelopes over the core's services. The address A is the service "bus:A", which a node provides
 * while it has a handler for it; replies go to the sending node's service "bus-reply". Time-outs are the buses' own. */
#ifndef ALDER_NODE_HOST_ROUTER_H
#define ALDER_NODE_HOST_ROUTER_H

#include "node/host/connection.h"

struct router {
    struct map routes;    /* The hash of a service's name to its struct route *. */
    struct map in_flight; /* A ticket to its struct letter *. */
    uint64_t last_ticket;
    size_t bytes;         /* Of all letters. */
    uint64_t deadline_ms; /* Of the next turn that has work. */
};

void router_init(struct router *router, struct random *random);
/* After the core has closed. */
void router_free(struct router *router);

operation router_register, router_unregister, router_send;

/* For the core's port. */
void router_providers(void *context, const char *service);
bool router_message(void *context, const char *service, const struct node_id *from, struct slice message);
void router_sent(void *context, uint64_t ticket, const struct alder_error *cause);

/* Whether a letter has yet to be taken by its node, or is still coming in from a bus. */
bool router_is_busy(const struct host *host);
void router_turn(struct host *host);
void router_forget(struct connection *connection);

#endif
