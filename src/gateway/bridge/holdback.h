/* What is published reaches a handler through the store, and what is sent does not. So a send names the event that its
 * connection last published to the address, and waits here until the handler has been given that event. */
#ifndef ALDER_GATEWAY_BRIDGE_HOLDBACK_H
#define ALDER_GATEWAY_BRIDGE_HOLDBACK_H

#include "gateway/bridge/client.h"

struct holdback;

/* An event, and where it lies in this node's live order. */
struct event_place {
    struct alder_cid cid;
    uint64_t arrival;
    uint32_t index;
};

/* Gets each frame in turn, and frees it. It may close the holdback. */
typedef void holdback_release(void *context, struct buffer *frame);

/* Counts what it holds in client->held_back. NULL if memory runs out. */
struct holdback *holdback_open(struct client *client, const char *address, holdback_release *release, void *context);
/* Takes the frame, and may release it at once. `after` is the event that must go first, or NULL. */
void holdback_add(struct holdback *holdback, const struct alder_cid *after, struct buffer *frame);
/* The handler has been given the events up to `last`; NULL says that there are no more for now. False if what
 * that released has closed the holdback. */
bool holdback_advance(struct holdback *holdback, const struct event_place *last);
/* Releases all that waits. NULL is allowed. */
void holdback_close(struct holdback *holdback);

#endif
