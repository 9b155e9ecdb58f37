/* A set that neighbours reconcile by the sums of its branches: see topic/history/tables/sum_tree.h for places and
 * branches. descent.h asks and answers.h answers. Each kind of set brings its own messages, and decides when to ask. */
#ifndef ALDER_TOPIC_REPLICATE_SETS_SET_H
#define ALDER_TOPIC_REPLICATE_SETS_SET_H

#include "topic/history/tables/sum_tree.h"

enum {
    BRANCHES_PER_QUESTION = 64,
    BRANCH_HELD_MAX = 16, /* A branch of which the asker holds no more is fetched, less those. */
    MEMBERS_PER_ANSWER = 512,
};

/* Made for one call. */
struct set {
    struct sum_tree tree;
    const void *context;
    /* Appends the member as one item of a list. */
    enum alder_status (*write)(const struct set *set, const struct held_seal *member, struct buffer *out,
                               struct alder_error *err);
};

#endif
