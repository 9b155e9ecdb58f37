/* How a relay shares its rate and its memory. Both are given out as credit: a sender may send only what it has been
 * granted, so the relay never holds more than it has agreed to, and drops nothing. */
#ifndef ALDER_CORE_RELAY_SHARES_H
#define ALDER_CORE_RELAY_SHARES_H

#include <sys/queue.h>

#include "base/map.h"
#include "base/rate.h"
#include "core/circuits/meter.h"
#include "core/driver.h"

/* Those whom the limits treat as one. A node id is free to make, so on the internet that is an IPv4 address or an IPv6
 * /64. Elsewhere it is one node. */
struct client {
    size_t links;
    size_t flows;
    size_t needy_flows;
    size_t opened; /* Circuits. */
    size_t extra_bytes;
    struct rate sending;
    struct rate opening;
};

/* One direction of a circuit. */
struct flow {
    struct client *client; /* The sender's. */
    bool sends;            /* It may be granted more. */
    bool needy;
    size_t credit;
    size_t queued;      /* Received, and not yet passed on. */
    size_t extra_bytes; /* What those two come to beyond the base, which every flow can always have. */
    uint64_t wanted;
    struct meter passed;
    TAILQ_ENTRY(flow) in_needy;
};

struct shares {
    const struct driver *driver;
    struct map clients; /* To struct client *. */
    TAILQ_HEAD(, flow) needy;
    size_t needy_clients;
    size_t extra_bytes;
    struct rate sending;
    uint64_t due_ms; /* Of shares_grant. */
};

void shares_init(struct shares *shares, const struct driver *driver);
void shares_free(struct shares *shares);

/* Finds or adds the client of a node that is linked from the address. NULL when memory runs out. */
struct client *shares_client(struct shares *shares, const struct node_id *node, const struct address *address);
/* Forgets the clients that have no link and no flow, once what they opened no longer counts. */
void shares_sweep(struct shares *shares);

void shares_start(struct shares *shares, struct flow *flow, struct client *client);
/* The sender has used credit, which is now queued, and wants so much. False if it had too little. */
bool shares_use(struct shares *shares, struct flow *flow, size_t bytes, uint64_t wanted);
/* The sender gives credit back. False if it had too little. */
bool shares_give_back(struct shares *shares, struct flow *flow, uint64_t bytes);
/* Queued bytes have left the relay. */
void shares_pass(struct shares *shares, struct flow *flow, size_t bytes);
/* Nothing more will be taken from the sender. What is queued still counts. */
void shares_stop(struct shares *shares, struct flow *flow);
void shares_end(struct shares *shares, struct flow *flow);

/* Grants what the rates allow now, a share to each needy flow in turn, and calls `tell` for each grant. */
void shares_grant(struct shares *shares, void (*tell)(struct flow *flow, size_t bytes));

#endif
