#include "core/links/move.h"

#include <stdlib.h>

#include "core/links/sending.h"

bool move_would_gain(const struct connection *from, enum address_scope scope)
{
    return from->relayed || scope < connection_scope(from);
}

bool move_is_better(const struct connection *connection, const struct connection *than)
{
    return !connection->relayed && move_would_gain(than, connection_scope(connection));
}

/* A marker and its echo are the same bytes. */
static void send_marker(struct links *links, const struct move *move, struct connection *on, enum replica_lane on_lane,
                        uint8_t lane)
{
    struct wire_head head = wire_head(WIRE_MOVE, move->name);
    links_transmit_now(links, on, on_lane, (struct slice[]){wire_head_view(&head), {&lane, 1}}, 2);
}

bool move_begin(struct links *links, struct remote *remote, struct connection *to)
{
    struct connection *from = remote->connection;
    struct move *move = calloc(1, sizeof *move);
    if (!move) {
        links_doom(links, to);
        return false;
    }
    move->from = from;
    memcpy(move->name, to->binding.hash, sizeof move->name);
    from->state = CONNECTION_LEAVING;
    to->move = move;
    to->binding = from->binding; /* What was proved on the link stays proved. */
    to->opened_ms = from->opened_ms;
    to->heard_ms = to->used_ms = links->driver->now.steady_ms;
    to->bytes_sent += from->bytes_sent;
    to->bytes_received += from->bytes_received;
    links_seat(links, remote, to);
    links->driver->counters->links_moved++;
    for (unsigned lane = 0; lane < LINK_LANE_COUNT; lane++)
        send_marker(links, move, from, (enum replica_lane)lane, (uint8_t)lane);
    return true;
}

/* The other end has chosen one of the connections on which we said hello. If that has ended meanwhile, so has the
 * link. The two ends can see scopes differently, but never whether a connection is relayed. */
static bool follow(struct links *links, struct remote *remote, const uint8_t name[WIRE_ID_SIZE])
{
    for (struct connection *to = TAILQ_FIRST(&links->opening); to; to = TAILQ_NEXT(to, in_opening)) {
        if (to->state == CONNECTION_GREETING && !to->doomed && !to->relayed &&
            node_id_equal(&to->id, &remote->peer.contact.id) && memcmp(to->binding.hash, name, WIRE_ID_SIZE) == 0 &&
            move_begin(links, remote, to))
            return true;
    }
    links_doom(links, remote->connection);
    return false;
}

static bool has_every_marker(const struct move *move)
{
    for (size_t lane = 0; lane < LINK_LANE_COUNT; lane++)
        if (!move->lanes[lane].marked)
            return false;
    return true;
}

static void finish_if_done(struct links *links, struct connection *to)
{
    for (size_t lane = 0; lane < LINK_LANE_COUNT; lane++)
        if (!to->move->lanes[lane].marked || !to->move->lanes[lane].echoed)
            return;
    if (to->move->from)
        links_doom(links, to->move->from);
    links_drop_move(links, to);
}

enum alder_status move_receive(struct links *links, struct remote *remote, struct connection *on,
                               struct envelope *envelope, enum move_news *news)
{
    *news = MOVE_QUIET;
    uint64_t lane = dag_read_uint(&envelope->reader);
    TRY(dag_finish(&envelope->reader));
    if (!remote->connection->move) {
        if (lane != REPLICA_CONTROL || links_we_choose(links, on))
            return ALDER_MALFORMED;
        if (!follow(links, remote, envelope->id.bytes))
            return ALDER_OK;
        *news = MOVE_BEGUN;
    }
    struct connection *to = remote->connection;
    struct move *move = to->move;
    if (lane >= LINK_LANE_COUNT || memcmp(envelope->id.bytes, move->name, sizeof move->name) != 0)
        return ALDER_MALFORMED;
    struct moving_lane *moving = &move->lanes[lane];
    bool *seen = on == to ? &moving->echoed : &moving->marked;
    if (*seen)
        return ALDER_MALFORMED;
    *seen = true;
    if (on == to) {
        links_release_lane(links, to, (enum replica_lane)lane);
        *news = MOVE_RELEASED;
    } else {
        send_marker(links, move, to, REPLICA_CONTROL, (uint8_t)lane);
    }
    finish_if_done(links, to);
    return ALDER_OK;
}

struct connection *move_next_offer(const struct links *links, const struct remote *remote)
{
    struct connection *best = remote->connection;
    if (best->move)
        return NULL;
    for (struct connection *other = TAILQ_FIRST(&links->opening); other; other = TAILQ_NEXT(other, in_opening))
        if (other->offered && !other->doomed && node_id_equal(&other->id, &best->id) && move_is_better(other, best))
            best = other;
    return best != remote->connection ? best : NULL;
}

bool move_is_under_way(const struct links *links)
{
    for (size_t i = 0; i < links->connections.count; i++) {
        const struct connection *each = map_object_at(&links->connections, i);
        const struct remote *linked = each->state == CONNECTION_GREETING ? links_find(links, &each->id) : NULL;
        if (each->move || (linked && move_is_better(each, linked->connection)))
            return true;
    }
    return false;
}

void move_on_end(struct links *links, struct connection *connection)
{
    if (connection->move && connection->move->from)
        links_doom(links, connection->move->from);
    links_drop_move(links, connection);
    struct remote *remote = connection->state == CONNECTION_LEAVING ? links_find(links, &connection->id) : NULL;
    struct move *move = remote ? remote->connection->move : NULL;
    if (!move || move->from != connection)
        return;
    /* Once all that the other end sent on it has come, that end judges whether all of ours did. */
    move->from = NULL;
    if (!has_every_marker(move))
        links_doom(links, remote->connection);
}
