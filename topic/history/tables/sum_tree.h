/* A stored set as a tree of sums, by which two nodes find where their sets differ.
 *
 * A member's place is a key whose number has eight hexadecimal digits, and whose CID is the member's. A branch holds
 * the places that start with some digits, and is named by a 1 followed by those. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_SUM_TREE_H
#define ALDER_TOPIC_HISTORY_TABLES_SUM_TREE_H

#include "topic/history/store/overlay.h"
#include "topic/history/tables/layout.h"

enum { BRANCH_ROOT = 1, BRANCH_FANOUT = 16, BRANCH_DEPTH_MAX = 8 };

/* How many digits the branch has; more than BRANCH_DEPTH_MAX if the number names none. */
unsigned branch_depth(uint64_t branch);
uint64_t branch_at(const struct seal_key *place, unsigned depth);
/* The branch's least possible place. */
struct seal_key branch_start(uint64_t branch);

struct sum_tree {
    struct store *store;
    uint64_t topic_number;
    enum section places;          /* place: a number of the caller's */
    enum section sums;            /* branch: struct seal_sum */
    unsigned cached_depth;        /* Deeper branches are added up when they are asked for. */
    const struct seal_sum *total; /* The root's sum if the caller keeps that itself, or NULL. */
};

enum alder_status sum_tree_get(const struct sum_tree *tree, uint64_t branch, struct seal_sum *out,
                               struct alder_error *err);
/* The branch's first member after that place, or ALDER_END. after may be &out->key; `arrival` is its number. */
enum alder_status sum_tree_next(const struct sum_tree *tree, uint64_t branch, const struct seal_key *after,
                                struct held_seal *out, struct alder_error *err);
/* For a member that is absent, and one that is present. The tree's store is the overlay's view. */
enum alder_status sum_tree_add(const struct sum_tree *tree, struct overlay *overlay, const struct held_seal *member,
                               struct alder_error *err);
enum alder_status sum_tree_remove(const struct sum_tree *tree, struct overlay *overlay, const struct seal_key *place,
                                  struct alder_error *err);

#endif
