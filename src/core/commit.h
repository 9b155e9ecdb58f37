/* Group commit: all that was written while one batch was in flight leaves as the next. */
#ifndef ALDER_CORE_COMMIT_H
#define ALDER_CORE_COMMIT_H

#include "core/core.h"

struct commits {
    bool in_flight;
    bool paused;
    bool sweeping;          /* A purged topic's rows may be left. */
    unsigned failures;      /* In a row. */
    uint64_t retry_ms;      /* No commit starts before then. */
    uint64_t topics_serial; /* The batch that holds an unreported change to the set of topics, or 0. */
};

void commits_tick(struct core *core);
uint64_t commits_deadline_ms(const struct core *core);
/* Pauses or resumes input, by how full the overlay is. */
void commits_pace_input(struct core *core);

#endif
