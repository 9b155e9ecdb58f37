/* The messages between a relay and the ends of its circuits. */
#ifndef ALDER_CORE_CIRCUITS_MESSAGE_H
#define ALDER_CORE_CIRCUITS_MESSAGE_H

#include "dht/address.h"
#include "event/dag.h"

enum {
    CIRCUIT_BYTES_MAX = 32 << 10,  /* In one message, and so in one turn among the circuits of a link. */
    CIRCUIT_OPENING_CREDIT = 256,  /* What each end may send before any grant: enough for the handshake. */
    CIRCUIT_BASE_CREDIT = 4 << 10, /* What an end may keep in hand while it has no use for it. */
};

/* The values of these two enums are those of the wire. */
enum circuit_kind {
    /* From an end to the relay. */
    CIRCUIT_OPEN,   /* bytes: the id of the node to connect to */
    CIRCUIT_SEND,   /* value: the credit that the end would like to have after these bytes */
    CIRCUIT_UNUSED, /* value: credit that is given back */
    CIRCUIT_CLOSE,
    /* From the relay to an end. */
    CIRCUIT_JOINED, /* value: the scope of the relay's link to the other end */
    CIRCUIT_DATA,
    CIRCUIT_CREDIT, /* value: how many more bytes the end may send */
    CIRCUIT_CLOSED, /* value: the reason */
    CIRCUIT_KIND_COUNT,
};

enum circuit_reason { CIRCUIT_ENDED, CIRCUIT_LOST, CIRCUIT_NO_SUCH_NODE, CIRCUIT_NO_ROOM, CIRCUIT_NO_RELAY };

struct circuit_message {
    uint64_t kind;   /* From CIRCUIT_KIND_COUNT on it is unknown to this release, and nothing more was read. */
    uint64_t number; /* Of the circuit on this link: even if the end opened it, and odd if it was called. */
    uint64_t value;
    struct slice bytes;
};

/* All of a message but the content of its bytes. */
struct circuit_head {
    uint8_t bytes[32];
    size_t len;
};

struct circuit_head circuit_message_head(const struct circuit_message *message);
/* Takes the last item of an envelope. */
enum alder_status circuit_message_decode(struct circuit_message *out, struct slice encoded);

static inline bool circuit_number_is_openers(uint64_t number)
{
    return number % 2 == 0;
}

static inline bool circuit_message_is_for_relay(const struct circuit_message *message)
{
    return message->kind < CIRCUIT_JOINED;
}

#endif
