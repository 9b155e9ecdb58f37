/* Whom a private topic's new events are for, as far as this node knows. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_AUDIENCE_H
#define ALDER_TOPIC_HISTORY_GRAPH_AUDIENCE_H

#include "topic/rules/descriptor.h"
#include "topic/rules/peer_set.h"

struct history;

/* Empty for a public topic, and before a first version is here. */
struct audience {
    struct peer_set readers;
    struct peer_set out;     /* The other readers of the current version. */
    struct peer_set removed; /* Those of them that have not merely left. */
    ARRAY_OF(struct cid)
    eras;            /* Of the current version and of those yet to be merged, with the readers' leavings and
                        returns. Ascending, without repeats. */
    uint64_t serial; /* From 1. It rises whenever the members above may have changed. */
    bool is_fresh;
};

/* Lent until the next call that writes. It costs nothing unless versions, or what bears on them, have changed. */
enum alder_status history_audience(struct history *h, const struct audience **out, struct alder_error *err);
void audience_free(struct audience *audience);

#endif
