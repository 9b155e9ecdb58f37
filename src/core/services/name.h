/* A service's name, and what follows from it. One that starts with "@", a peer id and "/" is owned by that peer. */
#ifndef ALDER_CORE_SERVICES_NAME_H
#define ALDER_CORE_SERVICES_NAME_H

#include "core/port.h"

struct service_name {
    struct node_id digest;
    struct node_id key;   /* In the DHT. */
    struct peer_id owner; /* None if any node may provide the service. */
    char text[CORE_SERVICE_NAME_MAX + 1];
};

struct node_id service_digest(struct slice text);
/* The text must be within CORE_SERVICE_NAME_MAX. */
void service_name_init(struct service_name *out, struct slice text);

static inline bool service_is_owned(const struct service_name *name)
{
    return !peer_id_is_none(&name->owner);
}

#endif
