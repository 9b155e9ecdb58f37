/* Who is in a simulation: the nodes, the topics, and which node is a member of which. */
#ifndef ALDER_SIM_RUN_CAST_H
#define ALDER_SIM_RUN_CAST_H

#include "sim/run/stage.h"
#include "topic/history/read/replay.h"
#include "topic/rules/key_set.h"

/* What all the nodes have counted, over all their starts. */
struct tally {
    struct cluster_traffic traffic;
    uint64_t seals_received;
    uint64_t seals_admitted;
    uint64_t sync_bytes;
    uint64_t relayed_bytes;
    uint64_t links_moved;
};

enum { ACTOR_PEERS_MAX = 3 };

/* A node, and the application on it. */
struct actor {
    struct cluster_node *node;
    ARRAY_OF(struct member *) memberships;
    const struct actor *peers[ACTOR_PEERS_MAX]; /* Its --peer options; any may be NULL. */
    const struct actor *keeper;                 /* One more, or NULL. */
    bool stays; /* It owns or keeps topics, or is the way in: it is honest, and may crash but never leaves. */
    bool keeps;
    bool lies;
    unsigned downs; /* How many faults are keeping it stopped. */
    unsigned half;  /* Of a split. */
    bool cut_off;
    uint64_t back_us;      /* When its latest absence ends. */
    bool gone;             /* For good. */
    bool stopping;         /* Its core is failing whatever was under way. */
    uint64_t bytes_before; /* Sent before the measured time. */
};

/* What one data folder has had of one event. */
struct holding {
    uint32_t stored_s; /* When it came. */
    uint16_t bodies;   /* On the disk now, in all seals. */
    bool had : 1;      /* The event, or a tombstone for it, has been on the disk. */
    bool dropped : 1;  /* Retention, or a keeper's need of room, has taken it. */
    bool given : 1;    /* To the subscriber, and not taken back. */
    bool was_given : 1;
};

enum seal_mark { MARK_HELD = 1, MARK_STORED = 2, MARK_STOOD = 4 };

/* What a data folder has of one topic, and what the subscriber on it has read. Copying or restoring the folder does the
 * same to this. */
struct folder {
    struct live_position cursor;
    uint64_t old_held;              /* Of the plan's history, which a newcomer has to fetch. */
    size_t held;                    /* Events that have been given. */
    const struct descriptor *rules; /* The greatest that a stored seal names, or NULL. */
    struct holding *events;         /* By the event's place in the topic. */
    ARRAY_OF(uint8_t) seal_marks;   /* By the seal's. Those past the end have none. */
};

/* A node in a topic. Unless it is a keeper, a subscriber reads its store in live order. */
struct member {
    size_t index; /* In the cast. */
    struct actor *actor;
    struct run_topic *topic;
    uint64_t joined_us;
    bool read_due;
    bool removed; /* The owner has set out to remove its identity. */
    struct folder folder;
    bool ever_had[]; /* As holding.had, but a restore leaves it. */
};

struct run_topic {
    struct topic_name name;
    struct cid id;
    struct actor *owner;
    ARRAY_OF(struct member *) members;   /* Of actors that are not gone, keepers included. */
    ARRAY_OF(struct run_event *) events; /* Planned. */
    ARRAY_OF(struct run_seal *) seals;   /* All that have reached any disk, ancestors first. */
    size_t events_seen;
    const struct descriptor *rules; /* The greatest that any of those names. */
    bool has_lost_member;           /* For good. */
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
/* Whether the topics' rules name the members, or else let anyone in. */
bool cast_lists_members(const struct cast *cast);
void cast_create_topic(struct cast *cast, const struct run_topic *topic);
/* A random actor that passes the test, or NULL. */
struct actor *cast_pick(struct cast *cast, bool (*fits)(const struct actor *actor));
bool actor_is_running(const struct actor *actor);
bool actor_is_reachable(const struct actor *actor);
bool actor_is_honest(const struct actor *actor);
/* NULL if it is no member. */
struct member *actor_member(const struct actor *actor, const struct run_topic *topic);
const struct peer_id *actor_id(const struct actor *actor);
/* The node's number, as breaches name it. */
size_t actor_number(const struct actor *actor);
/* NULL while its node is stopped, or does not have the topic open. Use it at once. */
struct replica *member_replica(const struct member *member);
/* `to` is zeroed, or another folder of the same topic. */
void folder_copy(struct stage *stage, struct folder *to, const struct folder *from, const struct run_topic *topic);
struct tally cast_tally(const struct cast *cast);
void cast_free(struct cast *cast);

/* Looks for a private topic's key as the actor's node would. It may not be committed yet. */
bool actor_opens(const struct actor *actor, const struct cid *topic, struct key_id id, struct cipher_key *out);

#endif
