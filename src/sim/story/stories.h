/* The stories: scripted runs about stolen devices and removed readers. The seed draws their details. */
#ifndef ALDER_SIM_STORY_STORIES_H
#define ALDER_SIM_STORY_STORIES_H

#include "sim/sim.h"

/* sim_run, for a plan with a story. */
enum alder_status stories_run(const struct sim_plan *plan, sim_progress *progress, struct sim_outcome *out,
                              struct alder_error *err);

#endif
