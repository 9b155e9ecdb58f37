/* Judging a revoked device's work by its cuts, and cutting it. A sweep goes down the topic's seals from the greatest
 * key to the device's first work, and follows the cuts' heads to their ancestors. On a node that has to cut, the same
 * pass finds the heads: the work that it held and that no head so far accounts for.
 *
 * A sweep keeps its place in memory only. One that is cut short starts again, and changes only what is left. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_SWEEP_H
#define ALDER_TOPIC_HISTORY_WRITE_SWEEP_H

#include "topic/history/graph/writer.h"

/* A bounded step, within a transaction. It does nothing unless h->revoking.is_due. */
enum alder_status sweep_step(struct history *h, struct alder_error *err);
/* Whether the replay should not be taken as final yet. Where anyone can write, anyone can cause sweeps, and so they
 * hold readers up only for a while. */
bool sweep_is_urgent(const struct history *h);

/* Notes the revocations that this node knows of its own identities' devices. With caught_up, the topic has just been
 * synced or imported, so those that have no cut get one. ALDER_END, at no cost, when there is nothing new. */
enum alder_status history_note_revocations(struct history *history, bool caught_up, struct alder_error *err);
/* Whether a cut may be due once the topic has caught up. */
bool history_awaits_cut(const struct history *history);

#endif
