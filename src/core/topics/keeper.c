#include "core/topics/keeper.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/topics/keep.h"

enum { KEPT_TOPICS_MAX = 4096, EVICTIONS_MAX = 256, REFUSAL_MS = 60 * 60 * 1000 };

void keeper_free(struct keeper *keeper)
{
    free(keeper->evictions.items);
}

static struct topic *topic_at(const struct keeper *keeper, size_t index)
{
    return map_object_at(&keeper->topics->all, index);
}

uint64_t keeper_share_bytes(const struct keeper *keeper)
{
    uint64_t quota = keeper->driver->options.keep_bytes;
    uint64_t share = keeper->topics->quota.topic_count > 0 ? quota / keeper->topics->quota.topic_count : quota;
    for (uint64_t before = 0; share > before;) {
        uint64_t used_by_smaller = 0;
        size_t larger = 0;
        for (size_t i = 0; i < keeper->topics->all.count; i++) {
            uint64_t bytes = topic_at(keeper, i)->kept_bytes;
            larger += bytes > share;
            used_by_smaller += bytes > share ? 0 : bytes;
        }
        before = share;
        if (larger > 0)
            share = (quota - used_by_smaller) / larger;
    }
    return share;
}

static bool was_evicted(const struct keeper *keeper, const struct cid *topic)
{
    for (size_t i = 0; i < keeper->evictions.count; i++) {
        const struct eviction *eviction = &keeper->evictions.items[i];
        if (cid_equal(&eviction->topic, topic) && keeper->driver->now.steady_ms < eviction->until_ms)
            return true;
    }
    return false;
}

static void evict(struct keeper *keeper, struct topic *topic, uint64_t share)
{
    keeper->evicted++;
    driver_notify(keeper->driver, CORE_NOTICE_KEEPER, &topic->id,
                  "evicted %s: it held %" PRIu64 " bytes, and its share of the quota of %" PRIu64 " is %" PRIu64,
                  topic->name, topic->kept_bytes, keeper->driver->options.keep_bytes, share);
    struct contact neighbour;
    bool eager;
    for (size_t i = 0; replica_neighbour(topic->replica, i, &neighbour, &eager); i++) {
        struct remote *remote = links_find(keeper->links, &neighbour.id);
        if (remote)
            keep_refuse(keeper->links, remote, &topic->id, KEEP_EVICTED);
    }
    if (keeper->evictions.count == EVICTIONS_MAX)
        ARRAY_REMOVE(&keeper->evictions, 0, 1);
    struct eviction *eviction = ARRAY_PUSH(&keeper->evictions);
    if (eviction)
        *eviction = (struct eviction){topic->id, keeper->driver->now.steady_ms + REFUSAL_MS};
    topics_purge(keeper->topics, topic, NULL);
}

void keeper_enforce(struct keeper *keeper)
{
    while (keeper->topics->quota.bytes > keeper->driver->options.keep_bytes) {
        struct topic *largest = topic_at(keeper, 0);
        for (size_t i = 1; i < keeper->topics->all.count; i++)
            if (topic_at(keeper, i)->kept_bytes > largest->kept_bytes)
                largest = topic_at(keeper, i);
        uint64_t share = keeper_share_bytes(keeper);
        if (quota_cut(largest, share))
            return;
        evict(keeper, largest, share);
    }
}

/* Topics that hold nothing and have no neighbour give way, so that asking for many costs others nothing for long. */
static bool make_room(struct keeper *keeper)
{
    if (keeper->topics->quota.topic_count <
        min_u64(KEPT_TOPICS_MAX, keeper->driver->options.keep_bytes / QUOTA_TOPIC_BYTES_MIN / 4 + 1))
        return true;
    for (size_t i = 0; i < keeper->topics->all.count; i++) {
        struct topic *topic = topic_at(keeper, i);
        if (topic->kept_bytes == 0 || topic->holder.count > 0 || history_state(topic_history(topic))->seals > 0)
            continue;
        struct replica_status status = replica_status(topic->replica, keeper->driver->now);
        if (status.requests_held == 0)
            return topics_purge(keeper->topics, topic, NULL) == ALDER_OK;
    }
    return false;
}

static bool keep(struct keeper *keeper, const struct peer_id *owner, const char *name, bool held)
{
    struct topic *topic = NULL;
    return (held || make_room(keeper)) && topics_open(&topic, keeper->topics, owner, name, NULL) == ALDER_OK &&
           topics_set_membership(keeper->topics, topic, topic->joined, true, NULL) == ALDER_OK;
}

enum alder_status keeper_receive(struct keeper *keeper, struct remote *from, const struct peer_id *owner,
                                 struct dag_reader *message)
{
    struct topic_name name;
    struct slice text = dag_read_text(message);
    TRY(dag_finish(message));
    TRY(name_decode(&name, text, NULL));
    TRY(name_check_owner(name.text, owner, NULL));
    struct cid id = topic_id_of(owner, name.text);
    if (keeper->driver->options.keep_bytes == 0)
        keep_refuse(keeper->links, from, &id, KEEP_NO_KEEPER);
    else if (was_evicted(keeper, &id))
        keep_refuse(keeper->links, from, &id, KEEP_EVICTED);
    else if (!keep(keeper, owner, name.text, topics_find(keeper->topics, &id)))
        keep_refuse(keeper->links, from, &id, KEEP_FULL);
    return ALDER_OK;
}
