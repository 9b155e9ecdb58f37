/* What the DHT needs of the node: links, the peers that every look-up asks, and checks on records. */
#ifndef ALDER_CORE_LOOKUP_DHT_PORT_H
#define ALDER_CORE_LOOKUP_DHT_PORT_H

#include "core/peers/book.h"

/* Their context is the struct book. */
extern const struct dht_host dht_port_calls;

#endif
