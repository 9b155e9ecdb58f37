#include "node/client/shared/cache.h"

/* An entry that nobody holds is kept for the readers who are just behind. It is not used for long, so that later
 * readers go to the disk again and notice damage there. */
enum { IDLE_BYTES_MAX = 32 << 20, FRESH_MS = 2000 };

struct cache_entry {
    struct cached cached;
    struct cache_key key;
    size_t holders;
    uint64_t fresh_until_ms;
    TAILQ_ENTRY(cache_entry) in_idle;
};

void cache_init(struct cache *cache, struct random *random)
{
    *cache = (struct cache){.mutex = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&cache->idle);
    map_init(&cache->entries, sizeof(struct cache_key), sizeof(struct cache_entry *), random);
}

void cache_free(struct cache *cache)
{
    map_free(&cache->entries);
}

static size_t size_of(const struct cache_entry *entry)
{
    return sizeof *entry + entry->cached.bytes.capacity;
}

static void end_idling(struct cache *cache, struct cache_entry *entry)
{
    TAILQ_REMOVE(&cache->idle, entry, in_idle);
    cache->idle_bytes -= size_of(entry);
}

static void free_bytes(const struct cache_key *key, struct buffer *bytes)
{
    if (key->is_plain)
        buffer_wipe_and_free(bytes);
    else
        buffer_free(bytes);
}

static void evict(struct cache *cache, struct cache_entry *entry)
{
    end_idling(cache, entry);
    map_remove(&cache->entries, &entry->key);
    free_bytes(&entry->key, &entry->cached.bytes);
    free(entry);
}

static void trim(struct cache *cache, uint64_t now_ms)
{
    for (struct cache_entry *oldest = TAILQ_FIRST(&cache->idle), *next; oldest; oldest = next) {
        if (cache->idle_bytes <= IDLE_BYTES_MAX && now_ms < oldest->fresh_until_ms)
            return;
        next = TAILQ_NEXT(oldest, in_idle);
        evict(cache, oldest);
    }
}

void cache_join(struct cache *cache)
{
    cache->readers++;
}

void cache_leave(struct cache *cache)
{
    SCOPED_LOCK(&cache->mutex);
    if (--cache->readers == 0)
        trim(cache, UINT64_MAX);
}

bool cache_has_several_readers(const struct cache *cache)
{
    return cache->readers > 1;
}

static struct cache_entry *hold(struct cache *cache, const struct cache_key *key, uint64_t now_ms)
{
    trim(cache, now_ms);
    struct cache_entry *entry = map_object(&cache->entries, key);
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
    SCOPED_LOCK(&cache->mutex);
    struct cache_entry *entry = hold(cache, key, now_ms);
    return entry ? &entry->cached : NULL;
}

const struct cached *cache_add(struct cache *cache, const struct cache_key *key, struct cached *draft, uint64_t now_ms)
{
    SCOPED_LOCK(&cache->mutex);
    struct cache_entry *entry = hold(cache, key, now_ms);
    if (!entry && (entry = map_add_object(&cache->entries, key, sizeof *entry))) {
        *entry = (struct cache_entry){*draft, *key, .holders = 1, .fresh_until_ms = now_ms + FRESH_MS};
        draft->bytes = (struct buffer){0};
    }
    free_bytes(key, &draft->bytes);
    return entry ? &entry->cached : NULL;
}

void cache_release(struct cache *cache, const struct cached **held)
{
    struct cache_entry *entry = (struct cache_entry *)*held;
    if (!entry)
        return;
    *held = NULL;
    SCOPED_LOCK(&cache->mutex);
    if (--entry->holders == 0) {
        TAILQ_INSERT_TAIL(&cache->idle, entry, in_idle);
        cache->idle_bytes += size_of(entry);
        trim(cache, 0);
    }
}
