/* Cached sums over the standing seals, as a tree of ranges in SUM_LEVELS levels. A range is filed under its last key,
 * and every range ends where one of the level below does. The last range of each level is open and lives in the topic's
 * state, so a seal that comes in order costs no read or write here. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_SUMS_H
#define ALDER_TOPIC_HISTORY_GRAPH_SUMS_H

#include "topic/history/graph/writer.h"

/* Call each once the shelf of standing seals has changed. history_sum_ranges reads the result. */
enum alder_status sums_add(struct history *h, const struct seal_key *seal, struct alder_error *err);
enum alder_status sums_remove(struct history *h, const struct seal_key *seal, struct alder_error *err);

#endif
