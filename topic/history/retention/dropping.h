/* Expiry and retention. Each call is one bounded step, and sets when the next is due. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_DROPPING_H
#define ALDER_TOPIC_HISTORY_RETENTION_DROPPING_H

#include "topic/history/graph/writer.h"

enum alder_status dropping_expire(struct history *h, uint64_t now_ms, struct alder_error *err);
enum alder_status dropping_retain(struct history *h, uint64_t now_ms, struct alder_error *err);
/* When retention has something to look at, or MOMENT_NEVER. */
uint64_t dropping_retention_deadline_ms(const struct history *h);

#endif
