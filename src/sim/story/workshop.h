/* The shared group of a story: a worker for each role, and the record of who did which event. */
#ifndef ALDER_SIM_STORY_WORKSHOP_H
#define ALDER_SIM_STORY_WORKSHOP_H

#include "sim/story/diary.h"
#include "sim/worker.h"

struct workshop {
    struct diary *diary;
    struct sim_worker workers[ROLE_COUNT];
    uint64_t upset_us[ROLE_COUNT]; /* When each was last killed or removed. */
    uint64_t split_us, healed_us;  /* The workers could not all reach each other in between. Zero if always. */
    struct map jobs;               /* By the chore's id. */
};

void workshop_init(struct workshop *workshop, struct diary *diary);
void workshop_free(struct workshop *workshop);
/* Does nothing for a role that may not work. */
void workshop_hire(struct workshop *workshop, enum role role);
/* What that worker did last may never become known to the others. */
void workshop_note_upset(struct workshop *workshop, enum role role);
/* Whether all the members' workers take each other for live. */
bool workshop_is_whole(const struct workshop *workshop);
/* Judges that every event which the members replay has been finished. Does nothing if nobody was hired. */
void workshop_check(struct workshop *workshop);

#endif
