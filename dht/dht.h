/* Kademlia, without I/O. It knows keys, addresses and kinds of record; its host gives them meaning and owns the links.
 *
 * A node takes part under a key by opening an interest. Each look-up for it leaves its record at every node asked and
 * brings back what those nodes hold, in one step, so of two nodes that start together one always sees the other. */
#ifndef ALDER_DHT_DHT_H
#define ALDER_DHT_DHT_H

#include "dht/records.h"
#include "dht/routing.h"

struct dht;
struct interest;

/* A linked node. */
struct dht_peer {
    struct contact contact;   /* Where it can be dialled, as far as is known. */
    enum address_scope scope; /* Of the link. Addresses of a narrower scope mean nothing across it. */
    bool routes;              /* It belongs in routing tables. */
};

enum dht_delivery { DHT_SENT, DHT_DIALLING, DHT_UNSENT };

/* No call may enter the DHT. */
struct dht_host {
    /* Dials if need be. DHT_DIALLING ends in dht_peer_up or dht_peer_failed. */
    enum dht_delivery (*send)(void *context, const struct contact *to, struct slice message);
    bool (*is_linked)(void *context, const struct node_id *node);
    /* Keeps the link open until `release` or dht_peer_down, and returns true, if our records there are tied to it. */
    bool (*anchor)(void *context, const struct node_id *node);
    void (*release)(void *context, const struct node_id *node);
    /* Up to max linked nodes that every look-up asks, though they are in no routing table. */
    size_t (*extras)(void *context, struct contact *out, size_t max);
    /* Whether a name or a descriptor is genuine and belongs under the key. */
    bool (*accepts)(void *context, const struct node_id *key, const struct record *record);
};

struct dht_options {
    const struct dht_host *host;
    void *context;
    struct random *random;
    struct node_id self;
    bool transient; /* It will not run long enough to need a full routing table. */
};

/* NULL when memory runs out. */
struct dht *dht_new(const struct dht_options *options);
/* Close the interests first. Accepts NULL. */
void dht_free(struct dht *dht);

/* A link came up, or what is known of the peer changed. False if there was no memory to note it: nothing would
 * bring it up again, so end the link. */
bool dht_peer_up(struct dht *dht, const struct dht_peer *peer, uint64_t now_ms);
void dht_peer_down(struct dht *dht, const struct node_id *node, uint64_t now_ms);
/* It could not be dialled, or fell silent. */
void dht_peer_failed(struct dht *dht, const struct node_id *node);
/* ALDER_MALFORMED if it does not decode; an unknown type is ignored. */
enum alder_status dht_receive(struct dht *dht, const struct dht_peer *from, struct slice message, uint64_t now_ms,
                              struct alder_error *err);
/* While the first links are being opened, no look-up ends. */
void dht_set_joining(struct dht *dht, bool joining);
/* The network may be another than it was: announces everything, and looks for everything, again. */
void dht_rejoin(struct dht *dht, uint64_t now_ms);
/* As dht_rejoin, after a link to a peer that may be of another network than the earlier ones: if so, the two merge. */
void dht_bridge(struct dht *dht, const struct contact *peer, uint64_t now_ms);
/* Whether another network has just joined ours, so that members found now may be of another island. */
bool dht_is_merging(const struct dht *dht, uint64_t now_ms);
void dht_tick(struct dht *dht, uint64_t now_ms);
uint64_t dht_deadline_ms(const struct dht *dht);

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

/* Announces our record until it is closed, starting with a look-up. NULL when memory runs out. */
struct interest *interest_open(struct dht *dht, const struct interest_options *options, uint64_t now_ms);
/* Accepts NULL. Our record lapses by itself. */
void interest_close(struct interest *interest);
/* Looks again, before any look-up that is merely due, unless one is under way. Ordinarily a look-up stops at the first
 * nodes that know enough members, which spares the nodes nearest a popular key; a thorough one goes on. */
void interest_search(struct interest *interest, bool thorough);
/* Publishes a descriptor under the key too. The value must last until the next such call, or the interest's end. */
void interest_set_descriptor(struct interest *interest, const struct record *descriptor, uint64_t now_ms);

struct dht_status {
    const struct routing_table *table;
    size_t records;
    uint64_t lookups;
    uint64_t lookup_rounds;
};

struct dht_status dht_status(const struct dht *dht);

#endif
