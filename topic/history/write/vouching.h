/* Judging writes again, in bounded steps, after rights have changed (see graph/values/warrant.h).
 *
 * First this node vouches for what it can: the holders in its history, and the kept writes that counted when it last
 * sealed, or cut the device. That gives them no more force than its seal or cut gives them in the history. Then each
 * kept write comes to count or ceases to. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_VOUCHING_H
#define ALDER_TOPIC_HISTORY_WRITE_VOUCHING_H

#include "topic/history/graph/writer.h"

/* It waits for standing and verdicts to settle, and for a sync round, which may bring others' vouches. */
bool vouching_is_due(const struct history *h);
enum alder_status vouching_step(struct history *h, struct alder_error *err);
/* For a version that this node has just written: vouches at once, unless the writes are very many, so that no node has
 * the removal without the vouches. */
enum alder_status vouching_after_version(struct history *h, struct alder_error *err);

#endif
