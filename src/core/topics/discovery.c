#include "core/topics/discovery.h"

#include "core/links/budget.h"
#include "core/lookup/keys.h"
#include "topic/select/pattern.h"

enum {
    CALLER_WAIT_MS = 1500, /* For a node that was told of us, and has to dial. */
    ALONE_WAIT_MS = 4000,
    RETRY_MS = 10000,
};

/* Descriptors. */

static uint64_t announced_rank(const struct discovery *discovery)
{
    return discovery->topic->announced ? discovery->topic->announced->rank : 0;
}

/* Takes over the reference. A descriptor that is private, or too large for the DHT, travels only between members. */
static void announce(struct discovery *discovery, struct descriptor *descriptor)
{
    struct record record = {.kind = RECORD_DESCRIPTOR};
    if (!descriptor_is_private(descriptor) && descriptor->encoded.len <= RECORD_DESCRIPTOR_MAX) {
        record.contact.id = keys_of_cid(&descriptor->cid);
        record.rank = descriptor->rank;
        record.value = descriptor->encoded;
    }
    interest_set_descriptor(discovery->members, &record, discovery->topic->driver->now.steady_ms);
    descriptor_release(discovery->topic->announced);
    discovery->topic->announced = descriptor;
}

void discovery_check_descriptor(struct discovery *discovery)
{
    struct history *history = topic_history(discovery->topic);
    struct descriptor *current = history_descriptor(history);
    struct history_view committed;
    if (!current || current->rank <= announced_rank(discovery) ||
        history_committed(&committed, history, NULL) != ALDER_OK ||
        !cid_equal(&committed.state.descriptor.cid, &current->cid))
        return;
    announce(discovery, descriptor_hold(current));
    if (discovery->topic->holder.count == 0 && !discovery->awaits_members)
        interest_search(discovery->members, true);
}

/* Searching. */

static void found_member(struct discovery *discovery, const struct contact *member)
{
    struct topic *topic = discovery->topic;
    const struct remote *remote = links_find(discovery->peers->links, &member->id);
    enum replica_member kind = remote ? REPLICA_MEMBER_LINKED : REPLICA_MEMBER_FOUND;
    if (dht_is_merging(discovery->peers->dht, topic->driver->now.steady_ms))
        kind = REPLICA_MEMBER_STRANGER;
    if (remote || budget_knows_way(discovery->peers->links, member))
        replica_add_member(topic_touch(topic), remote ? &remote->peer.contact : member, kind, topic->driver->now);
    discovery->expects_caller |= !remote && member->address.port == 0;
}

static void on_found(void *owner, const struct record *record, const struct node_id *holder)
{
    (void)holder;
    struct discovery *discovery = owner;
    struct topic *topic = discovery->topic;
    if (record->kind == RECORD_MEMBER) {
        found_member(discovery, &record->contact);
    } else if (record->kind == RECORD_WATCHER) {
        discovery->expects_caller |=
            record->value.len == 0 || pattern_matches(record->value, PATTERN_TOPICS, slice_from_text(topic->name));
    } else if (record->rank > announced_rank(discovery)) {
        struct node_id key = keys_of_cid(&topic->id);
        struct descriptor *descriptor = keys_read_descriptor(topic->driver->options.verifier, &key, record);
        if (descriptor)
            announce(discovery, descriptor);
    }
}

static void end_lookup(struct discovery *discovery, bool *awaited)
{
    struct topic *topic = discovery->topic;
    if (!*awaited)
        return;
    *awaited = false;
    if (discovery->awaits_members || discovery->awaits_name)
        return;
    bool waits = discovery->expects_caller && topic->driver->options.listen.port != 0;
    discovery->settle_ms = topic->driver->now.steady_ms + (waits ? CALLER_WAIT_MS : 0);
    topic_touch(topic);
}

static void on_members_searched(void *owner, const struct node_id *nearest, size_t count)
{
    struct discovery *discovery = owner;
    struct topic *topic = discovery->topic;
    discovery->entrusted = entrust_basis(topic);
    discovery->own_keepers = entrust_count_own_keepers(topic, discovery->peers);
    entrust_topic(topic, discovery->peers, nearest, count);
    end_lookup(discovery, &discovery->awaits_members);
}

static void on_name_searched(void *owner, const struct node_id *nearest, size_t count)
{
    (void)nearest;
    (void)count;
    struct discovery *discovery = owner;
    end_lookup(discovery, &discovery->awaits_name);
}

enum alder_status discovery_start(struct discovery *discovery, const struct peers *peers, struct topic *topic,
                                  struct alder_error *err)
{
    static const struct interest_listener members_listener = {on_found, on_members_searched};
    static const struct interest_listener name_listener = {on_found, on_name_searched};
    *discovery = (struct discovery){.peers = peers,
                                    .topic = topic,
                                    .awaits_members = true,
                                    .settle_ms = MOMENT_NEVER,
                                    .retry_ms = MOMENT_NEVER,
                                    .alone_ms = MOMENT_NEVER};
    struct interest_options members = {
        .key = keys_of_cid(&topic->id), .kind = RECORD_MEMBER, .listener = &members_listener, .owner = discovery};
    discovery->members = interest_open(dht_interests(peers->dht), &members, topic->driver->now.steady_ms);
    if (!discovery->members)
        return error_no_memory(err);
    if (!peer_id_is_none(&topic->owner) || name_split(topic->name).kind != NAME_PLAIN)
        return ALDER_OK;
    struct slice text = slice_from_text(topic->name);
    struct interest_options name = {keys_of_name(text), RECORD_NAME, members.key, text, &name_listener, discovery};
    discovery->name = interest_open(dht_interests(peers->dht), &name, topic->driver->now.steady_ms);
    discovery->awaits_name = true;
    return discovery->name ? ALDER_OK : error_no_memory(err);
}

void discovery_stop(struct discovery *discovery)
{
    interest_close(discovery->members);
    interest_close(discovery->name);
}

void discovery_search(struct discovery *discovery)
{
    discovery->awaits_members = true;
    discovery->settle_ms = MOMENT_NEVER;
    interest_search(discovery->members, discovery->topic->holder.count == 0);
}

void discovery_hurry(struct discovery *discovery)
{
    if (discovery->awaits_members)
        interest_search(discovery->members, false);
    if (discovery->awaits_name)
        interest_search(discovery->name, false);
}

void discovery_retry_later(struct discovery *discovery, const struct contact *member)
{
    discovery->unreached = *member;
    discovery->retry_ms = discovery->topic->driver->now.steady_ms + RETRY_MS +
                          random_below(discovery->topic->driver->options.random, RETRY_MS);
}

/* The end of a search. */

static void say_alone(struct discovery *discovery)
{
    struct topic *topic = discovery->topic;
    if (discovery->told_alone || !topic->joined || discovery->retry_ms != MOMENT_NEVER ||
        topic->driver->options.offline ||
        (!peer_id_is_none(&topic->owner) && replica_status(topic->replica, topic->driver->now).excluded) ||
        (discovery->peers->book->known.count == 0 && discovery->peers->links->up_count == 0 &&
         !topic->driver->options.lan))
        return;
    discovery->told_alone = true;
    driver_notify(topic->driver, CORE_NOTICE_ALONE, &topic->id,
                  discovery->expects_caller
                      ? "no other member can be reached, though there is one that cannot be dialled; an 'alder node' "
                        "that both can dial would relay between them, unless it has --relay off"
                      : "no other member can be reached; a keeper (alder node --keep SIZE) would pass events between "
                        "members that are never online together");
}

/* Keepers are asked after each look-up. This asks again when the topic has gained a reader here, or turns out to be
 * public, which a keeper nearby may have too. */
static void review_keepers(struct discovery *discovery)
{
    struct topic *topic = discovery->topic;
    struct entrust_basis basis = entrust_basis(topic), before = discovery->entrusted;
    if (discovery->awaits_members)
        return;
    discovery->entrusted = basis;
    if (basis.is_public && !before.is_public && topic->joined)
        interest_search(discovery->members, true);
    else if (basis.givers > before.givers)
        entrust_topic(topic, discovery->peers, NULL, 0);
}

/* A private topic's own keepers are asked as soon as they are linked. A look-up can be slow, and meanwhile a removed
 * reader could put this node in touch before it had begun to meet the keeper that knows better. */
static void ask_own_keepers(struct discovery *discovery)
{
    size_t before = discovery->own_keepers;
    discovery->own_keepers = entrust_count_own_keepers(discovery->topic, discovery->peers);
    if (discovery->own_keepers > before)
        entrust_topic(discovery->topic, discovery->peers, NULL, 0);
}

void discovery_tick(struct discovery *discovery)
{
    struct topic *topic = discovery->topic;
    struct moment now = topic->driver->now;
    if (now.steady_ms >= discovery->retry_ms) {
        discovery->retry_ms = MOMENT_NEVER;
        replica_add_member(topic->replica, &discovery->unreached, REPLICA_MEMBER_FOUND, now);
    }
    review_keepers(discovery);
    ask_own_keepers(discovery);
    bool accompanied = replica_has_company(topic->replica);
    if (discovery->settle_ms != MOMENT_NEVER && (accompanied || now.steady_ms >= discovery->settle_ms)) {
        discovery->settle_ms = MOMENT_NEVER;
        discovery->alone_ms = min_u64(discovery->alone_ms, now.steady_ms + ALONE_WAIT_MS);
        replica_search_done(topic->replica, now);
    }
    if (accompanied) {
        discovery->told_alone = discovery->expects_caller = false;
        discovery->alone_ms = MOMENT_NEVER;
    } else if (now.steady_ms >= discovery->alone_ms) {
        say_alone(discovery);
        discovery->expects_caller = false;
        discovery->alone_ms = MOMENT_NEVER;
    }
}

uint64_t discovery_deadline_ms(const struct discovery *discovery)
{
    return min_u64(discovery->retry_ms, min_u64(discovery->settle_ms, discovery->alone_ms));
}
