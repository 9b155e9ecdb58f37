/* Checks that a replay has missed no seal. Shelves and the log of arrivals have no hash, so damage to them could lead a
 * reader past one. Each call compares a step with what the records say of each other, and gives ALDER_CORRUPT if they
 * disagree. A step from a seal to its only child costs no read. */
#ifndef ALDER_TOPIC_HISTORY_READ_STEPS_H
#define ALDER_TOPIC_HISTORY_READ_STEPS_H

#include "topic/history/tables/seal_records.h"

struct step_end {
    const struct seal_record *record; /* NULL where reading starts or ends. */
    struct seal_key key;
};

/* For a step between adjacent seals on those shelves: each parent of the later seal (or the tip, at the end) must be
 * shelved, and must not lie between the two. */
enum alder_status steps_check_in_order(const struct history_view *view, unsigned shelves,
                                       const struct step_end *earlier, const struct step_end *later,
                                       struct alder_error *err);
/* For a live step that reached a record without passing its `previous`, which must then have been deleted. */
enum alder_status steps_check_gap(struct store *store, const struct cid *topic, const struct seal_record *record,
                                  struct alder_error *err);
/* For a live replay that found no record after that arrival. */
enum alder_status steps_check_end(const struct history_view *view, uint64_t after, struct alder_error *err);

#endif
