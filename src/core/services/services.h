/* The services that this node receives for, provides or watches, and who is known to provide them. */
#ifndef ALDER_CORE_SERVICES_SERVICES_H
#define ALDER_CORE_SERVICES_SERVICES_H

#include "core/services/channels.h"
#include "dht/interests.h"

struct services {
    const struct driver *driver;
    struct interests *interests;
    struct map all; /* DHT key to struct service *. */
    struct timers timers;
    struct channels channels;
};

void services_init(struct services *services, const struct driver *driver, struct links *links,
                   struct interests *interests);
void services_free(struct services *services);
/* Looks again for the providers of watched services. */
void services_tick(struct services *services);
/* Sends what waits. */
void services_tick_channels(struct services *services);

/* As the core_service_ calls, for a name that has been checked. */
enum alder_status services_set(struct services *services, const char *name, unsigned roles, struct alder_error *err);
const struct node_id *services_provider(const struct services *services, const char *name, size_t index);
bool services_searching(const struct services *services, const char *name);

enum alder_status services_receive(struct services *services, struct remote *from, struct slice encoded);
void services_on_down(struct services *services, const struct node_id *node);

#endif
