/* The members that this node has heard of and could ask to be neighbours. There are few, so lists are scanned. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_CANDIDATES_H
#define ALDER_TOPIC_REPLICATE_MESH_CANDIDATES_H

#include "topic/replicate/common/env.h"

/* Tried in this order, from the last. */
enum candidate_rank { CANDIDATE_SHUNNED, CANDIDATE_FULL, CANDIDATE_REFERRED, CANDIDATE_FOUND, CANDIDATE_PREFERRED };

/* A member that is not a neighbour. */
struct candidate {
    struct contact contact;
    enum candidate_rank rank;
    uint64_t heard_ms; /* When we first heard of it. */
    bool lost;  /* It was a neighbour until the link broke. It may lead to an island, so it is tried regardless. */
    bool unmet; /* It was named to us and is new, and may lead to an island too. */
    unsigned failures;
    uint64_t ready_ms;
};

struct candidates {
    struct env *env;
    ARRAY_OF(struct candidate) all;
};

/* Pointers last until the next add or remove. */
struct candidate *candidates_find(const struct candidates *candidates, const struct node_id *id);
/* The member's entry, which is added if need be, in place of a worse one if there are many. NULL if there is no room.
 */
struct candidate *candidates_add(struct candidates *candidates, const struct contact *contact,
                                 enum candidate_rank rank);
void candidates_remove(struct candidates *candidates, struct candidate *candidate);
/* Puts a member back after an attempt, to be tried again after pause_ms. */
void candidates_put_back(struct candidates *candidates, const struct candidate *candidate, uint64_t pause_ms);

enum candidate_filter { PICK_ANY, PICK_ISLAND, PICK_FULL };

/* A random one of the best rank that may be tried now. With none, asks for a tick when there will be one.
 * PICK_ISLAND takes the lost and the unmet; PICK_FULL those that turned us away, however recently. */
struct candidate *candidates_pick(struct candidates *candidates, enum candidate_filter filter);

#endif
