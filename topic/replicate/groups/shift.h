/* One worker on this node, from its terms to its last news: looking for the others, beating, tallying what it has
 * finished, and stopping. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_SHIFT_H
#define ALDER_TOPIC_REPLICATE_GROUPS_SHIFT_H

#include "topic/replicate/groups/tray.h"

struct finished_mark {
    struct event_mark mark;
    uint32_t era;
};

/* What the rest of the replica says of starting events. */
struct shift_weather {
    bool is_settled; /* The search for members has ended, and the neighbours have no seals or tallies to give. */
    bool may_start;
};

struct shift {
    struct env *env;
    struct lists *lists;
    struct board *board;
    uint64_t ticket, nonce;
    const struct identity *wanted; /* By the terms. */
    const struct identity *signer; /* NULL until the rules allow one. */
    struct naming naming;
    struct crew crew;
    struct tray tray;

    enum { SHIFT_LOOKING, SHIFT_WORKING, SHIFT_SILENT, SHIFT_STOPPING, SHIFT_OVER } phase;
    uint64_t phase_ms;
    uint64_t unsettled_ms; /* While looking: when there was last a reason to go on. */
    uint64_t stepped_ms;
    uint64_t stop_ms;   /* MOMENT_NEVER until it is told to stop. */
    bool is_abandoned;  /* Nobody waits for its news. */
    uint64_t copy_mark; /* See lists_seek_copy. */

    uint64_t beat_ms, asks;
    bool has_left; /* Its latest beat said so. */

    ARRAY_OF(struct finished_mark) finished; /* Not on disk yet. */
    size_t tallied;                          /* The first so many are in tallies, */
    size_t saving;                           /* and the first so many in this batch or an earlier one. */
    uint64_t saving_batch;
    uint64_t tally_ms;
    struct seal_key last_tally;

    struct worker_news news, told;
};

/* The shift must not move afterwards. */
void shift_init(struct shift *shift, struct board *board, const struct worker_terms *terms);
void shift_free(struct shift *shift);
enum alder_status shift_take_steps(struct shift *shift, const struct chore *steps, size_t count,
                                   struct alder_error *err);
void shift_stop(struct shift *shift, bool is_abandoned);
void shift_fail(struct shift *shift, const struct alder_error *cause);
void shift_commit_failed(struct shift *shift);

/* A tick has two halves. Between them, each tray is told of the marks that have been tallied. */
void shift_tally(struct shift *shift);
void shift_tick(struct shift *shift, struct shift_weather weather);

#endif
