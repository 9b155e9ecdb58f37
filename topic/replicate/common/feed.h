/* Follows the history's committed changes, and remembers for the latest of them where they came from. */
#ifndef ALDER_TOPIC_REPLICATE_FEED_H
#define ALDER_TOPIC_REPLICATE_FEED_H

#include "topic/replicate/common/message.h"
#include "topic/replicate/replica.h"

enum arrival_way {
    ARRIVED_HERE,    /* Sealed or imported on this node, or too long ago to tell. */
    ARRIVED_PUSHED,  /* Down the tree. */
    ARRIVED_MENDED,  /* Fetched because the tree failed, so those further down lack it too. */
    ARRIVED_FETCHED, /* Fetched in catching up; other neighbours are likely to have it. */
};

/* The positions after the run before, up to `last`. */
struct arrival_run {
    uint64_t last;
    uint64_t source; /* A neighbour's serial, or 0. */
    enum arrival_way way;
};

/* Withdrawn events that the operator has yet to hear of. */
struct withdrawals {
    uint64_t events;
    struct peer_id publisher; /* Of the first. */
    bool by_others_too;
};

struct feed {
    uint64_t position;      /* Every change up to here has been handled. */
    struct summary summary; /* Of the committed history. */
    uint64_t changed_ms;
    struct withdrawals withdrawals;
    ARRAY_OF(struct arrival_run) runs;
    uint64_t runs_after; /* The position before the first run. */
};

void feed_start(struct replica *replica, uint64_t position);
void feed_stop(struct replica *replica);
/* Hands each newly committed change to the other parts. */
void feed_tick(struct replica *replica);
/* The history was just written to; says where its new seals came from. */
void feed_note(struct replica *replica, enum arrival_way way, uint64_t source);
/* Forgets the runs of a failed commit, whose positions will be used again. */
void feed_rewind(struct replica *replica);
struct arrival_run feed_run_at(const struct replica *replica, uint64_t position);

#endif
