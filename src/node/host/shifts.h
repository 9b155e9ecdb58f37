/* The workers of shared groups, one for each conduit at most. All that they decide is in the replica. */
#ifndef ALDER_NODE_HOST_SHIFTS_H
#define ALDER_NODE_HOST_SHIFTS_H

#include "node/host/joined.h"

/* For WORK; and for WORK_STEPS and STOP_WORK, which do nothing once the worker has had its last news. */
enum alder_status shifts_start(struct joined *topics, struct caller *caller, const struct control_message *message,
                               struct alder_error *err);
enum alder_status shifts_take_steps(struct engine *engine, struct caller *caller, struct slice steps,
                                    struct alder_error *err);
void shifts_stop(struct engine *engine, struct caller *caller, bool is_abandoned);

/* For the core's port. */
void shifts_tell(struct engine *engine, uint64_t ticket, const struct worker_news *news);

#endif
