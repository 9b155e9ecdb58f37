/* A topic that this node has joined or keeps, as the modules of this folder know it. */
#ifndef ALDER_CORE_TOPICS_TOPIC_H
#define ALDER_CORE_TOPICS_TOPIC_H

#include "base/timers.h"
#include "core/links/links.h"

struct topic {
    const struct driver *driver;
    struct cid id;
    struct peer_id owner;
    const char *name;
    struct replica *replica;
    struct descriptor *announced; /* The greatest that we hold, or that the DHT has shown us. */
    struct link_holder holder;
    struct timers *timers; /* Of all topics, so that a tick visits only those that are due. */
    struct timer timer;
    bool joined;
    bool kept;
    bool for_others; /* Kept and not joined, as last counted. */
    /* For dormancy.c: when it last held a link, and when it last stored something, which had that arrival. */
    uint64_t linked_ms, used_ms, used_arrival;
    uint64_t quiet_on_keepers_ms; /* No other keeper's refusal is reported until then. */
};

/* Gives the replica, for an input, and gives the topic a turn at the next tick. */
static inline struct replica *topic_touch(struct topic *topic)
{
    timers_advance(topic->timers, &topic->timer, 0);
    return topic->replica;
}

static inline struct history *topic_history(const struct topic *topic)
{
    return replica_history(topic->replica);
}

#endif
