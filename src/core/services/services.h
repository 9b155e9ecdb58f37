/* The services that this node receives for, provides or watches, and the messages to and from them. */
#ifndef ALDER_CORE_SERVICES_SERVICES_H
#define ALDER_CORE_SERVICES_SERVICES_H

#include "core/services/providers.h"

struct services {
    const struct driver *driver;
    struct map all; /* The digest of a name to its struct service *. */
    struct channels channels;
    struct proofs proofs;
    struct scouting scouting;
    uint64_t heeded_fact; /* The history node's last_fact, when devices were last judged. */
};

void services_init(struct services *services, const struct driver *driver, struct links *links,
                   struct interests *interests, const struct history_node *histories);
void services_free(struct services *services);
/* Looks again for the providers of watched services. */
void services_tick(struct services *services);
/* Sends what waits. */
void services_tick_channels(struct services *services);
uint64_t services_deadline_ms(const struct services *services);

/* As the core_service_ calls, for a name and a body that have been checked. */
enum alder_status services_set(struct services *services, const char *name, unsigned roles, struct alder_error *err);
const struct node_id *services_provider(const struct services *services, const char *name, size_t index);
bool services_searching(const struct services *services, const char *name);
enum alder_status services_send(struct services *services, const struct core_letter *letter, uint64_t ticket,
                                struct alder_error *err);

enum alder_status services_receive(struct services *services, struct remote *from, struct slice encoded);
void services_on_down(struct services *services, const struct node_id *node);

#endif
