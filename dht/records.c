#include "dht/records.h"

#include <stdlib.h>
#include <string.h>

/* Under one key, of each sort: see are_alike. */
static const size_t kind_max[RECORD_KIND_COUNT] = {
    [RECORD_MEMBER] = 32, [RECORD_PROVIDER] = 64, [RECORD_WATCHER] = 64, [RECORD_NAME] = 1024, [RECORD_DESCRIPTOR] = 1,
};

bool record_kind_wants(enum record_kind announced, enum record_kind other)
{
    static const bool wants[RECORD_KIND_COUNT][RECORD_KIND_COUNT] = {
        [RECORD_MEMBER] = {[RECORD_MEMBER] = true, [RECORD_DESCRIPTOR] = true},
        [RECORD_WATCHER] = {[RECORD_PROVIDER] = true, [RECORD_NAME] = true},
        [RECORD_NAME] = {[RECORD_WATCHER] = true},
    };
    return wants[announced][other];
}

struct record record_renewed(const struct record *own, uint64_t now_ms)
{
    struct record record = *own;
    record.expires_ms = now_ms + RECORD_TTL_MS;
    return record;
}

/* Generous, to cover spare room in the set and in the map. */
static size_t cost_of(const struct record *record)
{
    return 3 * sizeof *record + record->value.len;
}

static void remove_record(struct records *records, struct record_set *set, size_t index)
{
    struct record *record = &set->all.items[index];
    records->count--;
    records->tied_count -= record->tied;
    records->bytes -= cost_of(record);
    free((void *)record->value.data);
    ARRAY_REMOVE(&set->all, index, 1);
}

static void remove_set(struct records *records, struct node_id key)
{
    struct record_set *set = map_get(&records->sets, &key);
    while (set->all.count > 0)
        remove_record(records, set, set->all.count - 1);
    free(set->all.items);
    map_remove(&records->sets, &key);
}

static struct node_id key_at(const struct records *records, size_t index)
{
    return *(const struct node_id *)map_key_at(&records->sets, index);
}

void records_init(struct records *records, struct random *random)
{
    *records = (struct records){.random = random};
    map_init(&records->sets, sizeof(struct node_id), sizeof(struct record_set), random);
}

void records_free(struct records *records)
{
    while (records->sets.count > 0)
        remove_set(records, key_at(records, records->sets.count - 1));
    map_free(&records->sets);
}

const struct record_set *records_get(const struct records *records, const struct node_id *key)
{
    static const struct record_set empty;
    const struct record_set *set = map_get(&records->sets, key);
    return set ? set : &empty;
}

/* Tied records cannot push out the nodes that can be dialled, nor can what anyone may claim push out what is vouched.
 */
static bool are_alike(const struct record *a, const struct record *b)
{
    return a->kind == b->kind && a->tied == b->tied && record_is_vouched(a) == record_is_vouched(b);
}

static bool replaces(const struct record *record, const struct record *held)
{
    if (record->kind != held->kind)
        return false;
    if (record->kind == RECORD_DESCRIPTOR || node_id_equal(&record->contact.id, &held->contact.id))
        return true;
    /* A tied record's address is unproved, and nodes behind one gateway can share it. */
    return !held->tied && are_alike(held, record) && record->contact.address.port != 0 &&
           address_equal(&record->contact.address, &held->contact.address);
}

const struct record *records_find(const struct records *records, const struct node_id *key, const struct record *record)
{
    const struct record_set *set = records_get(records, key);
    for (size_t i = 0; i < set->all.count; i++)
        if (replaces(record, &set->all.items[i]))
            return &set->all.items[i];
    return NULL;
}

bool records_have_room(const struct records *records, const struct node_id *key, const struct record *record)
{
    const struct record_set *set = records_get(records, key);
    size_t alike = 0;
    for (size_t i = 0; i < set->all.count; i++)
        alike += are_alike(&set->all.items[i], record);
    return alike < kind_max[record->kind];
}

static void make_way(struct records *records, struct record_set *set, const struct record *record)
{
    for (size_t i = set->all.count; i-- > 0;)
        if (replaces(record, &set->all.items[i]))
            remove_record(records, set, i);
    size_t alike = 0;
    size_t oldest = 0;
    for (size_t i = 0; i < set->all.count; i++) {
        const struct record *held = &set->all.items[i];
        if (!are_alike(held, record))
            continue;
        if (alike++ == 0 || held->expires_ms < set->all.items[oldest].expires_ms)
            oldest = i;
    }
    if (alike >= kind_max[record->kind])
        remove_record(records, set, oldest);
}

void records_put(struct records *records, const struct node_id *key, const struct record *record)
{
    while (records->bytes + cost_of(record) > RECORDS_BYTES_MAX)
        remove_set(records, key_at(records, (size_t)random_below(records->random, records->sets.count)));
    struct record_set *set = map_put(&records->sets, key);
    if (!set)
        return;
    make_way(records, set, record);
    uint8_t *value = record->value.len > 0 ? malloc(record->value.len) : NULL;
    struct record *held = value || record->value.len == 0 ? ARRAY_PUSH(&set->all) : NULL;
    if (!held) {
        free(value);
        if (set->all.count == 0)
            remove_set(records, *key);
        return;
    }
    *held = *record;
    held->value.data = value ? memcpy(value, record->value.data, record->value.len) : NULL;
    records->count++;
    records->tied_count += held->tied;
    records->bytes += cost_of(held);
}

static bool is_of_node(const struct record *record, const struct node_id *node, bool only_tied)
{
    return (record->tied || !only_tied) && record_names_node(record) && node_id_equal(&record->contact.id, node);
}

/* With a node, removes its records, or only its tied ones. With NULL, removes those that have expired. */
static void remove_records(struct records *records, const struct node_id *node, bool only_tied, uint64_t now_ms)
{
    for (size_t i = records->sets.count; i-- > 0;) {
        struct record_set *set = map_value_at(&records->sets, i);
        for (size_t j = set->all.count; j-- > 0;)
            if (node ? is_of_node(&set->all.items[j], node, only_tied) : set->all.items[j].expires_ms <= now_ms)
                remove_record(records, set, j);
        if (set->all.count == 0)
            remove_set(records, key_at(records, i));
    }
}

void records_expire(struct records *records, uint64_t now_ms)
{
    remove_records(records, NULL, false, now_ms);
}

void records_drop_node(struct records *records, const struct node_id *node, bool only_tied)
{
    if (!only_tied || records->tied_count > 0)
        remove_records(records, node, only_tied, 0);
}

void records_update_node(struct records *records, const struct contact *node, bool routes)
{
    for (size_t i = 0; i < records->sets.count && records->tied_count > 0; i++) {
        struct record_set *set = map_value_at(&records->sets, i);
        for (size_t j = 0; j < set->all.count; j++) {
            struct record *record = &set->all.items[j];
            if (!is_of_node(record, &node->id, true))
                continue;
            record->contact.address = node->address;
            record->tied = !routes;
            records->tied_count -= routes;
        }
    }
}
