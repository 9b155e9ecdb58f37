/* Passing a channel's messages on between two nodes that are both linked to this one. */
#ifndef ALDER_CORE_SERVICES_RELAY_H
#define ALDER_CORE_SERVICES_RELAY_H

#include "core/links/links.h"

/* Takes the rest of a WIRE_RELAY for that node. */
enum alder_status relay_receive(struct links *links, struct remote *from, const struct node_id *node,
                                struct slice encoded);

#endif
