/* The topics that this node has joined: joining and leaving them, and writing to their histories from an archive. */
#ifndef ALDER_NODE_HOST_JOINED_H
#define ALDER_NODE_HOST_JOINED_H

#include "node/host/vetting.h"

struct joined {
    struct engine *engine;
    struct vetting vetting;
    struct map last_published;   /* Topic id to the arrival of the latest seal that a publish here ended in. */
    uint64_t last_noted_arrival; /* The latest of all those. */
};

void joined_init(struct joined *topics, struct engine *engine);
void joined_free(struct joined *topics);
void joined_note_published(struct joined *topics, const struct cid *topic, uint64_t arrival);
/* 0 if nothing has been published here since the host started or joined the topic. */
uint64_t joined_last_published(const struct joined *topics, const struct cid *topic);

/* Joins the topic if need be. *replica is good as core_replica's is. */
enum alder_status joined_enter(struct joined *topics, const struct topic_ref *topic, struct replica **replica,
                               struct alder_error *err);
/* The same for the topic that a frame names by owner and name. */
enum alder_status joined_enter_named(struct joined *topics, const struct control_message *message,
                                     struct topic_ref *topic, struct replica **replica, struct alder_error *err);
/* Before a reader or a sync is told that the node is kept out of a private topic: it may have been listed since. */
void joined_ask_again(struct joined *topics, struct replica *replica);
/* Holds the answer back unless the store already shows the topic as joined, so that the caller can read it next. A
 * topic that was joined before is thus served even while the disk is full. */
void joined_answer_when_stored(struct caller *caller, struct replica *replica);

enum alder_status joined_join(struct joined *topics, struct caller *caller, const struct control_message *message,
                              struct alder_error *err);
/* In a group, writes a return for that identity, or for each, if it has left and is still listed. */
enum alder_status joined_come_back(struct joined *topics, struct replica *replica, const struct peer_id *reader,
                                   struct alder_error *err);
/* For the frame's actor. */
enum alder_status joined_write_leaving(struct joined *topics, const struct control_message *message,
                                       struct alder_error *err);
enum alder_status joined_leave(struct joined *topics, const struct cid *topic, bool purges, struct alder_error *err);
enum alder_status joined_import(struct joined *topics, struct caller *caller, const struct control_message *message,
                                struct alder_error *err);
enum alder_status joined_import_kept(struct joined *topics, struct caller *caller,
                                     const struct control_message *message, struct alder_error *err);
enum alder_status joined_settle(struct engine *engine, struct caller *caller, const struct control_message *message,
                                struct alder_error *err);

/* Before a call joins the topic: if the call's commit fails, the join is to be taken back. */
void joined_note_join(struct caller *caller, const struct cid *topic);
/* Outside the core's callbacks, after a failed commit. */
void joined_take_back_lost_join(struct joined *topics, struct caller *caller);

#endif
