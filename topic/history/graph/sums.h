/* Cached sums over the standing seals, as a tree of ranges in SUM_LEVELS levels. A range is filed under its last key,
 * and every range ends where one of the level below does. The last range of each level is open and lives in the topic's
 * state, so a seal that comes in order costs no read or write here. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_SUMS_H
#define ALDER_TOPIC_HISTORY_GRAPH_SUMS_H

#include "topic/history/graph/node.h"

/* Call these after the shelf of standing seals has changed. */
enum alder_status sums_add(struct history *h, const struct seal_key *seal, struct alder_error *err);
enum alder_status sums_remove(struct history *h, const struct seal_key *seal, struct alder_error *err);

/* sums[i] covers the standing seals from bounds[i] up to but not including bounds[i + 1]. There are count + 1 bounds,
 * and they never descend. Each costs about a hundred small reads at most, however long the history. */
enum alder_status history_sum_ranges(const struct history_view *view, const struct seal_key *bounds, size_t count,
                                     struct seal_sum *sums, struct alder_error *err);

#endif
