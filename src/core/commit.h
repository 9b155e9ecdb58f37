/* Group commit: all that was written while one batch was in flight leaves as the next.
 *
 * A failed commit takes its deletions with it. So the next batch is a clearing one: it has no new events, and can free
 * the room that those need. */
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
    uint64_t swept_serial;  /* The batch that ends the latest purge, or 0. */
    uint64_t room_bytes;
    unsigned halvings;    /* Of what the room allows a batch, because even clearing batches have failed. */
    bool took_clearing;   /* The latest batch was one. */
    uint64_t quiet_ms;    /* No failure is reported before then. */
    uint64_t epoch_first; /* This epoch's first arrival, until the epoch is on disk; then 0. */
    bool epoch_in_flight;
};

enum alder_status commits_open(struct core *core, struct alder_error *err);
void commits_tick(struct core *core);
uint64_t commits_deadline_ms(const struct core *core);
/* Pauses or resumes input, by how full the overlay is. */
void commits_pace_input(struct core *core);

#endif
