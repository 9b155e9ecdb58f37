/* The end of leaving a group. A node whose last reader has left stays joined until another node has heard of that. */
#ifndef ALDER_CORE_DEPARTURE_H
#define ALDER_CORE_DEPARTURE_H

#include "core/core.h"

/* Whether a member has agreed with this node, or none would listen to it. */
bool departure_is_due(struct replica *replica, struct moment now);
/* Leaves the group and its typing topic. */
enum alder_status departure_finish(struct core *core, const struct cid *group, struct moment now,
                                   struct alder_error *err);

#endif
