/* Keeping the slots in line with the seals of the history. A seal that lists no values costs a look at one flag. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_SEALED_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_SEALED_H

#include "topic/history/graph/writer.h"

/* For filing_change, with its arguments. The stored bundle is the new one. */
enum alder_status values_refile(struct history *h, const struct seal_record *before, const struct seal_record *after,
                                struct alder_error *err);
/* Offers a seal's writes again, and describes afresh those that hold a slot. */
enum alder_status values_offer_again(struct history *h, const struct seal_record *record, struct alder_error *err);
/* Call before retention or a keeper takes a seal's events. It keeps the writes that their slots need, and saves the
 * record as one that lists no values. */
enum alder_status values_keep(struct history *h, struct seal_record *record, struct alder_error *err);

#endif
