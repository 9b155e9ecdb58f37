/* Dialling the known peers, again and again. */
#include <stdlib.h>

#include "core/state.h"

enum {
    RETRY_FIRST_MS = 50,
    RETRY_LAST_MS = 4000,
    LEARNED_FAILURES_MAX = 30, /* Then it is forgotten or, by a node that has no other link, tried seldom. */
    RETRY_SELDOM_MS = 60 * 1000,
    REVISIT_MS = 10 * 60 * 1000, /* For a configured peer whose link was let go. */
    JOIN_WAIT_MS = 700,          /* How long look-ups wait for a first dial while another link is up. */
    JOIN_WAIT_ALONE_MS = 5000,
    MOVED_MS = 4500, /* Long enough to miss two beacons. */
};

static size_t contact_count(const struct core *core)
{
    return dht_status(core->dht).table->entries.count;
}

static bool is_alone(const struct core *core)
{
    return core->links.up_count == 0 && contact_count(core) == 0;
}

static void wait_to_retry(struct core *core, struct known_peer *peer, uint64_t wait_ms)
{
    peer->state = PEER_WAITING;
    peer->pinned = false;
    peer->first_dial_ms = MOMENT_NEVER;
    peer->retry_ms = core->now.steady_ms + wait_ms - random_below(core->options.random, wait_ms / 4);
    core->peers.due_ms = 0;
}

static void back_off(struct core *core, struct known_peer *peer)
{
    uint64_t wait_ms = min_u64((uint64_t)RETRY_FIRST_MS << min_u64(peer->failures, 16), RETRY_LAST_MS);
    peer->failures++;
    peer->resting = false;
    bool seldom = peer->source == PEER_LEARNED && peer->failures >= LEARNED_FAILURES_MAX;
    wait_to_retry(core, peer, seldom ? RETRY_SELDOM_MS : wait_ms);
}

void peers_on_dial_failed(struct core *core, struct known_peer *peer, const char *cause)
{
    if (peer->state == PEER_LINKED)
        return;
    if (peer->source == PEER_CONFIGURED && !peer->failure)
        core_notify(core, CORE_NOTICE_PEER, NULL, "cannot reach the peer %s, and will keep trying: %s", peer->text,
                    cause);
    free(peer->failure);
    peer->failure = strdup(cause);
    back_off(core, peer);
}

/* In a large network the routing table does a configured peer's job, and a well-known peer has many callers. */
static bool should_pin(const struct core *core, const struct known_peer *peer, const struct remote *remote)
{
    if (peer->source != PEER_CONFIGURED)
        return peer->source == PEER_SIGHTED;
    return contact_count(core) < DHT_K || remote->keeper || !remote->peer.routes;
}

static void mark_linked(struct core *core, struct known_peer *peer, struct remote *remote)
{
    /* The link can join two networks that were apart. A passing command on the LAN does not, and will look for us. */
    bool passing = peer->source == PEER_SIGHTED && !remote->peer.routes && !core->options.transient;
    /* Learned peers are of one network, so the first of them stand for all. */
    if (!peer->resting && !passing && remote->peer.routes && (peer->source != PEER_LEARNED || contact_count(core) <= 2))
        dht_bridge(core->dht, &remote->peer.contact, core->now.steady_ms);
    else if (!peer->resting && !passing)
        dht_rejoin(core->dht, core->now.steady_ms);
    if (!peer->resting && !passing && (peer->failure || peer->source == PEER_SIGHTED))
        discovery_meet(core, remote);
    free(peer->failure);
    peer->failure = NULL;
    peer->state = PEER_LINKED;
    peer->id = remote->peer.contact.id;
    peer->first_dial_ms = MOMENT_NEVER;
    core->peers.due_ms = 0;
}

void peers_on_answered(struct core *core, struct known_peer *peer, const struct node_id *id)
{
    if (peer->state == PEER_LINKED)
        return;
    peer->id = *id;
    bool is_self = node_id_equal(id, &core->options.self);
    struct remote *remote = is_self ? NULL : links_add_remote(core, id);
    if (is_self)
        wait_to_retry(core, peer, REVISIT_MS);
    else if (!remote)
        back_off(core, peer);
    else if (remote->connection)
        mark_linked(core, peer, remote);
    else
        peer->state = PEER_GREETING;
}

static bool is_at(const struct known_peer *peer, const struct remote *remote)
{
    return node_id_equal(&peer->id, &remote->peer.contact.id) ||
           (peer->state == PEER_WAITING && address_equal(&peer->address, &remote->peer.contact.address));
}

/* Remembers where the node is, for the next start. */
static struct known_peer *learn(struct core *core, const struct remote *remote, bool insist)
{
    if (!remote->peer.routes)
        return NULL;
    struct known_peer *peer = peers_enter(core, PEER_LEARNED, &remote->peer.contact.address, insist);
    if (!peer || peer->source != PEER_LEARNED || peer->state != PEER_WAITING)
        return NULL;
    peer->id = remote->peer.contact.id;
    return peer;
}

void peers_on_up(struct core *core, struct remote *remote)
{
    bool known = false;
    core->peers.due_ms = 0;
    for (size_t i = 0; i < core->peers.known.count; i++) {
        struct known_peer *peer = core->peers.known.items[i];
        if (!is_at(peer, remote))
            continue;
        known = true;
        if (peer->state != PEER_LINKED)
            mark_linked(core, peer, remote);
    }
    struct known_peer *learned = known ? NULL : learn(core, remote, false);
    if (learned) {
        learned->resting = true;
        mark_linked(core, learned, remote);
    }
}

static void lose_link(struct core *core, struct known_peer *peer, const struct remote *remote, enum link_end end)
{
    /* A peer that hangs up as soon as it has answered is backed off from like one that does not answer. */
    if (core->now.steady_ms >= remote->connection->opened_ms + RETRY_LAST_MS)
        peer->failures = 0;
    bool needed = peer->pinned || (peer->source == PEER_CONFIGURED && should_pin(core, peer, remote));
    if (end == LINK_LOST || needed) {
        back_off(core, peer);
        return;
    }
    wait_to_retry(core, peer, REVISIT_MS);
    peer->resting = true;
    peer->failures = 0;
}

void peers_on_down(struct core *core, const struct remote *remote, enum link_end end, const char *cause)
{
    bool known = false;
    core->peers.due_ms = 0;
    for (size_t i = 0; i < core->peers.known.count; i++) {
        struct known_peer *peer = core->peers.known.items[i];
        if (!node_id_equal(&peer->id, &remote->peer.contact.id))
            continue;
        known = true;
        if (peer->state == PEER_GREETING)
            peers_on_dial_failed(core, peer, cause);
        else if (peer->state == PEER_LINKED)
            lose_link(core, peer, remote, end);
    }
    /* A neighbour that went without a word may be across a split, and calling it is how the halves meet again. */
    bool missed = !known && end == LINK_LOST && remote->connection && remote->holders.count > 0;
    struct known_peer *learned = missed ? learn(core, remote, true) : NULL;
    if (learned)
        back_off(core, learned);
}

/* A node with several interfaces is sighted at each. One that has moved is sighted only at its new address, which shows
 * that its link is dead long before the silence alone would. */
static bool has_moved(struct core *core, struct connection *connection, const struct address *sighted)
{
    uint64_t now_ms = core->now.steady_ms;
    if (memcmp(connection->address.ip, sighted->ip, ADDRESS_IP_SIZE) == 0)
        connection->sighted_ms = now_ms;
    return connection->sighted_ms != 0 && now_ms >= connection->sighted_ms + MOVED_MS &&
           now_ms >= connection->heard_ms + MOVED_MS;
}

void core_peer_sighted(struct core *core, const struct contact *peer, struct moment now)
{
    core->now = now;
    if (node_id_equal(&peer->id, &core->options.self) || address_scope(&peer->address) == ADDRESS_UNUSABLE)
        return;
    struct remote *remote = links_find(core, &peer->id);
    if (remote && !has_moved(core, remote->connection, &peer->address))
        return;
    if (remote)
        links_close(core, remote->connection, LINK_LOST, "its address changed");
    struct known_peer *known = peers_enter(core, PEER_SIGHTED, &peer->address, false);
    if (known && known->state == PEER_WAITING)
        known->retry_ms = core->peers.due_ms = 0;
}

struct remote *peers_chosen_link(const struct core *core, size_t index)
{
    const struct known_peer *peer = core->peers.known.items[index];
    return peer->source != PEER_LEARNED && peer->state == PEER_LINKED ? links_find(core, &peer->id) : NULL;
}

static void dial(struct core *core, struct known_peer *peer)
{
    char host[CORE_HOST_SIZE];
    peers_host(peer->text, host);
    if (links_dial(core, peer->source == PEER_CONFIGURED ? host : NULL, &peer->address, peer))
        peer->state = PEER_DIALLING;
    else
        peers_on_dial_failed(core, peer, "there is no room for another link");
}

static bool is_spent(const struct core *core, const struct known_peer *peer)
{
    if (peer->source == PEER_SIGHTED)
        return peer->retry_ms != 0; /* Its next beacon brings it back. */
    return peer->source == PEER_LEARNED && peer->failures >= LEARNED_FAILURES_MAX && !is_alone(core);
}

/* When to dial it, given that it is waiting. */
static uint64_t dial_ms(const struct core *core, const struct known_peer *peer)
{
    if (!peer->resting || peer->retry_ms == 0)
        return peer->retry_ms;
    if (is_alone(core) || (peer->source == PEER_CONFIGURED && contact_count(core) < DHT_K / 2 &&
                           !node_id_equal(&peer->id, &core->options.self)))
        return 0;
    return peer->source == PEER_CONFIGURED ? peer->retry_ms : MOMENT_NEVER;
}

/* Gives when it next needs attention. It can remove the peer. */
static uint64_t attend(struct core *core, struct known_peer *peer)
{
    if (peer->state == PEER_LINKED) {
        struct remote *remote = links_find(core, &peer->id);
        remote->pins -= peer->pinned;
        peer->pinned = should_pin(core, peer, remote);
        remote->pins += peer->pinned;
    }
    if (peer->state != PEER_WAITING)
        return MOMENT_NEVER;
    if (is_spent(core, peer)) {
        peers_remove(core, peer);
        return MOMENT_NEVER;
    }
    if (core->now.steady_ms >= dial_ms(core, peer))
        dial(core, peer);
    return peer->state == PEER_WAITING ? dial_ms(core, peer) : MOMENT_NEVER;
}

/* Until when a look-up must not conclude that there is nobody. */
static uint64_t joining_until_ms(const struct core *core)
{
    bool linked = core->links.up_count > 0;
    uint64_t until_ms = linked ? 0 : core->peers.beacons_ms;
    for (size_t i = 0; i < core->peers.known.count; i++) {
        uint64_t since_ms = core->peers.known.items[i]->first_dial_ms;
        uint64_t wait_ms = linked ? JOIN_WAIT_MS : JOIN_WAIT_ALONE_MS;
        if (since_ms != MOMENT_NEVER && since_ms + wait_ms > until_ms)
            until_ms = since_ms + wait_ms;
    }
    return until_ms;
}

void peers_hurry(struct core *core)
{
    for (size_t i = 0; i < core->peers.known.count; i++) {
        struct known_peer *peer = core->peers.known.items[i];
        if (peer->state == PEER_LINKED || peer->resting || peer->source == PEER_SIGHTED)
            continue;
        peer->retry_ms = 0;
        peer->first_dial_ms = core->now.steady_ms;
    }
    core->peers.due_ms = 0;
}

void peers_tick(struct core *core)
{
    uint64_t due_ms = MOMENT_NEVER;
    if (!core->options.offline) {
        for (size_t i = core->peers.known.count; i-- > 0;)
            due_ms = min_u64(due_ms, attend(core, core->peers.known.items[i]));
        uint64_t until_ms = joining_until_ms(core);
        dht_set_joining(core->dht, core->now.steady_ms < until_ms);
        if (core->now.steady_ms < until_ms)
            due_ms = min_u64(due_ms, until_ms);
    }
    core->peers.due_ms = due_ms;
}
