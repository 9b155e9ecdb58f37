/* The tallies that go: those whose events retention has dropped, and those whose signer may no longer work. Other nodes
 * refuse the second kind, so a worker here first lists their events again. Otherwise a new node would repeat them. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_PRUNING_H
#define ALDER_TOPIC_REPLICATE_GROUPS_PRUNING_H

#include "topic/replicate/groups/lists.h"

struct pruning {
    struct env *env;
    struct lists *lists;
    uint64_t pruned_era; /* No tally is earlier. */

    /* The signers were judged under these rules, and so many revocations. */
    struct cid rules;
    uint64_t revocations;
    bool is_walking;
    uint64_t walk_ms;
    struct seal_key walked;
};

/* `heir` is an identity that may work, or NULL if this node has no worker. */
void pruning_tick(struct pruning *pruning, const struct identity *heir);
void pruning_commit_failed(struct pruning *pruning);

#endif
