/* A client's `publish` frames. A run of them to one address shares a worker, a seal and a disk write. */
#ifndef ALDER_GATEWAY_BRIDGE_PUBLISHING_H
#define ALDER_GATEWAY_BRIDGE_PUBLISHING_H

#include "gateway/bridge/client.h"

struct publishing {
    struct client *client;
    struct map last; /* The recent event to each address. */
};

void publishing_init(struct publishing *publishing, struct client *client);
/* Takes the first frame of the inbox, and as many like it as follow. The client is busy until they are stored. */
enum alder_status publishing_start(struct publishing *publishing, struct alder_error *err);
/* The event that the client last published to the address, if it may still be on its way to a handler; or NULL. */
const struct alder_cid *publishing_last(const struct publishing *publishing, const char *address);
/* Forgets the events that have had their time. */
void publishing_tick(struct publishing *publishing);

#endif
