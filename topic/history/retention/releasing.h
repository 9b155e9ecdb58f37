/* What a keeper may drop. A seal is pinned until it is released, which happens in the order of the log of arrivals.
 * A released seal is loose: it stays whole until the keeper needs its room.
 *
 * A loose seal first loses only its events, and goes on standing as a stub. So the heads and fingerprints stay those of
 * the members, and the floor, which would shut out a sender whose backlog lies below it, seldom has to rise. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_RELEASING_H
#define ALDER_TOPIC_HISTORY_RETENTION_RELEASING_H

#include "topic/history/graph/node.h"

/* A bounded step of releasing the seals up to that arrival. It is done once state.released_arrival has got there, or to
 * topic_state_last_kept. */
enum alder_status history_release(struct history *history, uint64_t arrival, struct alder_error *err);
/* A bounded step of dropping loose seals, oldest first, to free that many bytes. ALDER_END if none can go. */
enum alder_status history_shed(struct history *history, uint64_t bytes, struct moment now, struct alder_error *err);
/* Has a history that has never held a seal take none below that clock, if the clock is not in the future. */
enum alder_status history_start_at(struct history *history, uint64_t clock, struct moment now, struct alder_error *err);

#endif
