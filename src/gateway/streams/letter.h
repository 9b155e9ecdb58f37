/* What gateways say to each other about streams, as the bodies of bus messages; see docs/gateway.md. No I/O. */
#ifndef ALDER_GATEWAY_STREAMS_LETTER_H
#define ALDER_GATEWAY_STREAMS_LETTER_H

#include "base/bytes.h"

enum letter_kind {
    /* To a stream's node. */
    LETTER_SEND = 1,
    LETTER_BLOCKING_SEND,
    LETTER_RECEIVE,
    LETTER_CANCEL,    /* Ends the wait with that ticket. It has no answer. */
    LETTER_HAND_OVER, /* Sent again under the same ticket until it is answered, and taken once. */
    /* Answers. */
    LETTER_DONE,
    LETTER_NOT_DONE,
    LETTER_MOVED,
    LETTER_OFFER, /* Answered in turn, with DONE or NOT_DONE. */
    LETTER_INVALID,
    LETTER_BUSY,
};

struct letter {
    enum letter_kind kind;
    uint64_t ticket;
    uint32_t size, wait_ms;
    struct slice id;
    struct slice text; /* A message, a prefixed batch of them, or the cause of a refusal. */
};

void letter_write(struct buffer *out, const struct letter *letter);
/* The letter points into `bytes`. False if they are none. */
bool letter_read(struct letter *out, struct slice bytes);

#endif
