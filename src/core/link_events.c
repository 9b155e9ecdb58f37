/* Links coming up and going down, and telling each part of the core that depends on them. */
#include <stdlib.h>

#include "core/state.h"

struct connection *links_find_connection(const struct core *core, void *handle)
{
    struct connection **slot = map_get(&core->links.connections, &handle);
    return slot ? *slot : NULL;
}

struct connection *links_add_connection(struct core *core, void *handle)
{
    struct connection *connection = calloc(1, sizeof *connection);
    struct connection **slot = connection ? map_put(&core->links.connections, &handle) : NULL;
    if (!slot) {
        free(connection);
        core->options.port->close(core->options.context, handle);
        return NULL;
    }
    connection->handle = handle;
    return *slot = connection;
}

bool links_any_connection(const struct core *core, const struct node_id *id)
{
    for (size_t i = 0; i < core->links.connections.count; i++) {
        const struct connection *connection = links_connection_at(&core->links, i);
        if (connection->has_id && node_id_equal(&connection->id, id))
            return true;
    }
    return false;
}

struct remote *links_find_remote(const struct core *core, const struct node_id *id)
{
    struct remote **slot = map_get(&core->links.remotes, id);
    return slot ? *slot : NULL;
}

struct remote *links_add_remote(struct core *core, const struct node_id *id)
{
    struct remote *remote = links_find_remote(core, id);
    if (remote)
        return remote;
    remote = calloc(1, sizeof *remote);
    struct remote **slot = remote ? map_put(&core->links.remotes, id) : NULL;
    if (!slot) {
        free(remote);
        return NULL;
    }
    remote->peer.contact.id = *id;
    return *slot = remote;
}

void links_free_remote(struct remote *remote)
{
    buffer_free(&remote->waiting);
    free(remote->holders.items);
    free(remote);
}

/* Up. */

/* Backwards, since a replica can release the link as it is told. */
static void tell_holders(struct core *core, struct remote *remote,
                         void (*input)(struct replica *, const struct node_id *, struct moment))
{
    for (size_t i = remote->holders.count; i-- > 0;)
        input(topic_touch(remote->holders.items[i]), &remote->peer.contact.id, core->now);
}

void links_establish(struct core *core, struct remote *remote, struct connection *connection)
{
    connection->state = CONNECTION_UP;
    remote->connection = connection;
    core->links.up_count++;
    core->counters.links_opened++;
    links_send_waiting(core, remote);
    if (!dht_peer_up(core->dht, &remote->peer, core->now.steady_ms))
        links_doom(core, connection);
    peers_on_up(core, remote);
    tell_holders(core, remote, replica_link_up);
    core->channels.due_ms = 0;
}

void core_link_drained(struct core *core, void *link, struct moment now)
{
    core->now = now;
    struct connection *connection = links_find_connection(core, link);
    if (!connection || connection->state != CONNECTION_UP)
        return;
    tell_holders(core, links_find_remote(core, &connection->id), replica_link_drained);
    core->channels.due_ms = 0;
}

/* Down. */

/* The remote leaves the map first, so whoever wants the node again starts afresh. */
static void end_remote(struct core *core, struct remote *remote, enum link_end end, const char *cause)
{
    const struct node_id *id = &remote->peer.contact.id;
    map_remove(&core->links.remotes, id);
    core->links.up_count -= remote->connection != NULL;
    dht_peer_down(core->dht, id, core->now.steady_ms);
    if (end == LINK_LOST)
        dht_peer_failed(core->dht, id);
    peers_on_down(core, remote, end, cause);
    channels_on_down(core, id);
    for (size_t i = 0; i < remote->holders.count; i++)
        remote->holders.items[i]->held_links--;
    tell_holders(core, remote, replica_link_down);
    links_free_remote(remote);
}

/* An attempt at a link to the node has ended; it was the last unless another connection is left. */
static void end_attempt(struct core *core, const struct node_id *id, enum link_end end, const char *cause)
{
    struct remote *remote = links_find_remote(core, id);
    if (remote && !remote->connection && !links_any_connection(core, id))
        end_remote(core, remote, end, cause);
}

static void end_connection(struct core *core, struct connection *connection, enum link_end end, const char *cause)
{
    map_remove(&core->links.connections, &connection->handle);
    core->counters.dials_failed += connection->state == CONNECTION_DIALLING;
    if (connection->origin)
        peers_on_dial_failed(core, connection->origin, cause);
    if (connection->state == CONNECTION_UP)
        end_remote(core, links_find_remote(core, &connection->id), end, cause);
    else if (connection->has_id)
        end_attempt(core, &connection->id, end, cause);
    free(connection);
}

void links_close(struct core *core, struct connection *connection, enum link_end end, const char *cause)
{
    core->options.port->close(core->options.context, connection->handle);
    end_connection(core, connection, end, cause);
}

void core_link_down(struct core *core, void *link, const struct alder_error *cause, struct moment now)
{
    core->now = now;
    struct connection *connection = links_find_connection(core, link);
    if (!connection)
        return;
    bool orderly = cause->status == ALDER_END && connection->state != CONNECTION_DIALLING;
    end_connection(core, connection, orderly ? LINK_CLOSED : LINK_LOST, cause->message);
}

/* A handshake has ended. */

static struct connection *accept_caller(struct core *core, void *link)
{
    if (!core->options.offline && links_make_room(core))
        return links_add_connection(core, link);
    core->options.port->close(core->options.context, link);
    return NULL;
}

void core_link_up(struct core *core, void *link, const struct node_id *id, const struct address *remote,
                  struct moment now)
{
    core->now = now;
    struct connection *connection = links_find_connection(core, link);
    if (!connection && !(connection = accept_caller(core, link)))
        return;
    if (node_id_equal(id, &core->options.self)) {
        if (connection->origin)
            peers_on_answered(core, connection->origin, id);
        connection->origin = NULL;
        connection->state = CONNECTION_GREETING;
        links_close(core, connection, LINK_LOST, "it is this node");
        return;
    }
    struct node_id expected = connection->has_id ? connection->id : *id;
    connection->state = CONNECTION_GREETING;
    connection->id = *id;
    connection->has_id = true;
    connection->address = *remote;
    connection->opened_ms = connection->heard_ms = connection->used_ms = now.steady_ms;
    if (!node_id_equal(&expected, id))
        end_attempt(core, &expected, LINK_LOST, "another node has its address");
    struct known_peer *origin = connection->origin;
    connection->origin = NULL;
    if (origin)
        peers_on_answered(core, origin, id);
    hello_begin(core, connection);
}
