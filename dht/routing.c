#include "dht/routing.h"

#include <stdlib.h>

/* Removes what the contact supersedes, and returns its own entry if it has one at that address. */
static struct routing_entry *find_or_make_way(struct routing_table *table, const struct contact *contact)
{
    for (size_t i = table->entries.count; i-- > 0;) {
        struct routing_entry *entry = &table->entries.items[i];
        bool same_id = node_id_equal(&entry->contact.id, &contact->id);
        bool same_address = address_equal(&entry->contact.address, &contact->address);
        if (same_id && same_address)
            return entry;
        if (same_id || same_address)
            ARRAY_REMOVE(&table->entries, i, 1);
    }
    return NULL;
}

static bool subnet_is_full(const struct routing_table *table, size_t bucket, const struct address *address)
{
    size_t count = 0;
    for (size_t i = 0; i < table->entries.count; i++) {
        const struct routing_entry *entry = &table->entries.items[i];
        count += entry->bucket == bucket && address_same_subnet(&entry->contact.address, address);
    }
    return count >= ROUTING_SUBNET_MAX;
}

enum routing_result routing_add(struct routing_table *table, const struct contact *contact, uint64_t now_ms)
{
    size_t bucket = node_id_common_bits(&table->self, &contact->id);
    enum address_scope scope = address_scope(&contact->address);
    if (bucket == NODE_ID_BITS || scope == ADDRESS_UNUSABLE)
        return ROUTING_REFUSED;
    struct routing_entry *entry = find_or_make_way(table, contact);
    if (entry) {
        entry->seen_s = (uint32_t)(now_ms / 1000);
        return ROUTING_KNOWN;
    }
    if (routing_bucket_size(table, bucket) == DHT_K)
        return ROUTING_FULL;
    if (scope == ADDRESS_PUBLIC && subnet_is_full(table, bucket, &contact->address))
        return ROUTING_REFUSED;
    entry = ARRAY_PUSH(&table->entries);
    if (!entry)
        return ROUTING_NO_MEMORY;
    *entry = (struct routing_entry){*contact, (uint16_t)bucket, (uint32_t)(now_ms / 1000)};
    return ROUTING_ADDED;
}

void routing_remove(struct routing_table *table, const struct node_id *id)
{
    for (size_t i = table->entries.count; i-- > 0;)
        if (node_id_equal(&table->entries.items[i].contact.id, id))
            ARRAY_REMOVE(&table->entries, i, 1);
}

struct routing_entry *routing_oldest(struct routing_table *table, const struct node_id *id)
{
    size_t bucket = node_id_common_bits(&table->self, id);
    struct routing_entry *oldest = NULL;
    for (size_t i = 0; i < table->entries.count; i++) {
        struct routing_entry *entry = &table->entries.items[i];
        if (entry->bucket == bucket && (!oldest || entry->seen_s < oldest->seen_s))
            oldest = entry;
    }
    return oldest;
}

size_t routing_bucket_size(const struct routing_table *table, size_t bucket)
{
    size_t count = 0;
    for (size_t i = 0; i < table->entries.count; i++)
        count += table->entries.items[i].bucket == bucket;
    return count;
}

size_t routing_nearest(const struct routing_table *table, const struct node_id *target, enum address_scope scope,
                       struct contact *out, size_t max)
{
    size_t count = 0;
    for (size_t i = 0; i < table->entries.count; i++) {
        const struct contact *contact = &table->entries.items[i].contact;
        size_t place = count;
        while (place > 0 && node_id_nearer(target, &contact->id, &out[place - 1].id))
            place--;
        if (place == max || address_scope(&contact->address) < scope)
            continue;
        count += count < max;
        for (size_t j = count - 1; j > place; j--)
            out[j] = out[j - 1];
        out[place] = *contact;
    }
    return count;
}

size_t routing_count_nearer(const struct routing_table *table, const struct node_id *target, const struct node_id *id)
{
    size_t count = 0;
    for (size_t i = 0; i < table->entries.count; i++)
        count += node_id_nearer(target, &table->entries.items[i].contact.id, id);
    return count;
}

void routing_free(struct routing_table *table)
{
    free(table->entries.items);
    *table = (struct routing_table){.self = table->self};
}
