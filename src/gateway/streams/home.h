/* The side of the node where a stream lives: other nodes' senders and receivers, and handing the stream over. */
#ifndef ALDER_GATEWAY_STREAMS_HOME_H
#define ALDER_GATEWAY_STREAMS_HOME_H

#include "gateway/streams/courier.h"
#include "gateway/streams/queue.h"

struct home {
    struct hub *hub;
    struct courier *courier;
    struct queues *queues;
    struct map guests; /* A ticket to its struct guest *. */
    /* The tickets of the batches that were taken here: the latest, and the generation before. */
    struct map adopted, adopted_before;
    bool misplaced; /* Some streams here should live elsewhere. */
    bool alone;     /* This node is leaving, and no other takes streams. */
};

void home_init(struct home *home, struct hub *hub, struct courier *courier, struct queues *queues);
void home_free(struct home *home);
void home_serve(struct home *home, const struct letter *letter, uint64_t reply_to);
/* Sends away the streams that should live elsewhere. */
void home_rebalance(struct home *home);
/* Ends the waits that their nodes should have cancelled by now, and tries again to move misplaced streams. */
void home_tick(struct home *home);

#endif
