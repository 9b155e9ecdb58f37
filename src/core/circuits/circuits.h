/* This node's ends of circuits. A circuit is a stream of bytes that a relay carries, with a tunnel inside, so to the
 * links it is what a driver's handle is. This module makes and ends circuits, and bounds what they hold; traffic.h
 * moves their bytes. */
#ifndef ALDER_CORE_CIRCUITS_CIRCUITS_H
#define ALDER_CORE_CIRCUITS_CIRCUITS_H

#include <sys/queue.h>

#include "base/map.h"
#include "base/timers.h"
#include "core/circuits/message.h"
#include "core/circuits/meter.h"
#include "core/driver.h"

TAILQ_HEAD(circuit_list, circuit);

/* A linked node through which there have been circuits. */
struct via {
    struct node_id id;
    struct map circuits;         /* Number to struct circuit *. */
    struct circuit_list stalled; /* Waiting for room on the link. */
    size_t calling_count;
    uint64_t next_number;
};

struct circuit {
    struct circuits *all;
    struct via *via; /* NULL once it has ended. It is then freed at the next tick. */
    uint64_t number;
    struct node_id target; /* If this node opened it. */
    enum address_scope far_scope;
    bool calling;  /* Counted among the callers whose handshakes are not over. */
    bool has_user; /* The sink knows of it, and has not closed it. */
    bool owes_drained[NET_LANE_COUNT];
    enum alder_status status; /* Why it ended. */
    const char *cause;
    uint64_t credit;
    struct meter sent;
    size_t held;
    uint64_t held_since_ms;
    struct timer timer;            /* The end of its handshake or its lingering, or else a review of its credit. */
    struct circuit_list *waits_in; /* `due`, `stalled` or NULL. */
    TAILQ_ENTRY(circuit) in_all, in_turn;
    struct tunnel tunnel;
};

/* What a circuit's handshake has shown. */
struct circuit_peer {
    struct node_id id;
    struct node_id relay;
    enum address_scope far_scope; /* Of the relay's link to the node, as the relay says. */
    struct link_binding binding;
};

/* The link to a relay, which is up. No call may enter the circuits. */
struct circuits_port {
    void (*send)(void *context, const struct node_id *relay, const struct circuit_message *message);
    bool (*has_room)(void *context, const struct node_id *relay);
    void (*set_count)(void *context, const struct node_id *relay, size_t circuits);
};

struct circuits {
    const struct driver *driver;
    const struct circuits_port *port;
    void *context;
    size_t held_max;         /* Of queues and unfinished messages. More ends the worst hoarder. */
    struct map relays;       /* Node id to struct via *. */
    struct circuit_list all; /* Oldest first. */
    struct circuit_list due; /* With something to do at the next tick. */
    struct timers timers;
    size_t calling_count; /* Callers whose handshakes are not over. */
    size_t held;
    struct buffer scratch;
};

void circuits_init(struct circuits *circuits, const struct driver *driver, const struct circuits_port *port,
                   void *context);
/* Tells nobody. */
void circuits_free(struct circuits *circuits);

/* Asks a relay, to which a direct link is up, for the target. Ends in `up` or `down`. NULL when memory runs out. */
struct circuit *circuits_open(struct circuits *circuits, const struct node_id *relay, const struct node_id *target);
/* These three are as core_port's. */
bool circuit_send(struct circuit *circuit, enum replica_lane lane, const struct slice *parts, size_t part_count);
bool circuit_has_room(struct circuit *circuit, enum replica_lane lane);
void circuit_close(struct circuit *circuit);

/* The link to a node has room again, or has ended. */
void circuits_on_drained(struct circuits *circuits, const struct node_id *relay);
void circuits_on_down(struct circuits *circuits, const struct node_id *relay);
/* Whether bytes wait for credit or room. */
bool circuits_are_sending(const struct circuits *circuits);

/* For traffic.c. */

static inline uint64_t circuit_now_ms(const struct circuit *circuit)
{
    return circuit->all->driver->now.steady_ms;
}

static inline bool circuit_is_up(const struct circuit *circuit)
{
    return circuit->tunnel.stage == TUNNEL_UP;
}

/* Takes on a caller, or else refuses it and gives NULL. */
struct circuit *circuits_take_call(struct circuits *all, const struct node_id *relay, uint64_t number);
void circuit_stop_calling(struct circuit *circuit);
/* Moves it to the back of the list, or with NULL out of any. */
void circuit_wait_in(struct circuit *circuit, struct circuit_list *list);
void circuit_make_due(struct circuit *circuit);
void circuit_tell_relay(struct circuit *circuit, enum circuit_kind kind, uint64_t value, struct slice bytes);
/* After its tunnel has taken or given bytes. It may end any circuit. */
void circuit_count_held(struct circuit *circuit);
/* Parts it from its relay, which knows already. Its user hears of that at the next tick. The cause is static text. */
void circuit_detach(struct circuit *circuit, enum alder_status status, const char *cause);
/* The same, after telling the relay. Does nothing to one that has ended. */
void circuit_end(struct circuit *circuit, enum alder_status status, const char *cause);
void circuit_free(struct circuit *circuit);

#endif
