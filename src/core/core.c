/* Makes the core's parts, gives each its turn, and passes each of the driver's calls to the part that it is for. */
#include "core/core.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/dispatch.h"
#include "core/lookup/dht_port.h"
#include "core/topics/upkeep.h"
#include "core/topics/watch.h"

enum { LINKS_DEFAULT = 256, OVERLAY_BYTES_DEFAULT = 8 << 20 };

/* Each part uses only those before it. */
struct core {
    struct driver driver;
    struct overlay *overlay;
    struct history_node histories;
    struct replica_node replicas;
    struct commits commits;
    struct links links;
    struct greeter greeter;
    struct book book;
    struct dht_port dht_port;
    struct dht *dht;
    struct peers peers;
    struct topics topics;
    struct keeper keeper;
    struct watches watches;
    struct services services;
    struct dispatch dispatch;
};

/* Gives each part those that it uses. */
static void wire_parts(struct core *core)
{
    const struct driver *driver = &core->driver;
    const struct core_options *options = &driver->options;
    struct links *links = &core->links;
    core->histories = (struct history_node){
        .overlay = core->overlay,
        .random = options->random,
        .verifier = options->verifier,
        .keyring = options->keyring,
        .topic_quota_bytes = options->topic_bytes_max,
    };
    core->replicas = (struct replica_node){
        .port = &topic_port_calls, .histories = &core->histories, .self = options->self, .flood = options->flood};
    core->commits = (struct commits){
        .driver = driver, .overlay = core->overlay, .histories = &core->histories, .replicas = &core->replicas};
    links_init(links, driver);
    core->greeter = (struct greeter){.driver = driver, .links = links};
    core->book = (struct book){.driver = driver, .overlay = core->overlay, .links = links};
    core->dht_port = (struct dht_port){options->verifier, links, &core->book};
    core->peers = (struct peers){driver, links, core->dht, &core->book, driver->now.steady_ms};
    topics_init(&core->topics, driver, &core->replicas, &core->commits,
                (struct discovery_means){core->dht, links, &core->book});
    core->keeper = (struct keeper){.driver = driver, .links = links, .topics = &core->topics};
    core->watches = (struct watches){.driver = driver, .interests = dht_interests(core->dht), .topics = &core->topics};
    services_init(&core->services, driver, links, dht_interests(core->dht));
    core->dispatch = (struct dispatch){.driver = driver,
                                       .links = links,
                                       .greeter = &core->greeter,
                                       .dht = core->dht,
                                       .peers = &core->peers,
                                       .topics = &core->topics,
                                       .keeper = &core->keeper,
                                       .services = &core->services};
}

static enum alder_status start(struct core *core, struct alder_error *err)
{
    const struct core_options *options = &core->driver.options;
    core->overlay = overlay_new(options->store, options->overlay_bytes_max);
    core->dht = dht_new(
        &(struct dht_options){&dht_port_calls, &core->dht_port, options->random, options->self, options->transient});
    if (!core->overlay || !core->dht)
        return error_no_memory(err);
    wire_parts(core);
    TRY(commits_open(&core->commits, err));
    TRY(book_load(&core->book, err));
    return topics_load(&core->topics, err);
}

enum alder_status core_open(struct core **out, const struct core_options *options, struct moment now,
                            struct alder_error *err)
{
    struct core *core = calloc(1, sizeof *core);
    if (!core)
        return error_no_memory(err);
    core->driver = (struct driver){*options, now};
    if (options->links_max == 0)
        core->driver.options.links_max = LINKS_DEFAULT;
    if (options->overlay_bytes_max == 0)
        core->driver.options.overlay_bytes_max = OVERLAY_BYTES_DEFAULT;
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
    topics_free(&core->topics);
    watches_free(&core->watches);
    services_free(&core->services);
    dht_free(core->dht);
    links_free(&core->links);
    book_free(&core->book);
    keeper_free(&core->keeper);
    if (core->overlay)
        overlay_free(core->overlay);
    free(core);
}

/* In an order that lets each part act in the same turn on what those before it did. */
void core_tick(struct core *core, struct moment now)
{
    core->driver.now = now;
    dispatch_tick(&core->dispatch, core->commits.paused);
    if (now.steady_ms >= core->book.due_ms)
        peers_tick(&core->peers);
    services_tick(&core->services);
    dht_tick(core->dht, now.steady_ms);
    watches_tick(&core->watches);
    services_tick_channels(&core->services, core->commits.paused);
    topics_tick(&core->topics);
    keeper_enforce(&core->keeper);
    struct alder_error err;
    if (commits_tick(&core->commits, &err) != ALDER_OK)
        core_commit_failed(core, &err, now);
    commits_pace_input(&core->commits);
}

uint64_t core_deadline_ms(const struct core *core)
{
    const uint64_t deadlines_ms[] = {
        links_deadline_ms(&core->links),
        core->book.due_ms,
        timers_deadline_ms(&core->services.timers),
        dht_deadline_ms(core->dht),
        core->watches.found.count > 0 ? 0 : MOMENT_NEVER,
        core->services.channels.due_ms,
        timers_deadline_ms(&core->topics.timers),
        commits_deadline_ms(&core->commits),
    };
    uint64_t deadline_ms = MOMENT_NEVER;
    for (size_t i = 0; i < sizeof deadlines_ms / sizeof deadlines_ms[0]; i++)
        deadline_ms = min_u64(deadline_ms, deadlines_ms[i]);
    return deadline_ms <= core->driver.now.steady_ms ? 0 : deadline_ms;
}

/* Links. */

void core_link_up(struct core *core, void *link, const struct node_id *id, const struct address *remote,
                  struct moment now)
{
    core->driver.now = now;
    dispatch_link_up(&core->dispatch, link, id, remote);
}

void core_link_down(struct core *core, void *link, const struct alder_error *cause, struct moment now)
{
    core->driver.now = now;
    dispatch_link_down(&core->dispatch, link, cause);
}

bool core_receive(struct core *core, void *link, struct slice message, struct moment now)
{
    core->driver.now = now;
    uint64_t heads_piled = core->replicas.heads_piled;
    dispatch_receive(&core->dispatch, link, message);
    commits_pace_input(&core->commits);
    return core->replicas.heads_piled > heads_piled;
}

void core_link_drained(struct core *core, void *link, struct moment now)
{
    core->driver.now = now;
    dispatch_link_drained(&core->dispatch, link);
}

bool core_message_forwards(struct slice message)
{
    struct envelope envelope;
    return wire_unwrap(&envelope, message) == ALDER_OK && envelope.type == WIRE_TOPIC &&
           replica_message_forwards(envelope.reader.rest);
}

/* The store. */

void core_committed(struct core *core, struct moment now)
{
    core->driver.now = now;
    commits_on_committed(&core->commits);
    topic_ports_on_committed(&core->topics.ports);
    commits_pace_input(&core->commits);
    commits_report_topics(&core->commits);
}

void core_commit_failed(struct core *core, const struct alder_error *cause, struct moment now)
{
    core->driver.now = now;
    bool changed_topics = commits_on_failed(&core->commits, cause);
    topics_on_commit_failed(&core->topics, cause);
    if (changed_topics)
        topics_load(&core->topics, NULL); /* A topic whose leaving was lost is still joined. */
    book_store_all(&core->book);
    commits_pace_input(&core->commits);
}

void core_set_room(struct core *core, uint64_t room_bytes)
{
    commits_set_room(&core->commits, room_bytes);
}

bool core_is_purging(const struct core *core)
{
    return commits_is_purging(&core->commits);
}

bool core_batch_ends_purge(const struct core *core)
{
    return core_is_purging(core) && !core->commits.sweeping;
}

struct overlay *core_overlay(struct core *core)
{
    return core->overlay;
}

/* Peers. */

enum alder_status core_add_peer(struct core *core, const char *host, uint16_t port, struct moment now,
                                struct alder_error *err)
{
    core->driver.now = now;
    return book_configure(&core->book, host, port, err);
}

enum alder_status core_forget_peer(struct core *core, const char *host, uint16_t port, struct alder_error *err)
{
    return book_forget(&core->book, host, port, err);
}

enum alder_status core_stored_peer(struct store *store, size_t index, char out[CORE_HOST_SIZE + 8],
                                   struct alder_error *err)
{
    return book_read_stored(store, index, out, err);
}

void core_peer_sighted(struct core *core, const struct contact *peer, struct moment now)
{
    core->driver.now = now;
    dispatch_sighted(&core->dispatch, peer);
}

/* Topics. */

enum alder_status core_join(struct core *core, const struct peer_id *owner, const struct topic_name *name,
                            struct cid *id, struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    return topics_join_by_name(&core->topics, owner, name->text, id, err);
}

enum alder_status core_leave(struct core *core, const struct cid *id, bool purges, struct moment now,
                             struct alder_error *err)
{
    core->driver.now = now;
    return topics_leave_by_id(&core->topics, id, purges, err);
}

struct replica *core_replica(struct core *core, const struct cid *id)
{
    struct topic *topic = topics_find(&core->topics, id);
    return topic ? topic_touch(topic) : NULL;
}

void core_catch_up(struct core *core, const struct cid *id, struct moment now)
{
    core->driver.now = now;
    struct replica *replica = core_replica(core, id);
    if (!replica)
        return;
    peers_hurry(&core->peers);
    replica_catch_up(replica, now);
}

const struct cid *core_topic_at(const struct core *core, size_t index)
{
    return index < core->topics.all.count ? &((struct topic *)map_object_at(&core->topics.all, index))->id : NULL;
}

bool core_take_stirred_topic(struct core *core, struct cid *out)
{
    if (core->topics.stirred.count == 0)
        return false;
    *out = core->topics.stirred.items[--core->topics.stirred.count];
    return true;
}

bool core_is_joined(const struct core *core, const struct cid *id)
{
    const struct topic *topic = topics_find(&core->topics, id);
    return topic && topic->joined;
}

bool core_is_kept(const struct core *core, const struct cid *id)
{
    const struct topic *topic = topics_find(&core->topics, id);
    return topic && topic->kept;
}

enum alder_status core_settle(struct core *core, const struct cid *id, bool insists, uint64_t *arrival,
                              struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    return upkeep_settle(&core->topics, id, insists, arrival, err);
}

bool core_is_settling(struct core *core)
{
    return upkeep_is_settling(&core->topics);
}

enum alder_status core_repair(struct core *core, const struct cid *id, const struct seal_key *key, bool reader_waits,
                              struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    return upkeep_repair(&core->topics, id, key, reader_waits, err);
}

const struct descriptor *core_announced_descriptor(const struct core *core, const struct cid *id)
{
    return topics_announced_descriptor(&core->topics, id);
}

enum alder_status core_watch(struct core *core, const char *pattern, struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    return watches_add(&core->watches, pattern, err);
}

void core_unwatch(struct core *core, const char *pattern)
{
    watches_remove(&core->watches, pattern);
}

bool core_watch_searching(const struct core *core, const char *pattern)
{
    return watches_searching(&core->watches, pattern);
}

/* Services. */

enum alder_status core_service_set(struct core *core, const char *name, unsigned roles, struct moment now,
                                   struct alder_error *err)
{
    core->driver.now = now;
    return services_set(&core->services, name, roles, err);
}

const struct node_id *core_service_provider(const struct core *core, const char *name, size_t index)
{
    return services_provider(&core->services, name, index);
}

bool core_service_searching(const struct core *core, const char *name)
{
    return services_searching(&core->services, name);
}

enum alder_status core_service_send(struct core *core, const struct node_id *to, const char *service,
                                    struct slice message, uint64_t ticket, struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    return services_send(&core->services, to, service, message, ticket, err);
}

/* Where things stand. */

struct core_status core_status(const struct core *core)
{
    struct dht_status dht = dht_status(core->dht);
    struct core_counters counters = {
        .messages_sent = core->links.messages_sent,
        .messages_received = core->dispatch.received,
        .messages_unknown = core->dispatch.unknown,
        .messages_malformed = core->dispatch.malformed,
        .links_opened = core->links.opened,
        .dials_failed = core->links.dials_failed,
        .lookups = dht.lookups,
        .lookup_rounds = dht.lookup_rounds,
        .commits = core->commits.succeeded,
        .commits_failed = core->commits.failed,
        .topics_evicted = core->keeper.evicted,
        .topic_turns = core->topics.turns,
    };
    return (struct core_status){
        .self = core->driver.options.self,
        .dialable = core->greeter.dialled_from != ADDRESS_UNUSABLE,
        .links = core->links.up_count,
        .contacts = dht.table->entries.count,
        .records = dht.records,
        .topics = core->topics.all.count,
        .topics_kept = core->topics.quota.topic_count,
        .kept_bytes = core->topics.quota.bytes,
        .kept_share_bytes = keeper_share_bytes(&core->keeper),
        .counters = counters,
        .replicas = core->replicas.counters,
        .histories = core->histories.counters,
    };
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
            .routes = remote->peer.routes,
            .keeper = remote->keeper,
            .topics = remote->holders.count,
            .age_ms = core->driver.now.steady_ms - connection->opened_ms,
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
