/* Shelves and the log of arrivals have no hash, so damage to them could lead a reader past a seal. These check each
 * step against what the records say of each other, and give ALDER_CORRUPT if a seal was missed. A step along a chain
 * costs no read. */
#ifndef ALDER_TOPIC_HISTORY_READ_STEPS_H
#define ALDER_TOPIC_HISTORY_READ_STEPS_H

#include "topic/history/tables/seal_records.h"

struct step_end {
    const struct seal_record *record; /* NULL where reading starts or ends. */
    struct seal_key key;
};

/* For two neighbours on those shelves: each parent of the later one (or the tip, if there is no later one) is shelved,
 * and not between them. */
enum alder_status steps_check_in_order(const struct history_view *view, unsigned shelves,
                                       const struct step_end *earlier, const struct step_end *later,
                                       struct alder_error *err);
/* For a record that the log has led to, past the one before it. */
enum alder_status steps_check_gap(struct store *store, const struct cid *topic, const struct seal_record *record,
                                  struct alder_error *err);
/* For a log that has no record after that arrival. */
enum alder_status steps_check_end(const struct history_view *view, uint64_t after, struct alder_error *err);

#endif
