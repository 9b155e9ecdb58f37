/* Whether the node can store what it is sent. Any thread may make these calls; the second waits. */
#ifndef ALDER_GATEWAY_SHARED_HEALTH_H
#define ALDER_GATEWAY_SHARED_HEALTH_H

#include <stdatomic.h>

#include "alder.h"

/* Zeroed is healthy. */
struct health {
    _Atomic uint64_t failed_at_ns;     /* Of the last publish or trial write, if the store failed it; else 0. */
    _Atomic uint64_t failures_cleared; /* The node's count of failed commits, when a write last worked. */
    atomic_bool trying;
};

/* Takes the result of each publish. */
void health_note(struct health *health, enum alder_status published);
/* ALDER_BUSY says what is wrong. After a failure it tries a write of its own, since a node that is called unhealthy
 * gets no other. */
enum alder_status health_check(struct health *health, struct alder_node *node, struct alder_error *err);

#endif
