/* A replica's part in shared groups. It wires the files of this folder, and has the workers on this node. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_GROUPS_H
#define ALDER_TOPIC_REPLICATE_GROUPS_GROUPS_H

#include "topic/replicate/groups/pruning.h"
#include "topic/replicate/groups/shift.h"
#include "topic/replicate/sync/sync.h"

struct groups_link {
    struct lists_link lists;
    struct board_link board;
};

struct groups {
    struct env *env;
    const struct sync *sync;
    struct lists lists;
    struct board board;
    struct pruning pruning;
    ARRAY_OF(struct shift *) shifts;
    uint64_t met_ms;
    uint64_t paused_until_ms;
    struct rate pauses;
};

void groups_init(struct groups *groups, struct sync *sync, size_t annex);
/* Fails its workers. Call it while the neighbours are still there. */
void groups_close(struct groups *groups, const struct alder_error *cause);
void groups_tick(struct groups *groups);
void groups_meet(struct groups *groups);
void groups_part(struct groups *groups, const struct neighbour *gone);
/* Fails the reader for a fault. */
void groups_receive(struct groups *groups, struct neighbour *from, const struct message *message,
                    struct dag_reader *items);
void groups_commit_failed(struct groups *groups);

/* As the calls of replica.h. */
enum alder_status groups_add_worker(struct groups *groups, const struct worker_terms *terms, struct alder_error *err);
void groups_take_steps(struct groups *groups, uint64_t ticket, const struct chore *steps, size_t count);
void groups_stop_worker(struct groups *groups, uint64_t ticket, bool is_abandoned);

#endif
