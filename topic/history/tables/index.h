/* The deferred index from a hash to the arrival numbers of the records that may hold it.
 *
 * A B-tree keyed by hash would dirty one random page for each event. Here entries are appended to a short tail, which
 * is sorted into a run when it fills; runs merge in tiers, a bounded step with each new run. All of its state is in
 * the store, so it needs no timer, no memory, and no recovery after a crash or a discarded overlay. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_INDEX_H
#define ALDER_TOPIC_HISTORY_TABLES_INDEX_H

#include "topic/history/tables/index_runs.h"

#define INDEX_ARRIVAL_MAX ((UINT64_C(1) << 47) - 1)

/* count hashes, each `stride` bytes after the one before: an array of struct cid, or links inside an encoded seal. */
struct index_hashes {
    const uint8_t *first;
    size_t stride;
    size_t count;
};

/* Files each hash under arrival. A failure spoils the overlay. */
enum alder_status index_add(struct overlay *overlay, struct index_hashes hashes, uint64_t arrival,
                            struct alder_error *err);
/* Undoes an index_add of the same hashes and arrival. The entries still match until a later merge removes them. */
enum alder_status index_remove(struct overlay *overlay, struct index_hashes hashes, uint64_t arrival,
                               struct alder_error *err);

/* The least arrival, from `from` on, that may hold the hash, or ALDER_END. If its record is gone or does not hold the
 * hash, ask again from *arrival + 1. The cost is a few dozen small reads at most. */
enum alder_status index_find(struct store *store, const uint8_t hash[INDEX_PREFIX_SIZE], uint64_t from,
                             uint64_t *arrival, struct alder_error *err);

#endif
