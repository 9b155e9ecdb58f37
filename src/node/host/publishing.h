/* Hands a publisher's messages to its topic's replica, and their results back. A replica whose queue is full stalls
 * the connection, so the socket fills, and then the publisher's own window. */
#ifndef ALDER_NODE_HOST_PUBLISHING_H
#define ALDER_NODE_HOST_PUBLISHING_H

#include "node/host/connection.h"

struct replica_result;

operation publishing_open, publishing_publish, publishing_flush;

/* For the core's port. */
void publishing_result(void *context, const struct cid *topic, const struct replica_result *result);

void publishing_send_results(struct connection *connection);
/* Cuts every publisher's lingering short. */
void publishing_flush_all(struct host *host);
void publishing_forget(struct connection *connection);

#endif
