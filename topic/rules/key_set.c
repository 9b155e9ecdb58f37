#include "topic/rules/key_set.h"

#include <sodium.h>

/* Where the key is, or belongs. */
static size_t place_of(const struct key_set *set, const uint8_t id[KEY_ID_SIZE])
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (memcmp(set->items[middle].id, id, KEY_ID_SIZE) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct cipher_key *key_set_find(const struct key_set *set, const uint8_t id[KEY_ID_SIZE])
{
    size_t place = place_of(set, id);
    return place < set->count && memcmp(set->items[place].id, id, KEY_ID_SIZE) == 0 ? &set->items[place] : NULL;
}

/* realloc would leave the keys behind. */
static enum alder_status grow(struct key_set *set, struct alder_error *err)
{
    struct key_set larger = {.count = set->count, .capacity = max_size(2, 2 * set->capacity)};
    if (!(larger.items = calloc(larger.capacity, sizeof *larger.items)))
        return error_no_memory(err);
    if (set->count > 0)
        memcpy(larger.items, set->items, set->count * sizeof *set->items);
    key_set_free(set);
    *set = larger;
    return ALDER_OK;
}

enum alder_status key_set_add(struct key_set *set, const struct cipher_key *key, struct alder_error *err)
{
    if (key_set_find(set, key->id))
        return ALDER_OK;
    if (set->count == set->capacity)
        TRY(grow(set, err));
    size_t place = place_of(set, key->id);
    memmove(&set->items[place + 1], &set->items[place], (set->count++ - place) * sizeof *key);
    set->items[place] = *key;
    return ALDER_OK;
}

enum alder_status key_set_add_secrets(struct key_set *set, struct slice secrets, struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    for (size_t at = 0; at + CIPHER_SECRET_SIZE <= secrets.len; at += CIPHER_SECRET_SIZE) {
        cipher_key_from_secret(&key, secrets.data + at);
        TRY(key_set_add(set, &key, err));
    }
    return ALDER_OK;
}

void key_set_free(struct key_set *set)
{
    if (set->items)
        sodium_memzero(set->items, set->capacity * sizeof *set->items);
    free(set->items);
    *set = (struct key_set){0};
}
