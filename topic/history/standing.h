/* Which seals stand. The standing set always holds its members' ancestors, and changes one seal at a time: a seal that
 * is due to stand waits as `wanted` until its parents do, and a head that has no right to stand is withdrawn. */
#ifndef ALDER_TOPIC_HISTORY_STANDING_H
#define ALDER_TOPIC_HISTORY_STANDING_H

#include "topic/history/writer.h"

/* Saves a seal that has just been admitted, standing or aside. before is the witness that it replaces, or NULL. */
enum alder_status standing_enter(struct history *h, const struct row *before, struct row *row, bool parents_stand,
                                 struct alder_error *err);
/* A bounded step of making wanted seals stand, ancestors first. */
enum alder_status standing_raise(struct history *h, struct alder_error *err);
/* A bounded step of all that is left to do, withdrawals included. */
enum alder_status standing_settle(struct history *h, struct alder_error *err);
/* Sets a head aside, and tells cursors. */
enum alder_status standing_withdraw(struct history *h, struct row *head, struct alder_error *err);
enum alder_status standing_set_wanted(struct history *h, const struct row *row, bool wanted, struct alder_error *err);

static inline bool standing_is_settled(const struct history *h)
{
    return topic_state_is_settled(&h->view.state);
}

#endif
