/* A topic's lead: the most by which any event's `created` is later than the clock of its seal. A search by time starts
 * that much earlier, and so misses no event. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_LEAD_H
#define ALDER_TOPIC_HISTORY_GRAPH_LEAD_H

#include "topic/history/graph/writer.h"

enum alder_status lead_read(const struct history_view *view, uint64_t *lead_us, struct alder_error *err);
/* Takes in the latest `created` among a new seal's events, which is empty if it has none. */
enum alder_status lead_note(struct history *h, struct slice latest, uint64_t clock, struct alder_error *err);
/* The same for a seal that release 0.1.0 stored, which kept no lead. */
enum alder_status lead_note_stored(struct history *h, const struct seal_record *record, struct alder_error *err);

#endif
