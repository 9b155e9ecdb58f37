/* The look-ups that are running: the questions that they send, and what becomes of the answers. */
#ifndef ALDER_DHT_SEARCH_H
#define ALDER_DHT_SEARCH_H

#include "dht/merge.h"

enum { SEARCHES_MAX = 8 };

struct search {
    struct lookup lookup;
    /* Whoever starts it sets these. All are zero for a search that only fills the routing table. */
    void *owner;
    const struct record *own;        /* Left with each node that is asked. */
    const struct record *descriptor; /* Given, at the end, to the nearest nodes that have a lesser one. */
    bool fresh;                      /* The record is new, not renewed. */
    bool thorough;                   /* It goes on even if the key is popular. */
    bool introduces;                 /* It ends by introducing the nodes that it found to each other. */

    bool cut_short; /* The host had no room for a link that it needed. */
    uint32_t query;
    uint64_t due_ms;
    size_t member_count; /* Distinct members found that can be dialled. */
    uint32_t members[DHT_MEMBERS_SHOWN];
};

struct searches {
    const struct dht_options *options;
    struct routing_table *table;
    const struct merge *merge;
    struct search *running[SEARCHES_MAX];
    size_t count;
    uint32_t last_query;
    bool joining; /* See dht_set_joining. */
    uint64_t round_trip_ms;
    uint64_t ended;  /* With some answer. */
    uint64_t rounds; /* Of those, in all. */
};

/* Needs a free place among the running. A guided search asks the merge's guides too. NULL when memory runs out. */
struct search *search_start(struct searches *searches, const struct node_id *target, size_t width, bool guided);
/* Asks what can be asked. True once the search is done, and ready for search_conclude. */
bool search_advance(struct searches *searches, struct search *search, uint64_t now_ms);
/* Counts a search that is done, hands out its descriptor, and gives the nearest nodes that answered. */
size_t search_conclude(struct searches *searches, const struct search *search, struct node_id nearest[DHT_K],
                       uint64_t now_ms);
void search_free(struct searches *searches, struct search *search);
void search_count_member(struct search *search, const struct record *record);

static inline bool search_is_popular(const struct search *search)
{
    return search->member_count == DHT_MEMBERS_SHOWN;
}

/* Takes the contacts of a DHT_FOUND. Gives the search that was waiting for it, or NULL. */
struct search *searches_take_answer(struct searches *searches, const struct dht_peer *from,
                                    const struct dht_message *message, uint64_t now_ms);
void searches_on_peer_up(struct searches *searches, const struct dht_peer *peer);
/* The node will answer no question that it has been asked. */
void searches_on_peer_lost(struct searches *searches, const struct node_id *node);

#endif
