/* A carrier is one TCP connection with its tunnel. The dial or the acceptor that made it owns it until its handshake
 * is over, and then a link does. The carriers of a net form a pool, which shares out the loop's time and memory. */
#ifndef ALDER_NET_CARRIER_H
#define ALDER_NET_CARRIER_H

#include <sys/queue.h>
#include <uv.h>

#include "net/endpoint.h"
#include "net/pace.h"
#include "tunnel/tunnel.h"

struct carrier;
TAILQ_HEAD(carrier_list, carrier);

/* Each finds its context in carrier->owner, and may close the carrier. */
struct carrier_handler {
    void (*answered)(struct carrier *carrier); /* Optional: bytes of the handshake have come. */
    void (*up)(struct carrier *carrier);
    bool (*message)(struct carrier *carrier, struct slice message); /* True if the message was wasteful. */
    void (*drained)(struct carrier *carrier, enum net_lane lane);
    void (*down)(struct carrier *carrier, enum alder_status status, const char *cause); /* It is closed already. */
};

struct carrier {
    struct carrier_pool *pool;
    const struct carrier_handler *handler;
    void *owner;
    enum { CARRIER_CONNECTING, CARRIER_SHAKING, CARRIER_UP, CARRIER_CLOSED } stage;
    bool dialled;
    bool connected;
    struct address address; /* The other end. */
    uv_tcp_t socket;
    uv_connect_t connecting;
    struct tunnel tunnel;
    bool writing; /* libuv holds bytes that the socket would not take. */
    bool owes_drained[NET_LANE_COUNT];
    size_t partial_bytes;
    uint64_t partial_since_ms;
    size_t backlog_bytes;
    uint64_t deadline_ms;
    bool due, waiting; /* It is in the pool's list of that name. */
    struct pace pace;
    TAILQ_ENTRY(carrier) in_stage, in_due, in_waiting;
};

struct carrier_pool {
    /* Set by the caller. */
    struct noise_keypair node_key;
    uint8_t network_key[NET_KEY_SIZE];
    uint64_t handshake_ms;
    size_t half_open_max, accepted_max, partial_bytes_max, backlog_bytes_max;

    uv_idle_t turn;   /* Active while carriers are due, or wait for turns. */
    uv_timer_t alarm; /* Starts a turn when a handshake is overdue, or a rest is over. */
    int handles_open;
    struct carrier_list opening; /* Not up yet, oldest first. */
    struct carrier_list up;
    struct carrier_list due;     /* With bytes to write. */
    struct carrier_list waiting; /* Not read until others have had their share. */
    size_t accepted_count, half_open_count;
    size_t partial_bytes, backlog_bytes;
    bool paused, sigpipe_blocked;
    uint64_t bytes_sent, bytes_received;
    /* Control waits behind no more than one write. */
    uint8_t read_space[256 << 10];
    uint8_t write_space[2 * TUNNEL_FRAME_MAX];
};

/* NULL if memory ran out. */
struct carrier_pool *carrier_pool_new(uv_loop_t *loop);
/* Closes every carrier. The memory goes as the loop runs on. */
void carrier_pool_close(struct carrier_pool *pool);
void carrier_pool_flush(struct carrier_pool *pool);
void carrier_pool_pause(struct carrier_pool *pool, bool paused);
/* Fails every carrier that has this IP at its own end. */
void carrier_pool_lose_address(struct carrier_pool *pool, const struct address *gone);

/* The caller connects its socket and then starts it. It has handshake_ms from now to come up. NULL without memory. */
struct carrier *carrier_new(struct carrier_pool *pool, bool dialled, const struct carrier_handler *handler,
                            void *owner);
void carrier_start(struct carrier *carrier);
/* As link_send. */
enum alder_status carrier_send(struct carrier *carrier, enum net_lane lane, const struct slice *parts,
                               size_t part_count, struct alder_error *err);
/* Writes what the socket takes at once, and drops the rest. The memory lasts for this loop turn. Accepts NULL. */
void carrier_close(struct carrier *carrier);
/* Closes it, and tells its handler. */
void carrier_fail(struct carrier *carrier, enum alder_status status, const char *cause);

#endif
