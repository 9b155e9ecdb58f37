/* Joining two networks that were apart. A node that may link them introduces the nodes around its new peer to each
 * other. One that then meets a stranger close to itself introduces in turn, so the merge spreads; within one network
 * nobody meets any, and it stops there. */
#ifndef ALDER_DHT_MERGE_H
#define ALDER_DHT_MERGE_H

#include "dht/host.h"
#include "dht/lookup.h"

enum { MERGE_STRANGERS_MAX = 2, MERGE_TARGETS_MAX = 4, MERGE_GUIDES_MAX = 4 };

struct merge {
    const struct dht_options *options;
    const struct routing_table *table;
    size_t target_count; /* Look-ups that are due, and end in introductions. */
    struct node_id targets[MERGE_TARGETS_MAX];
    size_t guides_added; /* The latest nodes that may each be of another network. */
    struct contact guides[MERGE_GUIDES_MAX];
    uint64_t heed_ms;      /* No introduction is acted on before then. */
    uint64_t newcomer_ms;  /* Until then, our latest near contact counts as just met. */
    uint64_t again_ms;     /* When to announce everything once more, the merge having reached the holders too. */
    uint64_t until_ms;     /* The end of merge_is_under_way. */
    size_t stranger_count; /* Introduced to us, and being dialled. */
    struct node_id strangers[MERGE_STRANGERS_MAX];
};

bool merge_is_under_way(const struct merge *merge, uint64_t now_ms);
/* A link has come up to a peer that may be of another network. */
void merge_on_bridge(struct merge *merge, const struct contact *peer);
/* Has the look-up ask the guides, however far they are, so that it runs through every network. */
void merge_guide(const struct merge *merge, struct lookup *lookup);
/* Names the nearest nodes that answered the look-up to all that did. */
void merge_introduce(const struct merge *merge, const struct lookup *lookup);
void merge_on_introduction(struct merge *merge, const struct dht_peer *from, struct dag_list contacts, uint64_t now_ms);
/* The node has entered the routing table. True if that begins a merge, so that everything must be announced again. */
bool merge_on_contact(struct merge *merge, const struct contact *contact, uint64_t now_ms);
/* A merging node has asked us for contacts: it may be a stranger that reached us before any introduction. Gives the
 * same. */
bool merge_on_merging_asker(struct merge *merge, const struct dht_peer *asker, uint64_t now_ms);

#endif
