/* Which seals stand. The standing set always holds its members' ancestors, and changes one seal at a time: a seal that
 * is due to stand waits as `wanted` until its parents do, and a head that has no right to stand is withdrawn. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_STANDING_H
#define ALDER_TOPIC_HISTORY_GRAPH_STANDING_H

#include "topic/history/graph/writer.h"

/* Saves a seal that has just been admitted, standing or withdrawn. before is the witness that it replaces, or NULL. */
enum alder_status standing_enter(struct history *h, const struct seal_record *before, struct seal_record *record,
                                 bool parents_stand, struct alder_error *err);
/* A bounded step of making wanted seals stand, ancestors first. */
enum alder_status standing_raise(struct history *h, struct alder_error *err);
/* A bounded step of all that is left to do, withdrawals included. */
enum alder_status standing_settle(struct history *h, struct alder_error *err);
/* These two change only the graph: the first makes a record a standing one there, and the second takes a head out.
 * The caller saves the record. */
enum alder_status standing_link(struct history *h, struct seal_record *record, struct alder_error *err);
enum alder_status standing_unlink(struct history *h, const struct seal_record *head, struct alder_error *err);
/* Gives a standing seal's events once more, to the cursors that are past it. The caller saves the record. */
void standing_announce(struct history *h, struct seal_record *record);
enum alder_status standing_set_wanted(struct history *h, const struct seal_record *record, bool wanted,
                                      struct alder_error *err);

static inline bool standing_is_settled(const struct history *h)
{
    return topic_state_is_settled(&h->view.state);
}

#endif
