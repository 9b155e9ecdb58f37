/* Kademlia, without I/O. It knows keys, addresses and kinds of record; its host gives them meaning and owns the links.
 *
 * A node takes part under a key by opening an interest: see interests.h. */
#ifndef ALDER_DHT_DHT_H
#define ALDER_DHT_DHT_H

#include "dht/interests.h"

struct dht;

/* NULL when memory runs out. */
struct dht *dht_new(const struct dht_options *options);
/* Close the interests first. Accepts NULL. */
void dht_free(struct dht *dht);
struct interests *dht_interests(struct dht *dht);

/* A link came up, or what is known of the peer changed. False if there was no memory to note it: nothing would
 * bring it up again, so end the link. */
bool dht_peer_up(struct dht *dht, const struct dht_peer *peer, uint64_t now_ms);
void dht_peer_down(struct dht *dht, const struct node_id *node, uint64_t now_ms);
/* The node could not be dialled, or fell silent. */
void dht_peer_failed(struct dht *dht, const struct node_id *node);
/* ALDER_MALFORMED if it does not decode; an unknown type is ignored. */
enum alder_status dht_receive(struct dht *dht, const struct dht_peer *from, struct slice encoded, uint64_t now_ms,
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

struct dht_status {
    const struct routing_table *table;
    size_t records;
    uint64_t lookups;
    uint64_t lookup_rounds;
};

struct dht_status dht_status(const struct dht *dht);

#endif
