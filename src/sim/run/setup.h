/* Casting a plan: the nodes and their traits, the topics' owners and members, and any history that they start with. */
#ifndef ALDER_SIM_RUN_SETUP_H
#define ALDER_SIM_RUN_SETUP_H

#include "sim/run/workload.h"

/* Plans the events, and makes the actors, stopped. Their traits start as those given. */
void setup_cast(struct cast *cast, struct workload *workload, struct cluster_traits traits);

#endif
