/* Opening and ending wires: addresses, dials and handshakes, and the faults that cut a link. */
#ifndef ALDER_SIM_VIRTUAL_DIALLING_H
#define ALDER_SIM_VIRTUAL_DIALLING_H

#include "sim/virtual/wire.h"

enum { DIALLING_PORT = 4817, DIALLING_MOVE_BITS = 4, DIALLING_NODES_MAX = 1 << (24 - DIALLING_MOVE_BITS) };

/* 10.0.0.0, plus the node's index, plus in the lowest bits how often it has moved. */
struct address dialling_address(size_t index, unsigned moves);
/* core_port's dial and close, whose context is the node. */
void *dialling_dial(void *context, const char *host, const struct address *address);
void dialling_close(void *context, void *link);
/* Closes all of a node's links behind its core's back. */
void dialling_drop_all(struct cluster_node *node, bool peers_hear);
/* Ends a link that is up, and loses what was on it. */
void dialling_reset(struct wire_end *end);

#endif
