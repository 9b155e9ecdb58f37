#include "core/services/relay.h"

#include "core/services/message.h"

enum { RELAY_BACKLOG_MAX = 4 << 20 };

static bool can_relay(struct links *links, struct remote *to, enum replica_lane lane, size_t len)
{
    if (links_has_room(links, to, lane)) {
        to->relay_backlog = lane == REPLICA_BULK ? 0 : to->relay_backlog;
        return true;
    }
    to->relay_backlog += len;
    return to->relay_backlog <= RELAY_BACKLOG_MAX;
}

enum alder_status relay_receive(struct links *links, struct remote *from, const struct node_id *node,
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
