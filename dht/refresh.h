/* Keeping the routing table full and live: look-ups for its thin buckets, and checks on its old contacts. */
#ifndef ALDER_DHT_REFRESH_H
#define ALDER_DHT_REFRESH_H

#include "dht/search.h"

struct refresh {
    const struct dht_options *options;
    struct routing_table *table;
    struct searches *searches;
    uint64_t due_ms; /* Of the next step; never while one runs. */
    uint64_t interval_ms;
    size_t step;       /* 0 looks up our own id, and n fills bucket n - 1. */
    uint64_t check_ms; /* No old contact is checked before then. */
};

/* Begins again from the first step, unless a step is running. */
void refresh_restart(struct refresh *refresh, uint64_t now_ms);
/* Starts the next look-up, or plans the next round. Needs room for a search. The merge's look-ups go first. */
void refresh_step(struct refresh *refresh, struct merge *merge, uint64_t now_ms);
/* The newcomer's bucket is full: asks its oldest contact something, so that a dead one loses its place. */
void refresh_check_oldest(struct refresh *refresh, const struct node_id *newcomer, uint64_t now_ms);

#endif
