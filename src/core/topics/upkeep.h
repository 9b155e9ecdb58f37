/* Work on any topic that the store holds, open or not: changes of standing, and repairs. A topic that this node has
 * left is not joined for it. */
#ifndef ALDER_CORE_TOPICS_UPKEEP_H
#define ALDER_CORE_TOPICS_UPKEEP_H

#include "core/topics/topics.h"

/* As core_settle, core_is_settling and core_repair. */
enum alder_status upkeep_settle(struct topics *topics, const struct cid *id, bool insists, uint64_t *arrival,
                                struct alder_error *err);
bool upkeep_is_settling(struct topics *topics);
enum alder_status upkeep_repair(struct topics *topics, const struct cid *id, const struct seal_key *key,
                                bool reader_waits, struct alder_error *err);

#endif
