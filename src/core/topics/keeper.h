/* Keeping other nodes' topics: which to take, and which to evict when the quota is full. A member asks in
 * discovery.c, and hears of a refusal here. */
#ifndef ALDER_CORE_TOPICS_KEEPER_H
#define ALDER_CORE_TOPICS_KEEPER_H

#include "core/topics/topics.h"

struct eviction {
    struct cid topic;
    uint64_t until_ms; /* It is refused until then. */
};

struct keeper {
    const struct driver *driver;
    struct links *links;
    struct topics *topics;
    ARRAY_OF(struct eviction) evictions; /* The latest. free() releases them. */
};

/* Reads the last item of a WIRE_KEEP. */
enum alder_status keeper_receive(struct keeper *keeper, struct remote *from, const struct peer_id *owner,
                                 struct dag_reader *message);
/* Tells the user of a WIRE_NOT_KEPT. topic is NULL if this node does not have it. */
enum alder_status keeper_receive_refusal(struct topic *topic, const struct remote *from, struct dag_reader *message);
/* Brings what is kept within the quota, which can close topics. */
void keeper_enforce(struct keeper *keeper);
/* The size to which a topic can grow and be safe: what remains of the quota once the smaller ones have all they use. */
uint64_t keeper_share_bytes(const struct keeper *keeper);

#endif
