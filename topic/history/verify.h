/* Checking every stored hash, signature and rule of a topic again, in flat memory. */
#ifndef ALDER_TOPIC_HISTORY_VERIFY_H
#define ALDER_TOPIC_HISTORY_VERIFY_H

#include "topic/history/catalogue.h"

struct verify_counts {
    uint64_t seals;
    uint64_t events;
    uint64_t invalid_events;   /* Stored as their publisher sealed them. Not damage. */
    uint64_t dangling_parents; /* CUSTOM parents that are not held. Not damage. */
    uint64_t faults;
};

/* Fill in the first three members, zero the rest, and step until ALDER_END. */
struct verify_run {
    const struct verifier *verifier;
    /* damaged is the seal to give to history_repair, or NULL for a finding that a repair would not change. */
    void (*report)(void *context, const struct seal_key *damaged, const char *finding);
    void *context;
    struct verify_counts counts;
    struct seal_key position;
};

/* Checks the next few hundred seals, or fewer large ones. Damage is reported, not returned. */
enum alder_status history_verify_step(const struct history_view *view, struct verify_run *run, struct alder_error *err);

#endif
