/* A client's handlers. Each is a subscription for what is published, and a handler on the bus for what is sent. */
#ifndef ALDER_GATEWAY_BRIDGE_HANDLERS_H
#define ALDER_GATEWAY_BRIDGE_HANDLERS_H

#include "gateway/bridge/sending.h"

/* The handlers of all clients, by the tag that the bus knows them by. */
struct handler_tags {
    struct map handlers;
    uint64_t last;
};

struct handlers {
    struct client *client;
    struct sending *sending;
    struct handler_tags *tags;
    LIST_HEAD(, handler) all;
};

/* With these two, the client is busy until the handler has come or gone. */
enum alder_status handlers_add(struct handlers *handlers, const char *address, struct alder_error *err);
enum alder_status handlers_remove(struct handlers *handlers, const char *address, struct alder_error *err);
void handlers_remove_all(struct handlers *handlers);
/* Asks for more events, if the client has room for them. */
void handlers_pull(struct handlers *handlers);
/* Gives a bus message to its handler, or tells its sender why not. */
void handlers_deliver(const struct handler_tags *tags, struct exchange *exchange,
                      const struct alder_bus_message *message);

#endif
