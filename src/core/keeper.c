#include <inttypes.h>

#include "core/state.h"

enum {
    NEAREST_ASKED = 2,
    KEPT_TOPICS_MAX = 4096,
    TOPIC_BYTES_MIN = 4096, /* What even an empty topic counts as. */
    EVICTIONS_MAX = 256,
    REFUSAL_MS = 60 * 60 * 1000,
};

enum reason { REASON_NO_KEEPER, REASON_FULL, REASON_EVICTED, REASON_COUNT };

static const char *const reason_texts[REASON_COUNT] = {
    [REASON_NO_KEEPER] = "it keeps nothing for others",
    [REASON_FULL] = "it has no room for another topic",
    [REASON_EVICTED] = "the topic outgrew its share of the quota",
};

/* A member's side. */

static void ask(struct topic *topic, struct remote *keeper)
{
    struct buffer name = {0};
    dag_write_text(&name, slice_from_text(topic->name));
    if (!name.failed) {
        links_send_item(topic->core, keeper, wire_head(WIRE_KEEP, topic->owner.bytes), buffer_view(&name));
        replica_add_member(topic_touch(topic), &keeper->peer.contact, REPLICA_MEMBER_NAMED, topic->core->now);
    }
    buffer_free(&name);
}

void keeper_ask(struct topic *topic, const struct node_id *nearest, size_t count)
{
    struct core *core = topic->core;
    for (size_t i = 0; i < core->peers.known.count; i++) {
        struct remote *remote = peers_chosen_link(core, i);
        if (remote && remote->keeper)
            ask(topic, remote);
    }
    for (size_t i = 0, asked = 0; i < count && asked < NEAREST_ASKED; i++) {
        struct remote *remote = links_find(core, &nearest[i]);
        if (remote && remote->keeper) {
            ask(topic, remote);
            asked++;
        }
    }
}

enum alder_status keeper_receive_not_kept(struct core *core, struct remote *from, struct dag_reader *message)
{
    struct cid id;
    dag_read_fixed(message, id.bytes, CID_SIZE);
    uint64_t reason = dag_read_uint(message);
    TRY(dag_finish(message));
    struct topic *topic = topics_find(core, &id);
    if (!topic || !topic->joined || !from->keeper || core->now.steady_ms < topic->quiet_on_keepers_ms)
        return ALDER_OK;
    topic->quiet_on_keepers_ms = core->now.steady_ms + REFUSAL_MS;
    char text[ADDRESS_TEXT_SIZE];
    core_notify(core, CORE_NOTICE_KEEPER, topic, "the keeper at %s does not keep this topic: %s",
                address_to_text(text, &from->connection->address),
                reason < REASON_COUNT ? reason_texts[reason] : "its reason is unknown to this release");
    return ALDER_OK;
}

/* The keeper's side. */

void keeper_count(struct topic *topic)
{
    struct keeper *keeper = &topic->core->keeper;
    keeper->bytes -= topic->kept_bytes;
    keeper->topic_count -= topic->kept_bytes > 0;
    topic->kept_bytes = 0;
    bool for_others = topic->kept && !topic->joined;
    /* Those who may only ask must not be able to get a small topic evicted. */
    if (topic->replica)
        replica_limit_request_bytes(topic->replica, for_others ? topic->core->options.keep_bytes / 4 : UINT64_MAX);
    if (!for_others)
        return;
    uint64_t bytes = history_state(replica_history(topic->replica))->bytes + replica_request_bytes(topic->replica);
    topic->kept_bytes = bytes > TOPIC_BYTES_MIN ? bytes : TOPIC_BYTES_MIN;
    keeper->bytes += topic->kept_bytes;
    keeper->topic_count++;
}

uint64_t keeper_share_bytes(const struct core *core)
{
    uint64_t quota = core->options.keep_bytes;
    uint64_t share = core->keeper.topic_count > 0 ? quota / core->keeper.topic_count : quota;
    for (uint64_t before = 0; share > before;) {
        uint64_t used_by_smaller = 0;
        size_t larger = 0;
        for (size_t i = 0; i < core->topics.all.count; i++) {
            uint64_t bytes = topics_at(&core->topics, i)->kept_bytes;
            larger += bytes > share;
            used_by_smaller += bytes > share ? 0 : bytes;
        }
        before = share;
        if (larger > 0)
            share = (quota - used_by_smaller) / larger;
    }
    return share;
}

static void say_not_kept(struct core *core, struct remote *to, const struct cid *topic, enum reason reason)
{
    uint8_t encoded = (uint8_t)reason; /* A small number is its own CBOR. */
    links_send_item(core, to, wire_head(WIRE_NOT_KEPT, topic->bytes), (struct slice){&encoded, 1});
}

static bool was_evicted(const struct core *core, const struct cid *topic)
{
    for (size_t i = 0; i < core->keeper.evictions.count; i++) {
        const struct eviction *eviction = &core->keeper.evictions.items[i];
        if (cid_equal(&eviction->topic, topic) && core->now.steady_ms < eviction->until_ms)
            return true;
    }
    return false;
}

static void evict(struct topic *topic, uint64_t share)
{
    struct core *core = topic->core;
    core->counters.topics_evicted++;
    core_notify(core, CORE_NOTICE_KEEPER, topic,
                "evicted %s: it held %" PRIu64 " bytes, and its share of the quota of %" PRIu64 " is %" PRIu64,
                topic->name, topic->kept_bytes, core->options.keep_bytes, share);
    struct contact neighbour;
    bool eager;
    for (size_t i = 0; replica_neighbour(topic->replica, i, &neighbour, &eager); i++) {
        struct remote *remote = links_find(core, &neighbour.id);
        if (remote)
            say_not_kept(core, remote, &topic->id, REASON_EVICTED);
    }
    if (core->keeper.evictions.count == EVICTIONS_MAX)
        ARRAY_REMOVE(&core->keeper.evictions, 0, 1);
    struct eviction *eviction = ARRAY_PUSH(&core->keeper.evictions);
    if (eviction)
        *eviction = (struct eviction){topic->id, core->now.steady_ms + REFUSAL_MS};
    topic_purge(topic, NULL);
}

/* A topic that lets members drop its oldest seals is cut down to its share instead of being evicted. Gives whether it
 * is on its way there. */
static bool shrink(struct topic *topic, uint64_t share)
{
    struct history *history = replica_history(topic->replica);
    const struct descriptor *descriptor = history_descriptor(history);
    if (!descriptor || (descriptor->retain.size_bytes == 0 && descriptor->retain.age_ms == 0) ||
        share <= TOPIC_BYTES_MIN)
        return false;
    struct retention retain = history_retention(history_state(history), descriptor);
    if (retain.size_bytes != 0 && retain.size_bytes < share)
        return history_deadline_ms(history) <= topic->core->now.steady_ms;
    retain.size_bytes = share - share / 4;
    if (history_set_retention(history, retain, NULL) != ALDER_OK)
        return false;
    replica_history_written(topic_touch(topic), topic->core->now);
    core_notify(topic->core, CORE_NOTICE_KEEPER, topic,
                "keeping only the newest %" PRIu64 " bytes of %s, to stay within its share of the quota",
                retain.size_bytes, topic->name);
    return true;
}

void keeper_lift_cut(struct topic *topic)
{
    struct history *history = replica_history(topic->replica);
    if (history_state(history)->local_retain.size_bytes != 0 &&
        history_set_retention(history, (struct retention){0}, NULL) == ALDER_OK)
        replica_history_written(topic_touch(topic), topic->core->now);
}

void keeper_review(struct topic *topic)
{
    keeper_count(topic);
    if (topic->kept_bytes > 0 && topic->core->keeper.bytes < topic->core->options.keep_bytes / 2)
        keeper_lift_cut(topic);
}

void keeper_enforce(struct core *core)
{
    while (core->keeper.bytes > core->options.keep_bytes) {
        struct topic *largest = topics_at(&core->topics, 0);
        for (size_t i = 1; i < core->topics.all.count; i++)
            if (topics_at(&core->topics, i)->kept_bytes > largest->kept_bytes)
                largest = topics_at(&core->topics, i);
        uint64_t share = keeper_share_bytes(core);
        if (shrink(largest, share))
            return;
        evict(largest, share);
    }
}

/* Topics that hold nothing and have no neighbour give way, so that asking for many costs others nothing for long. */
static bool make_room(struct core *core)
{
    if (core->keeper.topic_count < min_u64(KEPT_TOPICS_MAX, core->options.keep_bytes / TOPIC_BYTES_MIN / 4 + 1))
        return true;
    for (size_t i = 0; i < core->topics.all.count; i++) {
        struct topic *topic = topics_at(&core->topics, i);
        if (topic->kept_bytes == 0 || topic->held_links > 0 ||
            history_state(replica_history(topic->replica))->seals > 0)
            continue;
        struct replica_status status = replica_status(topic->replica, core->now);
        if (status.requests_held == 0)
            return topic_purge(topic, NULL) == ALDER_OK;
    }
    return false;
}

static bool keep(struct core *core, const struct peer_id *owner, const char *name, bool held)
{
    struct topic *topic = NULL;
    return (held || make_room(core)) && topics_open(&topic, core, owner, name, NULL) == ALDER_OK &&
           topic_set_membership(topic, topic->joined, true, NULL) == ALDER_OK;
}

enum alder_status keeper_receive_keep(struct core *core, struct remote *from, struct dag_reader *message)
{
    struct peer_id owner;
    struct topic_name name;
    dag_read_fixed(message, owner.bytes, PEER_ID_SIZE);
    struct slice text = dag_read_text(message);
    TRY(dag_finish(message));
    TRY(name_decode(&name, text, NULL));
    TRY(name_check_owner(name.text, &owner, NULL));
    struct cid id = topic_id_of(&owner, name.text);
    if (core->options.keep_bytes == 0)
        say_not_kept(core, from, &id, REASON_NO_KEEPER);
    else if (was_evicted(core, &id))
        say_not_kept(core, from, &id, REASON_EVICTED);
    else if (!keep(core, &owner, name.text, topics_find(core, &id)))
        say_not_kept(core, from, &id, REASON_FULL);
    return ALDER_OK;
}
