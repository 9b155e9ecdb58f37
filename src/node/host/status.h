/* The operations that report on the node and on its topics. */
#ifndef ALDER_NODE_HOST_STATUS_H
#define ALDER_NODE_HOST_STATUS_H

#include "node/host/network.h"

enum alder_status status_of_node(const struct network *network, struct caller *caller, struct alder_error *err);
enum alder_status status_of_topic(struct engine *engine, struct caller *caller, const struct control_message *message,
                                  struct alder_error *err);

#endif
