/* Deleting a topic. It leaves the catalogue at once, and its number goes on a list that later steps work off. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_PURGE_H
#define ALDER_TOPIC_HISTORY_RETENTION_PURGE_H

#include "topic/history/graph/node.h"

/* Takes a topic, which must not be open, out of the catalogue at once. ALDER_NOT_FOUND. history_sweep frees its
 * records, those that start with its number in STORE_REQUESTS, STORE_REQUEST_STATES and STORE_REPLICAS among them. */
enum alder_status history_purge(struct history_node *node, const struct cid *topic, struct alder_error *err);
/* A bounded step; ALDER_END when nothing is left. Repeat it to the end after a purge, a start and a failed commit. */
enum alder_status history_sweep(struct history_node *node, struct alder_error *err);
bool history_has_sweeping(struct history_node *node);

#endif
