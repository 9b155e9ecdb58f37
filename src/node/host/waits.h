/* Calls that wait for other nodes: until they agree with this one, or have stored what it published. */
#ifndef ALDER_NODE_HOST_WAITS_H
#define ALDER_NODE_HOST_WAITS_H

#include "node/host/connection.h"

operation waits_wait;

/* Ends a wait that nobody came back to, and returns when the connection's wait next needs a turn. */
uint64_t waits_turn(struct connection *connection);
void waits_forget(struct connection *connection);

#endif
