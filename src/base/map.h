/* A hash map from fixed-size keys to fixed-size values. Peers choose many of the keys, so the hash is keyed. */
#ifndef ALDER_BASE_MAP_H
#define ALDER_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/random.h"

/* Entries are kept densely, so `for (i = 0; i < map.count; i++)` with map_key_at and map_value_at visits them all.
 * Adding or removing an entry can move the others; removal fills the gap with the last, so remove going backwards.
 * Keys are compared as bytes: a struct key must have no padding. Values are aligned for 8-byte members. */
struct map {
    size_t count;
    size_t key_size;
    size_t entry_size;
    size_t slot_count;
    uint8_t *entries;
    uint32_t *slots;
    uint8_t secret[16];
};

/* Allocates nothing. A value_size of 0 makes a set. random may be NULL if no peer chooses keys. */
void map_init(struct map *map, size_t key_size, size_t value_size, struct random *random);
/* Empties it and releases its memory; it can be used again. */
void map_free(struct map *map);
/* The key's value, or NULL. */
void *map_get(const struct map *map, const void *key);
/* The key's value, added zeroed if it was absent. NULL when memory runs out. */
void *map_put(struct map *map, const void *key);
bool map_remove(struct map *map, const void *key);
const void *map_key_at(const struct map *map, size_t index);
void *map_value_at(const struct map *map, size_t index);

/* For a map whose values are pointers, to objects that must not move. */

/* The key's object, or NULL. */
void *map_object(const struct map *map, const void *key);
void *map_object_at(const struct map *map, size_t index);
/* Adds a zeroed object under a key that is absent. The caller frees the object. NULL when memory runs out. */
void *map_add_object(struct map *map, const void *key, size_t size);

#endif
