/* One story being played: its parts, and the passing of its time. */
#ifndef ALDER_SIM_STORY_PLAY_H
#define ALDER_SIM_STORY_PLAY_H

#include "sim/story/thief.h"
#include "sim/story/workshop.h"

struct play {
    struct stage stage;
    struct troupe troupe;
    struct diary diary;
    struct thief thief;
    struct workshop workshop;
    sim_progress *progress;
    uint64_t began_us;           /* The measured time. */
    uint64_t settling_ms;        /* Spent in play_settle. */
    struct memory_store *backup; /* Or NULL. */
    unsigned stall_after;        /* Unless 0, the keeper stalls at that many more messages to Carol. */
};

/* A failure in these aborts the world, after which no time passes. */
void play_pass(struct play *play, uint64_t duration_ms);
/* Starts the measured time, over which members publish and the dishonest act. */
void play_begin(struct play *play);
/* Up to a moment drawn between two percentages of the measured time. */
void play_until(struct play *play, uint64_t from_percent, uint64_t to_percent);
/* Waits out the measured time, then until the ending is as promised or patience runs out, and judges it. */
void play_settle(struct play *play);

/* Close the play whatever this returns. */
enum alder_status play_open(struct play *play, const struct sim_plan *plan, sim_progress *progress,
                            struct sim_outcome *out, struct alder_error *err);
/* Judges what was kept secret, adds the figures, and gives the failure that aborted the world, if any. */
enum alder_status play_finish(struct play *play, struct alder_error *err);
void play_close(struct play *play);

/* The side to which a stalling keeper goes. */
enum { SIDE_STALLED = 9 };

#endif
