/* The routing table: nodes that this one has been linked with, at most DHT_K for each length of shared prefix. */
#ifndef ALDER_DHT_ROUTING_H
#define ALDER_DHT_ROUTING_H

#include "base/array.h"
#include "dht/address.h"

enum {
    DHT_K = 20,
    ROUTING_SUBNET_MAX = 2, /* Contacts of one public subnet in a bucket. */
};

struct routing_entry {
    struct contact contact;
    uint16_t bucket; /* How many leading bits it shares with us. */
    uint32_t seen_s;
};

/* Zeroed but for self, it is empty. */
struct routing_table {
    struct node_id self;
    ARRAY_OF(struct routing_entry) entries;
};

enum routing_result { ROUTING_ADDED, ROUTING_KNOWN, ROUTING_FULL, ROUTING_REFUSED, ROUTING_NO_MEMORY };

/* Notes a live node. It replaces any other at its address, which is that node before it restarted. A full bucket keeps
 * what it has, or a flood of fresh ids could take the table over: see routing_oldest. */
enum routing_result routing_add(struct routing_table *table, const struct contact *contact, uint64_t now_ms);
void routing_remove(struct routing_table *table, const struct node_id *id);
/* The longest unseen entry of the bucket that id belongs in, or NULL. */
struct routing_entry *routing_oldest(struct routing_table *table, const struct node_id *id);
size_t routing_bucket_size(const struct routing_table *table, size_t bucket);
/* Up to max contacts whose addresses have at least that scope, nearest to target first. */
size_t routing_nearest(const struct routing_table *table, const struct node_id *target, enum address_scope scope,
                       struct contact *out, size_t max);
/* How many contacts are nearer to target than id is. */
size_t routing_count_nearer(const struct routing_table *table, const struct node_id *target, const struct node_id *id);
void routing_free(struct routing_table *table);

#endif
