/* Inside a cluster: a link between two nodes. wires.c opens and closes it; packets.c carries what is sent on it. */
#ifndef ALDER_SIM_WIRES_H
#define ALDER_SIM_WIRES_H

#include "sim/machines.h"

/* The sizes that src/net gives things, and that TCP over IPv4 with timestamps does. */
enum {
    DIALLER_HANDSHAKE_BYTES = (2 + 48) + (2 + 64) + (2 + 16),
    LISTENER_HANDSHAKE_BYTES = (2 + 96) + (2 + 16),
    MESSAGE_OVERHEAD_BYTES = 4,
    FRAME_OVERHEAD_BYTES = 2 + 1 + 16,
    FRAME_CONTENT_MAX = 65535 - 1 - 16,
    SEGMENT_HEADER_BYTES = 52,
    SEGMENT_CONTENT_MAX = 1448,
};

struct packet {
    STAILQ_ENTRY(packet) next;
    enum packet_kind { PACKET_UP, PACKET_MESSAGE, PACKET_CLOSE, PACKET_RESET } kind;
    uint64_t due_us;
    size_t len;
    uint8_t bytes[];
};

/* The handle that a core knows a link by. */
struct wire_end {
    LIST_ENTRY(wire_end) of_node; /* While it is not closed. */
    struct wire *wire;
    struct cluster_node *node; /* NULL at the listener's end, until it accepts. */
    enum { END_CLOSED, END_DIALLING, END_UP } state;
    /* What is on its way to this end, or has arrived and waits for a pause or a split to end. */
    struct inbound {
        STAILQ_HEAD(, packet) packets;
        size_t bytes;
        uint64_t last_due_us;
        uint64_t last_sent_us;
        uint64_t trip_us; /* Of what was sent then. */
        bool sender_waits;
    } inbound[LANE_COUNT];
};

struct wire {
    LIST_ENTRY(wire) of_cluster;
    struct wire_end ends[2]; /* The dialler's, then the listener's. */
    size_t holds;            /* Ends that are not closed, and items on the agenda. */
    struct address dialled;
    struct node_id listener;
    bool severed;
};

static inline struct wire_end *wire_other_end(struct wire_end *end)
{
    return &end->wire->ends[end == end->wire->ends];
}

/* Puts an act on the agenda, which must end with wire_release. */
void wire_after(struct wire_end *end, uint64_t delay_us, void (*act)(void *end, uint64_t number));
void wire_release(struct wire *wire);
/* Closes the end and, if cause is not NULL, tells its core. */
void wire_close_end(struct wire_end *end, enum alder_status status, const char *cause);
/* One trip's time. */
uint64_t wire_latency_us(struct cluster *cluster);
void wire_count(struct cluster_node *sender, uint64_t bytes, uint64_t segments);

/* False if the lane is over its limit. */
bool packets_send(struct wire_end *from, enum replica_lane lane, struct slice message);
/* Sends a packet without content, which keeps its place in both lanes. */
void packets_signal(struct wire_end *from, enum packet_kind kind);
/* Has the end take, in a moment, what a pause or a split held up. */
void packets_resume(struct wire_end *end);
void packets_free(struct wire_end *end);
void packets_fill_port(struct core_port *port);

#endif
