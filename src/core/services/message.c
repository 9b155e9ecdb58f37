#include "core/services/message.h"

#include "base/scope.h"

enum { RELAY_BACKLOG_MAX = 4 << 20 };

void channel_message_write(struct buffer *out, const struct channel_message *message)
{
    dag_write_array(out, 4);
    dag_write_uint(out, message->kind);
    dag_write_uint(out, message->number);
    dag_write_bytes(out, message->service);
    dag_write_bytes(out, message->body);
}

enum alder_status channel_message_decode(struct channel_message *out, struct slice encoded)
{
    struct dag_reader reader = dag_reader_of(encoded, NULL);
    size_t items = dag_read_array(&reader);
    out->kind = dag_read_uint(&reader);
    out->number = dag_read_uint(&reader);
    out->service = dag_read_bytes(&reader);
    out->body = dag_read_bytes(&reader);
    bool fits = items == 4 && out->service.len <= CORE_SERVICE_NAME_MAX &&
                out->body.len <= (out->kind == CHANNEL_DATA ? CORE_SERVICE_MESSAGE_MAX : 0);
    return fits ? dag_finish(&reader) : ALDER_MALFORMED;
}

void channel_message_send(struct links *links, struct remote *to, struct wire_head head, struct channel_message message)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    channel_message_write(&encoded, &message);
    if (!encoded.failed)
        links_send_item(links, to, REPLICA_CONTROL, head, buffer_view(&encoded));
}

static bool can_relay(struct links *links, struct remote *to, enum replica_lane lane, size_t len)
{
    if (links_has_room(links, to, lane)) {
        to->relay_backlog = lane == REPLICA_BULK ? 0 : to->relay_backlog;
        return true;
    }
    to->relay_backlog += len;
    return to->relay_backlog <= RELAY_BACKLOG_MAX;
}

enum alder_status channel_message_relay(struct links *links, struct remote *from, const struct node_id *node,
                                        struct slice encoded)
{
    struct channel_message inner;
    TRY(channel_message_decode(&inner, encoded));
    struct remote *to = links_find(links, node);
    enum replica_lane lane = inner.kind == CHANNEL_DATA ? REPLICA_BULK : REPLICA_CONTROL;
    if (to == from || driver_is_self(links->driver, node))
        return ALDER_MALFORMED;
    if (!to || !can_relay(links, to, lane, encoded.len)) {
        channel_message_send(links, from, wire_head(WIRE_RELAYED, node->bytes),
                             (struct channel_message){.kind = CHANNEL_BROKEN});
        return ALDER_OK;
    }
    links_send_item(links, to, lane, wire_head(WIRE_RELAYED, from->peer.contact.id.bytes), encoded);
    return ALDER_OK;
}
