/* The driver's inputs, passed to each part that they concern. Only this file closes a link, so only this one has to
 * know who must hear of that; the parts doom the link instead. */
#include <stdlib.h>

#include "core/core.h"
#include "core/links/budget.h"
#include "core/links/hearsay.h"
#include "core/links/move.h"
#include "core/links/sending.h"
#include "core/parts.h"
#include "core/peers/race.h"

/* Links that end. */

/* Takes what links_remove or links_give_up gave. */
static void report_down(struct core *core, struct remote *remote, enum link_end end, const char *cause)
{
    if (!remote)
        return;
    const struct node_id *id = &remote->peer.contact.id;
    punches_on_down(&core->punches, id);
    circuits_on_down(&core->circuits, id);
    relay_on_down(&core->relay, id, end);
    dht_peer_down(core->dht, id, core->driver.now.steady_ms);
    if (end == LINK_LOST)
        dht_peer_failed(core->dht, id);
    homes_on_down(&core->homes, remote);
    peers_on_down(&core->peers, remote, end, cause);
    services_on_down(&core->services, id);
    topics_tell_holders(&core->topics, remote, replica_link_down);
    remote_free(remote);
}

static void end_connection(struct core *core, struct connection *connection, enum link_end end, const char *cause)
{
    if (connection->origin)
        peers_on_dial_failed(&core->peers, connection->origin, cause);
    move_on_end(&core->links, connection);
    report_down(core, links_remove(&core->links, connection), end, cause);
    free(connection);
}

static void close_connection(struct core *core, struct connection *connection, enum link_end end, const char *cause)
{
    links_close_transport(&core->links, connection);
    end_connection(core, connection, end, cause);
}

void core_link_down(struct core *core, void *link, const struct alder_error *cause, struct moment now)
{
    core->driver.now = now;
    struct connection *connection = links_find_connection(&core->links, link);
    if (!connection) {
        punches_take_link(&core->punches, link);
        return;
    }
    bool orderly = cause->status == ALDER_END && connection->state != CONNECTION_DIALLING;
    end_connection(core, connection, orderly ? LINK_CLOSED : LINK_LOST, cause->message);
}

static void sweep(struct core *core, struct connection *connection)
{
    /* While we do not read, silence says nothing about the other end. */
    if (core->commits.paused)
        connection->heard_ms = connection->used_ms = core->driver.now.steady_ms;
    if (links_is_idle(&core->links, connection)) {
        close_connection(core, connection, LINK_CLOSED, "it was idle");
    } else if (links_is_silent(&core->links, connection)) {
        close_connection(core, connection, LINK_LOST, "it fell silent");
    } else if (connection->state == CONNECTION_UP || connection->state == CONNECTION_LEAVING) {
        hello_update(&core->greeter, connection);
        links_keep_alive(&core->links, connection);
    }
}

/* Closing one connection moves only the last into its place, and can add others at the end. */
static void tick_links(struct core *core)
{
    struct links *links = &core->links;
    if (links_begin_sweep(links)) {
        for (size_t i = links->connections.count; i-- > 0;)
            sweep(core, map_object_at(&links->connections, i));
        homes_review(&core->homes);
    }
    for (struct remote *unreached; (unreached = races_tick(&core->book));)
        report_down(core, unreached, LINK_LOST, "no way to it works");
    for (size_t i = links->connections.count; i-- > 0 && links->doomed_count > 0;) {
        struct connection *connection = map_object_at(&links->connections, i);
        if (connection->doomed)
            close_connection(core, connection, LINK_CLOSED, "there was no room for it");
    }
}

void core_peer_sighted(struct core *core, const struct contact *peer, struct moment now)
{
    core->driver.now = now;
    if (driver_is_self(&core->driver, &peer->id) || address_scope(&peer->address) == ADDRESS_UNUSABLE)
        return;
    struct remote *remote = links_find(&core->links, &peer->id);
    if (remote && peers_has_moved(&core->peers, remote->connection, &peer->address))
        close_connection(core, remote->connection, LINK_LOST, "its address changed");
    else if (remote && !move_would_gain(remote->connection, address_scope(&peer->address)))
        return;
    peers_on_sighted(&core->peers, &peer->address);
}

/* Links that come up. */

static void report_answer(struct core *core, struct connection *connection, const struct node_id *id)
{
    struct known_peer *origin = connection->origin;
    connection->origin = NULL;
    if (origin && peers_on_answered(&core->peers, origin, id))
        topics_meet(&core->topics, links_find(&core->links, id));
}

/* A caller, or the outcome of a punch. NULL if it has been closed instead. */
static struct connection *take_on(struct core *core, void *link, const struct node_id *id)
{
    const struct node_id *meant = punches_take_link(&core->punches, link);
    if (meant && !node_id_equal(meant, id)) {
        DRIVER_CALL(&core->driver, close, link);
        return NULL;
    }
    core->counters.punches_made += meant != NULL;
    struct connection *connection = budget_accept(&core->links, link);
    if (connection)
        connection->punched = meant != NULL;
    return connection;
}

void core_link_up(struct core *core, void *link, const struct node_id *id, const struct address *address,
                  const struct link_binding *binding, struct moment now)
{
    core->driver.now = now;
    struct connection *connection = links_find_connection(&core->links, link);
    if (!connection && !(connection = take_on(core, link, id)))
        return;
    if (driver_is_self(&core->driver, id)) {
        report_answer(core, connection, id);
        close_connection(core, connection, LINK_LOST, "it is this node");
        return;
    }
    connection->state = CONNECTION_GREETING;
    struct node_id expected = connection->has_id ? connection->id : *id;
    connection->id = *id;
    connection->has_id = true;
    connection->address = *address;
    connection->binding = *binding;
    connection->opened_ms = connection->heard_ms = connection->used_ms = now.steady_ms;
    if (!node_id_equal(&expected, id))
        report_down(core, links_give_up(&core->links, &expected), LINK_LOST, "another node has its address");
    report_answer(core, connection, id);
    if (hello_begin(&core->greeter, connection))
        dht_rejoin(core->dht, now.steady_ms);
}

static void take_hello(struct core *core, struct connection *connection, const struct hello *hello)
{
    bool first = connection->state != CONNECTION_UP;
    struct remote *remote = hello_take(&core->greeter, connection, hello);
    if (remote && !dht_peer_up(core->dht, &remote->peer, core->driver.now.steady_ms))
        links_doom(&core->links, connection);
    if (!remote || !first)
        return;
    if (peers_on_up(&core->peers, remote))
        topics_meet(&core->topics, remote);
    topics_tell_holders(&core->topics, remote, replica_link_up);
    core->services.channels.due_ms = 0;
    if (remote->relays)
        homes_review(&core->homes);
    punches_on_up(&core->punches, remote);
    hello_finish(&core->greeter, connection, hello);
}

/* A new hello tells what holds on the new connection, such as the address to dial. */
static void move_to_best_offer(struct core *core, struct remote *remote)
{
    struct connection *offer = move_next_offer(&core->links, remote);
    if (offer && move_begin(&core->links, remote, offer))
        hello_say(&core->greeter, offer);
}

static enum alder_status receive_hello(struct core *core, struct connection *connection, struct slice body)
{
    struct hello hello;
    TRY(hello_decode(&hello, connection, body));
    const char *mismatch = hello_check_version(&core->greeter, connection, &hello);
    if (mismatch) {
        close_connection(core, connection, LINK_LOST, mismatch);
        return ALDER_OK;
    }
    TRY(hello_check_keeper(&core->greeter, connection, &hello));
    struct remote *linked = links_find(&core->links, &connection->id);
    switch (hello_choose(&core->greeter, connection, &hello)) {
    case HELLO_TAKE:
        take_hello(core, connection, &hello);
        break;
    case HELLO_REPLACE:
        close_connection(core, linked->connection, LINK_CLOSED, "a newer link replaced it");
        take_hello(core, connection, &hello);
        break;
    case HELLO_MOVE:
        connection->offered = true;
        move_to_best_offer(core, linked);
        break;
    case HELLO_REFUSE:
        close_connection(core, connection, LINK_CLOSED, "there is a link already");
    }
    return ALDER_OK;
}

/* Links that are up. */

static void report_room(struct core *core, struct remote *remote)
{
    circuits_on_drained(&core->circuits, &remote->peer.contact.id);
    relay_on_drained(&core->relay, &remote->peer.contact.id);
    topics_on_drained(&core->topics, remote);
    core->services.channels.due_ms = 0;
}

void core_link_drained(struct core *core, void *link, struct moment now)
{
    core->driver.now = now;
    struct connection *connection = links_find_connection(&core->links, link);
    if (connection && connection->state == CONNECTION_UP)
        report_room(core, links_find_remote(&core->links, &connection->id));
}

static enum alder_status receive_move(struct core *core, struct remote *from, struct connection *on,
                                      struct envelope *envelope)
{
    enum move_news news;
    TRY(move_receive(&core->links, from, on, envelope, &news));
    if (news == MOVE_BEGUN)
        hello_say(&core->greeter, from->connection);
    else if (news == MOVE_RELEASED)
        report_room(core, from);
    move_to_best_offer(core, from);
    return ALDER_OK;
}

/* To the links, this node's circuits are one more driver. */

static void on_circuit_up(void *context, struct circuit *circuit, const struct circuit_peer *peer)
{
    struct core *core = context;
    const struct connection *connection = budget_admit_relayed(&core->links, circuit, peer);
    if (connection)
        core_link_up(core, circuit, &peer->id, &connection->address, &peer->binding, core->driver.now);
}

static void on_circuit_heard(void *context, struct circuit *circuit)
{
    struct core *core = context;
    links_find_connection(&core->links, circuit)->heard_ms = core->driver.now.steady_ms;
}

static void on_circuit_message(void *core, struct circuit *circuit, struct slice message)
{
    core_receive(core, circuit, message, ((struct core *)core)->driver.now);
}

static void on_circuit_drained(void *core, struct circuit *circuit)
{
    core_link_drained(core, circuit, ((struct core *)core)->driver.now);
}

static void on_circuit_down(void *core, struct circuit *circuit, const struct alder_error *cause)
{
    core_link_down(core, circuit, cause, ((struct core *)core)->driver.now);
}

#define CIRCUITS_SINK(core)                                                                                            \
    (&(struct circuits_sink){core, on_circuit_up, on_circuit_heard, on_circuit_message, on_circuit_drained,            \
                             on_circuit_down})

static enum alder_status receive_circuit(struct core *core, struct remote *from, struct slice encoded)
{
    struct circuit_message message;
    TRY(circuit_message_decode(&message, encoded));
    if (message.kind >= CIRCUIT_KIND_COUNT) {
        core->counters.messages_unknown++;
        return ALDER_OK;
    }
    return circuit_message_is_for_relay(&message)
               ? relay_receive(&core->relay, from, &message)
               : traffic_receive(&core->circuits, &from->peer.contact.id, &message, CIRCUITS_SINK(core));
}

/* A failure, here and below, means that the message was malformed. */
static enum alder_status deliver(struct core *core, struct remote *from, struct envelope *envelope)
{
    struct slice last = envelope->reader.rest;
    uint64_t now_ms = core->driver.now.steady_ms;
    if (envelope->type != WIRE_KEEPALIVE || dag_read_bool(&envelope->reader))
        from->connection->used_ms = now_ms;
    switch (envelope->type) {
    case WIRE_TOPIC:
        keeper_preview(&core->keeper, &envelope->id.topic, last);
        topics_receive(&core->topics, from, &envelope->id.topic, last);
        return ALDER_OK;
    case WIRE_DHT:
        return dht_receive(core->dht, &from->peer, last, now_ms, NULL);
    case WIRE_KEEP:
        return keeper_receive(&core->keeper, from, &envelope->id.owner, &envelope->reader);
    case WIRE_NOT_KEPT:
        return keeper_receive_refusal(topics_find(&core->topics, &envelope->id.topic), from, &envelope->reader);
    case WIRE_CIRCUIT:
        return receive_circuit(core, from, last);
    case WIRE_WAYS:
        return hearsay_receive(&core->links, from, envelope);
    case WIRE_CHANNEL:
        return services_receive(&core->services, from, last);
    default:
        return dag_finish(&envelope->reader);
    }
}

static enum alder_status receive(struct core *core, struct connection *connection, struct slice message)
{
    struct envelope envelope;
    TRY(wire_unwrap(&envelope, message));
    if (envelope.type >= WIRE_TYPE_COUNT) {
        core->counters.messages_unknown++;
        return ALDER_OK;
    }
    bool leaving = connection->state == CONNECTION_LEAVING;
    if (envelope.type == WIRE_HELLO)
        return leaving ? ALDER_OK : receive_hello(core, connection, envelope.reader.rest);
    if ((connection->state != CONNECTION_UP && !leaving) || (envelope.type == WIRE_CIRCUIT && connection->relayed))
        return ALDER_MALFORMED;
    struct remote *from = links_find_remote(&core->links, &connection->id);
    if (envelope.type == WIRE_MOVE)
        return receive_move(core, from, connection, &envelope);
    if (envelope.type == WIRE_PUNCH) /* It is no use of the link. */
        return punches_receive(&core->punches, from, &envelope.reader);
    return deliver(core, from, &envelope);
}

bool core_receive(struct core *core, void *link, struct slice message, struct moment now)
{
    core->driver.now = now;
    struct connection *connection = links_find_connection(&core->links, link);
    if (!connection || connection->doomed)
        return false;
    core->counters.messages_received++;
    connection->bytes_received += message.len;
    connection->heard_ms = now.steady_ms;
    uint64_t heads_piled = core->replicas.heads_piled;
    if (receive(core, connection, message) != ALDER_OK) {
        core->counters.messages_malformed++;
        close_connection(core, connection, LINK_LOST, "it sent a malformed message");
    }
    commits_pace_input(&core->commits);
    return core->replicas.heads_piled > heads_piled;
}

bool core_message_forwards(struct slice message)
{
    struct envelope envelope;
    return wire_unwrap(&envelope, message) == ALDER_OK && envelope.type == WIRE_TOPIC &&
           replica_message_forwards(envelope.reader.rest);
}

/* The store and the clock. */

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
    keeper_on_commit_failed(&core->keeper);
    book_store_all(&core->book);
    commits_pace_input(&core->commits);
}

/* In an order that lets each part act in the same turn on what those before it did. */
void core_tick(struct core *core, struct moment now)
{
    core->driver.now = now;
    tick_links(core);
    punches_tick(&core->punches);
    if (now.steady_ms >= core->book.due_ms)
        peers_tick(&core->peers);
    services_tick(&core->services);
    dht_tick(core->dht, now.steady_ms);
    watches_tick(&core->watches);
    services_tick_channels(&core->services);
    topics_tick(&core->topics);
    keeper_tick(&core->keeper);
    struct alder_error err;
    if (commits_tick(&core->commits, &err) != ALDER_OK)
        core_commit_failed(core, &err, now);
    traffic_tick(&core->circuits, CIRCUITS_SINK(core));
    relay_tick(&core->relay);
    commits_pace_input(&core->commits);
}

uint64_t core_deadline_ms(const struct core *core)
{
    const uint64_t deadlines_ms[] = {
        links_deadline_ms(&core->links),
        traffic_deadline_ms(&core->circuits),
        relay_deadline_ms(&core->relay),
        core->punches.due_ms,
        core->book.due_ms,
        services_deadline_ms(&core->services),
        dht_deadline_ms(core->dht),
        core->watches.found.count > 0 ? 0 : MOMENT_NEVER,
        topics_deadline_ms(&core->topics),
        keeper_deadline_ms(&core->keeper),
        commits_deadline_ms(&core->commits),
    };
    uint64_t deadline_ms = MOMENT_NEVER;
    for (size_t i = 0; i < sizeof deadlines_ms / sizeof deadlines_ms[0]; i++)
        deadline_ms = min_u64(deadline_ms, deadlines_ms[i]);
    return deadline_ms <= core->driver.now.steady_ms ? 0 : deadline_ms;
}
