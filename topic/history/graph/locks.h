/* Locks: the events that this node holds and cannot open. Cursors are not given them where their seal stands, but at a
 * notice that is written once the key has come. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_LOCKS_H
#define ALDER_TOPIC_HISTORY_GRAPH_LOCKS_H

#include "topic/history/graph/writer.h"

/* For a seal that has been filed, or some events of it that came later (NULL is all). The caller saves the record if
 * *changed is set. */
enum alder_status locks_note(struct history *h, struct seal_record *record, struct dag_list bodies,
                             const struct event_set *events, bool *changed, struct alder_error *err);
/* Has the key of a kept write wished for like any other. No cursor is given the write. */
void locks_note_kept(struct history *h, struct key_id id, uint64_t arrival);
/* A version with keys of format 1 has come, which can open the events of earlier ones. */
void locks_try_all_again(struct history *h);
bool locks_are_due(const struct history *h);
/* A bounded step of giving cursors the events whose keys have come, in the order of their arrival. */
enum alder_status locks_open(struct history *h, struct alder_error *err);

/* How far the records and the seals have been looked at. Zeroed is not at all. */
struct locks_seen {
    uint64_t record;
    uint64_t arrival;
};

struct locked_key {
    struct key_id id;
    bool may_lack_grant; /* It can be a key of format 1, or an inbox record's. */
};

/* Moves *key, zeroed at first, to the next key that locks events and has had a grant or an event since. ALDER_END. */
enum alder_status locks_next_key(const struct history_view *view, struct locks_seen since, struct locked_key *key,
                                 struct alder_error *err);

#endif
