/* The virtual network: its nodes, and the wires between them with what is on its way along each. */
#ifndef ALDER_SIM_VIRTUAL_WIRE_H
#define ALDER_SIM_VIRTUAL_WIRE_H

#include <sys/queue.h>

#include "sim/virtual/machine.h"

enum { LANE_COUNT = REPLICA_CIRCUITS + 1 };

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

enum { ATTEMPT_FLOWS_MAX = 8 };

/* An end that waits to be punched through to. */
struct attempt {
    struct wire_end *end;
    uint64_t number;
    uint8_t token[PUNCH_TOKEN_SIZE];
    struct attempt_flow {
        struct address source; /* As the target would see it. */
        struct address target;
        bool is_reset;
    } flows[ATTEMPT_FLOWS_MAX];
    size_t flow_count;
};

/* The handle that a core knows a link by. */
struct wire_end {
    LIST_ENTRY(wire_end) of_node; /* While it is not closed. */
    struct wire *wire;
    struct cluster_node *node; /* NULL at the listener's end, until it accepts. */
    enum { END_CLOSED, END_DIALLING, END_UP } state;
    uint16_t port;           /* On its own machine. */
    struct address peer;     /* The other end, as this one sees it. */
    struct attempt *attempt; /* Until it is joined to the other. */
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
    LIST_ENTRY(wire) of_network;
    struct wire_end ends[2]; /* The initiator's, then the responder's. */
    size_t holds;            /* Ends that are not closed, and items on the agenda. */
    struct world *world;
    struct node_id responder;
    uint64_t used_us; /* When a router last saw something on it. */
    uint64_t number;  /* Stands in for the hash of its handshake. */
    bool severed;
};

struct network {
    ARRAY_OF(struct cluster_node *) nodes;
    LIST_HEAD(, wire) wires;
    uint64_t wires_made;
    struct map attempts; /* Its own token to each struct attempt *. */
    uint64_t attempts_made;
    struct buffer message; /* The one being sent. */
};

struct cluster_traffic {
    uint64_t messages;
    uint64_t bytes;        /* As TCP would carry them: with handshakes, frames and authentication tags. */
    uint64_t packet_bytes; /* The same, with an estimate of TCP/IP headers and acknowledgements. */
};

/* A machine on the network, with the secrets of its data folder. It lasts as long as its cluster. */
struct cluster_node {
    struct machine machine;
    struct network *network;
    struct identity identity;
    struct keyring keyring;
    struct random random;
    struct tunnel_keys keys; /* For its circuits: wires are not encrypted. */
    struct contact contact;
    bool vanished; /* Nothing answers at its address. */
    LIST_HEAD(, wire_end) ends;
    size_t end_count;
    size_t end_count_max; /* The most links that it has had at one moment, those being dialled included. */
    unsigned side;
    bool paused;
    uint64_t uplink_free_us[2];     /* For control, and for the other lanes. */
    struct cluster_traffic traffic; /* What it has sent, over all its starts. */
};

static inline struct wire_end *wire_other_end(struct wire_end *end)
{
    return &end->wire->ends[end == end->wire->ends];
}

struct link_binding wire_binding(const struct wire_end *end);
/* Open one of its ends next. NULL when memory runs out. */
struct wire *wire_new(struct cluster_node *maker);
void wire_open_end(struct wire_end *end, struct cluster_node *node, bool dialling);
/* Puts an act on the agenda, which must end with wire_release. */
void wire_after(struct wire_end *end, uint64_t delay_us, void (*act)(void *end, uint64_t number), uint64_t number);
void wire_release(struct wire *wire);
void wire_end_attempt(struct wire_end *end);
/* Closes the end and, if cause is not NULL, tells its core. */
void wire_close_end(struct wire_end *end, enum alder_status status, const char *cause);
/* The node's end of a link to the other that is up, or NULL. */
struct wire_end *wire_find_end(struct cluster_node *node, const struct cluster_node *other);
void wire_count(struct cluster_node *sender, uint64_t bytes, uint64_t segments);
/* Loses what is on its way along the wire, both ways. */
void wire_empty(struct wire *wire);
void wire_free(struct wire *wire);

#endif
