/* Who is in a simulation: the nodes, the topics, and which node is a member of which. */
#ifndef ALDER_SIM_RUN_CAST_H
#define ALDER_SIM_RUN_CAST_H

#include "sim/run/stage.h"
#include "topic/history/read/replay.h"

/* What all the nodes have counted, over all their starts. */
struct tally {
    struct cluster_traffic traffic;
    uint64_t seals_received;
    uint64_t seals_admitted;
    uint64_t sync_bytes;
};

enum { ACTOR_PEERS_MAX = 3 };

/* A node, and the application on it. */
struct actor {
    struct cluster_node *node;
    ARRAY_OF(struct member *) memberships;
    const struct actor *peers[ACTOR_PEERS_MAX]; /* Its --peer options; any may be NULL. */
    bool stays;            /* It owns a topic: it is honest and diallable, and may crash but never leaves. */
    bool gone;             /* For good. */
    bool stopping;         /* Its core is failing whatever was under way. */
    uint64_t bytes_before; /* Sent before the measured time. */
};

/* A subscriber, reading its own node's store in live order. */
struct member {
    size_t index; /* In the cast. */
    struct actor *actor;
    struct run_topic *topic;
    uint64_t joined_us;
    struct live_position cursor;
    bool read_due;
    uint64_t old_held; /* Of the plan's history, which a newcomer has to fetch. */
    size_t held;
    bool holds[]; /* By the event's place in the topic. */
};

struct run_topic {
    struct topic_name name;
    struct cid id;
    struct actor *owner;
    ARRAY_OF(struct member *) members; /* Of actors that are not gone. */
    size_t events;                     /* Planned. */
    size_t events_seen;
};

struct cast {
    struct stage *stage;
    ARRAY_OF(struct actor *) actors; /* By the index of their machines. */
    ARRAY_OF(struct member *) members;
    struct run_topic *topics; /* As many as the plan has. */
    struct tally stopped_cores;
};

/* A stopped actor on that node, or NULL. */
struct actor *cast_add_actor(struct cast *cast, struct cluster_node *node);
struct member *cast_add_member(struct cast *cast, struct actor *actor, struct run_topic *topic);
void cast_start(struct cast *cast, struct actor *actor);
void cast_stop(struct cast *cast, struct actor *actor, enum cluster_ending ending);
/* Takes a stopped actor out of the run. */
void cast_retire(struct actor *actor);
void cast_join_topics(struct cast *cast, struct actor *actor);
void cast_create_topic(struct cast *cast, const struct run_topic *topic);
/* A random actor that passes the test, or NULL. */
struct actor *cast_pick(struct cast *cast, bool (*fits)(const struct actor *actor));
bool actor_is_running(const struct actor *actor);
bool actor_is_reachable(const struct actor *actor);
bool actor_is_honest(const struct actor *actor);
struct tally cast_tally(const struct cast *cast);
void cast_free(struct cast *cast);

#endif
