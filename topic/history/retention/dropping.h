/* Expiry and retention. Each call is one bounded step, and sets when the next is due. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_DROPPING_H
#define ALDER_TOPIC_HISTORY_RETENTION_DROPPING_H

#include "topic/history/graph/writer.h"

enum alder_status dropping_expire(struct history *h, uint64_t now_ms, struct alder_error *err);
enum alder_status dropping_retain(struct history *h, uint64_t now_ms, struct alder_error *err);
/* When retention has something to look at, or MOMENT_NEVER. */
uint64_t dropping_retention_deadline_ms(const struct history *h);

/* For releasing.c. */

bool dropping_step_is_spent(const struct history *h, uint64_t seals, uint64_t bytes);
/* Takes the events of a seal that stays, but for the writes that are kept, and adds those flags to its record. */
enum alder_status dropping_trim(struct history *h, const struct seal_record *record, uint64_t flags,
                                struct alder_error *err);
/* Raises the floor past the oldest seal. ALDER_END if that one is pinned, has that clock or a later one, or has
 * to stay for newcomers to build on. */
enum alder_status dropping_drop_loose(struct history *h, uint64_t clock_limit, struct alder_error *err);

#endif
