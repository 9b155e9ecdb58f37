/* Where a seal record is filed: on a shelf, in the range sums, in the lists of what expires, lacks events or is to be
 * reviewed, and in the topic's counts.
 * All of those follow from the record, so every change that affects one of them goes through here. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_FILING_H
#define ALDER_TOPIC_HISTORY_GRAPH_FILING_H

#include "topic/history/graph/writer.h"

/* Saves a seal's record, and refiles it from its old form to the new. NULL is no record at all. */
enum alder_status filing_change(struct history *h, const struct seal_record *before, const struct seal_record *after,
                                struct alder_error *err);

/* Has what a seal deletes looked at again: see erasure.h. It does nothing for a seal that lists no deletions. */
void filing_list_for_review(struct history *h, const struct seal_record *record);

#endif
