/* A topic's signed records as a tree of sums, by which two nodes find where their sets differ.
 *
 * A record's place is a key whose number has eight hexadecimal digits: the kind, or 15 for any greater, then the first
 * seven of the CID. A branch holds the places that start with some digits, and is named by a 1 followed by those. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_RECORD_SUMS_H
#define ALDER_TOPIC_HISTORY_TABLES_RECORD_SUMS_H

#include "topic/history/store/overlay.h"
#include "topic/history/tables/topic_records.h"

enum { BRANCH_ROOT = 1, BRANCH_FANOUT = 16, BRANCH_DEPTH_MAX = 8 };

struct seal_key record_place(uint64_t kind, const struct cid *cid);
/* How many digits the branch has; more than BRANCH_DEPTH_MAX if the number names none. */
unsigned branch_depth(uint64_t branch);

enum alder_status record_sums_get(const struct history_view *view, uint64_t branch, struct seal_sum *out,
                                  struct alder_error *err);
/* Whether that takes one read, and not one for each record of the branch. */
bool record_sums_is_cached(uint64_t branch);
/* The branch's first record after that place, or ALDER_END. after may be &out->key; `arrival` is the serial. */
enum alder_status record_sums_next(const struct history_view *view, uint64_t branch, const struct seal_key *after,
                                   struct held_seal *out, struct alder_error *err);
/* Enters a new record, in the view's state too. */
enum alder_status record_sums_add(struct overlay *overlay, struct history_view *view, const struct held_record *held,
                                  struct alder_error *err);

#endif
