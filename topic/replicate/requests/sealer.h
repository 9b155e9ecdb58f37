/* The publisher's side of requests: vetting them, and sealing them in each author's order. */
#ifndef ALDER_TOPIC_REPLICATE_SEALER_H
#define ALDER_TOPIC_REPLICATE_SEALER_H

#include "topic/replicate/requests/pool.h"

struct sealer {
    uint64_t due_ms;
    /* This node sealed the latest requests, and so goes on without delay. Other publishers hold back for a random
     * time, so that they step in one at a time when it stops. */
    bool leads;
    uint64_t reserve_ms;
    size_t identities; /* In the keyring, when it last looked. */
    bool vetting;
    size_t asked_count, asked_bytes;
};

void sealer_tick(struct replica *replica);
/* The pool has changed. */
void sealer_wake(struct replica *replica);
/* The pool was loaded afresh. */
void sealer_reset(struct replica *replica);
/* The request is about to be settled. */
void sealer_forget(struct replica *replica, const struct request *request);
/* A seal holds requests. */
void sealer_note_seal(struct replica *replica, bool own);
/* If the pool is nearly full, drops others' requests that wait for what never came. */
void sealer_make_room(struct replica *replica);
/* An identity of this node that may publish, or NULL. */
const struct identity *sealer_identity(const struct replica *replica);

#endif
