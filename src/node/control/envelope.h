/* What one bus says to another, inside a core service's message. The hosts on the way only route it. */
#ifndef ALDER_NODE_CONTROL_ENVELOPE_H
#define ALDER_NODE_CONTROL_ENVELOPE_H

#include "base/bytes.h"
#include "dht/address.h"
#include "event/cid.h"

enum { BUS_ADDRESS_SIZE_MAX = 500 };

/* Borrowed. */
struct envelope {
    struct slice body;
    struct slice headers; /* See event/headers.h. */
    struct cid after;
    /* If a reply is wanted: the sending bus, which its host fills in; a random id, and how long the sender will wait.
     */
    uint32_t from_bus;
    uint64_t id;
    uint32_t timeout_ms;
    /* In a reply: the first two of those, from the message that it answers. */
    uint32_t to_bus;
    uint64_t answers;
    bool failed; /* Then body is the cause. */
    uint32_t code;
};

void envelope_write(struct buffer *out, const struct envelope *envelope);
/* Checks the headers and the limits too. */
enum alder_status envelope_decode(struct envelope *out, struct slice encoded, struct alder_error *err);
/* ALDER_INVALID unless it is UTF-8 without NUL, and not empty; ALDER_LIMIT. */
enum alder_status bus_address_check(struct slice address, struct alder_error *err);
/* The point of the key space that ALDER_ROUTE_CLOSEST aims at. */
struct node_id bus_key_point(struct slice key);

#endif
