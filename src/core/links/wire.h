/* The envelope of every message on a link: a CBOR array that starts with the message's type. */
#ifndef ALDER_CORE_LINKS_WIRE_H
#define ALDER_CORE_LINKS_WIRE_H

#include "dht/address.h"
#include "event/dag.h"
#include "event/keys.h"

enum wire_type {
    WIRE_HELLO,     /* [0, map] */
    WIRE_KEEPALIVE, /* [1, whether the sender needs the link] */
    WIRE_TOPIC,     /* [2, topic id, a replica's message] */
    WIRE_DHT,       /* [3, a DHT message] */
    WIRE_KEEP,      /* [4, owner, map] */
    WIRE_NOT_KEPT,  /* [5, topic id, reason] */
    WIRE_CHANNEL,   /* [6, a channel's message] */
    WIRE_CIRCUIT,   /* [7, a circuit's message] */
    WIRE_MOVE,      /* [8, the new connection's handshake hash, lane] */
    WIRE_PUNCH,     /* [9, a step towards a direct connection] */
    WIRE_WAYS,      /* [10, a node, relays that it is linked to] */
    WIRE_TYPE_COUNT,
};

enum { WIRE_ID_SIZE = 32 };

/* All of a message but its last item, made without allocating. */
struct wire_head {
    uint8_t bytes[4 + WIRE_ID_SIZE];
    size_t len;
};

/* id is NULL for the types that have two items. */
static inline struct wire_head wire_head(enum wire_type type, const uint8_t id[WIRE_ID_SIZE])
{
    struct wire_head head = {{id ? 0x83 : 0x82, (uint8_t)type, 0x58, WIRE_ID_SIZE}, id ? sizeof head.bytes : 2};
    if (id)
        memcpy(head.bytes + 4, id, WIRE_ID_SIZE);
    return head;
}

static inline struct slice wire_head_view(const struct wire_head *head)
{
    return (struct slice){head->bytes, head->len};
}

/* A message that has been read up to its last item. */
struct envelope {
    uint64_t type; /* From WIRE_TYPE_COUNT on it is unknown to this release, and nothing more was read. */
    union {
        uint8_t bytes[WIRE_ID_SIZE];
        struct cid topic;
        struct peer_id owner;
        struct node_id node;
    } id; /* Of the types that have three items. */
    struct dag_reader reader;
};

enum alder_status wire_unwrap(struct envelope *out, struct slice message);

#endif
