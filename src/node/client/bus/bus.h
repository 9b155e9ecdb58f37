/* The inside of an alder_bus: bus.c opens it and sends, and inbox.c receives. */
#ifndef ALDER_NODE_CLIENT_BUS_BUS_H
#define ALDER_NODE_CLIENT_BUS_BUS_H

#include "node/client/bus/exchanges.h"
#include "node/client/content.h"
#include "node/client/node.h"

struct bus_handler {
    char *address;
    struct peer_id owner;
    uint64_t tag;
    bool knows_providers;
    struct buffer providers; /* Their node ids. */
};

struct alder_bus {
    struct alder_node *node;
    struct conduit conduit;
    struct node_id self; /* This node, as of the last PROVIDERS. */
    struct random random;
    ARRAY_OF(struct bus_handler) handlers;
    struct exchanges sent, received;
    bool host_has_changed;           /* The sends that wait for a reply have yet to be failed for it. */
    struct buffer headers, envelope; /* Of the message being sent. */

    /* The message that is lent, and what it points to besides the conduit's frame. */
    struct alder_bus_message message;
    struct alder_peer sender;
    struct lent_texts texts;
};

/* NULL if there is none. */
struct bus_handler *bus_find_handler(struct alder_bus *bus, struct slice address, uint64_t tag);
/* Fails the sends that an earlier host took, once there is a new one. False while there is none. */
bool bus_is_connected(struct alder_bus *bus);

#endif
