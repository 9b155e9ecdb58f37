/* Opening and ending wires: dials and handshakes, and the faults that cut a link. */
#ifndef ALDER_SIM_VIRTUAL_DIALLING_H
#define ALDER_SIM_VIRTUAL_DIALLING_H

#include "sim/virtual/wire.h"

/* core_port's dial and close, whose context is the node. */
void *dialling_dial(void *context, const char *host, const struct address *address);
void dialling_close(void *context, void *link);
/* Has two attempts, whose connection has just been made, shake hands. */
void dialling_join(struct wire *wire);
/* Closes all of a node's links behind its core's back. */
void dialling_drop_all(struct cluster_node *node, bool peers_hear);
/* Ends a link that is up, and loses what was on it. */
void dialling_reset(struct wire_end *end);

#endif
