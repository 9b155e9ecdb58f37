/* The gateways of one node: HTTP and the event bus. They run on threads of their own, which take no signals. */
#ifndef ALDER_GATEWAY_GATEWAY_H
#define ALDER_GATEWAY_GATEWAY_H

#include "gateway/access/rules.h"

struct gateway;

struct gateway_limits {
    uint64_t body_bytes;
    uint64_t frame_bytes;
    uint64_t connections;   /* Of both gateways together. */
    uint64_t subscriptions; /* Each has a database connection of its own. */
    uint64_t streams;
    uint64_t stream_bytes; /* Queued in all streams. */
    uint64_t wait_ms;
};

/* All that it points to must outlive the gateway. */
struct gateway_options {
    struct alder_node *node; /* A handle for the gateway alone: stopping interrupts it. */
    const char *folder;
    const char *http, *bridge; /* HOST:PORT; NULL leaves one off. */
    struct alder_strings hosts, origins;
    struct access_rules rules;
    struct gateway_limits limits;
    uint64_t bus_ttl_ms; /* 0 keeps the bus's events for good. */
};

enum { GATEWAY_ADDRESS_SIZE = 64, GATEWAY_LINK_SIZE = 160 };

/* Empty for what is off. */
struct gateway_addresses {
    char http[GATEWAY_ADDRESS_SIZE], bridge[GATEWAY_ADDRESS_SIZE];
    char sign_in[GATEWAY_LINK_SIZE];
};

/* ALDER_INVALID for an address that is not loopback while the folder has never had a token. */
enum alder_status gateway_start(struct gateway **out, const struct gateway_options *options, struct alder_error *err);
const struct gateway_addresses *gateway_addresses(const struct gateway *gateway);
/* Hands its streams to other nodes, ends every connection and frees it. Gives the number of queued messages that no
 * other node took. NULL is allowed. */
uint64_t gateway_stop(struct gateway *gateway);

#endif
