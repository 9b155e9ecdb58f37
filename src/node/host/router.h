/* Carries the buses' envelopes over the core's services. The address A is the service "bus:A", and @PEER/A is
 * "@PEER/bus:A". A node provides one while it has a handler for it; replies go to the sending node's service
 * "bus-reply". Time-outs are the buses' own. */
#ifndef ALDER_NODE_HOST_ROUTER_H
#define ALDER_NODE_HOST_ROUTER_H

#include "node/host/awaited.h"
#include "node/host/engine.h"

struct router {
    struct engine *engine;
    struct map routes;    /* The hash of a service's name to its struct route *. */
    struct map in_flight; /* A ticket to its struct bus_message *. */
    struct awaited awaited;
    uint64_t last_ticket;
    size_t bytes;         /* Of the messages that their nodes have yet to take. */
    uint64_t deadline_ms; /* Of the next turn that has work. */
};

void router_init(struct router *router, struct engine *engine);
/* After the core has closed. */
void router_free(struct router *router);

enum alder_status router_register(struct router *router, struct caller *caller, const struct control_message *frame,
                                  struct alder_error *err);
enum alder_status router_unregister(struct router *router, struct caller *caller, const struct control_message *frame,
                                    struct alder_error *err);
/* For SEND and REPLY. */
enum alder_status router_send(struct router *router, struct caller *caller, const struct control_message *frame,
                              struct alder_error *err);
void router_forget(struct router *router, const struct caller *caller);

/* For the core's port. */
void router_providers(struct router *router, const char *service);
bool router_message(struct router *router, const struct core_letter *letter);
void router_sent(struct router *router, uint64_t ticket, const struct alder_error *cause);

void router_turn(struct router *router, const struct node_id *self);

#endif
