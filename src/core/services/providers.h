/* Watching one service: finding the other nodes that provide it, and noticing when they stop. */
#ifndef ALDER_CORE_SERVICES_PROVIDERS_H
#define ALDER_CORE_SERVICES_PROVIDERS_H

#include "core/services/channels.h"
#include "core/services/proofs.h"
#include "dht/interests.h"

/* What all watches share. */
struct scouting {
    const struct driver *driver;
    struct interests *interests;
    struct channels *channels;
    struct proofs *proofs;
    struct timers timers;
};

struct providers;

/* The name must outlive the result. NULL when memory runs out. */
struct providers *providers_watch(struct scouting *scouting, const struct service_name *name);
/* Accepts NULL. */
void providers_free(struct providers *providers);
/* Has the watches look again that are due to. */
void scouting_tick(struct scouting *scouting);

/* The index-th node that has confirmed that it provides the service; NULL past the last. */
const struct node_id *providers_at(const struct providers *providers, size_t index);
bool providers_has(const struct providers *providers, const struct node_id *node);
bool providers_searching(const struct providers *providers);

/* Takes CHANNEL_PRESENT or CHANNEL_ABSENT. */
void providers_on_answer(struct providers *providers, const struct remote *from, const struct channel_message *answer);
/* After channels_on_down. */
void providers_on_down(struct providers *providers, const struct node_id *node);
/* Drops those that proved themselves as a device that is now known to be revoked. */
void providers_drop_revoked(struct providers *providers);

#endif
