/* Joining and leaving topics, and writing to their histories from an archive or a repair. */
#ifndef ALDER_NODE_HOST_TOPICS_H
#define ALDER_NODE_HOST_TOPICS_H

#include "node/host/connection.h"

struct replica;

/* Joins the topic if need be. *replica is good as core_replica's is. */
enum alder_status topics_enter(struct host *host, const struct topic_ref *topic, struct replica **replica,
                               struct alder_error *err);
/* The same for the topic that a frame names by owner and name. */
enum alder_status topics_enter_named(struct connection *connection, const struct control_message *message,
                                     struct topic_ref *topic, struct replica **replica, struct alder_error *err);
/* Holds the answer back unless the store already shows the topic as joined, so that the caller can read it next. A
 * topic that was joined before is thus served even while the disk is full. */
void topics_answer_when_joined(struct connection *connection, struct replica *replica);

operation topics_join, topics_leave, topics_import, topics_settle;

/* Before a call joins the topic: if the call's commit fails, the join is to be taken back. */
void topics_note_join(struct connection *connection, const struct cid *topic);
/* Outside the core's callbacks, after a failed commit. */
void topics_take_back_lost_join(struct connection *connection);

#endif
