/* Opening and closing the core, its turn, and its status. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/state.h"

enum { LINKS_DEFAULT = 256, OVERLAY_BYTES_DEFAULT = 8 << 20 };

static enum alder_status start(struct core *core, struct alder_error *err)
{
    const struct core_options *options = &core->options;
    core->overlay = overlay_new(options->store, options->overlay_bytes_max);
    core->dht =
        dht_new(&(struct dht_options){&discovery_host, core, options->random, options->self, options->transient});
    if (!core->overlay || !core->dht)
        return error_no_memory(err);
    core->histories = (struct history_node){
        .overlay = core->overlay,
        .random = options->random,
        .verifier = options->verifier,
        .keyring = options->keyring,
        .topic_quota_bytes = options->topic_bytes_max,
    };
    core->replicas = (struct replica_node){
        .port = &topic_port, .histories = &core->histories, .self = options->self, .flood = options->flood};
    TRY(commits_open(core, err));
    TRY(peers_load(core, err));
    return topics_load(core, err);
}

enum alder_status core_open(struct core **out, const struct core_options *options, struct moment now,
                            struct alder_error *err)
{
    struct core *core = calloc(1, sizeof *core);
    if (!core)
        return error_no_memory(err);
    core->options = *options;
    core->now = now;
    if (options->links_max == 0)
        core->options.links_max = LINKS_DEFAULT;
    if (options->overlay_bytes_max == 0)
        core->options.overlay_bytes_max = OVERLAY_BYTES_DEFAULT;
    map_init(&core->topics.all, sizeof(struct cid), sizeof(struct topic *), options->random);
    links_init(core);
    services_init(core);
    channels_init(core);
    enum alder_status status = start(core, err);
    if (status != ALDER_OK) {
        core_close(core);
        return status;
    }
    *out = core;
    return ALDER_OK;
}

void core_close(struct core *core)
{
    if (!core)
        return;
    topics_free(core);
    watches_free(&core->watches);
    services_free(core);
    channels_free(core);
    dht_free(core->dht);
    links_free(core);
    peers_free(&core->peers);
    free(core->keeper.evictions.items);
    if (core->overlay)
        overlay_free(core->overlay);
    free(core);
}

/* In an order that lets each part act in the same turn on what those before it did. */
void core_tick(struct core *core, struct moment now)
{
    core->now = now;
    links_tick(core);
    if (now.steady_ms >= core->peers.due_ms)
        peers_tick(core);
    services_tick(core);
    dht_tick(core->dht, now.steady_ms);
    watches_tick(core);
    if (now.steady_ms >= core->channels.due_ms)
        channels_tick(core);
    topics_tick(core);
    keeper_enforce(core);
    commits_tick(core);
}

uint64_t core_deadline_ms(const struct core *core)
{
    const uint64_t deadlines_ms[] = {
        links_deadline_ms(&core->links),
        core->peers.due_ms,
        timers_deadline_ms(&core->services.timers),
        dht_deadline_ms(core->dht),
        core->watches.found.count > 0 ? 0 : MOMENT_NEVER,
        core->channels.due_ms,
        timers_deadline_ms(&core->topics.timers),
        commits_deadline_ms(core),
    };
    uint64_t deadline_ms = MOMENT_NEVER;
    for (size_t i = 0; i < sizeof deadlines_ms / sizeof deadlines_ms[0]; i++)
        deadline_ms = min_u64(deadline_ms, deadlines_ms[i]);
    return deadline_ms <= core->now.steady_ms ? 0 : deadline_ms;
}

void core_notify(const struct core *core, enum core_notice kind, const struct topic *topic, const char *format, ...)
{
    if (!core->options.port->notice)
        return;
    char text[2 * ALDER_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    core->options.port->notice(core->options.context, kind, topic ? &topic->id : NULL, text);
}

struct core_status core_status(const struct core *core)
{
    struct dht_status dht = dht_status(core->dht);
    struct core_status status = {
        .self = core->options.self,
        .dialable = core->links.dialled_from != ADDRESS_UNUSABLE,
        .links = core->links.up_count,
        .contacts = dht.table->entries.count,
        .records = dht.records,
        .topics = core->topics.all.count,
        .topics_kept = core->keeper.topic_count,
        .kept_bytes = core->keeper.bytes,
        .kept_share_bytes = keeper_share_bytes(core),
        .counters = core->counters,
        .replicas = core->replicas.counters,
        .histories = core->histories.counters,
    };
    status.counters.lookups = dht.lookups;
    status.counters.lookup_rounds = dht.lookup_rounds;
    return status;
}

bool core_link_at(const struct core *core, size_t index, struct core_link_status *out)
{
    for (size_t i = 0; i < core->links.remotes.count; i++) {
        const struct remote *remote = links_remote_at(&core->links, i);
        const struct connection *connection = remote->connection;
        if (!connection || index-- > 0)
            continue;
        *out = (struct core_link_status){
            .peer = remote->peer.contact,
            .dialled = connection->dialled,
            .routes = remote->peer.routes,
            .keeper = remote->keeper,
            .topics = remote->holders.count,
            .age_ms = core->now.steady_ms - connection->opened_ms,
            .bytes_sent = connection->bytes_sent,
            .bytes_received = connection->bytes_received,
            .clock_offset_ms = remote->clock_offset_ms,
        };
        if (out->peer.address.port == 0)
            out->peer.address = connection->address;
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
