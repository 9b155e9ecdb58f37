#include "core/dispatch.h"

#include <stdlib.h>

#include "core/links/budget.h"
#include "core/services/relay.h"
#include "core/topics/keep.h"

/* Links that end. */

/* Takes what links_remove or links_give_up gave. */
static void report_down(struct dispatch *dispatch, struct remote *remote, enum link_end end, const char *cause)
{
    if (!remote)
        return;
    const struct node_id *id = &remote->peer.contact.id;
    dht_peer_down(dispatch->dht, id, dispatch->driver->now.steady_ms);
    if (end == LINK_LOST)
        dht_peer_failed(dispatch->dht, id);
    peers_on_down(dispatch->peers, remote, end, cause);
    services_on_down(dispatch->services, id);
    topics_tell_holders(dispatch->topics, remote, replica_link_down);
    remote_free(remote);
}

static void end_connection(struct dispatch *dispatch, struct connection *connection, enum link_end end,
                           const char *cause)
{
    if (connection->origin)
        peers_on_dial_failed(dispatch->peers, connection->origin, cause);
    report_down(dispatch, links_remove(dispatch->links, connection), end, cause);
    free(connection);
}

static void close_connection(struct dispatch *dispatch, struct connection *connection, enum link_end end,
                             const char *cause)
{
    DRIVER_CALL(dispatch->driver, close, connection->handle);
    end_connection(dispatch, connection, end, cause);
}

void dispatch_link_down(struct dispatch *dispatch, void *link, const struct alder_error *cause)
{
    struct connection *connection = links_find_connection(dispatch->links, link);
    if (!connection)
        return;
    bool orderly = cause->status == ALDER_END && connection->state != CONNECTION_DIALLING;
    end_connection(dispatch, connection, orderly ? LINK_CLOSED : LINK_LOST, cause->message);
}

static void sweep(struct dispatch *dispatch, struct connection *connection, bool paused)
{
    enum link_health health = links_check(dispatch->links, connection, paused);
    if (health == LINK_IDLE) {
        close_connection(dispatch, connection, LINK_CLOSED, "it was idle");
    } else if (health == LINK_SILENT) {
        close_connection(dispatch, connection, LINK_LOST, "it fell silent");
    } else if (connection->state == CONNECTION_UP) {
        hello_update(dispatch->greeter, connection);
        links_keep_alive(dispatch->links, connection);
    }
}

/* Closing one connection moves only the last into its place, and can add others at the end. */
void dispatch_tick(struct dispatch *dispatch, bool paused)
{
    struct links *links = dispatch->links;
    if (links_begin_sweep(links))
        for (size_t i = links->connections.count; i-- > 0;)
            sweep(dispatch, map_object_at(&links->connections, i), paused);
    for (size_t i = links->connections.count; i-- > 0 && links->doomed_count > 0;) {
        struct connection *connection = map_object_at(&links->connections, i);
        if (connection->doomed)
            close_connection(dispatch, connection, LINK_CLOSED, "there was no room for it");
    }
}

void dispatch_sighted(struct dispatch *dispatch, const struct contact *peer)
{
    if (driver_is_self(dispatch->driver, &peer->id) || address_scope(&peer->address) == ADDRESS_UNUSABLE)
        return;
    struct remote *remote = links_find(dispatch->links, &peer->id);
    if (remote && !peers_has_moved(dispatch->peers, remote->connection, &peer->address))
        return;
    if (remote)
        close_connection(dispatch, remote->connection, LINK_LOST, "its address changed");
    peers_on_sighted(dispatch->peers, &peer->address);
}

/* Links that come up. */

static void report_answer(struct dispatch *dispatch, struct connection *connection, const struct node_id *id)
{
    struct known_peer *origin = connection->origin;
    connection->origin = NULL;
    if (origin && peers_on_answered(dispatch->peers, origin, id))
        topics_meet(dispatch->topics, links_find(dispatch->links, id));
}

void dispatch_link_up(struct dispatch *dispatch, void *link, const struct node_id *id, const struct address *address)
{
    uint64_t now_ms = dispatch->driver->now.steady_ms;
    struct connection *connection = links_find_connection(dispatch->links, link);
    if (!connection && !(connection = budget_accept(dispatch->links, link)))
        return;
    connection->state = CONNECTION_GREETING;
    if (driver_is_self(dispatch->driver, id)) {
        report_answer(dispatch, connection, id);
        close_connection(dispatch, connection, LINK_LOST, "it is this node");
        return;
    }
    struct node_id expected = connection->has_id ? connection->id : *id;
    connection->id = *id;
    connection->has_id = true;
    connection->address = *address;
    connection->opened_ms = connection->heard_ms = connection->used_ms = now_ms;
    if (!node_id_equal(&expected, id))
        report_down(dispatch, links_give_up(dispatch->links, &expected), LINK_LOST, "another node has its address");
    report_answer(dispatch, connection, id);
    if (hello_begin(dispatch->greeter, connection))
        dht_rejoin(dispatch->dht, now_ms);
}

static void take_hello(struct dispatch *dispatch, struct connection *connection, const struct hello *hello)
{
    bool first = connection->state != CONNECTION_UP;
    struct remote *remote = hello_take(dispatch->greeter, connection, hello);
    if (remote && !dht_peer_up(dispatch->dht, &remote->peer, dispatch->driver->now.steady_ms))
        links_doom(dispatch->links, connection);
    if (!remote || !first)
        return;
    if (peers_on_up(dispatch->peers, remote))
        topics_meet(dispatch->topics, remote);
    topics_tell_holders(dispatch->topics, remote, replica_link_up);
    channels_on_room(&dispatch->services->channels);
    hello_finish(dispatch->greeter, connection, hello);
}

static enum alder_status receive_hello(struct dispatch *dispatch, struct connection *connection, struct slice body)
{
    struct hello hello;
    TRY(hello_decode(&hello, connection, body));
    if (!hello_check_version(dispatch->greeter, connection, &hello)) {
        close_connection(dispatch, connection, LINK_LOST, "it speaks another version of the protocol");
        return ALDER_OK;
    }
    struct connection *spare = hello_choose(dispatch->greeter, connection, &hello);
    if (spare == connection) {
        close_connection(dispatch, connection, LINK_CLOSED, "there is a link already");
        return ALDER_OK;
    }
    if (spare)
        close_connection(dispatch, spare, LINK_CLOSED, "a newer link replaced it");
    take_hello(dispatch, connection, &hello);
    return ALDER_OK;
}

/* Links that are up. */

void dispatch_link_drained(struct dispatch *dispatch, void *link)
{
    struct connection *connection = links_find_connection(dispatch->links, link);
    if (!connection || connection->state != CONNECTION_UP)
        return;
    topics_on_drained(dispatch->topics, links_find_remote(dispatch->links, &connection->id));
    channels_on_room(&dispatch->services->channels);
}

/* A failure, here and below, means that the message was malformed. */
static enum alder_status deliver(struct dispatch *dispatch, struct remote *from, struct envelope *envelope)
{
    const struct node_id *sender = &from->peer.contact.id;
    struct slice last = envelope->reader.rest;
    uint64_t now_ms = dispatch->driver->now.steady_ms;
    if (envelope->type != WIRE_KEEPALIVE || dag_read_bool(&envelope->reader))
        from->connection->used_ms = now_ms;
    switch (envelope->type) {
    case WIRE_TOPIC:
        topics_receive(dispatch->topics, from, &envelope->id.topic, last);
        return ALDER_OK;
    case WIRE_DHT:
        return dht_receive(dispatch->dht, &from->peer, last, now_ms, NULL);
    case WIRE_KEEP:
        return keeper_receive(dispatch->keeper, from, &envelope->id.owner, &envelope->reader);
    case WIRE_NOT_KEPT:
        return keep_receive_refusal(topics_find(dispatch->topics, &envelope->id.topic), from, &envelope->reader);
    case WIRE_DIRECT:
        return services_receive(dispatch->services, &(struct way){*sender, *sender}, last);
    case WIRE_RELAY:
        return relay_receive(dispatch->links, from, &envelope->id.node, last);
    case WIRE_RELAYED:
        return services_receive(dispatch->services, &(struct way){envelope->id.node, *sender}, last);
    default:
        return dag_finish(&envelope->reader);
    }
}

static enum alder_status receive(struct dispatch *dispatch, struct connection *connection, struct slice message)
{
    struct envelope envelope;
    TRY(wire_unwrap(&envelope, message));
    if (envelope.type >= WIRE_TYPE_COUNT) {
        dispatch->unknown++;
        return ALDER_OK;
    }
    if (envelope.type == WIRE_HELLO)
        return receive_hello(dispatch, connection, envelope.reader.rest);
    if (connection->state != CONNECTION_UP)
        return ALDER_MALFORMED;
    return deliver(dispatch, links_find_remote(dispatch->links, &connection->id), &envelope);
}

void dispatch_receive(struct dispatch *dispatch, void *link, struct slice message)
{
    struct connection *connection = links_find_connection(dispatch->links, link);
    if (!connection || connection->doomed)
        return;
    dispatch->received++;
    connection->bytes_received += message.len;
    connection->heard_ms = dispatch->driver->now.steady_ms;
    if (receive(dispatch, connection, message) != ALDER_OK) {
        dispatch->malformed++;
        close_connection(dispatch, connection, LINK_LOST, "it sent a malformed message");
    }
}
