/* What the DHT needs of the node: links, the peers that every look-up asks, and checks on records. */
#ifndef ALDER_CORE_LOOKUP_DHT_PORT_H
#define ALDER_CORE_LOOKUP_DHT_PORT_H

#include "core/peers/book.h"

/* The context of dht_port_calls. */
struct dht_port {
    const struct verifier *verifier;
    struct links *links;
    const struct book *book;
};

extern const struct dht_host dht_port_calls;

#endif
