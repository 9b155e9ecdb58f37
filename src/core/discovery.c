#include <sodium.h>

#include "core/state.h"
#include "topic/select/pattern.h"

enum {
    CALLER_WAIT_MS = 1500, /* For a node that was told of us, and has to dial. */
    ALONE_WAIT_MS = 4000,
    RETRY_MS = 10000,
};

/* Keys, and the values under them. */

struct node_id discovery_key(const char *prefix, struct slice text)
{
    struct node_id key;
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    crypto_hash_sha256_update(&hash, (const uint8_t *)prefix, strlen(prefix));
    crypto_hash_sha256_update(&hash, text.data, text.len);
    crypto_hash_sha256_final(&hash, key.bytes);
    return key;
}

struct node_id discovery_name_key(struct slice name)
{
    const uint8_t *dot = memchr(name.data, PATTERN_TOPICS, name.len);
    return discovery_key("alder names:", (struct slice){name.data, dot ? (size_t)(dot - name.data) : name.len});
}

static struct node_id key_of(const struct cid *cid)
{
    struct node_id key;
    memcpy(key.bytes, cid->bytes, NODE_ID_SIZE);
    return key;
}

static bool is_key_of(const struct node_id *key, const struct cid *cid)
{
    return memcmp(key->bytes, cid->bytes, NODE_ID_SIZE) == 0;
}

bool discovery_read_name(struct topic_name *out, const struct node_id *key, const struct record *record)
{
    if (record->rank != 0 || name_decode(out, record->value, NULL) != ALDER_OK ||
        name_split(out->text).kind != NAME_PLAIN)
        return false;
    struct node_id home = discovery_name_key(record->value);
    struct cid id = topic_id_of(NULL, out->text);
    return node_id_equal(&home, key) && is_key_of(&record->contact.id, &id);
}

/* NULL unless the record is a descriptor that the topic's owner signed. The caller releases it. */
static struct descriptor *read_descriptor(const struct core *core, const struct node_id *key,
                                          const struct record *record)
{
    struct descriptor *descriptor = NULL;
    if (descriptor_decode_verified(&descriptor, record->value, core->options.verifier, NULL) != ALDER_OK)
        return NULL;
    if (!descriptor_is_derived(descriptor) && descriptor->version == record->rank && is_key_of(key, &descriptor->topic))
        return descriptor;
    descriptor_release(descriptor);
    return NULL;
}

/* What the DHT needs of the node. */

static enum dht_delivery host_send(void *context, const struct contact *to, struct slice message)
{
    struct remote *remote = links_reach(context, to);
    if (!remote)
        return DHT_UNSENT;
    links_send_item(context, remote, wire_head(WIRE_DHT, NULL), message);
    return remote->connection ? DHT_SENT : DHT_DIALLING;
}

static bool host_is_linked(void *context, const struct node_id *node)
{
    return links_find(context, node) != NULL;
}

static bool host_anchor(void *context, const struct node_id *node)
{
    struct remote *remote = links_find(context, node);
    if (!remote || remote->connection->told == REACH_ROUTES || (remote->pins == 0 && !links_can_spare(context)))
        return false;
    remote->pins++;
    return true;
}

static void host_release(void *context, const struct node_id *node)
{
    links_find(context, node)->pins--;
}

static size_t host_extras(void *context, struct contact *out, size_t max)
{
    struct core *core = context;
    size_t count = 0;
    for (size_t i = 0; i < core->peers.known.count && count < max; i++) {
        const struct remote *remote = peers_chosen_link(core, i);
        if (remote && !remote->peer.routes)
            out[count++] = remote->peer.contact;
    }
    return count;
}

static bool host_accepts(void *context, const struct node_id *key, const struct record *record)
{
    struct topic_name name;
    if (record->kind == RECORD_NAME)
        return discovery_read_name(&name, key, record);
    struct descriptor *descriptor = read_descriptor(context, key, record);
    bool genuine = descriptor != NULL;
    descriptor_release(descriptor);
    return genuine;
}

const struct dht_host discovery_host = {host_send,    host_is_linked, host_anchor,
                                        host_release, host_extras,    host_accepts};

/* Descriptors. */

static uint64_t announced_version(const struct topic *topic)
{
    return topic->discovery.announced ? topic->discovery.announced->version : 0;
}

/* Takes over the reference. One that is too large for the DHT travels only with the history. */
static void announce(struct topic *topic, struct descriptor *descriptor)
{
    struct record record = {.kind = RECORD_DESCRIPTOR, .contact.id = key_of(&descriptor->cid)};
    if (descriptor->encoded.len <= RECORD_DESCRIPTOR_MAX) {
        record.rank = descriptor->version;
        record.value = descriptor->encoded;
    }
    interest_set_descriptor(topic->discovery.members, &record, topic->core->now.steady_ms);
    descriptor_release(topic->discovery.announced);
    topic->discovery.announced = descriptor;
}

void discovery_check_descriptor(struct topic *topic)
{
    struct history *history = replica_history(topic->replica);
    struct descriptor *current = history_descriptor(history);
    struct history_view committed;
    if (!current || current->version <= announced_version(topic) ||
        history_committed(&committed, history, NULL) != ALDER_OK ||
        !cid_equal(&committed.state.descriptor.cid, &current->cid))
        return;
    announce(topic, descriptor_hold(current));
    if (topic->held_links == 0 && !topic->discovery.awaits_members)
        interest_search(topic->discovery.members, true);
}

const struct descriptor *core_announced_descriptor(const struct core *core, const struct cid *id)
{
    const struct topic *topic = topics_find(core, id);
    return topic ? topic->discovery.announced : NULL;
}

/* Searching. */

static void found_member(struct topic *topic, const struct contact *member)
{
    const struct remote *remote = links_find(topic->core, &member->id);
    enum replica_member kind = remote ? REPLICA_MEMBER_LINKED : REPLICA_MEMBER_FOUND;
    if (dht_is_merging(topic->core->dht, topic->core->now.steady_ms))
        kind = REPLICA_MEMBER_STRANGER;
    if (remote || member->address.port != 0)
        replica_add_member(topic_touch(topic), remote ? &remote->peer.contact : member, kind, topic->core->now);
    else
        topic->discovery.expects_caller = true;
}

static void on_found(void *owner, const struct record *record, const struct node_id *holder)
{
    (void)holder;
    struct topic *topic = owner;
    if (record->kind == RECORD_MEMBER) {
        found_member(topic, &record->contact);
    } else if (record->kind == RECORD_WATCHER) {
        topic->discovery.expects_caller |=
            record->value.len == 0 || pattern_matches(record->value, PATTERN_TOPICS, slice_from_text(topic->name));
    } else if (record->rank > announced_version(topic)) {
        struct node_id key = key_of(&topic->id);
        struct descriptor *descriptor = read_descriptor(topic->core, &key, record);
        if (descriptor)
            announce(topic, descriptor);
    }
}

static void end_lookup(struct topic *topic, bool *awaited)
{
    struct discovery *discovery = &topic->discovery;
    if (!*awaited)
        return;
    *awaited = false;
    if (discovery->awaits_members || discovery->awaits_name)
        return;
    bool waits = discovery->expects_caller && topic->core->options.listen.port != 0;
    discovery->settle_ms = topic->core->now.steady_ms + (waits ? CALLER_WAIT_MS : 0);
    topic_touch(topic);
}

static void on_members_searched(void *owner, const struct node_id *nearest, size_t count)
{
    struct topic *topic = owner;
    if (topic->joined)
        keeper_ask(topic, nearest, count);
    end_lookup(topic, &topic->discovery.awaits_members);
}

static void on_name_searched(void *owner, const struct node_id *nearest, size_t count)
{
    (void)nearest;
    (void)count;
    struct topic *topic = owner;
    end_lookup(topic, &topic->discovery.awaits_name);
}

enum alder_status discovery_start(struct topic *topic, struct alder_error *err)
{
    static const struct interest_listener members_listener = {on_found, on_members_searched};
    static const struct interest_listener name_listener = {on_found, on_name_searched};
    struct core *core = topic->core;
    struct discovery *discovery = &topic->discovery;
    *discovery = (struct discovery){
        .awaits_members = true, .settle_ms = MOMENT_NEVER, .retry_ms = MOMENT_NEVER, .alone_ms = MOMENT_NEVER};
    struct interest_options members = {
        .key = key_of(&topic->id), .kind = RECORD_MEMBER, .listener = &members_listener, .owner = topic};
    discovery->members = interest_open(dht_interests(core->dht), &members, core->now.steady_ms);
    if (!discovery->members)
        return error_no_memory(err);
    if (!peer_id_is_none(&topic->owner) || name_split(topic->name).kind != NAME_PLAIN)
        return ALDER_OK;
    struct slice text = slice_from_text(topic->name);
    struct interest_options name = {discovery_name_key(text), RECORD_NAME, members.key, text, &name_listener, topic};
    discovery->name = interest_open(dht_interests(core->dht), &name, core->now.steady_ms);
    discovery->awaits_name = true;
    return discovery->name ? ALDER_OK : error_no_memory(err);
}

void discovery_stop(struct topic *topic)
{
    interest_close(topic->discovery.members);
    interest_close(topic->discovery.name);
    descriptor_release(topic->discovery.announced);
}

void discovery_search(struct topic *topic)
{
    topic->discovery.awaits_members = true;
    topic->discovery.settle_ms = MOMENT_NEVER;
    interest_search(topic->discovery.members, topic->held_links == 0);
}

void discovery_meet(struct core *core, const struct remote *remote)
{
    for (size_t i = 0; i < core->topics.all.count; i++)
        replica_add_member(topic_touch(topics_at(&core->topics, i)), &remote->peer.contact, REPLICA_MEMBER_NAMED,
                           core->now);
}

void discovery_hurry(struct topic *topic)
{
    if (topic->discovery.awaits_members)
        interest_search(topic->discovery.members, false);
    if (topic->discovery.awaits_name)
        interest_search(topic->discovery.name, false);
}

void discovery_retry_later(struct topic *topic, const struct contact *member)
{
    const struct core *core = topic->core;
    topic->discovery.unreached = *member;
    topic->discovery.retry_ms = core->now.steady_ms + RETRY_MS + random_below(core->options.random, RETRY_MS);
}

/* The end of a search. */

static bool has_neighbour(const struct topic *topic)
{
    struct contact neighbour;
    bool eager;
    return replica_neighbour(topic->replica, 0, &neighbour, &eager);
}

static void say_alone(struct topic *topic)
{
    const struct core *core = topic->core;
    if (topic->discovery.told_alone || !topic->joined || topic->discovery.retry_ms != MOMENT_NEVER ||
        core->options.offline || (core->peers.known.count == 0 && core->links.up_count == 0 && !core->options.lan))
        return;
    topic->discovery.told_alone = true;
    core_notify(core, CORE_NOTICE_ALONE, topic,
                "no other member can be reached%s; a keeper that every member can dial (alder node --keep SIZE) "
                "would pass events between members that are never linked",
                topic->discovery.expects_caller ? ", though there is one that cannot be dialled" : "");
}

void discovery_tick(struct topic *topic)
{
    struct discovery *discovery = &topic->discovery;
    struct moment now = topic->core->now;
    if (now.steady_ms >= discovery->retry_ms) {
        discovery->retry_ms = MOMENT_NEVER;
        replica_add_member(topic->replica, &discovery->unreached, REPLICA_MEMBER_FOUND, now);
    }
    bool accompanied = has_neighbour(topic);
    if (discovery->settle_ms != MOMENT_NEVER && (accompanied || now.steady_ms >= discovery->settle_ms)) {
        discovery->settle_ms = MOMENT_NEVER;
        discovery->alone_ms = min_u64(discovery->alone_ms, now.steady_ms + ALONE_WAIT_MS);
        replica_search_done(topic->replica, now);
    }
    if (accompanied) {
        discovery->told_alone = discovery->expects_caller = false;
        discovery->alone_ms = MOMENT_NEVER;
    } else if (now.steady_ms >= discovery->alone_ms) {
        say_alone(topic);
        discovery->expects_caller = false;
        discovery->alone_ms = MOMENT_NEVER;
    }
}

uint64_t discovery_deadline_ms(const struct topic *topic)
{
    const struct discovery *discovery = &topic->discovery;
    return min_u64(discovery->retry_ms, min_u64(discovery->settle_ms, discovery->alone_ms));
}
