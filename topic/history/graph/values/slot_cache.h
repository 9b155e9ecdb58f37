/* The rows of the slots that were used lately, which spare a flood of writes two look-ups in the store for each.
 * The open histories of a node share one cache of a fixed size, from their first use of it until the last has left. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_SLOT_CACHE_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_SLOT_CACHE_H

#include "topic/history/graph/writer.h"

/* The encoded row, borrowed until the next call. It is empty if the slot is known to have none. */
bool slot_cache_find(const struct history *h, const struct value_slot *slot, struct slice *row);
/* Call for every row that is written. It does without memory, and keeps no long row. */
void slot_cache_put(struct history *h, const struct value_slot *slot, struct slice row);
/* Forgets the history's rows, when it closes or its overlay is discarded. */
void slot_cache_leave(struct history *h);

#endif
