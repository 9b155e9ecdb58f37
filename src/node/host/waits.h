/* Calls that wait for other nodes: until they agree with this one, or have stored what it published. */
#ifndef ALDER_NODE_HOST_WAITS_H
#define ALDER_NODE_HOST_WAITS_H

#include "node/host/joined.h"

/* A wait outlasts its call for a moment, so that the next slice of the same wait goes on with it. */
struct wait {
    const struct caller *caller; /* NULL between two slices. */
    bool departs;                /* The topic was about to be left when it began. */
    bool for_agreement;          /* Or else for copies. */
    bool has_begun;              /* For the extension, to which a glance with no time-out is no wait. */
    struct cid topic;
    uint32_t count;
    uint64_t arrival;  /* For copies: of the last seal that counts, or 0 for all. */
    uint64_t until_ms; /* Of the call, or else of the pause after it. */
};

struct waits {
    struct joined *topics;
    ARRAY_OF(struct wait) all;
};

/* For SYNC and WAIT_STORED. */
enum alder_status waits_wait(struct waits *waits, struct caller *caller, const struct control_message *message,
                             struct alder_error *err);
/* Ends the waits that nobody came back to, and returns when the rest next need a turn. */
uint64_t waits_turn(struct waits *waits);
void waits_forget(struct waits *waits, const struct caller *caller);

#endif
