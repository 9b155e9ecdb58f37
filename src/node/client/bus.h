/* The inside of an alder_bus: bus.c opens it and sends, and bus_inbox.c receives. */
#ifndef ALDER_NODE_CLIENT_BUS_H
#define ALDER_NODE_CLIENT_BUS_H

#include "node/client/channel.h"
#include "node/client/exchanges.h"

struct bus_handler {
    char *address;
    uint64_t tag;
    bool knows_providers;
    struct buffer providers; /* Their node ids. */
};

struct alder_bus {
    struct channel channel;
    struct random random;
    ARRAY_OF(struct bus_handler) handlers;
    struct exchanges sent, received;
    int timer_fd; /* In the channel's poll_fd, for sends that time out. */
    uint64_t timer_ms;
    struct buffer headers, envelope; /* Of the message being sent. */

    /* The message that is lent, and what it points to besides the channel's frame. */
    struct alder_bus_message message;
    struct buffer texts;
    ARRAY_OF(struct alder_header) message_headers;
};

/* NULL if there is none. */
struct bus_handler *bus_find_handler(struct alder_bus *bus, struct slice address, uint64_t tag);
/* Makes the bus's descriptor readable when its sends next need checking. */
void bus_set_timer(struct alder_bus *bus);

#endif
