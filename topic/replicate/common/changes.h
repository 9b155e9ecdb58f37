/* Follows the history's committed changes, and remembers for the latest of them where they came from. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_CHANGES_H
#define ALDER_TOPIC_REPLICATE_COMMON_CHANGES_H

#include "topic/replicate/common/env.h"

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
    bool voided; /* Some were the work of a revoked device. */
};

struct changes {
    struct env *env;
    uint64_t position;      /* Every change up to here has been handed out. */
    bool pending;           /* More may have been committed. */
    struct summary summary; /* Of the committed history. */
    uint64_t changed_ms;
    uint64_t value_news; /* Rises when the digest of a topic with values changes without a seal. */
    struct withdrawals withdrawals;
    ARRAY_OF(struct arrival_run) runs; /* The owner frees them. */
    uint64_t runs_after;               /* The position before the first run. */
};

/* One tick's walk through the new changes. Starts zeroed. */
struct changes_walk {
    size_t count;
    bool withdrew;
    bool reported; /* The operator was told of withdrawals. Save the position, or a restart repeats the notice. */
};

void changes_start(struct changes *changes, uint64_t position);
/* False once the walk is over for this tick. Only then is the summary up to date. */
bool changes_next(struct changes *changes, struct changes_walk *walk, struct history_change *out);
/* Whether that is the digest of our committed history. */
bool changes_agree(const struct changes *changes, const uint8_t digest[FINGERPRINT_SIZE]);

/* Call after writing to the history, with where its new seals came from. */
void changes_note(struct changes *changes, enum arrival_way way, uint64_t source);
struct arrival_run changes_run_at(const struct changes *changes, uint64_t position);
/* Keeps the runs after this position, within reason, and a few more to recognise duplicates by. */
void changes_trim(struct changes *changes, uint64_t needed_after);
/* Forgets the runs of a failed commit, whose positions will be used again. */
void changes_rewind(struct changes *changes);

#endif
