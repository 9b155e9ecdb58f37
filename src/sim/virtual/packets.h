/* Carrying what is sent on a wire: latency, bandwidth, back-pressure, and what dishonest nodes do to it. */
#ifndef ALDER_SIM_VIRTUAL_PACKETS_H
#define ALDER_SIM_VIRTUAL_PACKETS_H

#include "sim/virtual/wire.h"

/* False if the lane is over its limit. */
bool packets_send(struct wire_end *from, enum replica_lane lane, struct slice message);
/* Sends a packet without content, which keeps its place in both lanes. */
void packets_signal(struct wire_end *from, enum packet_kind kind);
/* Has the end take, in a moment, what a pause or a split held up. */
void packets_resume(struct wire_end *end);
/* Gives how many copies of the message leave the node, once its traits and the tap have had their way with it. */
unsigned packets_tamper(struct cluster_node *node, struct cluster_node *to, enum replica_lane lane,
                        struct buffer *message);
/* core_port's send, has_room and pause, whose context is the node. */
bool packets_send_parts(void *context, void *link, enum replica_lane lane, const struct slice *parts,
                        size_t part_count);
bool packets_has_room(void *context, void *link, enum replica_lane lane);
void packets_pause(void *context, bool paused);

#endif
