/* Opening a message's envelope and handing it to the part that it is for. */
#include "core/state.h"

static enum alder_status receive_keepalive(struct core *core, struct remote *from, struct dag_reader *message)
{
    if (dag_read_bool(message))
        from->connection->used_ms = core->now.steady_ms;
    return dag_finish(message);
}

static enum alder_status receive_dht(struct core *core, struct remote *from, struct dag_reader *message)
{
    return dht_receive(core->dht, &from->peer, message->rest, core->now.steady_ms, NULL);
}

/* Each reads on from after the type. A failure means that the message was malformed. */
static const struct {
    size_t items;
    enum alder_status (*receive)(struct core *core, struct remote *from, struct dag_reader *message);
} types[WIRE_TYPE_COUNT] = {
    [WIRE_HELLO] = {2, NULL},
    [WIRE_KEEPALIVE] = {2, receive_keepalive},
    [WIRE_TOPIC] = {3, topics_receive},
    [WIRE_DHT] = {2, receive_dht},
    [WIRE_KEEP] = {3, keeper_receive_keep},
    [WIRE_NOT_KEPT] = {3, keeper_receive_not_kept},
    [WIRE_DIRECT] = {2, channels_receive_direct},
    [WIRE_RELAY] = {3, channels_receive_relay},
    [WIRE_RELAYED] = {3, channels_receive_relayed},
};

static enum alder_status dispatch(struct core *core, struct connection *connection, struct slice message)
{
    struct dag_reader reader = dag_reader_of(message, NULL);
    size_t items = dag_read_array(&reader);
    uint64_t type = dag_read_uint(&reader);
    if (reader.status != ALDER_OK || items == 0)
        return ALDER_MALFORMED;
    if (type >= WIRE_TYPE_COUNT) {
        core->counters.messages_unknown++;
        return ALDER_OK;
    }
    if (items != types[type].items)
        return ALDER_MALFORMED;
    if (type == WIRE_HELLO)
        return hello_receive(core, connection, reader.rest);
    if (connection->state != CONNECTION_UP)
        return ALDER_MALFORMED;
    if (type != WIRE_KEEPALIVE)
        connection->used_ms = core->now.steady_ms;
    return types[type].receive(core, links_find_remote(core, &connection->id), &reader);
}

bool core_receive(struct core *core, void *link, struct slice message, struct moment now)
{
    core->now = now;
    struct connection *connection = links_find_connection(core, link);
    if (!connection || connection->doomed)
        return false;
    uint64_t heads_piled = core->replicas.heads_piled;
    core->counters.messages_received++;
    connection->bytes_received += message.len;
    connection->heard_ms = now.steady_ms;
    if (dispatch(core, connection, message) != ALDER_OK) {
        core->counters.messages_malformed++;
        links_close(core, connection, LINK_LOST, "it sent a malformed message");
    }
    commits_pace_input(core);
    return core->replicas.heads_piled > heads_piled;
}

bool core_message_forwards(struct slice message)
{
    struct dag_reader reader = dag_reader_of(message, NULL);
    dag_read_array(&reader);
    if (dag_read_uint(&reader) != WIRE_TOPIC)
        return false;
    dag_read_bytes(&reader);
    return reader.status == ALDER_OK && replica_message_forwards(reader.rest);
}
