/* Keepers: asking them to keep our topics, and keeping other nodes' topics within a quota. */
#ifndef ALDER_CORE_KEEPER_H
#define ALDER_CORE_KEEPER_H

#include "core/topics.h"

struct eviction {
    struct cid topic;
    uint64_t until_ms; /* It is refused until then. */
};

struct keeper {
    uint64_t bytes; /* Of the topics that are kept and not joined. */
    size_t topic_count;
    ARRAY_OF(struct eviction) evictions;
};

/* Asks the keepers among our own peers and the nodes nearest the topic, and offers them to the replica as members. */
void keeper_ask(struct topic *topic, const struct node_id *nearest, size_t count);
enum alder_status keeper_receive_keep(struct core *core, struct remote *from, struct dag_reader *message);
enum alder_status keeper_receive_not_kept(struct core *core, struct remote *from, struct dag_reader *message);

/* Counts the topic's present size against the quota, if it is kept only for others. */
void keeper_count(struct topic *topic);
/* The same, and lets a topic that was cut down grow again once half the quota is free. */
void keeper_review(struct topic *topic);
/* A kept topic follows its own rules of retention again. */
void keeper_lift_cut(struct topic *topic);
/* Brings what is kept within the quota, which can close topics. */
void keeper_enforce(struct core *core);
/* The size to which a topic can grow and be safe: what remains of the quota once the smaller ones have all they use. */
uint64_t keeper_share_bytes(const struct core *core);

#endif
