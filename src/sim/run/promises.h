/* Reads what each member is given, as a subscriber would, and holds it against alder's promises. */
#ifndef ALDER_SIM_RUN_PROMISES_H
#define ALDER_SIM_RUN_PROMISES_H

#include "base/map.h"
#include "sim/run/workload.h"

struct promises {
    struct stage *stage;
    struct cast *cast;
    struct workload *workload;
    struct map numbers_by_cid; /* Of the events that have been delivered. */
};

/* Names the verdicts. */
void promises_init(struct sim_outcome *outcome);
/* The actor's store has gained events of the topic. */
void promises_stored(struct promises *promises, const struct actor *actor, const struct cid *topic);
/* Delivers what the store of the member with that index has gained. context is the struct promises. */
void promises_read(void *context, uint64_t index);
/* How many of the topic's events some honest member still holds. */
size_t promises_surviving(const struct run_topic *topic);
bool promises_settled(const struct promises *promises);
void promises_check_end(struct promises *promises);

#endif
