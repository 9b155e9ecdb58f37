#include "core/links/budget.h"

#include <stdlib.h>

enum {
    MANY_LINKS = 20,
    TENURE_MS = 30000, /* A needed link lasts at least this long before it can be made to give way. */
};

bool budget_can_spare(const struct links *links)
{
    return links->tally.needed < links->driver->options.links_max / 4;
}

bool budget_is_costly(const struct links *links, const struct node_id *member)
{
    const struct remote *remote = links_find(links, member);
    if (!remote || remote->pins > 0 || remote->keeper)
        return false;
    return links->tally.needed > MANY_LINKS && remote->holders.count * links->tally.needed < links->tally.holds;
}

/* Dooms the longest unused link among those that nothing needs, or else among those that only topics or circuits need.
 */
static bool give_way(struct links *links, bool needed)
{
    struct connection *choice = NULL;
    for (size_t i = 0; i < links->remotes.count; i++) {
        const struct remote *remote = map_object_at(&links->remotes, i);
        struct connection *connection = remote->connection;
        if (!connection || connection->doomed || remote->pins > 0 ||
            (remote_is_needed(remote) || remote_has_circuits(remote)) != needed ||
            (needed && links->driver->now.steady_ms < connection->opened_ms + TENURE_MS))
            continue;
        if (!choice || connection->used_ms < choice->used_ms)
            choice = connection;
    }
    if (choice)
        links_doom(links, choice);
    return choice != NULL;
}

/* A caller that never says hello costs next to nothing to make, least of all for a relay. */
static bool turn_away_mute_caller(struct links *links)
{
    struct connection *oldest = TAILQ_FIRST(&links->opening);
    while (oldest && (oldest->dialled || oldest->doomed))
        oldest = TAILQ_NEXT(oldest, in_opening);
    if (oldest)
        links_doom(links, oldest);
    return oldest != NULL;
}

/* Whether there is room for one more connection, after dooming another if need be. */
static bool make_room(struct links *links)
{
    return !links->driver->options.offline &&
           (links->connections.count - links->doomed_count < links_capacity(links) || give_way(links, false) ||
            turn_away_mute_caller(links) || give_way(links, true));
}

/* Closes the handle if there is no room, or no memory. */
static struct connection *add_connection(struct links *links, void *handle, bool has_room)
{
    struct connection *connection = has_room ? links_add_connection(links, handle) : NULL;
    if (!connection)
        DRIVER_CALL(links->driver, close, handle);
    return connection;
}

struct connection *budget_dial(struct links *links, const char *host, const struct address *address, void *origin)
{
    if (!make_room(links))
        return NULL;
    void *handle = DRIVER_CALL(links->driver, dial, host, address);
    struct connection *connection = handle ? add_connection(links, handle, true) : NULL;
    if (connection) {
        connection->dialled = true;
        connection->origin = origin;
    }
    return connection;
}

struct connection *budget_accept(struct links *links, void *handle)
{
    return add_connection(links, handle, make_room(links));
}

/* Closes the circuit if there is no room, or no memory. */
static struct connection *add_relayed(struct links *links, struct circuit *circuit, const struct node_id *relay)
{
    struct connection *connection = make_room(links) ? links_add_connection(links, circuit) : NULL;
    if (!connection) {
        circuit_close(circuit);
        return NULL;
    }
    connection->relayed = true;
    connection->relay = *relay;
    connection->relayed_scope = ADDRESS_PUBLIC;
    return connection;
}

struct connection *budget_dial_through(struct links *links, const struct remote *relay, const struct node_id *target)
{
    const struct node_id *via = &relay->peer.contact.id;
    if (!relay->connection || relay->connection->relayed || node_id_equal(via, target))
        return NULL;
    struct circuit *circuit = circuits_open(links->circuits, via, target);
    struct connection *connection = circuit ? add_relayed(links, circuit, via) : NULL;
    if (connection) {
        connection->dialled = connection->has_id = true;
        connection->id = *target;
    }
    return connection;
}

struct connection *budget_admit_relayed(struct links *links, struct circuit *circuit, const struct circuit_peer *peer)
{
    struct connection *connection = links_find_connection(links, circuit);
    if (!connection && !(connection = add_relayed(links, circuit, &peer->relay)))
        return NULL;
    struct remote *sought = connection->dialled ? links_find_remote(links, &peer->id) : NULL;
    if (sought && sought->race && !sought->race->has_greeted) {
        sought->race->greeted = peer->relay;
        sought->race->has_greeted = true;
    }
    const struct connection *hop = links_find(links, &peer->relay)->connection;
    connection->address = hop->address;
    connection->relayed_scope = connection_scope(hop) > peer->far_scope ? connection_scope(hop) : peer->far_scope;
    return connection;
}

static bool dial_node(struct links *links, const struct contact *contact)
{
    bool usable = address_scope(&contact->address) != ADDRESS_UNUSABLE;
    struct connection *connection = usable ? budget_dial(links, NULL, &contact->address, NULL) : NULL;
    if (connection) {
        connection->id = contact->id;
        connection->has_id = true;
    }
    return connection != NULL;
}

void budget_dial_in_race(struct links *links, struct remote *remote, const struct address *address)
{
    struct ways *dialled = &remote->race->dialled;
    size_t before = dialled->address_count;
    ways_add_address(dialled, address, ADDRESS_LOOPBACK);
    if (dialled->address_count > before)
        dial_node(links, &(struct contact){remote->peer.contact.id, *address});
}

struct remote *budget_reach_directly(struct links *links, const struct contact *contact)
{
    struct remote *remote = links_find_remote(links, &contact->id);
    if (remote || driver_is_self(links->driver, &contact->id))
        return remote;
    bool under_way = links_any_connection(links, &contact->id) || dial_node(links, contact);
    return under_way ? links_add_remote(links, &contact->id) : NULL;
}

bool budget_knows_way(const struct links *links, const struct contact *contact)
{
    if (links->driver->options.offline || driver_is_self(links->driver, &contact->id))
        return false;
    return links->tally.relays > 0 || address_scope(&contact->address) != ADDRESS_UNUSABLE ||
           words_next(&links->words, &contact->id, NULL);
}

struct remote *budget_reach(struct links *links, const struct contact *contact)
{
    struct remote *remote = budget_reach_directly(links, contact);
    if (remote && remote->race)
        budget_dial_in_race(links, remote, &contact->address);
    if (remote ? remote->connection || remote->race
               : address_scope(&contact->address) != ADDRESS_UNUSABLE || !budget_knows_way(links, contact))
        return remote;
    struct race *race = calloc(1, sizeof *race);
    if (!race || !(remote = links_add_remote(links, &contact->id))) {
        free(race);
        return remote;
    }
    race->started_ms = links->driver->now.steady_ms;
    ways_add_address(&race->dialled, &contact->address, ADDRESS_LOOPBACK);
    remote->race = race;
    links->race_count++;
    links_stir_races(links);
    return remote;
}

static size_t holder_index(const struct remote *remote, const struct link_holder *holder)
{
    size_t index = 0;
    while (index < remote->holders.count && remote->holders.items[index] != holder)
        index++;
    return index;
}

/* Topics open at most half of the links, and take turns when they need more. The rest serve callers and the DHT. */
static bool may_open(struct links *links, struct link_holder *holder)
{
    if (links->tally.needed < links->driver->options.links_max / 2)
        return true;
    if (holder->count > 0 || links->driver->now.steady_ms < holder->turn_ms || !give_way(links, true))
        return false;
    holder->turn_ms = links->driver->now.steady_ms + 3 * TENURE_MS;
    return true;
}

enum replica_link budget_hold(struct links *links, struct link_holder *holder, const struct contact *member)
{
    if (!links_find_remote(links, &member->id) && (!budget_knows_way(links, member) || !may_open(links, holder)))
        return REPLICA_NO_LINK;
    struct remote *remote = budget_reach(links, member);
    if (!remote)
        return REPLICA_NO_LINK;
    if (holder_index(remote, holder) == remote->holders.count) {
        if (ARRAY_APPEND(&remote->holders, holder, NULL) != ALDER_OK)
            return REPLICA_NO_LINK;
        holder->count++;
        links_recount(links, remote);
    }
    return remote->connection ? REPLICA_LINKED : REPLICA_DIALLING;
}

void budget_release(struct links *links, struct link_holder *holder, const struct node_id *member)
{
    struct remote *remote = links_find_remote(links, member);
    size_t index = remote ? holder_index(remote, holder) : 0;
    if (remote && index < remote->holders.count) {
        ARRAY_REMOVE(&remote->holders, index, 1);
        holder->count--;
        links_recount(links, remote);
    }
}
