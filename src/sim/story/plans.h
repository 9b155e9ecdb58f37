/* The plans of the stories. */
#ifndef ALDER_SIM_STORY_PLANS_H
#define ALDER_SIM_STORY_PLANS_H

#include "sim/sim.h"

enum { STORY_SIZE_MAX = 16384 };

/* Turns the default plan into that story's, with the topic's rules and the network drawn from its seed. */
void story_draw_plan(struct sim_plan *plan, enum sim_story story);
/* ALDER_INVALID for an option that has no meaning with the plan's story, or without one. */
enum alder_status story_check_plan(const struct sim_plan *plan, struct alder_error *err);

#endif
