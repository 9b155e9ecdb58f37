#include "base/map.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"

/* Linear probing, at most half full. A slot holds an entry's index plus one, or 0. */

static size_t aligned(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static uint8_t *entry_at(const struct map *map, size_t index)
{
    return map->entries + index * map->entry_size;
}

static size_t home_slot(const struct map *map, const void *key)
{
    uint8_t hash[crypto_shorthash_BYTES];
    crypto_shorthash(hash, key, map->key_size, map->secret);
    return (size_t)bytes_get_uint(hash, 4) & (map->slot_count - 1);
}

/* The slot that holds the key, or the free one where it would go. */
static size_t find_slot(const struct map *map, const void *key)
{
    size_t slot = home_slot(map, key);
    while (map->slots[slot] && memcmp(entry_at(map, map->slots[slot] - 1), key, map->key_size) != 0)
        slot = (slot + 1) & (map->slot_count - 1);
    return slot;
}

static bool grow(struct map *map)
{
    size_t slot_count = map->slot_count ? map->slot_count * 2 : 4;
    uint8_t *entries = map->count < INT32_MAX / 2 ? reallocarray(map->entries, slot_count / 2, map->entry_size) : NULL;
    if (!entries)
        return false;
    map->entries = entries;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(map->slots);
    map->slots = slots;
    map->slot_count = slot_count;
    for (size_t i = 0; i < map->count; i++)
        slots[find_slot(map, entry_at(map, i))] = (uint32_t)(i + 1);
    return true;
}

/* Moves later slots of the run back into the hole, so that no probe ends early. */
static void close_hole(struct map *map, size_t hole)
{
    size_t mask = map->slot_count - 1;
    for (size_t slot = (hole + 1) & mask; map->slots[slot]; slot = (slot + 1) & mask) {
        size_t home = home_slot(map, entry_at(map, map->slots[slot] - 1));
        if (((slot - home) & mask) >= ((slot - hole) & mask)) {
            map->slots[hole] = map->slots[slot];
            hole = slot;
        }
    }
    map->slots[hole] = 0;
}

void map_init(struct map *map, size_t key_size, size_t value_size, struct random *random)
{
    *map = (struct map){.key_size = key_size, .entry_size = aligned(key_size) + aligned(value_size)};
    if (random)
        random_fill(random, map->secret, sizeof map->secret);
}

void map_free(struct map *map)
{
    free(map->entries);
    free(map->slots);
    map->entries = NULL;
    map->slots = NULL;
    map->count = map->slot_count = 0;
}

void *map_get(const struct map *map, const void *key)
{
    uint32_t number = map->count ? map->slots[find_slot(map, key)] : 0;
    return number ? map_value_at(map, number - 1) : NULL;
}

void *map_put(struct map *map, const void *key)
{
    void *value = map_get(map, key);
    if (value)
        return value;
    if (map->count == map->slot_count / 2 && !grow(map))
        return NULL;
    uint8_t *entry = memset(entry_at(map, map->count), 0, map->entry_size);
    memcpy(entry, key, map->key_size);
    map->slots[find_slot(map, key)] = (uint32_t)++map->count;
    return entry + aligned(map->key_size);
}

bool map_remove(struct map *map, const void *key)
{
    if (map->count == 0)
        return false;
    size_t slot = find_slot(map, key);
    uint32_t number = map->slots[slot];
    if (!number)
        return false;
    close_hole(map, slot);
    if (number != map->count) {
        const uint8_t *last = entry_at(map, map->count - 1);
        map->slots[find_slot(map, last)] = number;
        memcpy(entry_at(map, number - 1), last, map->entry_size);
    }
    map->count--;
    return true;
}

const void *map_key_at(const struct map *map, size_t index)
{
    assert(index < map->count);
    return entry_at(map, index);
}

void *map_value_at(const struct map *map, size_t index)
{
    assert(index < map->count);
    return entry_at(map, index) + aligned(map->key_size);
}

void *map_object(const struct map *map, const void *key)
{
    void **value = map_get(map, key);
    return value ? *value : NULL;
}

void *map_object_at(const struct map *map, size_t index)
{
    return *(void **)map_value_at(map, index);
}

void *map_add_object(struct map *map, const void *key, size_t size)
{
    void *object = calloc(1, size);
    void **value = object ? map_put(map, key) : NULL;
    if (value)
        return *value = object;
    free(object);
    return NULL;
}
