/* Running a plan, as a story or as a workload with faults. */
#include <stdlib.h>

#include "sim/run/run.h"
#include "sim/state/state.h"
#include "sim/story/stories.h"

enum alder_status sim_run(const struct sim_plan *plan, sim_progress *progress, struct sim_outcome *out,
                          struct alder_error *err)
{
    *out = (struct sim_outcome){.plan = *plan};
    TRY(sim_check_plan(plan, err));
    promises_init(out);
    if (plan->story == SIM_STATE)
        return state_story_run(plan, progress, out, err);
    if (plan->story != SIM_NO_STORY)
        return stories_run(plan, progress, out, err);
    struct run run;
    enum alder_status status = run_open(&run, plan, out, err);
    if (status == ALDER_OK)
        status = run_play(&run, progress, err);
    run_close(&run);
    return status;
}

void sim_outcome_free(struct sim_outcome *outcome)
{
    free(outcome->figures.items);
    free(outcome->samples.items);
    free(outcome->latencies_ms.items);
    free(outcome->loads.items);
    free(outcome->tree.items);
    *outcome = (struct sim_outcome){0};
}
