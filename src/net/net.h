/* Encrypted TCP links that carry whole messages, on a libuv loop. Every call and callback is on the loop's thread,
 * where the net blocks SIGPIPE. No callback runs inside one of these calls, and a callback may make any but net_close.
 */
#ifndef ALDER_NET_NET_H
#define ALDER_NET_NET_H

#include <stdatomic.h>
#include <uv.h>

#include "core/punching.h"
#include "net/endpoint.h"
#include "net/interfaces.h"
#include "tunnel/tunnel.h"

struct net;
struct link;

struct link_peer {
    uint8_t key[NET_KEY_SIZE]; /* Its node key, proved by the handshake. It is our own if we dialled ourselves. */
    struct address address;    /* The other end of the connection. */
    bool dialled;              /* We began the handshake: we dialled, or had that role in a punch. */
    uint8_t handshake_hash[NOISE_KEY_SIZE]; /* The same at both ends, and on no other link. */
};

struct net_handler {
    void *context;
    /* An accepted link is first heard of here. */
    void (*up)(void *context, struct link *link, const struct link_peer *peer);
    /* The message is borrowed for this call. Returns whether it made far more work than it is worth, so that the link
     * may be read less often: see pace.h. */
    bool (*message)(void *context, struct link *link, struct slice message);
    /* The lane had no room, and has again. */
    void (*drained)(void *context, struct link *link, enum net_lane lane);
    /* A dial failed or a link ended, other than by link_close or net_close; the link is closed already.
     * The cause names the peer. Its status is ALDER_END for an orderly close by the peer, ALDER_REJECTED when the
     * network keys differ, and ALDER_MALFORMED or ALDER_LIMIT when the peer broke the protocol. */
    void (*down)(void *context, struct link *link, const struct alder_error *cause);
    /* Optional: a caller was turned away before its link came up, or could not be accepted. ALDER_BUSY means that
     * this node is short of room, which its operator should hear. */
    void (*refused)(void *context, const struct alder_error *cause);
    /* Optional: net_addresses has changed. The links that used an address which has gone are down already. */
    void (*readdressed)(void *context);
};

/* A limit of 0 takes its default. */
struct net_options {
    uint8_t secret_key[NET_KEY_SIZE];  /* The X25519 node key. */
    uint8_t network_key[NET_KEY_SIZE]; /* Zeros for the open network. */
    uint64_t handshake_ms;             /* For each address tried, or from accepting, until the link is up: 10 s. */
    size_t half_open_max;              /* Accepted links not yet up: 64. One more ends the oldest. */
    size_t accepted_max;               /* Accepted links in all: half the process's descriptors. */
    size_t partial_bytes_max;          /* Of unfinished messages on all links: 64 MiB. More ends the worst hoarder. */
    size_t backlog_bytes_max;          /* The same for tunnel_backlog_bytes. More ends the link that has the most. */
    const atomic_bool *stopping;       /* Optional: set it and wake the loop, to end the wait in net_listen. */
    struct net_handler handler;
};

/* Bytes as TCP carried them. */
struct net_counters {
    uint64_t bytes_sent;
    uint64_t bytes_received;
};

enum alder_status net_open(struct net **out, uv_loop_t *loop, const struct net_options *options,
                           struct alder_error *err);
/* Closes every link as link_close does, and ends all callbacks. The memory goes as the loop runs on. Accepts NULL. */
void net_close(struct net *net);
/* Port 0 picks one; *bound is the result. "::" takes IPv4 too. It listens on every address of a host name, and
 * runs the loop while that is looked up. ALDER_BUSY if the port is taken, and then it may be called again. */
enum alder_status net_listen(struct net *net, const struct endpoint *endpoint, struct address *bound,
                             struct alder_error *err);
/* Ends in `up` or `down`. A host name is resolved afresh, and its addresses are raced. NULL if memory ran out. */
struct link *net_dial(struct net *net, const struct endpoint *endpoint);
/* As core_port's punch_open and punch_dial. */
struct link *net_punch(struct net *net, struct link *via, const struct punch_terms *terms, struct punch_place *place);
void link_punch_dial(struct link *link, const struct address *target);
/* This machine's addresses. The pointer lasts as long as the net, and what it points to is kept current. */
const interface_addresses *net_addresses(const struct net *net);
/* Stops or resumes reading on all links that are up, and those to come. Messages in the read that is being
 * delivered (at most 256 KiB) still arrive. */
void net_pause(struct net *net, bool paused);
/* Writes now what the loop's next turn would. It can call the handler, so never call it from there. */
void net_flush(struct net *net);
struct net_counters net_counters(const struct net *net);

/* Copies one message, given in parts, into the lane of a link that is up. All that one loop turn queues leaves
 * together, before the loop next sleeps. ALDER_LIMIT past NET_MESSAGE_MAX and ALDER_BUSY past NET_QUEUE_MAX; after
 * any failure the message is not sent and the link goes on. */
enum alder_status link_send(struct link *link, enum net_lane lane, const struct slice *parts, size_t part_count,
                            struct alder_error *err);
/* False while so much waits in the lane that a `drained` call is owed. */
bool link_has_room(const struct link *link, enum net_lane lane);
/* Writes what the socket takes at once, drops the rest, and forgets the link. Also cancels a dial. */
void link_close(struct link *link);

#endif
