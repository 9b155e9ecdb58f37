/* Standing as it was at an earlier arrival. A change of standing takes many commits, and a long read many transactions.
 * Every move of a seal leaves a notice in the log of arrivals, so a reader can keep to one side of the change. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_HINDSIGHT_H
#define ALDER_TOPIC_HISTORY_TABLES_HINDSIGHT_H

#include "topic/history/tables/seal_records.h"

/* Sets the kind of a copy of a seal's record to what it was at that arrival, where 0 is the present. ALDER_END if the
 * seal arrived later. */
enum alder_status hindsight_rewind(struct store *store, struct seal_record *record, uint64_t arrival,
                                   struct alder_error *err);
/* Whether any seal of the topic has been withdrawn, or has come to stand late, after that arrival. */
enum alder_status hindsight_any_moved(const struct history_view *view, uint64_t arrival, bool *moved,
                                      struct alder_error *err);

#endif
