/* The first message each way. It tells versions, clocks and how a node can be dialled, and it chooses one link where
 * two nodes have opened several: the node with the greater id says hello on each, and the other answers on one. */
#include <inttypes.h>

#include "core/state.h"
#include "dht/message.h"
#include "event/schema.h"

enum {
    PROTOCOL_VERSION = 1,
    CROSSING_MS = 5000, /* A second link that comes this soon after the first was dialled without knowledge of it. */
    PROBES_AT_FIRST = 2,
    PROBE_SPACING_MS = 5 * 60 * 1000,
    PROBE_PATIENCE_MS = 12000,
    CLOCK_TOLERANCE_MS = 2 * 60 * 1000,
};

struct hello {
    uint64_t version;
    uint64_t clock_ms;
    struct slice listen; /* An encoded address. */
    uint8_t reach;
    bool probe; /* Asks to be dialled back. */
    bool spare; /* The sender has a link to the receiver already. */
    bool keeper;
};

static const struct schema_field hello_fields[] = {
    FIELD(struct hello, version, "version", FIELD_UINT),
    FIELD_OPTIONAL(struct hello, clock_ms, "clock", FIELD_UINT),
    FIELD_OPTIONAL(struct hello, listen, "listen", FIELD_ANY),
    FIELD_OPTIONAL(struct hello, reach, "reach", FIELD_UINT),
    FIELD_OPTIONAL(struct hello, probe, "probe", FIELD_BOOL),
    FIELD_OPTIONAL(struct hello, spare, "spare", FIELD_BOOL),
    FIELD_OPTIONAL(struct hello, keeper, "keeper", FIELD_BOOL),
};
static const struct schema hello_schema = SCHEMA(hello_fields);

static bool we_choose(const struct core *core, const struct connection *connection)
{
    return memcmp(core->options.self.bytes, connection->id.bytes, NODE_ID_SIZE) < 0;
}

static enum address_scope scope_of(const struct connection *connection)
{
    /* The one unusable kind of address that a connection can come from is IPv6 link-local. */
    enum address_scope scope = address_scope(&connection->address);
    return scope == ADDRESS_UNUSABLE ? ADDRESS_PRIVATE : scope;
}

/* Our side. */

static bool listens_for(const struct core *core, enum address_scope scope)
{
    const struct address *listen = &core->options.listen;
    return listen->port != 0 && (scope == ADDRESS_LOOPBACK || address_scope(listen) != ADDRESS_LOOPBACK);
}

static enum reach own_reach(const struct core *core, enum address_scope scope)
{
    const struct links *links = &core->links;
    if (!listens_for(core, scope))
        return REACH_NONE;
    if (core->options.transient)
        return REACH_PERHAPS;
    if (scope == ADDRESS_LOOPBACK || links->dialled_from >= scope)
        return REACH_ROUTES;
    bool given_up = links->probes_asked > 0 && core->now.steady_ms >= links->first_probe_ms + PROBE_PATIENCE_MS;
    return given_up ? REACH_NONE : REACH_PERHAPS;
}

static bool asks_for_probe(struct core *core, enum address_scope scope)
{
    struct links *links = &core->links;
    uint64_t now_ms = core->now.steady_ms;
    if (core->options.transient || !listens_for(core, scope) || own_reach(core, scope) == REACH_ROUTES ||
        (links->probes_asked >= PROBES_AT_FIRST && now_ms < links->last_probe_ms + PROBE_SPACING_MS))
        return false;
    if (links->probes_asked++ == 0)
        links->first_probe_ms = now_ms;
    links->last_probe_ms = now_ms;
    return true;
}

static void say_hello(struct core *core, struct connection *connection)
{
    enum address_scope scope = scope_of(connection);
    bool first = connection->state == CONNECTION_GREETING;
    connection->told = own_reach(core, scope);
    struct hello hello = {
        .version = PROTOCOL_VERSION,
        .clock_ms = core->now.wall_us / 1000,
        .reach = (uint8_t)connection->told,
        .spare = first && links_find(core, &connection->id),
        .keeper = core->options.keep_bytes > 0,
    };
    hello.probe = first && !hello.spare && asks_for_probe(core, scope);
    struct buffer listen = {0};
    struct buffer body = {0};
    if (listens_for(core, scope))
        dht_write_address(&listen, &core->options.listen);
    hello.listen = buffer_view(&listen);
    schema_write(&body, &hello_schema, &hello);
    struct wire_head head = wire_head(WIRE_HELLO, NULL);
    struct slice parts[] = {wire_head_view(&head), buffer_view(&body)};
    if (listen.failed || body.failed)
        links_doom(core, connection);
    links_transmit(core, connection, REPLICA_CONTROL, parts, 2);
    buffer_free(&listen);
    buffer_free(&body);
}

void hello_update(struct core *core, struct connection *connection)
{
    if (connection->state == CONNECTION_UP && connection->told != own_reach(core, scope_of(connection)))
        say_hello(core, connection);
}

/* A caller is the proof that we can be dialled from where it is. */
static void note_caller(struct core *core, enum address_scope scope)
{
    struct links *links = &core->links;
    if (scope <= links->dialled_from)
        return;
    links->dialled_from = scope;
    for (size_t i = 0; i < links->connections.count; i++)
        hello_update(core, links_connection_at(links, i));
    if (links->probes_asked > 0)
        dht_rejoin(core->dht, core->now.steady_ms);
}

void hello_begin(struct core *core, struct connection *connection)
{
    if (!connection->dialled)
        note_caller(core, scope_of(connection));
    if (!we_choose(core, connection))
        say_hello(core, connection);
}

/* Their side. */

/* A caller from the internet is believed about its port only, so it cannot pass another host off as itself. */
static struct address address_to_dial(const struct connection *connection, const struct address *stated)
{
    enum address_scope scope = scope_of(connection);
    if (connection->dialled)
        return connection->address;
    if (address_scope(stated) == scope && scope != ADDRESS_PUBLIC)
        return *stated;
    if (scope == ADDRESS_LOOPBACK && address_scope(stated) == ADDRESS_PRIVATE)
        return *stated;
    struct address address = connection->address;
    address.port = stated->port;
    return address;
}

static void check_clock(struct core *core, struct remote *remote, const struct connection *connection,
                        uint64_t clock_ms)
{
    remote->clock_offset_ms = (int64_t)min_u64(clock_ms, INT64_MAX) - (int64_t)(core->now.wall_us / 1000);
    int64_t distance_ms = imaxabs(remote->clock_offset_ms);
    if (distance_ms <= CLOCK_TOLERANCE_MS || core->links.warned_of_clock)
        return;
    core->links.warned_of_clock = true;
    char text[ADDRESS_TEXT_SIZE];
    core_notify(core, CORE_NOTICE_CLOCK, NULL,
                "the clock of the peer at %s is %" PRId64 " minutes %s this node's; no event is lost by that, but "
                "the times shown may be wrong",
                address_to_text(text, &connection->address), (distance_ms + 30000) / 60000,
                remote->clock_offset_ms > 0 ? "ahead of" : "behind");
}

static void refuse_version(struct core *core, struct connection *connection, uint64_t version)
{
    char text[ADDRESS_TEXT_SIZE];
    if (!core->links.warned_of_version)
        core_notify(core, CORE_NOTICE_PEER, NULL,
                    "the peer at %s speaks protocol version %" PRIu64 " and this node %d; upgrade the older one",
                    address_to_text(text, &connection->address), version, PROTOCOL_VERSION);
    core->links.warned_of_version = true;
    if (we_choose(core, connection))
        say_hello(core, connection);
    links_close(core, connection, LINK_LOST, "it speaks another version of the protocol");
}

/* Closes the new connection, and gives false, or else any earlier link to the node, which the other end has lost. */
static bool choose(struct core *core, struct connection *connection, const struct hello *hello)
{
    struct remote *linked = links_find(core, &connection->id);
    if (!linked)
        return true;
    if (we_choose(core, connection) &&
        (hello->spare || core->now.steady_ms < linked->connection->opened_ms + CROSSING_MS)) {
        links_close(core, connection, LINK_CLOSED, "there is a link already");
        return false;
    }
    links_close(core, linked->connection, LINK_CLOSED, "a newer link replaced it");
    return true;
}

static void take_hello(struct core *core, struct connection *connection, const struct hello *hello,
                       const struct address *address)
{
    struct remote *remote = links_add_remote(core, &connection->id);
    if (!remote) {
        links_doom(core, connection);
        return;
    }
    remote->keeper = hello->keeper;
    remote->peer.scope = scope_of(connection);
    remote->peer.contact.address = hello->reach != REACH_NONE || connection->dialled ? *address : (struct address){0};
    remote->peer.routes = hello->reach == REACH_ROUTES && address_scope(address) != ADDRESS_UNUSABLE;
    if (connection->state == CONNECTION_UP) {
        if (!dht_peer_up(core->dht, &remote->peer, core->now.steady_ms))
            links_doom(core, connection);
        return;
    }
    check_clock(core, remote, connection, hello->clock_ms);
    if (we_choose(core, connection))
        say_hello(core, connection);
    links_establish(core, remote, connection);
    hello_update(core, connection);
    if (hello->probe && !connection->dialled && address_scope(address) != ADDRESS_UNUSABLE)
        links_dial(core, NULL, address, NULL);
}

enum alder_status hello_receive(struct core *core, struct connection *connection, struct slice body)
{
    struct hello hello;
    TRY(schema_decode(&hello, &hello_schema, body, NULL));
    struct dag_reader reader = dag_reader_of(hello.listen, NULL);
    struct address stated = hello.listen.len > 0 ? dht_read_address(&reader) : (struct address){0};
    TRY(dag_finish(&reader));
    struct address address = address_to_dial(connection, &stated);
    if (hello.version != PROTOCOL_VERSION)
        refuse_version(core, connection, hello.version);
    else if (connection->state == CONNECTION_UP || choose(core, connection, &hello))
        take_hello(core, connection, &hello, &address);
    return ALDER_OK;
}
