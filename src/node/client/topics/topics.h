/* Joining and leaving topics, and what the host knows of their other members. */
#ifndef ALDER_NODE_CLIENT_TOPICS_TOPICS_H
#define ALDER_NODE_CLIENT_TOPICS_TOPICS_H

#include "node/client/node.h"
#include "topic/rules/descriptor.h"

/* Fills in what only a running host knows: pending, only_here, stored_by, members, caught_up, caught_up_ago_ms,
 * sync_done and sync_total. If *current is NULL, sets it to the rules that the DHT has shown, if any; the caller
 * releases those. Changes nothing if no host runs, or it has not joined the topic. */
enum alder_status node_live_topic_info(struct alder_node *node, const struct cid *topic, struct alder_topic_info *info,
                                       struct descriptor **current, struct alder_error *err);

#endif
