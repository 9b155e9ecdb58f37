/* Where a shared group's workers on this node begin to read. Someone has finished every event before that place, so it
 * only spares them the search. Workers with other filters have a place of their own. */
#ifndef ALDER_NODE_READ_WORKER_PLACE_H
#define ALDER_NODE_READ_WORKER_PLACE_H

#include "node/read/merge.h"
#include "node/read/saver.h"
#include "node/read/worker_line.h"

struct worker_place {
    struct merge *merge;
    struct group_position position;
    int lock_fd;
    struct saver saver;
    struct live_position saved;
    uint64_t save_ms;
    /* The position moves to `next` once so many offers are settled. */
    bool has_next;
    struct live_position next;
    uint64_t offers_before_next;
};

/* Takes the place of the merge's one source. A new one is where the unshared group of that name is, or else at the
 * source's cursor. Close it whatever this returns. */
enum alder_status place_open(struct worker_place *place, struct merge *merge, const char *group,
                             struct alder_error *err);
/* Saves it a last time. */
void place_close(struct worker_place *place);
/* Has the source read from the position. */
void place_rewind(struct worker_place *place);
/* Call it when all up to the source's cursor has been offered. It saves now and then, without waiting. */
void place_advance(struct worker_place *place, const struct line_state *state);

#endif
