/* The services that this node receives for, provides or watches, and who is known to provide them. */
#ifndef ALDER_CORE_SERVICES_H
#define ALDER_CORE_SERVICES_H

#include "core/channels.h"
#include "dht/timers.h"

struct services {
    struct map all; /* DHT key to struct service *. */
    struct timers timers;
};

void services_init(struct core *core);
void services_free(struct core *core);
void services_tick(struct core *core);

/* Hands a message to the application, and gives the answer to send. */
enum channel_kind services_deliver(struct core *core, struct slice name, const struct node_id *from, struct slice body);
enum alder_status services_check_name(struct slice name, struct alder_error *err);
bool services_provides(const struct core *core, struct slice name);
/* A node has said whether it provides the service. */
void services_on_answer(struct core *core, struct slice name, const struct node_id *node, bool present);
/* The channel to the node has ended. */
void services_on_lost(struct core *core, const struct node_id *node);

#endif
