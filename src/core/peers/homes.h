/* The relays that a node which cannot be dialled stays linked to, and names in its hellos, so that others can reach it.
 * It prefers links that it needs anyway: those cost nothing, and spread such nodes over many relays. */
#ifndef ALDER_CORE_PEERS_HOMES_H
#define ALDER_CORE_PEERS_HOMES_H

#include "core/links/hello.h"
#include "dht/dht.h"

enum { HOMES_WANTED = 2 };

struct homes {
    struct greeter *greeter;
    struct dht *dht;
    struct remote *chosen[HOMES_WANTED]; /* Each is pinned, or NULL. */
    uint64_t swap_ms;                    /* No home is given up for a better one until then. */
    uint64_t dial_ms;
    unsigned dials; /* Since there were last enough. */
};

/* After a link has come up, and at each sweep of the links. */
void homes_review(struct homes *homes);
/* The remote has left the links. */
void homes_on_down(struct homes *homes, const struct remote *remote);

#endif
