/* The story about state: members write, unset and delete a few subjects through splits, absences, restores, wrong
 * clocks, a removal and a theft, with windows of different sizes and a lying insider. */
#ifndef ALDER_SIM_STATE_STATE_H
#define ALDER_SIM_STATE_STATE_H

#include "sim/sim.h"

/* As sim_run, for a plan that has been checked and an outcome that has its verdicts. */
enum alder_status state_story_run(const struct sim_plan *plan, sim_progress *progress, struct sim_outcome *out,
                                  struct alder_error *err);

#endif
