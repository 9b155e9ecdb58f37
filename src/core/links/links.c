#include "core/links/links.h"

#include <stdlib.h>

enum {
    SWEEP_MS = 2000,
    HASTY_SWEEP_MS = 500,
    HASTY_MS = 60 * 60 * 1000,
    SILENCE_MS = 13000, /* So a dead link is noticed within 15 s. */
    IDLE_MS = SILENCE_MS,
};

void links_init(struct links *links, const struct driver *driver, struct circuits *circuits)
{
    *links = (struct links){.driver = driver, .races_ms = MOMENT_NEVER, .circuits = circuits};
    TAILQ_INIT(&links->opening);
    map_init(&links->connections, sizeof(void *), sizeof(struct connection *), driver->options.random);
    map_init(&links->remotes, sizeof(struct node_id), sizeof(struct remote *), driver->options.random);
}

void links_close_transport(struct links *links, const struct connection *connection)
{
    if (connection->relayed)
        circuit_close(connection->handle);
    else
        DRIVER_CALL(links->driver, close, connection->handle);
}

void links_free(struct links *links)
{
    for (size_t i = 0; i < links->connections.count; i++) {
        struct connection *connection = map_object_at(&links->connections, i);
        links_close_transport(links, connection);
        links_drop_move(links, connection);
        free(connection);
    }
    for (size_t i = 0; i < links->remotes.count; i++)
        remote_free(map_object_at(&links->remotes, i));
    map_free(&links->connections);
    map_free(&links->remotes);
    free(links->words.all.items);
}

struct remote *links_find(const struct links *links, const struct node_id *id)
{
    struct remote *remote = links_find_remote(links, id);
    return remote && remote->connection ? remote : NULL;
}

struct remote *links_find_remote(const struct links *links, const struct node_id *id)
{
    return map_object(&links->remotes, id);
}

struct connection *links_find_connection(const struct links *links, void *handle)
{
    return map_object(&links->connections, &handle);
}

bool links_any_connection(const struct links *links, const struct node_id *id)
{
    for (const struct connection *each = TAILQ_FIRST(&links->opening); each; each = TAILQ_NEXT(each, in_opening))
        if (each->has_id && node_id_equal(&each->id, id))
            return true;
    return links_find(links, id) != NULL;
}

static void set_tally(struct links *links, struct remote *remote, struct tally tally)
{
    links->tally.needed += tally.needed - remote->tally.needed;
    links->tally.relays += tally.relays - remote->tally.relays;
    links->tally.holds += tally.holds - remote->tally.holds;
    remote->tally = tally;
}

void links_recount(struct links *links, struct remote *remote)
{
    bool lasts = !remote->connection || !remote->connection->doomed;
    set_tally(links, remote,
              (struct tally){lasts && remote_is_needed(remote), lasts && remote->relays, remote->holders.count});
}

void links_pin(struct links *links, struct remote *remote)
{
    remote->pins++;
    links_recount(links, remote);
}

void links_unpin(struct links *links, struct remote *remote)
{
    remote->pins--;
    links_recount(links, remote);
}

size_t links_capacity(const struct links *links)
{
    return links->driver->options.links_max + links->driver->options.callers_extra;
}

bool links_relays_on(const struct links *links, const struct connection *connection)
{
    return !links->driver->options.relay_off && connection->told == REACH_ROUTES;
}

bool links_we_choose(const struct links *links, const struct connection *connection)
{
    return memcmp(links->driver->options.self.bytes, connection->id.bytes, NODE_ID_SIZE) < 0;
}

enum address_scope connection_scope(const struct connection *connection)
{
    if (connection->relayed)
        return connection->relayed_scope;
    /* The one unusable kind of address that a connection can come from is IPv6 link-local. */
    enum address_scope scope = address_scope(&connection->address);
    return scope == ADDRESS_UNUSABLE ? ADDRESS_PRIVATE : scope;
}

/* Coming and going. */

struct connection *links_add_connection(struct links *links, void *handle)
{
    struct connection *connection = map_add_object(&links->connections, &handle, sizeof *connection);
    if (connection) {
        connection->handle = handle;
        TAILQ_INSERT_TAIL(&links->opening, connection, in_opening);
    }
    return connection;
}

struct remote *links_add_remote(struct links *links, const struct node_id *id)
{
    struct remote *remote = links_find_remote(links, id);
    if (!remote && (remote = map_add_object(&links->remotes, id, sizeof *remote))) {
        remote->peer.contact.id = *id;
        map_init(&remote->stalled, sizeof(struct link_holder *), 0, NULL);
    }
    return remote;
}

void links_stir_races(struct links *links)
{
    if (links->race_count > 0)
        links->races_ms = 0;
}

void links_end_race(struct links *links, struct remote *remote)
{
    links->race_count -= remote->race != NULL;
    free(remote->race);
    remote->race = NULL;
}

void links_seat(struct links *links, struct remote *remote, struct connection *connection)
{
    TAILQ_REMOVE(&links->opening, connection, in_opening);
    connection->state = CONNECTION_UP;
    remote->connection = connection;
    links_recount(links, remote);
}

void links_establish(struct links *links, struct remote *remote, struct connection *connection)
{
    links_seat(links, remote, connection);
    links->up_count++;
    links_end_race(links, remote);
    links_stir_races(links);
    links->driver->counters->links_opened++;
}

void links_doom(struct links *links, struct connection *connection)
{
    links->doomed_count += !connection->doomed;
    connection->doomed = true;
    if (connection->state == CONNECTION_UP)
        links_recount(links, links_find_remote(links, &connection->id));
}

static void remember_ways(struct links *links, const struct remote *remote)
{
    if (remote->ways.address_count + remote->ways.relay_count == 0)
        return;
    struct word word = {.node = remote->peer.contact.id, .teller = remote->peer.contact.id, .ways = remote->ways};
    if (remote->connection && remote->connection->relayed && remote_is_needed(remote))
        word.suspect = remote->connection->relay;
    words_put(&links->words, &word);
}

/* The node leaves the map before anyone hears of it, so whoever wants it again starts afresh. */
static struct remote *take_out(struct links *links, struct remote *remote)
{
    map_remove(&links->remotes, &remote->peer.contact.id);
    links->up_count -= remote->connection != NULL;
    set_tally(links, remote, (struct tally){0});
    remember_ways(links, remote);
    for (size_t i = 0; i < remote->holders.count; i++)
        remote->holders.items[i]->count--;
    return remote;
}

struct remote *links_give_up(struct links *links, const struct node_id *id)
{
    struct remote *remote = links_find_remote(links, id);
    links_stir_races(links);
    return remote && !remote->connection && !remote->race && !links_any_connection(links, id) ? take_out(links, remote)
                                                                                              : NULL;
}

struct remote *links_remove(struct links *links, struct connection *connection)
{
    map_remove(&links->connections, &connection->handle);
    links->doomed_count -= connection->doomed;
    links->driver->counters->dials_failed += connection->dialled && connection->state == CONNECTION_DIALLING;
    struct remote *remote = connection->has_id ? links_find_remote(links, &connection->id) : NULL;
    if (connection->state == CONNECTION_UP)
        return take_out(links, remote);
    if (connection->state != CONNECTION_LEAVING)
        TAILQ_REMOVE(&links->opening, connection, in_opening);
    /* The node itself has turned us away, and would by any other way. A circuit's end can be the relay's doing. */
    if (remote && connection->state == CONNECTION_GREETING && !connection->relayed)
        links_end_race(links, remote);
    return remote ? links_give_up(links, &connection->id) : NULL;
}

void remote_free(struct remote *remote)
{
    buffer_free(&remote->waiting);
    free(remote->race);
    free(remote->holders.items);
    map_free(&remote->stalled);
    free(remote);
}

static size_t held_bytes_of(const struct connection *connection)
{
    size_t bytes = 0;
    for (size_t lane = 0; connection->move && lane < LINK_LANE_COUNT; lane++)
        bytes += connection->move->lanes[lane].held.len;
    return bytes;
}

static void drop_held(struct links *links, struct connection *connection)
{
    links->held_bytes -= held_bytes_of(connection);
    for (size_t lane = 0; connection->move && lane < LINK_LANE_COUNT; lane++)
        buffer_free(&connection->move->lanes[lane].held);
}

void links_drop_move(struct links *links, struct connection *connection)
{
    drop_held(links, connection);
    free(connection->move);
    connection->move = NULL;
}

void links_end_largest_move(struct links *links)
{
    struct connection *largest = map_object_at(&links->connections, 0);
    for (size_t i = 1; i < links->connections.count; i++) {
        struct connection *connection = map_object_at(&links->connections, i);
        if (held_bytes_of(connection) > held_bytes_of(largest))
            largest = connection;
    }
    links_doom(links, largest);
    drop_held(links, largest);
}

void links_forget_origin(struct links *links, const void *origin)
{
    for (struct connection *each = TAILQ_FIRST(&links->opening); each; each = TAILQ_NEXT(each, in_opening))
        if (each->origin == origin)
            each->origin = NULL;
}

void links_forget_holder(struct links *links, struct link_holder *holder)
{
    for (size_t i = 0; i < links->remotes.count; i++)
        map_remove(&((struct remote *)map_object_at(&links->remotes, i))->stalled, &holder);
}

/* Upkeep. */

bool links_are_hasty(const struct links *links)
{
    return links->driver->now.steady_ms < links->hasty_until_ms;
}

bool links_begin_sweep(struct links *links)
{
    if (links->driver->now.steady_ms < links->sweep_ms)
        return false;
    links->sweep_ms = links->driver->now.steady_ms + (links_are_hasty(links) ? HASTY_SWEEP_MS : SWEEP_MS);
    return true;
}

bool links_is_wanted(const struct links *links, const struct connection *connection)
{
    const struct remote *remote = links_find_remote(links, &connection->id);
    return remote_is_needed(remote) || remote->channel_in_use || remote_has_circuits(remote);
}

bool links_is_idle(const struct links *links, const struct connection *connection)
{
    return connection->state == CONNECTION_UP && !links_is_wanted(links, connection) &&
           links->driver->now.steady_ms >= connection->used_ms + IDLE_MS;
}

bool links_is_silent(const struct links *links, const struct connection *connection)
{
    return connection->state != CONNECTION_DIALLING &&
           links->driver->now.steady_ms >= connection->heard_ms + SILENCE_MS;
}

bool links_was_cut_young(const struct links *links, const struct connection *connection)
{
    return !connection->relayed && links_is_silent(links, connection) &&
           connection->heard_ms < connection->opened_ms + SILENCE_MS;
}

void links_hasten_keep_alives(struct links *links)
{
    links->hasty_until_ms = links->driver->now.steady_ms + HASTY_MS;
    links->sweep_ms = min_u64(links->sweep_ms, links->driver->now.steady_ms + HASTY_SWEEP_MS);
}

uint64_t links_deadline_ms(const struct links *links)
{
    if (links->doomed_count > 0)
        return 0;
    return min_u64(links->races_ms, links->connections.count > 0 ? links->sweep_ms : MOMENT_NEVER);
}
