/* The bytes that a node's readers share: seals that have been read and checked, and events that have been decrypted.
 * An entry is named by what it holds, so it never goes out of date. Whether an event still stands, has expired or may
 * be read is for each reader to find out first. Any thread may use a cache. */
#ifndef ALDER_NODE_CLIENT_SHARED_CACHE_H
#define ALDER_NODE_CLIENT_SHARED_CACHE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/map.h"
#include "event/bundle.h"
#include "event/event.h"
#include "platform/thread.h"
#include "topic/history/tables/event_set.h"

struct cache {
    pthread_mutex_t mutex;
    atomic_size_t readers;
    struct map entries;
    TAILQ_HEAD(, cache_entry) idle; /* The entries that nobody holds, the oldest first. */
    size_t idle_bytes;
};

struct cache_key {
    struct cid cid;
    uint8_t is_plain;        /* A decrypted event, and not a seal. */
    struct event_set erased; /* Of a seal's events. */
};

/* Unchanging once it is in the cache. */
struct cached {
    struct buffer bytes;
    union { /* What the bytes decode to. */
        struct bundle bundle;
        struct {
            struct slice payload, subject, headers, file, write;
        } plain;
    };
};

void cache_init(struct cache *cache, struct random *random);
/* Its readers must have left. */
void cache_free(struct cache *cache);

/* Each reader joins, and leaves once it holds no entry. The cache is emptied when the last has left. */
void cache_join(struct cache *cache);
void cache_leave(struct cache *cache);
bool cache_has_several_readers(const struct cache *cache);

/* Both give an entry to hold until cache_release, or NULL. The second takes over draft->bytes, gives the earlier entry
 * if another thread was quicker, and fails only when memory runs out. now_ms is on the steady clock. */
const struct cached *cache_find(struct cache *cache, const struct cache_key *key, uint64_t now_ms);
const struct cached *cache_add(struct cache *cache, const struct cache_key *key, struct cached *draft, uint64_t now_ms);
/* Sets *held to NULL, which it also accepts. */
void cache_release(struct cache *cache, const struct cached **held);

#endif
