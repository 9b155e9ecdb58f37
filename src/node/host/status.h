/* Where the node and its topics stand. */
#ifndef ALDER_NODE_HOST_STATUS_H
#define ALDER_NODE_HOST_STATUS_H

#include "node/host/connection.h"

operation status_of_node, status_of_topic;

#endif
