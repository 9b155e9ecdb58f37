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

/* Made for one call. A set that is no stored sum_tree gives functions of its own in place of the tree's. */
struct set {
    struct sum_tree tree; /* Its cached_depth also prices the answers. */
    const void *context;
    /* Appends the member as one item of a list. */
    enum alder_status (*write)(const struct set *set, const struct held_seal *member, struct buffer *out,
                               struct alder_error *err);
    /* Both are NULL, or act as sum_tree_get and sum_tree_next do. */
    enum alder_status (*sum)(const struct set *set, uint64_t branch, struct seal_sum *out, struct alder_error *err);
    enum alder_status (*next)(const struct set *set, uint64_t branch, const struct seal_key *after,
                              struct held_seal *out, struct alder_error *err);
};

static inline enum alder_status set_sum(const struct set *set, uint64_t branch, struct seal_sum *out,
                                        struct alder_error *err)
{
    return set->sum != NULL ? set->sum(set, branch, out, err) : sum_tree_get(&set->tree, branch, out, err);
}

static inline enum alder_status set_next(const struct set *set, uint64_t branch, const struct seal_key *after,
                                         struct held_seal *out, struct alder_error *err)
{
    return set->next != NULL ? set->next(set, branch, after, out, err)
                             : sum_tree_next(&set->tree, branch, after, out, err);
}

#endif
