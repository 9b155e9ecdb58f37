/* Reads what each member is given, as a subscriber would, and holds it against alder's promises. */
#ifndef ALDER_SIM_RUN_PROMISES_H
#define ALDER_SIM_RUN_PROMISES_H

#include "sim/run/fates.h"

struct promises {
    struct stage *stage;
    struct cast *cast;
    struct workload *workload;
    struct chronicle *chronicle;
};

/* Names the verdicts. */
void promises_init(struct sim_outcome *outcome);
/* The actor's store has gained events of the topic. */
void promises_stored(struct promises *promises, const struct actor *actor, const struct cid *topic);
/* Delivers what the store of the member with that index has gained. context is the struct promises. */
void promises_read(void *context, uint64_t index);
/* The checks that can be made at any time. */
void promises_check_now(struct promises *promises);
/* Whether the run may end: all nodes are back, and the checks at the end would hold. */
bool promises_settled(struct promises *promises);
void promises_check_end(struct promises *promises);

#endif
