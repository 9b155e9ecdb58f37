#include "sim/run/stage.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool stage_check(struct stage *stage, enum alder_status status)
{
    if (status != ALDER_OK)
        world_abort(stage->world, &stage->err);
    return status == ALDER_OK;
}

bool stage_has(struct stage *stage, const void *allocation)
{
    return allocation != NULL || stage_check(stage, error_no_memory(&stage->err));
}

void *stage_allocate(struct stage *stage, size_t size)
{
    void **slot = ARRAY_PUSH(&stage->allocations);
    return stage_has(stage, slot) && stage_has(stage, *slot = calloc(1, max_size(size, 1))) ? *slot : NULL;
}

void stage_scatter(struct stage *stage, uint64_t count, void (*act)(void *context, uint64_t number), void *context)
{
    for (uint64_t number = 0; number < count; number++)
        world_after(stage->world, random_below(stage->random, 1000 * stage->plan->duration_ms), act, context, number);
}

void stage_judge(struct stage *stage, enum sim_promise promise, bool held, const char *breach, ...)
{
    struct sim_verdict *verdict = &stage->outcome->verdicts[promise];
    if (stage->rehearsing) {
        stage->unmet |= !held;
        return;
    }
    verdict->checks++;
    if (held || verdict->breaches++ > 0)
        return;
    va_list arguments;
    va_start(arguments, breach);
    vsnprintf(verdict->first_breach, sizeof verdict->first_breach, breach, arguments);
    va_end(arguments);
}

enum alder_status stage_open(struct stage *stage, struct cluster_options hooks, struct alder_error *err)
{
    const struct sim_plan *plan = stage->plan;
    struct cluster_options options = hooks;
    options.seed = plan->seed;
    options.latency_ms = plan->latency_ms;
    options.jitter_ms = plan->jitter_ms;
    options.bandwidth = plan->bandwidth;
    options.commit_ms = plan->commit_ms;
    stage->cluster = cluster_new(&options);
    if (stage->cluster == NULL)
        return error_no_memory(err);
    stage->world = &stage->cluster->world;
    stage->random = &stage->cluster->caller_random;
    return ALDER_OK;
}
