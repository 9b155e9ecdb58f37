/* The members that this node has heard of and could ask to be neighbours. There are few, so lists are scanned. */
#ifndef ALDER_TOPIC_REPLICATE_CANDIDATES_H
#define ALDER_TOPIC_REPLICATE_CANDIDATES_H

#include "topic/replicate/mesh/neighbours.h"

/* Pointers last until the next add or remove. */
struct candidate *candidates_find(const struct replica *replica, const struct node_id *id);
/* Adds it, in place of a worse one if there are many, or returns the entry that it has. NULL if there is no room. */
struct candidate *candidates_add(struct replica *replica, const struct contact *contact, enum candidate_rank rank);
void candidates_remove(struct replica *replica, struct candidate *candidate);
/* Puts a member back after an attempt, to be tried again after pause_ms. */
void candidates_put_back(struct replica *replica, const struct candidate *candidate, uint64_t pause_ms);

enum candidate_filter { PICK_ANY, PICK_ISLAND, PICK_FULL };

/* A random one of the best rank that may be tried now. With none, wakes the replica when there will be one.
 * PICK_ISLAND takes the lost and the unmet; PICK_FULL those that turned us away, however recently. */
struct candidate *candidates_pick(struct replica *replica, enum candidate_filter filter);

/* A few of our neighbours that `to` could dial, and the reverse. */
void candidates_write_referrals(struct replica *replica, const struct node_id *to, struct message_list *out);
void candidates_read_referrals(struct replica *replica, const struct contact *from, struct dag_list referrals);

#endif
