/* A descriptor's lists of peers. They are in ascending order, and are searched where they lie. */
#ifndef ALDER_TOPIC_RULES_PEER_LIST_H
#define ALDER_TOPIC_RULES_PEER_LIST_H

#include "event/dag.h"
#include "event/keys.h"

/* The other calls are for lists that have passed this. */
enum alder_status peer_list_check(const char *field, struct dag_list peers, struct alder_error *err);
/* index can be NULL. */
bool peer_list_find(struct dag_list peers, const struct peer_id *peer, size_t *index);
struct peer_id peer_list_at(struct dag_list peers, size_t index);
bool peer_list_covers(struct dag_list peers, struct dag_list others);

static inline bool peer_list_has(struct dag_list peers, const struct peer_id *peer)
{
    return peer_list_find(peers, peer, NULL);
}

#endif
