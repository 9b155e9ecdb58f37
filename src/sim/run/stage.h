/* What every part of a simulation plays on: the plan, the cluster, chance, and the outcome that it adds to. */
#ifndef ALDER_SIM_RUN_STAGE_H
#define ALDER_SIM_RUN_STAGE_H

#include "sim/cluster.h"
#include "sim/sim.h"

struct stage {
    const struct sim_plan *plan;
    struct sim_outcome *outcome;
    struct cluster *cluster;
    struct world *world;
    struct random *random;
    ARRAY_OF(void *) allocations;
    struct alder_error err; /* For calls whose status goes to stage_check. */
    bool rehearsing;        /* Judgements are not counted: the run only asks whether it may end. */
    bool unmet;             /* One of those has failed. */
};

/* Aborts the run with stage->err unless the status is ALDER_OK, and tells whether it is. */
bool stage_check(struct stage *stage, enum alder_status status);
/* The same for ARRAY_APPEND, */
#define STAGE_APPEND(stage, array, value) stage_check(stage, ARRAY_APPEND(array, value, &(stage)->err))
/* and for an allocation. */
bool stage_has(struct stage *stage, const void *allocation);
/* Zeroed memory that lasts as long as the run; or NULL, with the run aborted. */
void *stage_allocate(struct stage *stage, size_t size);
/* Calls act for each number below count, at random moments of the measured time, which begins now. */
void stage_scatter(struct stage *stage, uint64_t count, void (*act)(void *context, uint64_t number), void *context);
/* Counts a check of a promise and, unless it held, a breach. */
void stage_judge(struct stage *stage, enum sim_promise promise, bool held, const char *breach, ...) ERROR_FORMAT(4);

/* Makes the cluster, with the plan's seed, links and disks, and the hooks that are given. */
enum alder_status stage_open(struct stage *stage, struct cluster_options hooks, struct alder_error *err);

#endif
