/* Descriptors that alder_interrupt makes readable for good, for the epoll sets of a node's handles. One descriptor
 * cannot serve them all: Linux limits the paths from a file through nested epoll sets, to 500, 100 or 50 as the nesting
 * deepens, and past that the application could not add a handle to its event loop. */
#ifndef ALDER_NODE_CLIENT_BELLS_H
#define ALDER_NODE_CLIENT_BELLS_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

struct bell {
    int fd;
    unsigned listeners;
    struct bell *next;
};

/* Zeroed is empty. The list only grows, so that a signal handler can walk it. */
struct bells {
    _Atomic(struct bell *) first;
    atomic_bool rung;
};

/* Adds a listener to a bell that has room. The caller makes these two calls under one lock. */
enum alder_status bells_listen(struct bells *bells, struct bell **out, struct alder_error *err);
void bell_leave(struct bell *bell);
/* Safe in a signal handler. Bells that are made later ring too. */
void bells_ring(struct bells *bells);
void bells_free(struct bells *bells);

#endif
