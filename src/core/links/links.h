/* The node's links, at most one to each other node: which there are, and telling the dead from the
 * live. No call here tells another module anything, so all can be made from within callbacks. */
#ifndef ALDER_CORE_LINKS_LINKS_H
#define ALDER_CORE_LINKS_LINKS_H

#include "core/circuits/circuits.h"
#include "core/links/ways.h"
#include "core/links/wire.h"

/* What a node says about dialling it. The values are those of the wire. */
enum reach { REACH_NONE, REACH_PERHAPS, REACH_ROUTES };

enum { LINK_LANE_COUNT = REPLICA_CIRCUITS + 1 };

/* A link on its way to a better connection. See move.h. */
struct move {
    struct connection *from;    /* NULL once that has ended. */
    uint8_t name[WIRE_ID_SIZE]; /* The hash of the new connection's handshake. */
    struct moving_lane {
        bool marked;        /* The other end's marker has come. */
        bool echoed;        /* It has echoed ours. */
        struct buffer held; /* Messages for when it has, each after its length. */
    } lanes[LINK_LANE_COUNT];
};

/* One of the driver's links, or a circuit. Two nodes can have several for a moment, of which their hellos choose one.
 */
struct connection {
    void *handle; /* The struct circuit, if it is relayed. */
    enum { CONNECTION_DIALLING, CONNECTION_GREETING, CONNECTION_UP, CONNECTION_LEAVING } state;
    struct move *move; /* While the link moves here, from a connection that is leaving. */
    bool offered;      /* It is greeting, and waits for such a move to end. */
    bool relayed;
    bool dialled;
    bool punched; /* It counts as a caller's at both ends. */
    bool has_id;  /* Proved, or while dialling, expected. */
    bool doomed;  /* To be closed at the next tick, when the other modules can be told. */
    struct node_id id;
    struct node_id relay;             /* If it is relayed. */
    enum address_scope relayed_scope; /* The wider of its two hops. */
    struct address address;           /* The other end, or else its relay. */
    struct address seen;              /* This end, as the other end's hello gives it. */
    struct link_binding binding;      /* Once it is up, that of the link's first connection. */
    void *origin;                     /* While dialling: the dialler's own tag, or NULL. */
    enum reach told;                  /* What our last hello said. */
    unsigned told_edition;            /* See struct greeter. */
    uint64_t opened_ms;
    uint64_t heard_ms;
    uint64_t sighted_ms; /* The last LAN beacon from its other end; 0 if there was none. */
    uint64_t spoke_ms;   /* On the control lane. */
    uint64_t used_ms;    /* For more than keeping alive a link that neither end needs. */
    uint64_t bytes_sent;
    uint64_t bytes_received;
    TAILQ_ENTRY(connection) in_opening; /* While it is dialling or greeting. */
};

/* Something that keeps links open, such as a topic. See budget.h. */
struct link_holder {
    void *owner;
    size_t count;     /* Of the links that it holds. */
    uint64_t turn_ms; /* It makes no other holder give up a link before then. */
};

enum { RACE_RELAYS_MAX = 8 };

/* The ways that have been tried to a node whose link is wanted. See core/peers/race.h. */
struct race {
    struct ways dialled;
    struct race_relay {
        struct node_id id;
        bool awaited; /* Our link to it is being opened. */
    } relays[RACE_RELAYS_MAX];
    size_t relay_count;
    size_t guess_count;     /* Of those, the ones that nobody named. */
    struct node_id greeted; /* The first relay whose circuit got to the node. */
    bool has_greeted;
    uint64_t started_ms;
    uint64_t relay_ms; /* When the last relay was tried. */
};

/* Sums over the remotes. They are kept up to date, since a hub has thousands and topics ask often. */
struct tally {
    size_t needed; /* Not those whose links are doomed, here or in the next. */
    size_t relays;
    size_t holds;
};

/* Another node, from when a link to it is wanted until that fails or ends. */
struct remote {
    struct dht_peer peer;
    struct connection *connection; /* NULL until it is up. */
    struct buffer waiting;         /* Control messages for when it is, each after its length. */
    struct race *race;             /* Until then, if more than one dial is to be tried. */
    struct ways ways;              /* By its last hello. */
    ARRAY_OF(struct link_holder *) holders;
    struct map stalled; /* The set of struct link_holder * that have found no room since the link last drained. */
    size_t pins;        /* Needs that never give way to another link. */
    bool keeper;
    struct peer_id keeper_key; /* A keeper's lasting key, proven on this link. */
    bool channel_in_use;       /* Keeps the link from idling, but not from giving way. */
    bool relays;               /* Its hello says so. */
    size_t circuits_through;   /* Ours, which it carries. */
    size_t circuits_carried;   /* Its own, which we carry. */
    struct tally tally;        /* Its part of the links'. */
};

struct links {
    const struct driver *driver;
    struct circuits *circuits;
    struct map connections;           /* Handle to struct connection *. */
    struct map remotes;               /* Node id to struct remote *. */
    TAILQ_HEAD(, connection) opening; /* Those that are dialling or greeting, oldest first. */
    struct tally tally;
    size_t held_bytes;  /* By all moves. */
    struct words words; /* Of ways to nodes, for when there is no link. */
    size_t race_count;
    uint64_t races_ms;
    size_t up_count;
    size_t doomed_count;
    uint64_t sweep_ms;
    uint64_t hasty_until_ms; /* Keep-alives are frequent until then. */
};

enum link_end {
    LINK_CLOSED, /* By either end, on purpose. */
    LINK_LOST,   /* The node could not be dialled, or fell silent. */
};

void links_init(struct links *links, const struct driver *driver, struct circuits *circuits);
/* Closes them all. */
void links_free(struct links *links);

/* The node, if a link to it is up. */
struct remote *links_find(const struct links *links, const struct node_id *id);
/* The same, also while its link is being opened. */
struct remote *links_find_remote(const struct links *links, const struct node_id *id);
struct connection *links_find_connection(const struct links *links, void *handle);
/* Whether there is a connection to the node that is up, or may come up. */
bool links_any_connection(const struct links *links, const struct node_id *id);

static inline bool remote_is_needed(const struct remote *remote)
{
    return remote->holders.count > 0 || remote->pins > 0;
}

static inline bool remote_can_relay(const struct remote *remote)
{
    return remote->relays && !remote->connection->doomed;
}

static inline bool remote_has_circuits(const struct remote *remote)
{
    return remote->circuits_through > 0 || remote->circuits_carried > 0;
}

/* Call it after a change to the remote's holders or `relays`. */
void links_recount(struct links *links, struct remote *remote);
void links_pin(struct links *links, struct remote *remote);
void links_unpin(struct links *links, struct remote *remote);

/* The most connections that there may be. */
size_t links_capacity(const struct links *links);
/* Whether this node carries circuits for the other end. */
bool links_relays_on(const struct links *links, const struct connection *connection);
/* Whether it is this end that chooses among the connections to that node. */
bool links_we_choose(const struct links *links, const struct connection *connection);
enum address_scope connection_scope(const struct connection *connection);

/* Coming and going. */

/* A connection that is dialling. NULL when memory runs out. */
struct connection *links_add_connection(struct links *links, void *handle);
/* Finds the node, or else adds it. */
struct remote *links_add_remote(struct links *links, const struct node_id *id);
/* Makes a connection that is greeting the remote's, in place of any other. */
void links_seat(struct links *links, struct remote *remote, struct connection *connection);
/* Makes the connection the node's link. Call links_send_waiting next. */
void links_establish(struct links *links, struct remote *remote, struct connection *connection);
void links_doom(struct links *links, struct connection *connection);
/* Closes the driver's link or the circuit. */
void links_close_transport(struct links *links, const struct connection *connection);
/* Removes a connection whose handle is closed. If that ends the node's link, or the last attempt at one, the node is
 * removed too and returned. The caller tells the other modules, and then frees both. */
struct remote *links_remove(struct links *links, struct connection *connection);
/* The same for a node whose dial was answered by another. */
struct remote *links_give_up(struct links *links, const struct node_id *id);
void remote_free(struct remote *remote);
void links_drop_move(struct links *links, struct connection *connection);
/* Dooms the connection whose move holds back the most, and frees that. */
void links_end_largest_move(struct links *links);
/* While a remote has a race, it stays though no connection to it is left. */
void links_end_race(struct links *links, struct remote *remote);
/* Something has happened that a race may be waiting for. */
void links_stir_races(struct links *links);
/* Clears the tag of the dials that carry it. */
void links_forget_origin(struct links *links, const void *origin);
/* Before a holder is freed. It must have released its links. */
void links_forget_holder(struct links *links, struct link_holder *holder);

/* Upkeep. */

/* Whether it is time to check every connection. If so, the next sweep is planned. */
bool links_begin_sweep(struct links *links);
/* Whether this end needs the link. */
bool links_is_wanted(const struct links *links, const struct connection *connection);
/* Whether a link that neither end needs has gone unused for long enough to be closed. */
bool links_is_idle(const struct links *links, const struct connection *connection);
bool links_is_silent(const struct links *links, const struct connection *connection);
/* Whether it fell silent at its first pause, as it does behind a router that forgets connections within seconds. */
bool links_was_cut_young(const struct links *links, const struct connection *connection);
/* For a while, sends keep-alives often enough for such a router. */
void links_hasten_keep_alives(struct links *links);
bool links_are_hasty(const struct links *links);
uint64_t links_deadline_ms(const struct links *links);

#endif
