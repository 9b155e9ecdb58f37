/* The keys that this node takes part under. Each look-up for an interest leaves its record at every node asked and
 * brings back what those nodes hold, in one step, so of two nodes that start together one always sees the other. */
#ifndef ALDER_DHT_INTERESTS_H
#define ALDER_DHT_INTERESTS_H

#include "base/timers.h"
#include "dht/search.h"

/* These may call interest_search and interest_set_descriptor, and nothing else here. */
struct interest_listener {
    /* A member is told of members and the descriptor; a watcher, of providers and names; a name, of watchers. Records
     * come at any time, and more than once. holder is the node that told us, which has a link to a tied record's node;
     * NULL if we hold it ourselves. A name or a descriptor may be forged. */
    void (*found)(void *owner, const struct record *record, const struct node_id *holder);
    /* A look-up ended. These nodes answered, nearest first. A provider is told nothing, and needs neither call. */
    void (*searched)(void *owner, const struct node_id *nearest, size_t count);
};

struct interest_options {
    struct node_id key;
    enum record_kind kind; /* Of our record: any but RECORD_DESCRIPTOR. */
    struct node_id id;     /* RECORD_NAME only. */
    struct slice value;    /* Must outlive the interest. */
    const struct interest_listener *listener;
    void *owner;
};

enum { INTEREST_ANCHORS_MAX = 2 };

struct interest {
    struct interests *all;
    struct interest *next; /* Under the same key. */
    struct node_id key;
    struct record own;
    struct record descriptor; /* Its rank is 0 if there is none. */
    const struct interest_listener *listener;
    void *owner;
    struct timer timer;    /* The next look-up. */
    struct search *search; /* The running one, or NULL. */
    uint64_t searched_ms;  /* When the last one began. */
    uint64_t republish_ms; /* From then on, the next one reaches all the DHT_K nearest nodes. */
    bool fresh;            /* For the next one, as in struct search. */
    bool thorough;
    bool popular; /* At the last one. */
    uint8_t anchor_count;
    struct node_id anchors[INTEREST_ANCHORS_MAX];
};

struct interests {
    const struct dht_options *options;
    struct searches *searches;
    struct map by_key; /* Key to its first interest. */
    struct timers timers;
    size_t anchor_count; /* Of them all. A node that can be dialled has none. */
};

/* Announces our record until it is closed, starting with a look-up. NULL when memory runs out. */
struct interest *interest_open(struct interests *interests, const struct interest_options *options, uint64_t now_ms);
/* Accepts NULL. Our record lapses by itself. */
void interest_close(struct interest *interest);
/* Looks again, before any look-up that is merely due, unless one is under way. Ordinarily a look-up stops at the first
 * nodes that know enough members, which spares the nodes nearest a popular key; a thorough one goes on. */
void interest_search(struct interest *interest, bool thorough);
/* Publishes a descriptor under the key too. The value must last until the next such call, or the interest's end. */
void interest_set_descriptor(struct interest *interest, const struct record *descriptor, uint64_t now_ms);

/* For the rest of the DHT. */

struct interest *interests_first(const struct interests *interests, const struct node_id *key);
/* Starts the next look-up that is due, if there is room for one, and gives its interest. Otherwise NULL. */
struct interest *interests_start_due(struct interests *interests, uint64_t now_ms);
/* Ends the interest's search, which is done, and tells its listener. */
void interest_end_search(struct interest *interest, uint64_t now_ms);
/* Shows a record to the interests that want it. */
void interests_deliver(const struct interests *interests, const struct node_id *key, const struct record *record,
                       const struct node_id *holder);
/* The same for each record of a message. search is the one that the message answers, or NULL. */
void interests_take_records(const struct interests *interests, struct search *search, const struct dht_peer *from,
                            const struct dht_message *message, uint64_t now_ms);
/* Has each record announced soon, as if it were new. */
void interests_announce_again(struct interests *interests, uint64_t now_ms);
void interests_on_peer_down(struct interests *interests, const struct node_id *node, uint64_t now_ms);

#endif
