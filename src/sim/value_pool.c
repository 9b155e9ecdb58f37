#include "sim/value_pool.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { HASH_SIZE = crypto_shorthash_siphashx24_BYTES };

struct pooled {
    uint8_t hash[HASH_SIZE];
    size_t holders;
    uint8_t bytes[];
};

void value_pool_init(struct value_pool *pool, struct random *random)
{
    map_init(&pool->by_hash, HASH_SIZE, sizeof(struct pooled *), random);
}

void value_pool_free(struct value_pool *pool)
{
    assert(pool->by_hash.count == 0);
    map_free(&pool->by_hash);
}

uint8_t *value_pool_hold(struct value_pool *pool, struct slice value)
{
    uint8_t hash[HASH_SIZE];
    crypto_shorthash_siphashx24(hash, value.data, value.len, pool->by_hash.secret);
    struct pooled **slot = map_put(&pool->by_hash, hash);
    if (slot == NULL)
        return NULL;
    if (*slot == NULL) {
        *slot = malloc(sizeof **slot + value.len);
        if (*slot == NULL) {
            map_remove(&pool->by_hash, hash);
            return NULL;
        }
        memcpy((*slot)->hash, hash, HASH_SIZE);
        memcpy((*slot)->bytes, value.data, value.len);
        (*slot)->holders = 0;
    }
    (*slot)->holders++;
    return (*slot)->bytes;
}

void value_pool_release(struct value_pool *pool, uint8_t *held)
{
    struct pooled *pooled = (struct pooled *)(held - offsetof(struct pooled, bytes));
    if (--pooled->holders > 0)
        return;
    map_remove(&pool->by_hash, pooled->hash);
    free(pooled);
}
