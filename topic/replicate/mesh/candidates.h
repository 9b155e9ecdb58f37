/* The members that this node has heard of and could ask to be neighbours, and when to search for more. */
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
    bool lost;   /* It was a neighbour until the link broke. It may lead to an island, so it is tried regardless. */
    bool unmet;  /* It was named to us and is new, and may lead to an island too. */
    bool barred; /* One of us could not prove that it may join. */
    unsigned failures;
    uint64_t ready_ms;
};

enum { SEARCH_MS = 1000 }; /* The first pause between searches. It grows with each, until a neighbour is lost. */

struct candidates {
    struct env *env;
    ARRAY_OF(struct candidate) all; /* Few, so they are scanned. */
    struct {
        bool running;
        bool searched; /* The first has ended. */
        uint64_t searched_ms, due_ms, pause_ms;
    } search;
};

/* Pointers last until the next add or remove. */
struct candidate *candidates_find(const struct candidates *candidates, const struct node_id *id);
/* The member's entry, added if need be, in place of a worse one if there are many. NULL if there is no room. */
struct candidate *candidates_add(struct candidates *candidates, const struct contact *contact,
                                 enum candidate_rank rank);
void candidates_remove(struct candidates *candidates, struct candidate *candidate);
/* Puts a member back after an attempt, to be tried again after pause_ms. */
void candidates_put_back(struct candidates *candidates, const struct candidate *candidate, uint64_t pause_ms);

/* Has those that were barred asked again now. Returns whether there were any. */
bool candidates_lift_bars(struct candidates *candidates);

enum candidate_filter { PICK_ANY, PICK_ISLAND, PICK_FULL };

/* A random one of the best rank that may be tried now, and if possible one with an address. With none, asks for a tick
 * when there will be one. PICK_ISLAND takes the lost and the unmet; PICK_FULL those that turned us away, however
 * recently. */
struct candidate *candidates_pick(struct candidates *candidates, enum candidate_filter filter);

/* Has the driver search for members, unless it is doing so or it is too soon. */
void candidates_search(struct candidates *candidates);
void candidates_search_done(struct candidates *candidates);
/* Allows the next search soon. It only takes place if the candidates at hand leave the node short of neighbours. */
void candidates_hasten_search(struct candidates *candidates);

#endif
