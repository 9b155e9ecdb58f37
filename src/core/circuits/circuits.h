/* This node's ends of circuits. A circuit is a stream of bytes that a relay carries, with a tunnel inside, so to the
 * links it is what a driver's handle is. Its bytes are framed only when the relay has given credit and the link to the
 * relay has room, so inside it control still overtakes bulk. */
#ifndef ALDER_CORE_CIRCUITS_CIRCUITS_H
#define ALDER_CORE_CIRCUITS_CIRCUITS_H

#include <sys/queue.h>

#include "base/map.h"
#include "base/timers.h"
#include "core/circuits/message.h"
#include "core/driver.h"

struct circuit;
TAILQ_HEAD(circuit_list, circuit);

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

/* As a driver's inputs to the core. Each may make any call that takes no sink. */
struct circuits_sink {
    void *context;
    void (*up)(void *context, struct circuit *circuit, const struct circuit_peer *peer);
    void (*heard)(void *context, struct circuit *circuit); /* An authentic frame came, if only part of a message. */
    void (*message)(void *context, struct circuit *circuit, struct slice message);
    void (*drained)(void *context, struct circuit *circuit);
    void (*down)(void *context, struct circuit *circuit, const struct alder_error *cause);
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
/* Sends what there is credit for, however full the links are. For a node that is about to close them. */
void circuits_flush(struct circuits *circuits);
/* Tells nobody. */
void circuits_free(struct circuits *circuits);

/* Asks a relay, to which a direct link is up, for the target. Ends in `up` or `down`. NULL when memory runs out. */
struct circuit *circuits_open(struct circuits *circuits, const struct node_id *relay, const struct node_id *target);
/* These three are as core_port's. */
bool circuit_send(struct circuit *circuit, enum replica_lane lane, const struct slice *parts, size_t part_count);
bool circuit_has_room(struct circuit *circuit, enum replica_lane lane);
void circuit_close(struct circuit *circuit);

/* Takes a relay's message. It fails only if the relay is at fault: what the other end does costs the circuit alone. */
enum alder_status circuits_receive(struct circuits *circuits, const struct node_id *relay,
                                   const struct circuit_message *message, const struct circuits_sink *sink);
/* The link to a node has room again, or has ended. */
void circuits_on_drained(struct circuits *circuits, const struct node_id *relay);
void circuits_on_down(struct circuits *circuits, const struct node_id *relay);
void circuits_tick(struct circuits *circuits, const struct circuits_sink *sink);
uint64_t circuits_deadline_ms(const struct circuits *circuits);
/* Whether bytes wait for credit or room. */
bool circuits_are_sending(const struct circuits *circuits);

#endif
