/* Where each machine is, and what the router in front of an undiallable one lets through. A router admits only what
 * answers a connection from inside, takes nothing from inside to its own public address, and may forget a mapping. */
#ifndef ALDER_SIM_VIRTUAL_ROUTERS_H
#define ALDER_SIM_VIRTUAL_ROUTERS_H

#include "sim/virtual/wire.h"

enum { ROUTERS_LISTEN_PORT = 4817, ROUTERS_NODES_MAX = 1 << 20 };

/* The public address of a node or its router. Each has an IPv4 /24, from 16.0.0.0 on, in which it can move. */
struct address routers_public_address(size_t index, unsigned moves);
/* The node whose public address and router this one uses: itself, or its housemate. */
struct cluster_node *routers_home(struct cluster_node *node);
bool routers_share_lan(struct cluster_node *a, struct cluster_node *b);
/* What the machine itself has, at that port. */
struct address routers_own_address(struct cluster_node *node, uint16_t port);
uint16_t routers_pick_port(struct cluster_node *node);
/* Where a new connection from that local port seems to the target to come from. */
struct address routers_source(struct cluster_node *node, uint16_t port, const struct address *target);

/* The machine on the caller's LAN that has the IP, or the home that has it in public; or NULL. */
struct cluster_node *routers_find(struct cluster_node *caller, const struct address *target);
/* Whether what is sent to that IP of the node has to pass its router. */
bool routers_guard(const struct cluster_node *node, const struct address *target);
/* Whether either end's router drops a mapping that has been idle for so long. */
bool routers_forget(struct cluster_node *a, struct cluster_node *b, uint64_t idle_us);

#endif
