/* The bytes of this node's circuits, in and out. They are framed only when the relay has given credit and the link to
 * the relay has room, so inside a circuit control still overtakes bulk. */
#ifndef ALDER_CORE_CIRCUITS_TRAFFIC_H
#define ALDER_CORE_CIRCUITS_TRAFFIC_H

#include "core/circuits/circuits.h"

/* As a driver's inputs to the core. Each may make any call of circuits.h. */
struct circuits_sink {
    void *context;
    void (*up)(void *context, struct circuit *circuit, const struct circuit_peer *peer);
    void (*heard)(void *context, struct circuit *circuit); /* An authentic frame came, if only part of a message. */
    void (*message)(void *context, struct circuit *circuit, struct slice message);
    void (*drained)(void *context, struct circuit *circuit);
    void (*down)(void *context, struct circuit *circuit, const struct alder_error *cause);
};

/* Takes a relay's message. It fails only if the relay is at fault: what the other end does costs the circuit alone. */
enum alder_status traffic_receive(struct circuits *circuits, const struct node_id *relay,
                                  const struct circuit_message *message, const struct circuits_sink *sink);
void traffic_tick(struct circuits *circuits, const struct circuits_sink *sink);
uint64_t traffic_deadline_ms(const struct circuits *circuits);
/* Sends what there is credit for, however full the links are, and ends every circuit. For a node that is stopping. */
void traffic_flush(struct circuits *circuits);

#endif
