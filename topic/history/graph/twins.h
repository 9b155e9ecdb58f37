/* Twins are events of a topic with the same messageUuid header, whoever published them: a client that retries on
 * another node makes one. Twins stay in the replay like any event, and this module only finds them. It notes only
 * events that expire, as those of the streams API do, so that other seals need not be decoded twice. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_TWINS_H
#define ALDER_TOPIC_HISTORY_GRAPH_TWINS_H

#include "topic/history/graph/notes.h"

#define TWINS_HEADER "messageUuid"

/* Only this many events of a uuid are looked at, so that a publisher that always uses one cannot slow every reader. */
enum { TWINS_MAX = 16 };

/* The events of one uuid that stand and have not expired, by arrival. */
struct twins {
    size_t count;
    struct copy items[TWINS_MAX];
};

/* Adds a note for each event of the seal that has a uuid which this node can read. */
enum alder_status twins_note(note_list *notes, struct history *h, const struct descriptor *named,
                             struct dag_list bodies, const struct event_set *invalid, struct alder_error *err);
enum alder_status twins_find(struct twins *out, const struct history_view *view, struct slice uuid, uint64_t now_ms,
                             struct alder_error *err);

#endif
