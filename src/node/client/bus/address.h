/* From the ways in which an address of send and reply can be written to its one spelling. */
#ifndef ALDER_NODE_CLIENT_BUS_ADDRESS_H
#define ALDER_NODE_CLIENT_BUS_ADDRESS_H

#include "alder.h"
#include "event/keys.h"
#include "node/control/envelope.h"

struct bus_address {
    char text[BUS_ADDRESS_SIZE_MAX + 1];
    struct peer_id owner; /* None for a bare one. */
};

/* As alder_address_resolve. */
enum alder_status bus_address_resolve(struct bus_address *out, struct alder_node *node, const char *typed,
                                      struct alder_error *err);

#endif
