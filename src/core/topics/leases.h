/* When the leases of a keeper's seals end. Arrivals are numbered across all topics and only rise, so it is enough to
 * know which one opened each period of a few hours. */
#ifndef ALDER_CORE_TOPICS_LEASES_H
#define ALDER_CORE_TOPICS_LEASES_H

#include "core/driver.h"

struct lease_period {
    uint64_t began_ms;
    uint64_t first_arrival;
};

struct leases {
    const struct driver *driver;
    struct history_node *histories;
    ARRAY_OF(struct lease_period) periods; /* Oldest first. Empty on a node that has never been a keeper. */
    uint64_t last_arrival;                 /* The periods cover those up to this one. */
    uint64_t lapsed_arrival;               /* The leases up to this one have ended. */
    bool unsaved;
};

enum alder_status leases_load(struct leases *leases, struct alder_error *err);
void leases_free(struct leases *leases);
/* Call before each commit. True if more leases have ended. */
bool leases_tick(struct leases *leases);
uint64_t leases_deadline_ms(const struct leases *leases);

#endif
