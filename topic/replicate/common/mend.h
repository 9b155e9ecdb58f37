/* Damaged seals: found when they are read for a neighbour or a reader, and fetched again while readers wait. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_MEND_H
#define ALDER_TOPIC_REPLICATE_COMMON_MEND_H

#include "topic/replicate/common/changes.h"

struct mend {
    struct env *env;
    struct changes *changes;
    uint64_t found_ms;           /* When a damaged seal was last found. */
    struct seal_key awaited;     /* The seal that a reader waits for; otherwise zero. */
    bool fetches, wakes_readers; /* Both wait until `batch` is committed, since sync and readers see only that. */
    uint64_t batch;
};

/* Gives what repair_bundle does. */
enum alder_status mend_seal(struct mend *mend, const struct seal_key *key, struct alder_error *err);
/* Adds a seal to a list of parcels, unless it has gone or is damaged. False if the store fails. */
bool mend_add_parcel(struct mend *mend, const struct history_view *view, uint64_t arrival, const struct seal_key *floor,
                     struct message_list *parcels);
/* env_check for a read on behalf of a list of parcels. A list that ends for want of memory, or at damage, must not
 * pass for a whole one, so it fails too. */
bool mend_check_read(struct mend *mend, enum alder_status status, const struct alder_error *err,
                     struct message_list *parcels);
/* True when it is time to sync afresh with every neighbour. gained_ms is when sync last brought a new seal. */
bool mend_tick(struct mend *mend, bool alone, uint64_t gained_ms);

#endif
