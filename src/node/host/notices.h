/* What the node's operator should hear. Every attached process is told. */
#ifndef ALDER_NODE_HOST_NOTICES_H
#define ALDER_NODE_HOST_NOTICES_H

#include "core/core.h"
#include "node/host/connection.h"

operation notices_hear;

/* For the core's port too: it only queues. topic can be NULL. */
void notices_add(void *context, enum core_notice kind, const struct cid *topic, const char *text);
/* Keeps them while nobody listens, as when the host has just started. */
void notices_send(struct host *host);

#endif
