/* What the files that implement dht.h share: dht.c (contacts, interests and time), search.c (asking), holder.c
 * (answering) and merge.c (joining networks). */
#ifndef ALDER_DHT_STATE_H
#define ALDER_DHT_STATE_H

#include "dht/dht.h"
#include "dht/lookup.h"
#include "dht/message.h"
#include "dht/timers.h"

enum { ANCHORS_MAX = 2, SEARCHES_MAX = 8, REPUBLISH_MS = RECORD_TTL_MS * 2 / 5 };

/* The most members that can be dialled in one answer. A key with so many is popular. */
enum { MEMBERS_SHOWN = 12 };

struct interest {
    struct dht *dht;
    struct interest *next; /* Under the same key. */
    struct node_id key;
    struct record own;
    struct record descriptor; /* Its rank is 0 if there is none. */
    const struct interest_listener *listener;
    void *owner;
    struct timer timer; /* The next look-up. */
    struct search *search;
    uint64_t searched_ms;  /* When the last one began. */
    uint64_t republish_ms; /* From then on, the next one reaches all the DHT_K nearest nodes. */
    bool fresh;
    bool thorough;
    bool popular; /* At the last look-up. */
    uint8_t anchor_count;
    struct node_id anchors[ANCHORS_MAX];
};

/* A running look-up. */
struct search {
    struct lookup lookup;
    struct interest *interest; /* NULL if it is only for the routing table. */
    uint32_t query;
    bool fresh;
    bool thorough;
    bool introduces; /* It ends by introducing the nodes that it found to each other. */
    bool cut_short;  /* The host had no room for a link that it needed. */
    uint64_t due_ms;
    size_t member_count; /* Distinct members found that can be dialled. */
    uint32_t members[MEMBERS_SHOWN];
};

enum { STRANGERS_MAX = 2, TARGETS_MAX = 4, GUIDES_MAX = 4 };

struct merge {
    size_t target_count; /* Look-ups that are due, and end in introductions. */
    struct node_id targets[TARGETS_MAX];
    size_t guides_added; /* The latest nodes that may each be of another network. */
    struct contact guides[GUIDES_MAX];
    uint64_t heed_ms;      /* No introduction is acted on before then. */
    uint64_t newcomer_ms;  /* Until then, our latest near contact counts as just met. */
    uint64_t again_ms;     /* When to announce everything once more, the merge having reached the holders too. */
    uint64_t until_ms;     /* The end of dht_is_merging. */
    size_t stranger_count; /* Introduced to us, and being dialled. */
    struct node_id strangers[STRANGERS_MAX];
};

struct dht {
    struct dht_options options;
    struct routing_table table;
    struct records records;
    struct map interests; /* Key to its first interest. */
    struct timers timers;
    struct search *searches[SEARCHES_MAX];
    size_t search_count;
    uint32_t last_query;
    bool joining;
    uint64_t round_trip_ms;
    uint64_t refresh_ms; /* The next step of the refresh; never while one runs. */
    uint64_t refresh_interval_ms;
    size_t refresh_step; /* 0 looks up our own id, and n fills bucket n - 1. */
    uint64_t check_ms;   /* No old contact is checked before then. */
    uint64_t expire_ms;
    struct merge merge;
    uint64_t lookups;
    uint64_t lookup_rounds;
};

struct interest *dht_first_interest(const struct dht *dht, const struct node_id *key);
enum dht_delivery dht_send(struct dht *dht, const struct contact *to, const struct dht_message *message);
/* Sends a message that carries just this record. */
enum dht_delivery dht_send_record(struct dht *dht, const struct contact *to, struct dht_message message,
                                  const struct record *record, uint64_t now_ms);
/* The next record of a message, as its receiver must understand it. False if it is to be passed over. */
bool dht_take_record(struct dht *dht, struct dag_reader *reader, const struct dht_peer *from, uint64_t now_ms,
                     struct record *out);
/* Whether the announcer of the first kind of record is told of the second. */
bool dht_kind_wants(enum record_kind announced, enum record_kind other);
/* Our record, with a full life ahead of it. */
struct record dht_renewed(const struct record *own, uint64_t now_ms);
/* Shows a record to the interests that want it. */
void dht_deliver(struct dht *dht, const struct node_id *key, const struct record *record, const struct node_id *holder);

/* search.c. Starting needs a free place in dht->searches, and gives false when memory runs out. */
bool search_start_for_interest(struct interest *interest, uint64_t now_ms);
bool search_start_for_table(struct dht *dht, const struct node_id *target, size_t width);
bool search_start_to_introduce(struct dht *dht, const struct node_id *target);
/* Asks what can be asked; it may end and free the search. */
void search_advance(struct dht *dht, struct search *search, uint64_t now_ms);
void search_cancel(struct dht *dht, struct search *search);
void search_on_found(struct dht *dht, const struct dht_peer *from, const struct dht_message *message, uint64_t now_ms);
void search_on_news(struct dht *dht, const struct dht_peer *from, const struct dht_message *message, uint64_t now_ms);
void search_release_anchors(struct interest *interest);

/* holder.c */
void holder_on_find(struct dht *dht, const struct dht_peer *from, const struct dht_message *message, uint64_t now_ms);
void holder_on_store(struct dht *dht, const struct dht_peer *from, const struct dht_message *message, uint64_t now_ms);
/* Tells those whose records we hold of a new one that they want. */
void holder_tell(struct dht *dht, const struct node_id *key, const struct record *record, bool first_hand,
                 uint64_t now_ms);
/* Gives a new contact the records that it should hold too. */
void holder_hand_on(struct dht *dht, const struct dht_peer *to, uint64_t now_ms);

/* merge.c */
/* Has the look-up ask the guides, however far they are, so that it runs through every network. */
void merge_guide(const struct dht *dht, struct lookup *lookup);
/* Names the nearest nodes that answered the look-up to all that did. */
void merge_introduce(struct dht *dht, const struct lookup *lookup);
void merge_on_introduction(struct dht *dht, const struct dht_peer *from, struct dag_list contacts, uint64_t now_ms);
/* The node has entered the routing table. */
void merge_on_contact(struct dht *dht, const struct contact *contact, uint64_t now_ms);
/* A node that is merging has asked us for contacts: it may be a stranger that reached us before any introduction. */
void merge_on_merging_asker(struct dht *dht, const struct dht_peer *asker, uint64_t now_ms);

#endif
