/* News for subscriptions. A connection that does not read holds at most one mark for each topic that it follows, and
 * loses only ephemeral events. */
#ifndef ALDER_NODE_HOST_FEEDS_H
#define ALDER_NODE_HOST_FEEDS_H

#include "core/core.h"
#include "node/host/connection.h"

operation feeds_follow, feeds_observe, feeds_watch, feeds_hear_marked;

/* For the core's port. */
void feeds_stored(void *context, const struct cid *topic);
void feeds_progress(void *context, const struct cid *topic);
void feeds_ephemeral(void *context, const struct cid *topic, struct slice packed);

void feeds_topics_changed(struct host *host);

void feeds_init(struct connection *connection);
bool feeds_has_news(const struct connection *connection);
/* Does nothing while earlier frames wait for room in the socket. */
void feeds_send_news(struct connection *connection);
void feeds_forget(struct connection *connection);

#endif
