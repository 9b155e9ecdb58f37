/* Fetching a damaged seal again, and how long the readers that have come up to it wait for that. */
#ifndef ALDER_TOPIC_REPLICATE_MEND_H
#define ALDER_TOPIC_REPLICATE_MEND_H

#include "topic/history/tables/seal_key.h"

struct replica;

struct mend {
    uint64_t found_ms;           /* When a damaged seal was last found. */
    struct seal_key awaited;     /* Zero if no reader is waiting. */
    bool fetches, wakes_readers; /* Once `batch` is committed, since sync and readers go by what is. */
    uint64_t batch;
};

/* Gives what repair_bundle does, and has sync fetch the seal. */
enum alder_status mend_seal(struct replica *replica, const struct seal_key *key, struct alder_error *err);
void mend_tick(struct replica *replica);

#endif
