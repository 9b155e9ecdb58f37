/* Using links: opening them on demand, sending, holding them open, and closing those that are idle or dead. */
#include <stdlib.h>

#include "core/state.h"

enum {
    SWEEP_MS = 2000,
    /* Keep-alives are most of what an idle node sends, so they go out only at every fifth sweep. With few links they
     * cost little, and every second sweep leaves more margin for lost packets. */
    KEEPALIVE_MS = 8200,
    KEEPALIVE_FEW_MS = 3000,
    FEW_LINKS = 12,
    MANY_LINKS = 20,
    SILENCE_MS = 13000, /* So a dead link is noticed within 15 s. */
    IDLE_MS = SILENCE_MS,
    TENURE_MS = 30000, /* A needed link lasts at least this long before it can be made to give way. */
    WAITING_BYTES_MAX = 256 << 10,
    LENGTH_SIZE = 4,
};

void links_init(struct core *core)
{
    map_init(&core->links.connections, sizeof(void *), sizeof(struct connection *), core->options.random);
    map_init(&core->links.remotes, sizeof(struct node_id), sizeof(struct remote *), core->options.random);
}

void links_free(struct core *core)
{
    struct links *links = &core->links;
    for (size_t i = 0; i < links->connections.count; i++) {
        core->options.port->close(core->options.context, links_connection_at(links, i)->handle);
        free(links_connection_at(links, i));
    }
    for (size_t i = 0; i < links->remotes.count; i++)
        links_free_remote(links_remote_at(links, i));
    map_free(&links->connections);
    map_free(&links->remotes);
}

struct remote *links_find(const struct core *core, const struct node_id *id)
{
    struct remote *remote = links_find_remote(core, id);
    return remote && remote->connection ? remote : NULL;
}

void links_doom(struct core *core, struct connection *connection)
{
    connection->doomed = true;
    core->links.any_doomed = true;
}

/* Room. */

static bool is_needed(const struct remote *remote)
{
    return remote->holders.count > 0 || remote->pins > 0;
}

static size_t count_needed(const struct links *links)
{
    size_t count = 0;
    for (size_t i = 0; i < links->remotes.count; i++) {
        const struct remote *remote = links_remote_at(links, i);
        count += is_needed(remote) && !(remote->connection && remote->connection->doomed);
    }
    return count;
}

bool links_can_spare(const struct core *core)
{
    return count_needed(&core->links) < core->options.links_max / 4;
}

bool links_is_costly(const struct core *core, const struct node_id *member)
{
    const struct remote *remote = links_find(core, member);
    if (!remote || remote->pins > 0 || remote->keeper)
        return false;
    size_t needed = count_needed(&core->links), holds = 0;
    for (size_t i = 0; i < core->links.remotes.count; i++)
        holds += links_remote_at(&core->links, i)->holders.count;
    return needed > MANY_LINKS && remote->holders.count * needed < holds;
}

/* Dooms the longest unused link among those that nothing needs, or else among those that only topics need. */
static bool give_way(struct core *core, bool needed)
{
    struct connection *choice = NULL;
    for (size_t i = 0; i < core->links.remotes.count; i++) {
        const struct remote *remote = links_remote_at(&core->links, i);
        struct connection *connection = remote->connection;
        if (!connection || connection->doomed || remote->pins > 0 || is_needed(remote) != needed ||
            (needed && core->now.steady_ms < connection->opened_ms + TENURE_MS))
            continue;
        if (!choice || connection->used_ms < choice->used_ms)
            choice = connection;
    }
    if (choice)
        links_doom(core, choice);
    return choice != NULL;
}

bool links_make_room(struct core *core)
{
    const struct links *links = &core->links;
    size_t count = links->connections.count;
    for (size_t i = 0; i < links->connections.count && links->any_doomed; i++)
        count -= links_connection_at(links, i)->doomed;
    return count < core->options.links_max || give_way(core, false) || give_way(core, true);
}

/* Opening. */

struct connection *links_dial(struct core *core, const char *host, const struct address *address,
                              struct known_peer *origin)
{
    if (core->options.offline || !links_make_room(core))
        return NULL;
    void *handle = core->options.port->dial(core->options.context, host, address);
    struct connection *connection = handle ? links_add_connection(core, handle) : NULL;
    if (connection) {
        connection->dialled = true;
        connection->origin = origin;
    }
    return connection;
}

struct remote *links_reach(struct core *core, const struct contact *contact)
{
    struct remote *remote = links_find_remote(core, &contact->id);
    if (remote || node_id_equal(&contact->id, &core->options.self))
        return remote;
    if (!links_any_connection(core, &contact->id)) {
        bool usable = address_scope(&contact->address) != ADDRESS_UNUSABLE;
        struct connection *connection = usable ? links_dial(core, NULL, &contact->address, NULL) : NULL;
        if (!connection)
            return NULL;
        connection->id = contact->id;
        connection->has_id = true;
    }
    return links_add_remote(core, &contact->id);
}

static size_t holder_index(const struct remote *remote, const struct topic *topic)
{
    size_t index = 0;
    while (index < remote->holders.count && remote->holders.items[index] != topic)
        index++;
    return index;
}

/* Topics open at most half of the links, and take turns when they need more. The rest serve callers and the DHT. */
static bool may_open(struct core *core, struct topic *topic)
{
    if (count_needed(&core->links) < core->options.links_max / 2)
        return true;
    if (topic->held_links > 0 || core->now.steady_ms < topic->turn_ms || !give_way(core, true))
        return false;
    topic->turn_ms = core->now.steady_ms + 3 * TENURE_MS;
    return true;
}

enum replica_link links_hold(struct core *core, struct topic *topic, const struct contact *member)
{
    if (!links_find_remote(core, &member->id) && (member->address.port == 0 || !may_open(core, topic)))
        return REPLICA_NO_LINK;
    struct remote *remote = links_reach(core, member);
    if (!remote)
        return REPLICA_NO_LINK;
    if (holder_index(remote, topic) == remote->holders.count) {
        struct topic **holder = ARRAY_PUSH(&remote->holders);
        if (!holder)
            return REPLICA_NO_LINK;
        *holder = topic;
        topic->held_links++;
    }
    return remote->connection ? REPLICA_LINKED : REPLICA_DIALLING;
}

void links_release(struct core *core, struct topic *topic, const struct node_id *member)
{
    struct remote *remote = links_find_remote(core, member);
    size_t index = remote ? holder_index(remote, topic) : 0;
    if (remote && index < remote->holders.count) {
        ARRAY_REMOVE(&remote->holders, index, 1);
        topic->held_links--;
    }
}

/* Sending. */

static size_t length_of(const struct slice *parts, size_t count)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += parts[i].len;
    return len;
}

void links_transmit(struct core *core, struct connection *connection, enum replica_lane lane, const struct slice *parts,
                    size_t count)
{
    if (connection->doomed)
        return;
    if (!core->options.port->send(core->options.context, connection->handle, lane, parts, count)) {
        links_doom(core, connection);
        return;
    }
    core->counters.messages_sent++;
    connection->bytes_sent += length_of(parts, count);
    if (lane == REPLICA_CONTROL)
        connection->spoke_ms = core->now.steady_ms;
}

void links_send(struct core *core, struct remote *to, enum replica_lane lane, const struct slice *parts, size_t count)
{
    if (to->connection) {
        to->connection->used_ms = core->now.steady_ms;
        links_transmit(core, to->connection, lane, parts, count);
        return;
    }
    size_t len = length_of(parts, count);
    if (to->waiting.len + len > WAITING_BYTES_MAX || !buffer_reserve(&to->waiting, LENGTH_SIZE + len))
        return;
    bytes_put_uint(buffer_extend(&to->waiting, LENGTH_SIZE), LENGTH_SIZE, len);
    for (size_t i = 0; i < count; i++)
        buffer_append(&to->waiting, parts[i].data, parts[i].len);
}

void links_send_waiting(struct core *core, struct remote *to)
{
    for (size_t at = 0; at < to->waiting.len;) {
        const uint8_t *entry = to->waiting.data + at;
        struct slice message = {entry + LENGTH_SIZE, (size_t)bytes_get_uint(entry, LENGTH_SIZE)};
        links_send(core, to, REPLICA_CONTROL, &message, 1);
        at += LENGTH_SIZE + message.len;
    }
    buffer_free(&to->waiting);
}

void links_send_item(struct core *core, struct remote *to, struct wire_head head, struct slice item)
{
    links_send(core, to, REPLICA_CONTROL, (struct slice[]){wire_head_view(&head), item}, 2);
}

bool links_has_room(struct core *core, const struct remote *remote, enum replica_lane lane)
{
    const struct connection *connection = remote->connection;
    return connection && !connection->doomed &&
           core->options.port->has_room(core->options.context, connection->handle, lane);
}

/* Upkeep. */

static void keep_alive(struct core *core, struct connection *connection, bool needed)
{
    struct wire_head head = wire_head(WIRE_KEEPALIVE, NULL);
    head.bytes[head.len++] = needed ? 0xf5 : 0xf4; /* CBOR's true and false. */
    links_transmit(core, connection, REPLICA_CONTROL, (struct slice[]){wire_head_view(&head)}, 1);
}

static void sweep_connection(struct core *core, struct connection *connection)
{
    uint64_t now_ms = core->now.steady_ms;
    /* While we do not read, silence says nothing about the other end. */
    if (core->commits.paused)
        connection->heard_ms = connection->used_ms = now_ms;
    struct remote *remote = connection->state == CONNECTION_UP ? links_find_remote(core, &connection->id) : NULL;
    bool needed = remote && is_needed(remote);
    if (remote && !needed && now_ms >= connection->used_ms + IDLE_MS) {
        links_close(core, connection, LINK_CLOSED, "it was idle");
    } else if (connection->state != CONNECTION_DIALLING && now_ms >= connection->heard_ms + SILENCE_MS) {
        links_close(core, connection, LINK_LOST, "it fell silent");
    } else if (remote) {
        hello_update(core, connection);
        if (now_ms >= connection->spoke_ms + (core->links.up_count <= FEW_LINKS ? KEEPALIVE_FEW_MS : KEEPALIVE_MS))
            keep_alive(core, connection, needed);
    }
}

/* Closing one connection moves only the last into its place, and can add others at the end. */
void links_tick(struct core *core)
{
    struct links *links = &core->links;
    if (core->now.steady_ms >= links->sweep_ms) {
        links->sweep_ms = core->now.steady_ms + SWEEP_MS;
        for (size_t i = links->connections.count; i-- > 0;)
            sweep_connection(core, links_connection_at(links, i));
    }
    if (!links->any_doomed)
        return;
    for (size_t i = links->connections.count; i-- > 0;)
        if (links_connection_at(links, i)->doomed)
            links_close(core, links_connection_at(links, i), LINK_CLOSED, "there was no room for it");
    links->any_doomed = false;
    for (size_t i = 0; i < links->connections.count; i++)
        links->any_doomed |= links_connection_at(links, i)->doomed;
}

uint64_t links_deadline_ms(const struct links *links)
{
    if (links->any_doomed)
        return 0;
    return links->connections.count > 0 ? links->sweep_ms : MOMENT_NEVER;
}
