/* An alder_bus for the loop. Changing its handlers waits for the node, so for that the bus is lent to a worker. */
#ifndef ALDER_GATEWAY_SHARED_EXCHANGE_H
#define ALDER_GATEWAY_SHARED_EXCHANGE_H

#include "gateway/shared/hub.h"

/* Addresses that start so are the gateways' own. */
#define EXCHANGE_OWN_PREFIX "alder:"
/* For an address that a client gave: ALDER_REJECTED if it is one of those. */
enum alder_status exchange_check_address(const char *address, struct alder_error *err);

/* What waits for a reply. `answered` is called once, with the reply or the failure. */
struct asker {
    void (*answered)(struct asker *asker, const struct alder_bus_message *answer);
};

struct handler_change {
    STAILQ_ENTRY(handler_change) next;
    const char *address;
    uint64_t tag;
    bool adds;
    struct alder_error result;
    void (*done)(struct handler_change *change);
};

STAILQ_HEAD(handler_changes, handler_change);

/* A message is lent until its callback returns or uses the exchange. */
struct exchange_port {
    void (*message)(void *context, const struct alder_bus_message *message); /* Or ALDER_BUS_CHANGED. */
    void (*ready)(void *context);                                            /* It may be worth trying again. */
};

struct exchange {
    struct hub *hub;
    const struct exchange_port *port;
    void *context;
    struct alder_bus *bus; /* Use it directly only while it is not lent. */
    bool lent, closed;
    struct watch watch;
    uv_timer_t timer;
    struct map askers; /* A tag to its struct asker *. */
    uint64_t last_tag;
    struct job job;
    struct handler_changes waiting, changing;
};

enum alder_status exchange_open(struct exchange *exchange, struct hub *hub, const struct exchange_port *port,
                                void *context, struct alder_error *err);
/* Once no worker has a job. Whatever still waits for a reply gets ALDER_BUS_TIMEOUT. Accepts one that failed to open.
 * The struct must last until the loop has closed its handles. */
void exchange_close(struct exchange *exchange);

/* The change must last until its `done`. */
void exchange_change(struct exchange *exchange, struct handler_change *change);
/* Sends to the address or, if that is NULL, answers reply_to. An asker makes it want a reply. After ALDER_BUSY, the
 * port's `ready` is called. */
enum alder_status exchange_send(struct exchange *exchange, const char *address, uint64_t reply_to,
                                struct alder_bus_send send, struct asker *asker, struct alder_error *err);
enum alder_status exchange_fail(struct exchange *exchange, uint64_t reply_to, int32_t code, const char *message,
                                struct alder_error *err);
/* Has `ready` called on the loop's next turn. */
void exchange_wake(struct exchange *exchange);

#endif
