#include "topic/history/graph/values/slot_cache.h"

/* 5 MiB, of which only the pages that are used take memory. */
enum { SETS = 8192, WAYS = 4, ROW_SIZE_MAX = 135 };

struct cache_set {
    struct {
        uint64_t user; /* 0 if the place is free. */
        struct value_slot slot;
    } keys[WAYS];
    uint8_t lens[WAYS];
    uint8_t rows[WAYS][ROW_SIZE_MAX];
};

struct slot_cache {
    size_t users;
    uint64_t last_user;
    size_t evictions;
    struct cache_set sets[SETS];
};

/* Slots are hashes. A peer that chooses them to collide only goes without the cache. */
static struct cache_set *set_of(const struct history *h, const struct value_slot *slot)
{
    return &h->node->slot_cache->sets[(bytes_get_uint(slot->bytes, 2) + writer_number(h)) % SETS];
}

/* WAYS if it is absent. */
static size_t way_of(const struct cache_set *set, uint64_t user, const struct value_slot *slot)
{
    size_t way = 0;
    while (way < WAYS && !(set->keys[way].user == user && value_slot_equal(&set->keys[way].slot, slot)))
        way++;
    return way;
}

bool slot_cache_find(const struct history *h, const struct value_slot *slot, struct slice *row)
{
    if (h->valuing.cache_user == 0)
        return false;
    const struct cache_set *set = set_of(h, slot);
    size_t way = way_of(set, h->valuing.cache_user, slot);
    if (way < WAYS)
        *row = (struct slice){set->rows[way], set->lens[way]};
    return way < WAYS;
}

static bool join(struct history *h)
{
    struct history_node *node = h->node;
    if (!node->slot_cache && !(node->slot_cache = calloc(1, sizeof *node->slot_cache)))
        return false;
    node->slot_cache->users++;
    h->valuing.cache_user = ++node->slot_cache->last_user;
    return true;
}

void slot_cache_put(struct history *h, const struct value_slot *slot, struct slice row)
{
    if (h->valuing.cache_user == 0 && !join(h))
        return;
    struct cache_set *set = set_of(h, slot);
    size_t way = way_of(set, h->valuing.cache_user, slot);
    if (row.len > ROW_SIZE_MAX) {
        if (way < WAYS)
            set->keys[way].user = 0;
        return;
    }
    for (size_t i = 0; way == WAYS && i < WAYS; i++)
        way = set->keys[i].user == 0 ? i : WAYS;
    if (way == WAYS)
        way = h->node->slot_cache->evictions++ % WAYS;
    set->keys[way].user = h->valuing.cache_user;
    set->keys[way].slot = *slot;
    set->lens[way] = (uint8_t)row.len;
    if (row.len > 0)
        memcpy(set->rows[way], row.data, row.len);
}

void slot_cache_leave(struct history *h)
{
    struct history_node *node = h->node;
    if (h->valuing.cache_user != 0 && --node->slot_cache->users == 0) {
        free(node->slot_cache);
        node->slot_cache = NULL;
    }
    h->valuing.cache_user = 0;
}
