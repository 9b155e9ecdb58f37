#include "core/links/hello.h"

#include <inttypes.h>

#include "base/scope.h"
#include "core/links/budget.h"
#include "core/links/move.h"
#include "core/links/sending.h"
#include "event/schema.h"

enum {
    PROTOCOL_VERSION = 2,
    CROSSING_MS = 5000, /* A second link that comes this soon after the first was dialled without knowledge of it. */
    PROBES_AT_FIRST = 2,
    PROBE_SPACING_MS = 5 * 60 * 1000,
    PROBE_PATIENCE_MS = 12000,
    CLOCK_TOLERANCE_MS = 2 * 60 * 1000,
};

static const char keeper_prefix[] = "alder/keeper/1";

static const struct schema_field keeps_fields[] = {
    FIELD(struct keeper_proof, key, "key", FIELD_FIXED),
    FIELD(struct keeper_proof, signature, "signature", FIELD_FIXED),
};
static const struct schema keeps_schema = SCHEMA(keeps_fields);

static const struct schema_field hello_fields[] = {
    FIELD(struct hello, version, "version", FIELD_UINT),
    FIELD_OPTIONAL(struct hello, clock_ms, "clock", FIELD_UINT),
    FIELD_OPTIONAL(struct hello, listen, "listen", FIELD_ANY),
    FIELD_OPTIONAL(struct hello, seen, "seen", FIELD_ANY),
    FIELD_OPTIONAL(struct hello, reach, "reach", FIELD_UINT),
    FIELD_OPTIONAL(struct hello, probe, "probe", FIELD_BOOL),
    FIELD_OPTIONAL(struct hello, spare, "spare", FIELD_BOOL),
    FIELD_OPTIONAL(struct hello, relays, "relays", FIELD_BOOL),
    FIELD_OPTIONAL(struct hello, addresses, "addresses", FIELD_LIST),
    FIELD_OPTIONAL(struct hello, homes, "homes", FIELD_LIST),
    FIELD_OPTIONAL_STRUCT(struct hello, keeps, "keeps", &keeps_schema),
};
static const struct schema hello_schema = SCHEMA(hello_fields);

/* Our side. */

static bool listens_for(const struct greeter *greeter, enum address_scope scope)
{
    const struct address *listen = &greeter->driver->options.listen;
    return listen->port != 0 && (scope == ADDRESS_LOOPBACK || address_scope(listen) != ADDRESS_LOOPBACK);
}

enum reach hello_reach(const struct greeter *greeter, enum address_scope scope)
{
    if (!listens_for(greeter, scope))
        return REACH_NONE;
    if (greeter->driver->options.transient)
        return REACH_PERHAPS;
    if (scope == ADDRESS_LOOPBACK || greeter->dialled_from >= scope)
        return REACH_ROUTES;
    bool given_up =
        greeter->probes_asked > 0 && greeter->driver->now.steady_ms >= greeter->first_probe_ms + PROBE_PATIENCE_MS;
    return given_up ? REACH_NONE : REACH_PERHAPS;
}

/* A circuit shows nothing of who can dial whom. */
static enum reach reach_on(const struct greeter *greeter, const struct connection *connection)
{
    return connection->relayed ? REACH_NONE : hello_reach(greeter, connection_scope(connection));
}

static bool asks_for_probe(struct greeter *greeter, enum address_scope scope)
{
    uint64_t now_ms = greeter->driver->now.steady_ms;
    if (greeter->driver->options.transient || !listens_for(greeter, scope) ||
        hello_reach(greeter, scope) == REACH_ROUTES ||
        (greeter->probes_asked >= PROBES_AT_FIRST && now_ms < greeter->last_probe_ms + PROBE_SPACING_MS))
        return false;
    if (greeter->probes_asked++ == 0)
        greeter->first_probe_ms = now_ms;
    greeter->last_probe_ms = now_ms;
    return true;
}

/* Only those that mean something across a link of that scope. */
static struct ways own_ways(const struct greeter *greeter, enum address_scope scope)
{
    const struct driver *driver = greeter->driver;
    const struct address *listen = &driver->options.listen;
    struct ways ways = {0};
    ways_add_address(&ways, listen, scope);
    for (size_t i = 0; i < driver->address_count && address_scope(listen) == ADDRESS_UNUSABLE; i++) {
        struct address address = driver->addresses[i];
        address.port = listen->port;
        if (address_is_ipv4(&address) || !address_is_ipv4(listen))
            ways_add_address(&ways, &address, scope);
    }
    for (size_t i = 0; i < greeter->homes.relay_count; i++)
        ways_add_relay(&ways, greeter->homes.relays[i], scope);
    return ways;
}

void hello_say(struct greeter *greeter, struct connection *connection)
{
    enum address_scope scope = connection_scope(connection);
    bool first = connection->state == CONNECTION_GREETING;
    connection->told = reach_on(greeter, connection);
    connection->told_edition = greeter->edition;
    struct hello hello = {
        .version = PROTOCOL_VERSION,
        .clock_ms = greeter->driver->now.wall_us / 1000,
        .reach = (uint8_t)connection->told,
        .spare = first && links_find(greeter->links, &connection->id),
        .relays = links_relays_on(greeter->links, connection),
    };
    const struct identity *keeper = greeter->driver->options.keeper;
    if (keeper) {
        hello.keeps.key = keeper->id;
        if (binding_sign(hello.keeps.signature, &connection->binding, keeper_prefix, (struct slice){0}, keeper, NULL) !=
            ALDER_OK)
            links_doom(greeter->links, connection);
    }
    hello.probe = first && !hello.spare && !connection->relayed && asks_for_probe(greeter, scope);
    SCOPED(buffer_free) struct buffer listen = {0};
    SCOPED(buffer_free) struct buffer seen = {0};
    SCOPED(buffer_free) struct buffer body = {0};
    if (!connection->relayed && listens_for(greeter, scope))
        dht_write_address(&listen, &greeter->driver->options.listen);
    if (!connection->relayed && scope != ADDRESS_LOOPBACK)
        dht_write_address(&seen, &connection->address);
    hello.listen = buffer_view(&listen);
    hello.seen = buffer_view(&seen);
    SCOPED(buffer_free) struct buffer addresses = {0};
    SCOPED(buffer_free) struct buffer homes = {0};
    struct ways ways = own_ways(greeter, scope);
    hello.addresses = ways_write_addresses(&addresses, &ways);
    hello.homes = ways_write_relays(&homes, &ways);
    schema_write(&body, &hello_schema, &hello);
    struct wire_head head = wire_head(WIRE_HELLO, NULL);
    struct slice parts[] = {wire_head_view(&head), buffer_view(&body)};
    if (listen.failed || seen.failed || addresses.failed || homes.failed || body.failed)
        links_doom(greeter->links, connection);
    links_transmit(greeter->links, connection, REPLICA_CONTROL, parts, 2);
}

void hello_update(struct greeter *greeter, struct connection *connection)
{
    if (connection->state == CONNECTION_UP &&
        (connection->told != reach_on(greeter, connection) || connection->told_edition != greeter->edition))
        hello_say(greeter, connection);
}

static void update_all(struct greeter *greeter)
{
    for (size_t i = 0; i < greeter->links->connections.count; i++)
        hello_update(greeter, map_object_at(&greeter->links->connections, i));
}

void hello_revise(struct greeter *greeter)
{
    greeter->edition++;
    update_all(greeter);
}

static bool has_link_to_another_machine(const struct links *links)
{
    for (size_t i = 0; i < links->connections.count; i++) {
        const struct connection *connection = map_object_at(&links->connections, i);
        if (connection->state == CONNECTION_UP && connection_scope(connection) != ADDRESS_LOOPBACK)
            return true;
    }
    return false;
}

void hello_on_readdressed(struct greeter *greeter)
{
    if (!has_link_to_another_machine(greeter->links)) {
        if (greeter->dialled_from > ADDRESS_LOOPBACK)
            greeter->dialled_from = ADDRESS_LOOPBACK;
        greeter->probes_asked = 0;
    }
    hello_revise(greeter);
}

/* A caller is the proof that we can be dialled from where it is. */
bool hello_begin(struct greeter *greeter, struct connection *connection)
{
    bool is_caller = !connection->dialled && !connection->relayed && !connection->punched;
    bool widens = is_caller && connection_scope(connection) > greeter->dialled_from;
    if (widens) {
        greeter->dialled_from = connection_scope(connection);
        update_all(greeter);
    }
    bool was_in_doubt = greeter->probes_asked > 0;
    if (!links_we_choose(greeter->links, connection))
        hello_say(greeter, connection);
    return widens && was_in_doubt;
}

/* Their side. */

/* A caller from the internet is believed about its port only, so it cannot pass another host off as itself. */
static struct address address_to_dial(const struct connection *connection, const struct address *stated)
{
    enum address_scope scope = connection_scope(connection);
    if (connection->relayed)
        return (struct address){0};
    if (connection->dialled)
        return connection->address;
    if ((address_scope(stated) == scope && scope != ADDRESS_PUBLIC) ||
        (scope == ADDRESS_LOOPBACK && address_scope(stated) == ADDRESS_PRIVATE))
        return *stated;
    struct address address = connection->address;
    address.port = stated->port;
    return address;
}

static enum alder_status decode_address(struct address *out, struct slice encoded)
{
    struct dag_reader reader = dag_reader_of(encoded, NULL);
    *out = encoded.len > 0 ? dht_read_address(&reader) : (struct address){0};
    return dag_finish(&reader);
}

enum alder_status hello_decode(struct hello *out, const struct connection *connection, struct slice body)
{
    TRY(schema_decode(out, &hello_schema, body, NULL));
    struct address stated;
    TRY(decode_address(&stated, out->listen));
    out->address = address_to_dial(connection, &stated);
    out->ways = (struct ways){0};
    if (out->reach != REACH_NONE || connection->dialled)
        ways_add_address(&out->ways, &out->address, ADDRESS_LOOPBACK);
    TRY(ways_read_addresses(&out->ways, out->addresses, connection_scope(connection)));
    TRY(ways_read_relays(&out->ways, out->homes, connection_scope(connection)));
    return decode_address(&out->seen_address, out->seen);
}

/* Notes the address, so that a peer which keeps dialling is named once. */
static bool is_reported(struct greeter *greeter, const struct address *address)
{
    for (size_t i = 0; i < min_u64(greeter->other_version_count, OTHER_VERSIONS_MAX); i++)
        if (address_equal(&greeter->other_versions[i], address))
            return true;
    greeter->other_versions[greeter->other_version_count++ % OTHER_VERSIONS_MAX] = *address;
    return false;
}

const char *hello_check_version(struct greeter *greeter, struct connection *connection, const struct hello *hello)
{
    if (hello->version == PROTOCOL_VERSION)
        return NULL;
    bool is_older = hello->version < PROTOCOL_VERSION;
    char text[ADDRESS_TEXT_SIZE];
    if (!is_reported(greeter, &hello->address))
        driver_notify(greeter->driver, CORE_NOTICE_PEER, NULL,
                      "the peer at %s speaks link protocol %" PRIu64 " and this node %d, so they cannot link; upgrade "
                      "alder on %s",
                      address_to_text(text, hello->address.port != 0 ? &hello->address : &connection->address),
                      hello->version, PROTOCOL_VERSION, is_older ? "that peer" : "this node");
    if (links_we_choose(greeter->links, connection))
        hello_say(greeter, connection);
    return is_older ? "it runs an older alder; upgrade it" : "it runs a newer alder; upgrade this node";
}

enum alder_status hello_check_keeper(const struct greeter *greeter, const struct connection *connection,
                                     const struct hello *hello)
{
    if (peer_id_is_none(&hello->keeps.key))
        return ALDER_OK;
    struct signature_batch batch = {0};
    binding_add_check(&batch, &connection->binding, keeper_prefix, (struct slice){0}, &hello->keeps.key,
                      &(struct certificate){0}, hello->keeps.signature);
    return signature_batch_require(&batch, greeter->driver->options.verifier, NULL);
}

enum hello_choice hello_choose(const struct greeter *greeter, struct connection *connection, const struct hello *hello)
{
    struct remote *linked = links_find(greeter->links, &connection->id);
    if (!linked || linked->connection == connection)
        return HELLO_TAKE;
    /* Unless the two links crossed, the other end has lost the earlier one. */
    bool crossed = hello->spare || greeter->driver->now.steady_ms < linked->connection->opened_ms + CROSSING_MS;
    if (!links_we_choose(greeter->links, connection) || !crossed)
        return HELLO_REPLACE;
    return move_is_better(connection, linked->connection) ? HELLO_MOVE : HELLO_REFUSE;
}

struct unit {
    const char *plural;
    int64_t ms;
};

/* The largest of which there are at least two, or else minutes. */
static struct unit unit_for(int64_t duration_ms)
{
    static const struct unit units[] = {
        {"years", INT64_C(31557600000)}, {"days", 86400000}, {"hours", 3600000}, {"minutes", 60000}};
    size_t i = 0;
    while (i + 1 < sizeof units / sizeof units[0] && duration_ms < 2 * units[i].ms)
        i++;
    return units[i];
}

static void check_clock(struct greeter *greeter, const struct connection *connection, uint64_t clock_ms)
{
    int64_t offset_ms = (int64_t)min_u64(clock_ms, INT64_MAX) - (int64_t)(greeter->driver->now.wall_us / 1000);
    int64_t distance_ms = imaxabs(offset_ms);
    if (distance_ms <= CLOCK_TOLERANCE_MS || greeter->warned_of_clock)
        return;
    greeter->warned_of_clock = true;
    char text[ADDRESS_TEXT_SIZE];
    struct unit unit = unit_for(distance_ms);
    driver_notify(greeter->driver, CORE_NOTICE_CLOCK, NULL,
                  "the clock of the peer at %s is %" PRId64 " %s %s this node's; no event is lost by that, but "
                  "the times shown may be wrong",
                  address_to_text(text, &connection->address), (distance_ms / (unit.ms / 2) + 1) / 2, unit.plural,
                  offset_ms > 0 ? "ahead of" : "behind");
}

struct remote *hello_take(struct greeter *greeter, struct connection *connection, const struct hello *hello)
{
    struct remote *remote = links_add_remote(greeter->links, &connection->id);
    if (!remote) {
        links_doom(greeter->links, connection);
        return NULL;
    }
    remote->ways = hello->ways;
    connection->seen = hello->seen_address;
    remote->keeper_key = hello->keeps.key;
    remote->keeper = !peer_id_is_none(&remote->keeper_key);
    remote->relays = hello->relays && !connection->relayed;
    links_recount(greeter->links, remote);
    remote->peer.scope = connection_scope(connection);
    remote->peer.contact.address =
        hello->reach != REACH_NONE || connection->dialled ? hello->address : (struct address){0};
    remote->peer.routes = hello->reach == REACH_ROUTES && address_scope(&hello->address) != ADDRESS_UNUSABLE;
    if (connection->state == CONNECTION_UP)
        return remote;
    check_clock(greeter, connection, hello->clock_ms);
    if (links_we_choose(greeter->links, connection))
        hello_say(greeter, connection);
    links_establish(greeter->links, remote, connection);
    links_send_waiting(greeter->links, remote);
    return remote;
}

void hello_finish(struct greeter *greeter, struct connection *connection, const struct hello *hello)
{
    hello_update(greeter, connection);
    if (hello->probe && !connection->dialled && address_scope(&hello->address) != ADDRESS_UNUSABLE)
        budget_dial(greeter->links, NULL, &hello->address, NULL);
}
