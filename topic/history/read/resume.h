/* Resuming in this store's live order from a place in another store's. Every live order has ancestors first, so a
 * reader that was given an event has also been given every ancestor of its seal. */
#ifndef ALDER_TOPIC_HISTORY_READ_RESUME_H
#define ALDER_TOPIC_HISTORY_READ_RESUME_H

#include "base/array.h"
#include "topic/history/read/replay.h"

/* Moves *cursor forward over the event at `given` and its ancestors, and stops short of anything else. It reads one
 * record for each arrival between the two. ALDER_END if that event's seal is not held. */
enum alder_status resume_past(const struct history_view *view, const struct replay_position *given,
                              struct live_position *cursor, struct alder_error *err);

/* The events that a reader was given elsewhere but that lie past where resume_past stopped, so that it can skip them.
 * Zeroed is none; free() releases the items. */
struct ancestry {
    struct live_position given;
    ARRAY_OF(uint64_t) arrivals; /* Of its seal's ancestors, the latest first. */
};

/* Finds the ancestors that arrived at `from` or later. ALDER_END as above. */
enum alder_status resume_find_ancestry(struct ancestry *out, const struct history_view *view,
                                       const struct replay_position *given, uint64_t from, struct alder_error *err);
bool ancestry_has(const struct ancestry *ancestry, struct live_position event);

#endif
