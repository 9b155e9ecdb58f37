/* A dormant topic's records in the DHT, by which members and other keepers still find this keeper. */
#ifndef ALDER_CORE_TOPICS_LISTING_H
#define ALDER_CORE_TOPICS_LISTING_H

#include "core/driver.h"
#include "dht/interests.h"

struct listings {
    struct interests *interests;
    ARRAY_OF(struct cid) called; /* Topics with a new member that cannot dial this node. The owner empties them. */
};

struct listing;

/* descriptor is the one to announce, or NULL. NULL when memory runs out. */
struct listing *listing_open(struct listings *all, const struct topic_state *topic, struct descriptor *descriptor,
                             uint64_t now_ms);
/* Accepts NULL. */
void listing_close(struct listing *listing);

#endif
