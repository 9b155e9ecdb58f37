#include "node/client/reading/cache.h"

#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/map.h"

/* An entry that nobody holds is kept for the readers who are just behind. It is not used for long, so that later
 * readers go to the disk again and notice damage there. */
enum { IDLE_BYTES_MAX = 32 << 20, FRESH_MS = 2000 };

struct entry {
    struct cached cached;
    struct cache_key key;
    size_t holders;
    uint64_t fresh_until_ms;
    struct entry *older, *newer; /* Among the idle. */
};

struct cache {
    pthread_mutex_t mutex;
    atomic_size_t readers;
    struct map entries; /* Key to struct entry *. */
    struct entry idle;  /* Closes the ring of the entries that nobody holds: its `newer` is the oldest of them. */
    size_t idle_bytes;
};

struct cache *cache_new(void)
{
    struct cache *cache = malloc(sizeof *cache);
    if (!cache)
        return NULL;
    *cache = (struct cache){PTHREAD_MUTEX_INITIALIZER, .idle = {.older = &cache->idle, .newer = &cache->idle}};
    struct random random;
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&random, seed);
    map_init(&cache->entries, sizeof(struct cache_key), sizeof(struct entry *), &random);
    return cache;
}

void cache_free(struct cache *cache)
{
    if (cache)
        map_free(&cache->entries);
    free(cache);
}

static size_t size_of(const struct entry *entry)
{
    return sizeof *entry + entry->cached.bytes.capacity;
}

static void end_idling(struct cache *cache, struct entry *entry)
{
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
    cache->idle_bytes -= size_of(entry);
}

static void free_bytes(const struct cache_key *key, struct buffer *bytes)
{
    if (key->is_plain)
        buffer_wipe_and_free(bytes);
    else
        buffer_free(bytes);
}

static void evict(struct cache *cache, struct entry *entry)
{
    end_idling(cache, entry);
    map_remove(&cache->entries, &entry->key);
    free_bytes(&entry->key, &entry->cached.bytes);
    free(entry);
}

static void trim(struct cache *cache, uint64_t now_ms)
{
    for (struct entry *oldest = cache->idle.newer, *next; oldest != &cache->idle; oldest = next) {
        if (cache->idle_bytes <= IDLE_BYTES_MAX && now_ms < oldest->fresh_until_ms)
            return;
        next = oldest->newer;
        evict(cache, oldest);
    }
}

void cache_join(struct cache *cache)
{
    cache->readers++;
}

void cache_leave(struct cache *cache)
{
    pthread_mutex_lock(&cache->mutex);
    if (--cache->readers == 0)
        trim(cache, UINT64_MAX);
    pthread_mutex_unlock(&cache->mutex);
}

bool cache_has_several_readers(const struct cache *cache)
{
    return cache->readers > 1;
}

static struct entry *hold(struct cache *cache, const struct cache_key *key, uint64_t now_ms)
{
    trim(cache, now_ms);
    struct entry **slot = map_get(&cache->entries, key), *entry = slot ? *slot : NULL;
    if (entry && entry->holders == 0 && now_ms >= entry->fresh_until_ms) {
        evict(cache, entry);
        return NULL;
    }
    if (entry && entry->holders++ == 0)
        end_idling(cache, entry);
    return entry;
}

const struct cached *cache_find(struct cache *cache, const struct cache_key *key, uint64_t now_ms)
{
    pthread_mutex_lock(&cache->mutex);
    struct entry *entry = hold(cache, key, now_ms);
    pthread_mutex_unlock(&cache->mutex);
    return entry ? &entry->cached : NULL;
}

static struct entry *insert(struct cache *cache, const struct cache_key *key, struct cached *draft, uint64_t now_ms)
{
    struct entry *entry = malloc(sizeof *entry), **slot = entry ? map_put(&cache->entries, key) : NULL;
    if (!slot) {
        free(entry);
        return NULL;
    }
    *entry = (struct entry){*draft, *key, .holders = 1, .fresh_until_ms = now_ms + FRESH_MS};
    draft->bytes = (struct buffer){0};
    return *slot = entry;
}

const struct cached *cache_add(struct cache *cache, const struct cache_key *key, struct cached *draft, uint64_t now_ms)
{
    pthread_mutex_lock(&cache->mutex);
    struct entry *entry = hold(cache, key, now_ms);
    if (!entry)
        entry = insert(cache, key, draft, now_ms);
    pthread_mutex_unlock(&cache->mutex);
    free_bytes(key, &draft->bytes);
    return entry ? &entry->cached : NULL;
}

void cache_release(struct cache *cache, const struct cached **held)
{
    struct entry *entry = (struct entry *)*held;
    if (!entry)
        return;
    *held = NULL;
    pthread_mutex_lock(&cache->mutex);
    if (--entry->holders == 0) {
        entry->older = cache->idle.older;
        entry->newer = &cache->idle;
        entry->older->newer = cache->idle.older = entry;
        cache->idle_bytes += size_of(entry);
        trim(cache, 0);
    }
    pthread_mutex_unlock(&cache->mutex);
}
