/* Which seals stand, and so are in the replay. A seal stands if the current descriptor allows its publisher, or if a
 * standing seal descends from it. Any other is withdrawn.
 *
 * The standing set always holds its members' ancestors, and changes one seal at a time. A seal that is due to stand is
 * listed as `wanted` until its parents stand, and only a head is ever withdrawn. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_STANDING_H
#define ALDER_TOPIC_HISTORY_GRAPH_STANDING_H

#include "topic/history/graph/writer.h"

/* Saves a seal that has just been admitted, standing or withdrawn. before is the witness that it replaces, or NULL. */
enum alder_status standing_enter(struct history *h, const struct seal_record *before, struct seal_record *record,
                                 bool parents_stand, struct alder_error *err);
/* A bounded step of making wanted seals stand, ancestors first. */
enum alder_status standing_raise(struct history *h, struct alder_error *err);
/* A bounded step of bringing standing in line with the current descriptor: first raising, then withdrawing. */
enum alder_status standing_settle(struct history *h, struct alder_error *err);
/* standing_link joins a seal to its parents as a standing one, and standing_unlink takes a head out again. Neither
 * saves or refiles the seal's own record. */
enum alder_status standing_link(struct history *h, struct seal_record *record, struct alder_error *err);
enum alder_status standing_unlink(struct history *h, const struct seal_record *head, struct alder_error *err);
/* Cursors get only one copy of a request, and the other copies are its understudies. When that copy is withdrawn, this
 * gives them an understudy that stands. */
enum alder_status standing_promote_understudies(struct history *h, const struct seal_record *withdrawn,
                                                struct alder_error *err);
/* Adds a notice that gives a standing seal's events to the cursors that are past it. The caller saves the record. */
void standing_announce(struct history *h, struct seal_record *record);
enum alder_status standing_set_wanted(struct history *h, const struct seal_record *record, bool wanted,
                                      struct alder_error *err);

static inline bool standing_is_settled(const struct history *h)
{
    return topic_state_is_settled(&h->view.state);
}

#endif
