/* The topics that a node has joined or keeps: opening and closing them, and giving each its turns. */
#ifndef ALDER_CORE_TOPICS_TOPICS_H
#define ALDER_CORE_TOPICS_TOPICS_H

#include "core/commits.h"
#include "core/topics/kept.h"
#include "core/topics/topic_port.h"

struct topics {
    const struct driver *driver;
    struct replica_node *replicas;
    struct commits *commits;
    const struct peers *peers;
    struct topic_ports ports;
    struct kept *kept;
    size_t awake_for_others;
    struct map all;                      /* Topic id to struct topic *. */
    uint64_t last_fact, keyring_changes; /* When all last had a turn for them. */
    struct timers timers;
    ARRAY_OF(struct cid) stirred; /* Opened or closed, until the driver takes them. */
};

void topics_init(struct topics *topics, const struct driver *driver, struct replica_node *replicas,
                 struct commits *commits, const struct peers *peers, struct kept *kept);
/* Opens what the store says is joined, and enters what is only kept as dormant. */
enum alder_status topics_load(struct topics *topics, struct alder_error *err);
void topics_free(struct topics *topics);
/* Gives a turn to the topics that are due, and visits no other. */
void topics_tick(struct topics *topics);
uint64_t topics_deadline_ms(const struct topics *topics);

/* NULL for a dormant topic too. */
struct topic *topics_find(const struct topics *topics, const struct cid *id);
/* Opens the topic if need be. The caller then makes it joined or kept, with topics_set_membership. */
enum alder_status topics_open(struct topic **out, struct topics *topics, const struct peer_id *owner, const char *name,
                              struct alder_error *err);
/* A topic that is then neither is closed, and so freed. */
enum alder_status topics_set_membership(struct topics *topics, struct topic *topic, bool joined, bool kept,
                                        struct alder_error *err);
/* Frees the topic. If it is kept, it is then dormant. */
void topics_close(struct topics *topics, struct topic *topic);
/* Closes the topic and deletes its history. */
enum alder_status topics_purge(struct topics *topics, struct topic *topic, struct alder_error *err);
/* As core_join. */
enum alder_status topics_join(struct topics *topics, const struct peer_id *owner, const char *name, struct cid *id,
                              struct alder_error *err);

/* Gives a topic's replica the rest of a WIRE_TOPIC. */
void topics_receive(struct topics *topics, struct remote *from, const struct cid *id, struct slice message);
/* Gives that input, such as replica_link_up, to the replicas that hold the node's link. */
void topics_tell_holders(const struct topics *topics, const struct remote *remote,
                         void (*input)(struct replica *, const struct node_id *, struct moment));
/* Tells the replicas that found no room on the link, and visits no other. */
void topics_on_drained(const struct topics *topics, struct remote *remote);
/* Has every topic ask the node to be a neighbour. */
void topics_meet(struct topics *topics, const struct remote *remote);
void topics_on_commit_failed(struct topics *topics, const struct alder_error *cause);

#endif
