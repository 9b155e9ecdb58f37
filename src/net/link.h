/* The state that the net, its links and its dials share. Private to this folder. */
#ifndef ALDER_NET_LINK_H
#define ALDER_NET_LINK_H

#include <sys/queue.h>

#include "net/net.h"
#include "net/pace.h"

enum { NET_LISTENERS_MAX = 8 };

struct dial;
TAILQ_HEAD(link_list, link);

struct link {
    struct net *net;
    enum { LINK_DIALLING, LINK_SHAKING, LINK_UP, LINK_CLOSED } stage;
    struct link_peer peer;
    struct dial *dial;      /* Until a dialled link is up. */
    struct dial *races_for; /* If this link is one address of a dial. The handler never hears of it. */
    uv_tcp_t *socket;       /* Its `data` is this link, and NULL once the link lets go of it. */
    struct channel channel;
    bool writing; /* libuv holds bytes that the socket would not take. */
    bool owes_drained[NET_LANE_COUNT];
    size_t partial_bytes;
    uint64_t partial_since_ms;
    uint64_t deadline_ms; /* Not 0 while it is in net->opening. */
    bool due;             /* It is in net->due. */
    bool waiting;         /* It is in net->waiting. */
    struct pace pace;
    TAILQ_ENTRY(link) in_all, in_opening, in_due, in_waiting;
};

struct net {
    uv_loop_t *loop;
    struct net_options options;
    struct noise_keypair node_key;
    uv_tcp_t *listeners[NET_LISTENERS_MAX];
    size_t listener_count;
    uv_idle_t turn; /* Active while links are due or closed, or wait for turns. */
    uv_timer_t timer;
    uv_timer_t accept_timer;
    uv_timer_t rest_timer;
    int handles_open;
    struct link_list all;
    struct link_list opening; /* Not up yet, by deadline. */
    struct link_list due;     /* With a dial to start or bytes to write. */
    struct link_list waiting; /* Not read until other links have had their share. */
    struct link_list closed;  /* Freed on the next turn, so that no callback loses the link under its feet. */
    size_t accepted_count;
    size_t half_open_count;
    size_t partial_bytes;
    bool paused;
    bool sigpipe_blocked;
    struct net_counters counters;
    /* Shared by all links. Control waits behind no more than one write. */
    uint8_t read_space[256 << 10];
    uint8_t write_space[2 * CHANNEL_FRAME_MAX];
};

/* net.c */
void net_request_turn(struct net *net);
/* Gives the link handshake_ms from now, or takes its deadline away. */
void net_set_deadline(struct link *link, bool running);
/* The link has used up its slice of time. */
void net_give_way(struct link *link);
size_t net_descriptor_limit(void);
/* A TCP handle with no descriptor yet, or NULL; and its end. */
uv_tcp_t *net_socket_new(struct net *net, void *owner);
void net_socket_close(uv_tcp_t *socket);

/* listen.c */
void net_stop_listening(struct net *net);

/* link.c */
struct link *link_new(struct net *net, bool dialled);
void link_make_due(struct link *link);
/* The socket is connected: starts the handshake. */
void link_start(struct link *link);
void link_flush(struct link *link);
/* Reads the socket unless the link is up and either waits or the net is paused. */
void link_update_reading(struct link *link);
/* Closes the link and tells the handler. */
void link_give_up(struct link *link, enum alder_status status, const char *cause);
/* The same, but a dial that has another address goes on with that. */
void link_fail(struct link *link, enum alder_status status, const char *cause);
/* Lets go of the socket and all that was said on it. */
void link_disconnect(struct link *link);

/* dial.c */
void dial_start(struct dial *dial);
/* Ends the race that the link is in, and gives the link that its socket now belongs to. */
struct link *dial_take_winner(struct link *winner);
/* For a link that is in a race, or has its winner's socket. */
void dial_attempt_failed(struct link *failed, enum alder_status status, const char *cause);
const char *dial_name(const struct dial *dial);
/* Accepts NULL. */
void dial_free(struct dial *dial);

#endif
