/* Asking for the events that are lacking from seals which this node holds (see topic/history/graph/erasure.h).
 * Comparing histories cannot find those, so each round ends with a FETCH that names them. While any are lacking, rounds
 * come at growing intervals: a neighbour may have been sent them meanwhile, or nobody may have them. The
 * same rounds fill a gap, which no digest shows either. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_REFILL_H
#define ALDER_TOPIC_REPLICATE_SYNC_REFILL_H

#include "topic/replicate/sync/difference.h"

/* Zeroed is the start. */
struct refill {
    uint64_t lacking; /* The history's count, when it was last looked at. */
    uint64_t due_ms, pause_ms;
};

/* Whether it is time to ask every neighbour. Call it between rounds. */
bool refill_is_due(struct refill *refill, struct env *env);
/* The items of the next FETCH, for the seals after *asked_through, which it moves on. None if all have been named. */
void refill_write_fetch(struct env *env, struct seal_key *asked_through, struct message_list *out);

#endif
