/* The deletions of a plan, and the removals that race some of them. */
#ifndef ALDER_SIM_RUN_DELETIONS_H
#define ALDER_SIM_RUN_DELETIONS_H

#include "sim/run/workload.h"

/* The measured time begins now. */
void deletions_start(struct workload *workload);

#endif
