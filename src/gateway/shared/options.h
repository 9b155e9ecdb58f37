/* The settings of the gateways. */
#ifndef ALDER_GATEWAY_SHARED_OPTIONS_H
#define ALDER_GATEWAY_SHARED_OPTIONS_H

#include "gateway/access/rules.h"

struct gateway_limits {
    uint64_t body_bytes;
    uint64_t file_bytes; /* Of an upload. */
    uint64_t frame_bytes;
    uint64_t connections; /* Of all protocols together. */
    uint64_t subscriptions;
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
    uint64_t bus_ttl_ms;           /* 0 keeps the bus's events for good. */
    void (*log)(const char *line); /* Called on the gateway's thread. */
};

enum { GATEWAY_ADDRESS_SIZE = 64 };

#endif
