/* Sending on links. A link that cannot take a message is doomed. */
#ifndef ALDER_CORE_LINKS_SENDING_H
#define ALDER_CORE_LINKS_SENDING_H

#include "core/links/links.h"

/* Only control messages can be sent before the link is up. */
void links_send(struct links *links, struct remote *to, enum replica_lane lane, const struct slice *parts,
                size_t count);
/* Sends the envelope's head and its last item. */
void links_send_item(struct links *links, struct remote *to, enum replica_lane lane, struct wire_head head,
                     struct slice item);
void links_send_circuit(struct links *links, struct remote *to, const struct circuit_message *message);
/* On a connection in any state, without counting as a use of it. */
void links_transmit(struct links *links, struct connection *connection, enum replica_lane lane,
                    const struct slice *parts, size_t count);
/* The same, ahead of what a move holds back. */
void links_transmit_now(struct links *links, struct connection *connection, enum replica_lane lane,
                        const struct slice *parts, size_t count);
/* Sends what was sent to the node before its link came up. */
void links_send_waiting(struct links *links, struct remote *to);
/* Sends what the connection's move has held back from the lane. */
void links_release_lane(struct links *links, struct connection *connection, enum replica_lane lane);
bool links_has_room(const struct links *links, const struct remote *remote, enum replica_lane lane);
/* Sends a keep-alive on a connection that is up or leaving, if one is due. */
void links_keep_alive(struct links *links, struct connection *connection);

#endif
