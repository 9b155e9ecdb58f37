#include "core/peers/peers.h"

#include <stdlib.h>

#include "core/links/budget.h"

enum {
    RETRY_FIRST_MS = 50,
    RETRY_LAST_MS = 4000,
    LEARNED_FAILURES_MAX = 30, /* Then it is forgotten or, by a node that has no other link, tried seldom. */
    RETRY_SELDOM_MS = 60 * 1000,
    REVISIT_MS = 10 * 60 * 1000, /* For a configured peer whose link was let go. */
    JOIN_WAIT_MS = 700,          /* How long look-ups wait for a first dial while another link is up. */
    JOIN_WAIT_ALONE_MS = 5000,
    BEACONS_WAIT_MS = 1000, /* How long look-ups wait, after a start, for the first beacons on the LAN. */
    MOVED_MS = 4500,        /* Long enough to miss two beacons. */
};

static size_t contact_count(const struct peers *peers)
{
    return dht_status(peers->dht).table->entries.count;
}

static bool is_alone(const struct peers *peers)
{
    return peers->links->up_count == 0 && contact_count(peers) == 0;
}

static void wait_to_retry(struct peers *peers, struct known_peer *peer, uint64_t wait_ms)
{
    peer->state = PEER_WAITING;
    peer->pinned = false;
    peer->first_dial_ms = MOMENT_NEVER;
    peer->retry_ms = peers->driver->now.steady_ms + wait_ms - random_below(peers->driver->options.random, wait_ms / 4);
    peers->book->due_ms = 0;
}

static void back_off(struct peers *peers, struct known_peer *peer)
{
    uint64_t wait_ms = min_u64((uint64_t)RETRY_FIRST_MS << min_u64(peer->failures, 16), RETRY_LAST_MS);
    peer->failures++;
    peer->resting = false;
    bool seldom = peer->source == PEER_LEARNED && peer->failures >= LEARNED_FAILURES_MAX;
    wait_to_retry(peers, peer, seldom ? RETRY_SELDOM_MS : wait_ms);
}

void peers_on_dial_failed(struct peers *peers, struct known_peer *peer, const char *cause)
{
    if (peer->state == PEER_LINKED)
        return;
    peer->cut_young = false;
    if (peer->source == PEER_CONFIGURED && !peer->failure)
        driver_notify(peers->driver, CORE_NOTICE_PEER, NULL, "cannot reach the peer %s, and will keep trying: %s",
                      peer->text, cause);
    free(peer->failure);
    peer->failure = strdup(cause);
    back_off(peers, peer);
}

/* In a large network the routing table does a configured peer's job, and a well-known peer has many callers. */
static bool should_pin(const struct peers *peers, const struct known_peer *peer, const struct remote *remote)
{
    if (peer->source != PEER_CONFIGURED)
        return peer->source == PEER_SIGHTED;
    return contact_count(peers) < DHT_K || remote->keeper || !remote->peer.routes;
}

/* Gives what peers_on_up does. */
static bool mark_linked(struct peers *peers, struct known_peer *peer, struct remote *remote)
{
    /* The link can join two networks that were apart. A passing command on the LAN does not, and will look for us. */
    bool passing = peer->source == PEER_SIGHTED && !remote->peer.routes && !peers->driver->options.transient;
    bool may_join = !peer->resting && !passing;
    /* Learned peers are of one network, so the first of them stand for all. */
    if (may_join && remote->peer.routes && (peer->source != PEER_LEARNED || contact_count(peers) <= 2))
        dht_bridge(peers->dht, &remote->peer.contact, peers->driver->now.steady_ms);
    else if (may_join)
        dht_rejoin(peers->dht, peers->driver->now.steady_ms);
    bool may_heal = may_join && (peer->failure || peer->source == PEER_SIGHTED);
    free(peer->failure);
    peer->failure = NULL;
    peer->state = PEER_LINKED;
    peer->id = remote->peer.contact.id;
    peer->first_dial_ms = MOMENT_NEVER;
    peers->book->due_ms = 0;
    return may_heal;
}

bool peers_on_answered(struct peers *peers, struct known_peer *peer, const struct node_id *id)
{
    if (peer->state == PEER_LINKED)
        return false;
    /* The same node answers at once, so it was a router on the way that lost the link. */
    if (peer->cut_young && node_id_equal(&peer->id, id))
        links_hasten_keep_alives(peers->links);
    peer->cut_young = false;
    peer->id = *id;
    bool is_self = driver_is_self(peers->driver, id);
    struct remote *remote = is_self ? NULL : links_add_remote(peers->links, id);
    if (is_self)
        wait_to_retry(peers, peer, REVISIT_MS);
    else if (!remote)
        back_off(peers, peer);
    else if (remote->connection)
        return mark_linked(peers, peer, remote);
    else
        peer->state = PEER_GREETING;
    return false;
}

static bool is_at(const struct known_peer *peer, const struct remote *remote)
{
    return node_id_equal(&peer->id, &remote->peer.contact.id) ||
           (peer->state == PEER_WAITING && address_equal(&peer->address, &remote->peer.contact.address));
}

/* Remembers where the node is, for the next start. */
static struct known_peer *learn(struct peers *peers, const struct remote *remote, bool insist)
{
    if (!remote->peer.routes)
        return NULL;
    struct known_peer *peer = book_enter(peers->book, PEER_LEARNED, &remote->peer.contact.address, insist);
    if (!peer || peer->source != PEER_LEARNED || peer->state != PEER_WAITING)
        return NULL;
    peer->id = remote->peer.contact.id;
    return peer;
}

bool peers_on_up(struct peers *peers, struct remote *remote)
{
    bool known = false, may_heal = false;
    peers->book->due_ms = 0;
    for (size_t i = 0; i < peers->book->known.count; i++) {
        struct known_peer *peer = peers->book->known.items[i];
        if (!is_at(peer, remote))
            continue;
        known = true;
        if (peer->state != PEER_LINKED)
            may_heal |= mark_linked(peers, peer, remote);
    }
    struct known_peer *learned = known ? NULL : learn(peers, remote, false);
    if (learned) {
        learned->resting = true;
        mark_linked(peers, learned, remote);
    }
    return may_heal;
}

static void lose_link(struct peers *peers, struct known_peer *peer, const struct remote *remote, enum link_end end)
{
    /* A peer that hangs up as soon as it has answered is backed off from like one that does not answer. */
    if (peers->driver->now.steady_ms >= remote->connection->opened_ms + RETRY_LAST_MS)
        peer->failures = 0;
    peer->cut_young = links_was_cut_young(peers->links, remote->connection);
    bool needed = peer->pinned || (peer->source == PEER_CONFIGURED && should_pin(peers, peer, remote));
    if (end == LINK_LOST || needed) {
        back_off(peers, peer);
        return;
    }
    wait_to_retry(peers, peer, REVISIT_MS);
    peer->resting = true;
    peer->failures = 0;
}

void peers_on_down(struct peers *peers, const struct remote *remote, enum link_end end, const char *cause)
{
    bool known = false;
    peers->book->due_ms = 0;
    for (size_t i = 0; i < peers->book->known.count; i++) {
        struct known_peer *peer = peers->book->known.items[i];
        if (!node_id_equal(&peer->id, &remote->peer.contact.id))
            continue;
        known = true;
        if (peer->state == PEER_GREETING)
            peers_on_dial_failed(peers, peer, cause);
        else if (peer->state == PEER_LINKED)
            lose_link(peers, peer, remote, end);
    }
    /* A neighbour that went without a word may be across a split, and calling it is how the halves meet again. */
    bool missed = !known && end == LINK_LOST && remote->connection && remote->holders.count > 0;
    struct known_peer *learned = missed ? learn(peers, remote, true) : NULL;
    if (learned)
        back_off(peers, learned);
}

/* A node with several interfaces is sighted at each. One that has moved is sighted only at its new address, which shows
 * that its link is dead long before the silence alone would. */
bool peers_has_moved(const struct peers *peers, struct connection *connection, const struct address *sighted)
{
    uint64_t now_ms = peers->driver->now.steady_ms;
    if (memcmp(connection->address.ip, sighted->ip, ADDRESS_IP_SIZE) == 0)
        connection->sighted_ms = now_ms;
    return connection->sighted_ms != 0 && now_ms >= connection->sighted_ms + MOVED_MS &&
           now_ms >= connection->heard_ms + MOVED_MS;
}

void peers_on_sighted(struct peers *peers, const struct address *address)
{
    struct known_peer *known = book_enter(peers->book, PEER_SIGHTED, address, false);
    if (known && known->state == PEER_WAITING)
        known->retry_ms = peers->book->due_ms = 0;
}

static void dial(struct peers *peers, struct known_peer *peer)
{
    char host[CORE_HOST_SIZE];
    known_peer_host(peer, host);
    if (budget_dial(peers->links, peer->source == PEER_CONFIGURED ? host : NULL, &peer->address, peer))
        peer->state = PEER_DIALLING;
    else
        peers_on_dial_failed(peers, peer, "there is no room for another link");
}

static bool is_spent(const struct peers *peers, const struct known_peer *peer)
{
    if (peer->source == PEER_SIGHTED)
        return peer->retry_ms != 0; /* Its next beacon brings it back. */
    return peer->source == PEER_LEARNED && peer->failures >= LEARNED_FAILURES_MAX && !is_alone(peers);
}

/* When to dial a peer that is waiting. */
static uint64_t dial_ms(const struct peers *peers, const struct known_peer *peer)
{
    if (!peer->resting || peer->retry_ms == 0)
        return peer->retry_ms;
    if (is_alone(peers) || (peer->source == PEER_CONFIGURED && contact_count(peers) < DHT_K / 2 &&
                            !driver_is_self(peers->driver, &peer->id)))
        return 0;
    return peer->source == PEER_CONFIGURED ? peer->retry_ms : MOMENT_NEVER;
}

/* Gives when the peer next needs attention. A peer that is spent is removed. */
static uint64_t attend(struct peers *peers, struct known_peer *peer)
{
    if (peer->state == PEER_LINKED) {
        struct remote *remote = links_find(peers->links, &peer->id);
        if (peer->pinned)
            links_unpin(peers->links, remote);
        peer->pinned = should_pin(peers, peer, remote);
        if (peer->pinned)
            links_pin(peers->links, remote);
    }
    if (peer->state != PEER_WAITING)
        return MOMENT_NEVER;
    if (is_spent(peers, peer)) {
        book_remove(peers->book, peer);
        return MOMENT_NEVER;
    }
    if (peers->driver->now.steady_ms >= dial_ms(peers, peer))
        dial(peers, peer);
    return peer->state == PEER_WAITING ? dial_ms(peers, peer) : MOMENT_NEVER;
}

/* Until when a look-up must not conclude that there is nobody. */
static uint64_t joining_until_ms(const struct peers *peers)
{
    bool linked = peers->links->up_count > 0;
    uint64_t until_ms = !linked && peers->driver->options.lan ? peers->started_ms + BEACONS_WAIT_MS : 0;
    for (size_t i = 0; i < peers->book->known.count; i++) {
        uint64_t since_ms = peers->book->known.items[i]->first_dial_ms;
        uint64_t wait_ms = linked ? JOIN_WAIT_MS : JOIN_WAIT_ALONE_MS;
        if (since_ms != MOMENT_NEVER && since_ms + wait_ms > until_ms)
            until_ms = since_ms + wait_ms;
    }
    return until_ms;
}

void peers_hurry(struct peers *peers)
{
    for (size_t i = 0; i < peers->book->known.count; i++) {
        struct known_peer *peer = peers->book->known.items[i];
        if (peer->state == PEER_LINKED || peer->resting || peer->source == PEER_SIGHTED)
            continue;
        peer->retry_ms = 0;
        peer->first_dial_ms = peers->driver->now.steady_ms;
    }
    peers->book->due_ms = 0;
}

void peers_tick(struct peers *peers)
{
    uint64_t due_ms = MOMENT_NEVER;
    if (!peers->driver->options.offline) {
        for (size_t i = peers->book->known.count; i-- > 0;)
            due_ms = min_u64(due_ms, attend(peers, peers->book->known.items[i]));
        uint64_t until_ms = joining_until_ms(peers);
        dht_set_joining(peers->dht, peers->driver->now.steady_ms < until_ms);
        if (peers->driver->now.steady_ms < until_ms)
            due_ms = min_u64(due_ms, until_ms);
    }
    peers->book->due_ms = due_ms;
}
