/* What the DHT is given by its host, which owns the links, and how the DHT's parts send through it. */
#ifndef ALDER_DHT_HOST_H
#define ALDER_DHT_HOST_H

#include "dht/message.h"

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
    /* A tied record of the node is about to be sent there, which is of little use without a way to that node. */
    void (*show_ways)(void *context, const struct contact *to, const struct node_id *node);
    bool (*is_linked)(void *context, const struct node_id *node);
    /* Keeps the link open until `release` or dht_peer_down, and returns true, if our records there are tied to it. */
    bool (*anchor)(void *context, const struct node_id *node);
    void (*release)(void *context, const struct node_id *node);
    /* Up to max linked nodes that every look-up asks, though they are in no routing table. */
    size_t (*extras)(void *context, struct contact *out, size_t max);
    /* Whether a name, a descriptor or a vouched record is genuine and belongs under the key. */
    bool (*accepts)(void *context, const struct node_id *key, const struct record *record);
};

struct dht_options {
    const struct dht_host *host;
    void *context;
    struct random *random;
    struct node_id self;
    bool transient; /* It will not run long enough to need a full routing table. */
};

/* A message in the making, with the items of its lists. */
struct dht_draft {
    struct dht_message message;
    struct buffer contacts, records;
};

void dht_add_contact(struct dht_draft *draft, const struct contact *contact);
void dht_add_record(struct dht_draft *draft, struct record record, uint64_t now_ms);
/* Frees the lists. */
enum dht_delivery dht_send(const struct dht_options *options, const struct contact *to, struct dht_draft *draft);
/* Asks the node to hold a record of ours. */
void dht_store_own(const struct dht_options *options, const struct contact *to, const struct node_id *key,
                   const struct record *own, uint64_t now_ms);
/* Reads a message's next record, corrected by what the link proves about its sender. False if it is to be skipped. */
bool dht_take_record(const struct dht_options *options, struct dag_reader *reader, const struct dht_peer *from,
                     uint64_t now_ms, struct record *out);

#endif
