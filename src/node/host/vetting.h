/* Puts requests to publish before the approver that covers their topic. */
#ifndef ALDER_NODE_HOST_VETTING_H
#define ALDER_NODE_HOST_VETTING_H

#include "node/host/connection.h"

operation vetting_start, vetting_verdict;

/* Before the core's first tick, which could seal requests that the store holds. */
enum alder_status vetting_open(struct host *host, struct alder_error *err);
/* After one topic, or any number, may have been opened or closed. */
void vetting_apply(struct host *host, const struct cid *topic);
void vetting_refresh(struct host *host);

/* For the core's port. */
void vetting_ask(void *context, const struct cid *topic, const struct cid *id, struct slice request);

void vetting_forget(struct connection *connection);

#endif
