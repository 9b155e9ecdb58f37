/* A seal's damaged bundle, in any topic that the store holds. A topic that this node has left is not joined for it. */
#ifndef ALDER_CORE_REPAIR_H
#define ALDER_CORE_REPAIR_H

#include "core/core.h"

/* Gives what repair_bundle does; ALDER_NOT_FOUND. If a reader is waiting at the seal, the port's `stored` is called
 * once that reader can go on. In a topic that is not open, it can as soon as this is committed. */
enum alder_status core_repair(struct core *core, const struct cid *id, const struct seal_key *key, bool reader_waits,
                              struct moment now, struct alder_error *err);

#endif
