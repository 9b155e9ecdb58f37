/* The routes about the node itself, its names and its peers. */
#ifndef ALDER_GATEWAY_API_NODE_H
#define ALDER_GATEWAY_API_NODE_H

#include "gateway/http/request.h"

route_work route_node_me, route_node_status, route_node_health;
route_action route_node_add_contact, route_node_add_peer;

#endif
