/* The publisher's side of requests: vetting them, and sealing them in each author's order. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_SEALER_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_SEALER_H

#include "base/rate.h"
#include "topic/replicate/broadcast/tree.h"
#include "topic/replicate/requests/requests.h"

struct sealer {
    struct env *env;
    struct requests *requests;
    struct pool *pool;
    struct changes *changes;
    struct tree *tree;
    /* This node sealed the latest requests, and so goes on without delay. Other publishers hold back for a random
     * time, so that they step in one at a time when it stops. */
    bool leads;
    uint64_t reserve_ms;
    size_t identities; /* In the keyring at the last tick. */
    bool vetting;
    struct rate idle_deletions; /* Those sealed while vetting that erased nothing here. */
};

/* Seals nothing before not_before_ms. */
void sealer_tick(struct sealer *sealer, uint64_t not_before_ms);
void sealer_on_change(struct sealer *sealer, const struct history_change *change);
/* As replica_set_vetting and replica_verdict. */
void sealer_on_grant(struct sealer *sealer);
void sealer_set_vetting(struct sealer *sealer, bool on);
void sealer_verdict(struct sealer *sealer, const struct cid *id, const char *refusal);

#endif
