/* How a shared group knows the event that a merge has last given. */
#ifndef ALDER_NODE_READ_GROUP_CHORES_H
#define ALDER_NODE_READ_GROUP_CHORES_H

#include "node/read/merge.h"
#include "topic/replicate/common/chores.h"

/* Remembers the last rules that a request was read under. Zeroed is new. */
struct chore_maker {
    struct cid rules;
    enum linking linking;
};

/* An offer. Both calls are for a merge of one source. */
enum alder_status chore_make(struct chore_maker *maker, struct chore *out, struct merge *merge,
                             struct alder_error *err);
/* Whether this node has heard that a worker of the group has finished the event. */
enum alder_status chore_is_finished(struct chore_maker *maker, bool *out, struct merge *merge, const char *group,
                                    struct alder_error *err);

#endif
