/* What the core and its driver tell each other about one attempt to go direct. */
#ifndef ALDER_CORE_PUNCHING_H
#define ALDER_CORE_PUNCHING_H

#include <stdbool.h>
#include <stdint.h>

enum { PUNCH_TOKEN_SIZE = 16 };

struct punch_terms {
    bool initiator;                         /* This end's role in the handshake, whoever dialled. */
    uint8_t own_token[PUNCH_TOKEN_SIZE];    /* The first bytes that this end sends. */
    uint8_t others_token[PUNCH_TOKEN_SIZE]; /* A connection that begins otherwise is not of this attempt. */
};

struct punch_place {
    uint16_t port;  /* Where the attempt listens, and dials from. */
    bool is_shared; /* It is the port of the link to the relay, so routers already have a mapping for it. */
};

#endif
