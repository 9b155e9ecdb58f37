/* A topic's signed records as a tree of sums. The digits of a record's place are its kind, or 15 for any greater, then
 * the first seven of its CID. Its number in the tree is its serial. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_RECORD_SUMS_H
#define ALDER_TOPIC_HISTORY_TABLES_RECORD_SUMS_H

#include "topic/history/tables/sum_tree.h"
#include "topic/history/tables/topic_records.h"

struct seal_key record_place(uint64_t kind, const struct cid *cid);
/* Borrows from the view. */
struct sum_tree record_sums_of(const struct history_view *view);
/* Enters a new record, in the view's state too. */
enum alder_status record_sums_add(struct overlay *overlay, struct history_view *view, const struct held_record *held,
                                  struct alder_error *err);

#endif
