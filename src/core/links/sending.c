#include "core/links/sending.h"

enum {
    /* Keep-alives are most of what an idle node sends, so they go out only at every fifth sweep. With few links they
     * cost little, and every second sweep leaves more margin for lost packets. */
    KEEPALIVE_MS = 8200,
    KEEPALIVE_FEW_MS = 3000,
    FEW_LINKS = 12,
    KEEPALIVE_HASTY_MS = 750, /* Every second one of the quicker sweeps. */
    WAITING_BYTES_MAX = 256 << 10,
    HELD_BYTES_LOW = 256 << 10, /* While a link moves, each lane takes as much as a driver's would. */
    HELD_BYTES_MAX = 16 << 20,
    ALL_HELD_BYTES_MAX = 64 << 20, /* A peer can make a move last as long as it likes. */
    LENGTH_SIZE = 4,
};

static size_t length_of(const struct slice *parts, size_t count)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += parts[i].len;
    return len;
}

static bool hold(struct buffer *held, size_t bytes_max, const struct slice *parts, size_t count)
{
    size_t len = length_of(parts, count);
    if (held->len + len > bytes_max || !buffer_reserve(held, LENGTH_SIZE + len))
        return false;
    bytes_put_uint(buffer_extend(held, LENGTH_SIZE), LENGTH_SIZE, len);
    for (size_t i = 0; i < count; i++)
        buffer_append(held, parts[i].data, parts[i].len);
    return true;
}

/* Where the lane's messages wait, or NULL if they need not. */
static struct buffer *held_by_move(const struct connection *connection, enum replica_lane lane)
{
    return connection->move && !connection->move->lanes[lane].echoed ? &connection->move->lanes[lane].held : NULL;
}

static bool send_relayed(const struct links *links, const struct connection *connection, enum replica_lane lane,
                         const struct slice *parts, size_t count)
{
    if (!links->driver->options.port->tamper)
        return circuit_send(connection->handle, lane, parts, count);
    struct buffer message = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&message, parts[i].data, parts[i].len);
    bool sent = !message.failed;
    unsigned copies = sent ? DRIVER_CALL(links->driver, tamper, &connection->id, lane, &message) : 0;
    for (; sent && copies > 0; copies--)
        sent = circuit_send(connection->handle, lane, (struct slice[]){buffer_view(&message)}, 1);
    buffer_free(&message);
    return sent;
}

void links_transmit_now(struct links *links, struct connection *connection, enum replica_lane lane,
                        const struct slice *parts, size_t count)
{
    if (connection->doomed)
        return;
    if (connection->relayed ? !send_relayed(links, connection, lane, parts, count)
                            : !DRIVER_CALL(links->driver, send, connection->handle, lane, parts, count)) {
        links_doom(links, connection);
        return;
    }
    links->driver->counters->messages_sent++;
    connection->bytes_sent += length_of(parts, count);
    if (lane == REPLICA_CONTROL)
        connection->spoke_ms = links->driver->now.steady_ms;
}

void links_transmit(struct links *links, struct connection *connection, enum replica_lane lane,
                    const struct slice *parts, size_t count)
{
    struct buffer *held = held_by_move(connection, lane);
    if (!held || connection->doomed)
        links_transmit_now(links, connection, lane, parts, count);
    else if (hold(held, HELD_BYTES_MAX, parts, count))
        links->held_bytes += LENGTH_SIZE + length_of(parts, count);
    else
        links_doom(links, connection);
    while (links->held_bytes > ALL_HELD_BYTES_MAX)
        links_end_largest_move(links);
}

/* Sends and frees messages that were held, each after its length. */
static void transmit_held(struct links *links, struct connection *connection, enum replica_lane lane,
                          struct buffer *held)
{
    for (size_t at = 0; at < held->len;) {
        const uint8_t *entry = held->data + at;
        struct slice message = {entry + LENGTH_SIZE, (size_t)bytes_get_uint(entry, LENGTH_SIZE)};
        links_transmit_now(links, connection, lane, &message, 1);
        at += LENGTH_SIZE + message.len;
    }
    buffer_free(held);
}

void links_send_waiting(struct links *links, struct remote *to)
{
    transmit_held(links, to->connection, REPLICA_CONTROL, &to->waiting);
}

void links_release_lane(struct links *links, struct connection *connection, enum replica_lane lane)
{
    struct buffer *held = &connection->move->lanes[lane].held;
    links->held_bytes -= held->len;
    transmit_held(links, connection, lane, held);
}

void links_send(struct links *links, struct remote *to, enum replica_lane lane, const struct slice *parts, size_t count)
{
    if (to->connection) {
        to->connection->used_ms = links->driver->now.steady_ms;
        links_transmit(links, to->connection, lane, parts, count);
    } else {
        hold(&to->waiting, WAITING_BYTES_MAX, parts, count);
    }
}

void links_send_item(struct links *links, struct remote *to, enum replica_lane lane, struct wire_head head,
                     struct slice item)
{
    links_send(links, to, lane, (struct slice[]){wire_head_view(&head), item}, 2);
}

void links_send_circuit(struct links *links, struct remote *to, const struct circuit_message *message)
{
    struct wire_head envelope = wire_head(WIRE_CIRCUIT, NULL);
    struct circuit_head head = circuit_message_head(message);
    links_send(links, to, REPLICA_CIRCUITS,
               (struct slice[]){wire_head_view(&envelope), {head.bytes, head.len}, message->bytes}, 3);
}

bool links_has_room(const struct links *links, const struct remote *remote, enum replica_lane lane)
{
    const struct connection *connection = remote->connection;
    if (!connection || connection->doomed)
        return false;
    const struct buffer *held = held_by_move(connection, lane);
    if (held)
        return held->len <= HELD_BYTES_LOW;
    return connection->relayed ? circuit_has_room(connection->handle, lane)
                               : DRIVER_CALL(links->driver, has_room, connection->handle, lane);
}

void links_keep_alive(struct links *links, struct connection *connection)
{
    uint64_t spacing_ms = links->up_count <= FEW_LINKS ? KEEPALIVE_FEW_MS : KEEPALIVE_MS;
    if (links_are_hasty(links) && !connection->relayed)
        spacing_ms = KEEPALIVE_HASTY_MS;
    if (connection->doomed || links->driver->now.steady_ms < connection->spoke_ms + spacing_ms)
        return;
    struct wire_head head = wire_head(WIRE_KEEPALIVE, NULL);
    head.bytes[head.len++] = links_is_wanted(links, connection) ? 0xf5 : 0xf4; /* CBOR's true and false. */
    links_transmit(links, connection, REPLICA_CONTROL, (struct slice[]){wire_head_view(&head)}, 1);
}
