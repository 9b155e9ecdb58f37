#include "core/topics/keeper.h"

#include <inttypes.h>

#include "core/topics/keep.h"

enum { KEPT_TOPICS_MAX = 4096, EVICTIONS_MAX = 256, REFUSAL_MS = 60 * 60 * 1000, QUIET_MS = REFUSAL_MS };

/* The values are those of the wire. */
enum keep_refusal { KEEP_NO_KEEPER, KEEP_FULL, KEEP_EVICTED, KEEP_REFUSAL_COUNT };

static const char *const reason_texts[KEEP_REFUSAL_COUNT] = {
    [KEEP_NO_KEEPER] = "it keeps nothing for others",
    [KEEP_FULL] = "it has no room for another topic",
    [KEEP_EVICTED] = "the topic outgrew its share of the quota",
};

static void refuse(struct links *links, struct remote *to, const struct cid *topic, enum keep_refusal reason)
{
    uint8_t encoded = (uint8_t)reason; /* A small number is its own CBOR. */
    links_send_item(links, to, REPLICA_CONTROL, wire_head(WIRE_NOT_KEPT, topic->bytes), (struct slice){&encoded, 1});
}

enum alder_status keeper_receive_refusal(struct topic *topic, const struct remote *from, struct dag_reader *message)
{
    uint64_t reason = dag_read_uint(message);
    TRY(dag_finish(message));
    if (!topic || !topic->joined || !from->keeper || topic->driver->now.steady_ms < topic->quiet_on_keepers_ms)
        return ALDER_OK;
    topic->quiet_on_keepers_ms = topic->driver->now.steady_ms + QUIET_MS;
    char text[ADDRESS_TEXT_SIZE];
    driver_notify(topic->driver, CORE_NOTICE_KEEPER, &topic->id, "the keeper at %s does not keep this topic: %s",
                  address_to_text(text, &from->connection->address),
                  reason < KEEP_REFUSAL_COUNT ? reason_texts[reason] : "its reason is unknown to this release");
    return ALDER_OK;
}

static struct topic *topic_at(const struct keeper *keeper, size_t index)
{
    return map_object_at(&keeper->topics->all, index);
}

uint64_t keeper_share_bytes(const struct keeper *keeper)
{
    uint64_t quota = keeper->driver->options.keep_bytes;
    uint64_t share = keeper->topics->kept_count > 0 ? quota / keeper->topics->kept_count : quota;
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
    keeper->driver->counters->topics_evicted++;
    driver_notify(keeper->driver, CORE_NOTICE_KEEPER, &topic->id,
                  "evicted %s: it held %" PRIu64 " bytes, and its share of the quota of %" PRIu64 " is %" PRIu64,
                  topic->name, topic->kept_bytes, keeper->driver->options.keep_bytes, share);
    struct contact neighbour;
    bool eager;
    for (size_t i = 0; replica_neighbour(topic->replica, i, &neighbour, &eager); i++) {
        struct remote *remote = links_find(keeper->links, &neighbour.id);
        if (remote)
            refuse(keeper->links, remote, &topic->id, KEEP_EVICTED);
    }
    if (keeper->evictions.count == EVICTIONS_MAX)
        ARRAY_REMOVE(&keeper->evictions, 0, 1);
    struct eviction eviction = {topic->id, keeper->driver->now.steady_ms + REFUSAL_MS};
    (void)ARRAY_APPEND(&keeper->evictions, eviction, NULL);
    topics_purge(keeper->topics, topic, NULL);
}

/* Cuts a topic down to its share, if its rules let members drop their oldest seals. True if it is on its way there. */
static bool cut(struct topic *topic, uint64_t share)
{
    struct history *history = topic_history(topic);
    const struct descriptor *descriptor = history_descriptor(history);
    if (!descriptor || (descriptor->retain.size_bytes == 0 && descriptor->retain.age_ms == 0) ||
        share <= KEPT_BYTES_MIN)
        return false;
    struct retention retain = history_retention(history_state(history), descriptor);
    if (retain.size_bytes != 0 && retain.size_bytes < share)
        return history_deadline_ms(history) <= topic->driver->now.steady_ms;
    retain.size_bytes = share - share / 4;
    if (history_set_retention(history, retain, NULL) != ALDER_OK)
        return false;
    replica_history_written(topic_touch(topic), topic->driver->now);
    driver_notify(topic->driver, CORE_NOTICE_KEEPER, &topic->id,
                  "keeping only the newest %" PRIu64 " bytes of %s, to stay within its share of the quota",
                  retain.size_bytes, topic->name);
    return true;
}

void keeper_enforce(struct keeper *keeper)
{
    while (keeper->topics->kept_bytes > keeper->driver->options.keep_bytes) {
        struct topic *largest = topic_at(keeper, 0);
        for (size_t i = 1; i < keeper->topics->all.count; i++)
            if (topic_at(keeper, i)->kept_bytes > largest->kept_bytes)
                largest = topic_at(keeper, i);
        uint64_t share = keeper_share_bytes(keeper);
        if (cut(largest, share))
            return;
        evict(keeper, largest, share);
    }
}

/* Topics that hold nothing and have no neighbour give way, so that asking for many costs others nothing for long. */
static bool make_room(struct keeper *keeper)
{
    if (keeper->topics->kept_count <
        min_u64(KEPT_TOPICS_MAX, keeper->driver->options.keep_bytes / KEPT_BYTES_MIN / 4 + 1))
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
    struct keep_request request;
    TRY(keep_request_read(&request, message));
    TRY(name_decode(&name, request.name, NULL));
    TRY(name_check_owner(name.text, owner, NULL));
    struct cid id = topic_id_of(owner, name.text);
    if (keeper->driver->options.keep_bytes == 0)
        refuse(keeper->links, from, &id, KEEP_NO_KEEPER);
    else if (was_evicted(keeper, &id))
        refuse(keeper->links, from, &id, KEEP_EVICTED);
    else if (!keep(keeper, owner, name.text, topics_find(keeper->topics, &id)))
        refuse(keeper->links, from, &id, KEEP_FULL);
    else
        replica_add_mandate(topic_touch(topics_find(keeper->topics, &id)), request.mandate, keeper->driver->now);
    return ALDER_OK;
}
