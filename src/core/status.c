/* Where things stand, as copies that tell a driver nothing of how the parts are made. */
#include <stdio.h>

#include "core/core.h"
#include "core/links/move.h"
#include "core/parts.h"

struct core_status core_status(const struct core *core)
{
    struct dht_status dht = dht_status(core->dht);
    struct core_counters counters = core->counters;
    counters.lookups = dht.lookups;
    counters.lookup_rounds = dht.lookup_rounds;
    const struct core_options *options = &core->driver.options;
    bool relays = !options->relay_off && !options->transient && !options->offline;
    return (struct core_status){
        .dialable = core->greeter.dialled_from != ADDRESS_UNUSABLE,
        .links = core->links.up_count,
        .relay_rate = relays ? options->relay_rate : 0,
        .relay_circuits = core->relay.count,
        .contacts = dht.table->entries.count,
        .records = dht.records,
        .topics = core->topics.all.count,
        .topics_kept = core->kept.topics.count,
        .topics_kept_awake = core->topics.awake_for_others,
        .kept_bytes = core->kept.bytes,
        .kept_pinned_bytes = core->kept.pinned_bytes,
        .kept_share_bytes = kept_share_bytes(&core->kept),
        .counters = counters,
        .replicas = core->replicas.counters,
        .histories = core->histories.counters,
    };
}

bool core_is_sending(const struct core *core)
{
    return circuits_are_sending(&core->circuits) || move_is_under_way(&core->links);
}

bool core_owes_receipt(const struct core *core, struct moment now)
{
    for (size_t i = 0; i < core->topics.all.count; i++) {
        const struct topic *topic = map_object_at(&core->topics.all, i);
        if (replica_owes_receipt(topic->replica, now))
            return true;
    }
    return false;
}

static void rank_kept(struct core_kept_status *list, size_t *count, size_t max, struct core_kept_status topic)
{
    size_t place = *count;
    for (; place > 0 && list[place - 1].bytes < topic.bytes; place--)
        if (place < max)
            list[place] = list[place - 1];
    if (place < max)
        list[place] = topic;
    *count = min_size(*count + 1, max);
}

size_t core_list_kept(const struct core *core, struct core_kept_status *out, size_t max)
{
    size_t count = 0;
    for (size_t i = 0; i < core->kept.topics.count; i++) {
        const struct cid *id = map_key_at(&core->kept.topics, i);
        const struct kept_topic *topic = map_value_at(&core->kept.topics, i);
        rank_kept(out, &count, max, (struct core_kept_status){*id, topic->bytes});
    }
    for (size_t i = 0; i < core->topics.all.count; i++) {
        const struct topic *topic = map_object_at(&core->topics.all, i);
        if (topic->kept && topic->joined)
            rank_kept(out, &count, max,
                      (struct core_kept_status){topic->id, history_state(topic_history(topic))->bytes});
    }
    return count;
}

bool core_link_at(const struct core *core, size_t index, struct core_link_status *out)
{
    for (size_t i = 0; i < core->links.remotes.count; i++) {
        const struct remote *remote = map_object_at(&core->links.remotes, i);
        const struct connection *connection = remote->connection;
        if (!connection || index-- > 0)
            continue;
        *out = (struct core_link_status){
            .peer = remote->peer.contact,
            .dialled = connection->dialled,
            .relayed = connection->relayed,
            .keeper = remote->keeper,
            .topics = remote->holders.count,
            .age_ms = core->driver.now.steady_ms - connection->opened_ms,
            .bytes_sent = connection->bytes_sent,
            .bytes_received = connection->bytes_received,
        };
        if (out->peer.address.port == 0)
            out->peer.address = connection->address;
        return true;
    }
    return false;
}

bool core_peer_at(const struct core *core, size_t index, struct core_peer_status *out)
{
    for (size_t i = 0; i < core->book.known.count; i++) {
        const struct known_peer *peer = core->book.known.items[i];
        if (peer->source == PEER_SIGHTED || index-- > 0)
            continue;
        out->configured = peer->source == PEER_CONFIGURED;
        out->linked = peer->state == PEER_LINKED;
        snprintf(out->address, sizeof out->address, "%s", peer->text);
        snprintf(out->failure, sizeof out->failure, "%s", peer->failure ? peer->failure : "");
        return true;
    }
    return false;
}

bool core_contact_at(const struct core *core, size_t index, struct contact *out)
{
    const struct routing_table *table = dht_status(core->dht).table;
    if (index >= table->entries.count)
        return false;
    *out = table->entries.items[index].contact;
    return true;
}

enum alder_status core_stored_peer(struct store *store, size_t index, char out[CORE_HOST_SIZE + 8],
                                   struct alder_error *err)
{
    struct store_row row;
    TRY(store_first(store, STORE_PEERS, (struct slice){0}, &row, err));
    for (size_t i = 0; i < index; i++)
        TRY(store_next(store, STORE_PEERS, 0, &row, err));
    snprintf(out, CORE_HOST_SIZE + 8, "%.*s", (int)row.key.len, (const char *)row.key.data);
    return ALDER_OK;
}
