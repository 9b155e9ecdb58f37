/* Starts the core and the extension, and takes what they put out to the parts of the host that act on it. The core's
 * callbacks must not enter it again, so they only queue frames and set marks that the next turn acts on. */
#ifndef ALDER_NODE_HOST_PORTS_H
#define ALDER_NODE_HOST_PORTS_H

#include "node/host/operations.h"

/* After the store and the network have opened. */
enum alder_status ports_open_core(struct parts *parts, struct alder_error *err);
void ports_start_extension(struct parts *parts);
/* Tells the parts of the topics that have been opened or closed. */
void ports_take_stirred_topics(struct parts *parts);

#endif
