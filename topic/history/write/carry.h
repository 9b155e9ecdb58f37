/* Listing the events of a late seal of ours again, in a copy on top of the heads, where the members take them. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_CARRY_H
#define ALDER_TOPIC_HISTORY_WRITE_CARRY_H

#include "topic/history/retention/sharing.h"

/* Moves the mark of shared seals past the first seal of ours beyond it, which has this arrival, and in the same commit
 * writes that seal's copy. Events that have outlived the topic's age, or that this node may no longer publish, are
 * added to state.left_behind instead. No copy is made of a seal that was once known to be stored elsewhere.
 * If sealing is not ready it takes a step towards that, and leaves the mark where it is. */
enum alder_status history_carry(struct history *history, uint64_t arrival, struct moment now, struct alder_error *err);
/* Writes a seal without events on top of the heads, or likewise takes a step towards that. */
enum alder_status history_seal_on_top(struct history *history, const struct identity *publisher, struct moment now,
                                      struct alder_error *err);

#endif
