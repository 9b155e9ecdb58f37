/* What all the open histories of one node share. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_NODE_H
#define ALDER_TOPIC_HISTORY_GRAPH_NODE_H

#include "base/moment.h"
#include "topic/history/store/overlay.h"
#include "topic/history/tables/catalogue.h"

struct history;
struct slot_cache;

struct history_counters {
    uint64_t seals_admitted;
    uint64_t seals_missing_bodies;
    uint64_t seals_over_quota;
    uint64_t seals_withdrawn;
    uint64_t seals_expired;
    uint64_t seals_dropped; /* By retention. */
    uint64_t files_lost;    /* Dropped by retention while they were only here. */
    uint64_t events_admitted;
    uint64_t events_invalid;
};

/* The requests, by id, that this node has signed or whose signatures it has checked. Zeroed, there are none. */
struct verified_requests {
    bool (*has)(void *context, const struct cid *id);
    void *context;
};

/* Whether a topic that is kept only for others may take that many bytes more. Zeroed, it always may. */
struct keeper_room {
    bool (*takes)(void *context, const struct cid *topic, uint64_t bytes, bool has_events);
    uint64_t (*left_bytes)(void *context, const struct cid *topic); /* It takes no more than this. */
    /* For a file: ALDER_BUSY if it has to wait for room, and ALDER_LIMIT if it can never fit. */
    enum alder_status (*check_file)(void *context, const struct cid *topic, uint64_t bytes, struct alder_error *err);
    void *context;
};

/* Hears that retention has dropped files which were only here, also in a topic that is not open. Zeroed, nobody does.
 */
struct loss_listener {
    void (*files_lost)(void *context, const struct cid *topic, uint64_t count);
    void *context;
};

enum {
    HISTORY_RECENT_SEALS = 256,
    HISTORY_STEP_BYTES = 8 << 20,  /* Roughly the most that one step of deleting rewrites. */
    HISTORY_STEP_HALVINGS_MAX = 8, /* The smallest step then covers one seal. */
};

/* What all the histories of one node share; it outlives them. Fill in the first five members and zero the rest. */
struct history_node {
    struct overlay *overlay;
    struct random *random;
    const struct verifier *verifier;
    const struct keyring *keyring; /* Never NULL, but it may be empty, and may grow. */
    uint64_t topic_quota_bytes;    /* 0 for no limit. */
    struct keeper_room keeper_room;
    struct loss_listener losses;
    struct history_counters counters;
    unsigned step_halvings; /* Shrinks each step of expiry, retention and sweeping, for a disk with little room. */

    uint64_t last_arrival;
    uint64_t revocations_heard;            /* Rises with each new one among the facts. */
    uint64_t last_fact;                    /* See facts.h. */
    uint64_t files_doomed;                 /* Rises with each file that is listed for removal. */
    struct slot_cache *slot_cache;         /* See values/slot_cache.h. */
    uint64_t recent[HISTORY_RECENT_SEALS]; /* By the first byte of a seal's CID, an arrival to try first. */
};

#endif
