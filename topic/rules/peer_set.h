/* A set of peers that can be edited, such as a descriptor's lists while they are drafted. */
#ifndef ALDER_TOPIC_RULES_PEER_SET_H
#define ALDER_TOPIC_RULES_PEER_SET_H

#include "event/dag.h"
#include "event/keys.h"

/* Zeroed is empty. A failed allocation sets `failed`, which spreads to the sets that are computed from it. */
struct peer_set {
    ARRAY_OF(struct peer_id) peers; /* In ascending order. */
    bool failed;
};

/* In any order, with repeats. */
void peer_set_add(struct peer_set *set, const struct peer_id *peers, size_t count);
void peer_set_add_list(struct peer_set *set, struct dag_list list);
void peer_set_add_except(struct peer_set *set, struct dag_list list, struct dag_list except);
void peer_set_unite(struct peer_set *set, const struct peer_set *other);
void peer_set_subtract(struct peer_set *set, const struct peer_set *other);
void peer_set_intersect(struct peer_set *set, const struct peer_set *other);
bool peer_set_has(const struct peer_set *set, const struct peer_id *peer);
bool peer_set_covers(const struct peer_set *set, struct dag_list list);
void peer_set_free(struct peer_set *set);

#endif
