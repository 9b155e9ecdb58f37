/* The host's part in chat: it sends pointers for what is published here, and follows those in its own inboxes.
 * What is left to do lies in the store, so it outlasts any one process. */
#ifndef ALDER_NODE_CHAT_POST_POST_H
#define ALDER_NODE_CHAT_POST_POST_H

#include "base/map.h"
#include "node/chat/blocked.h"
#include "topic/replicate/replica.h"

struct host;

struct post {
    struct map topics;  /* Each open topic's id to its struct post_topic. */
    struct map chores;  /* The ids of those that need a look, or that hold waits up, to a struct chore. */
    struct map letters; /* By ticket: pointers that a replica has yet to put on disk. */
    struct map senders; /* Each peer that has lately written to an inbox here, to its struct sender. */
    blocked_list blocked;
    uint64_t last_ticket;
};

void post_open(struct host *host);
void post_close(struct host *host);
void post_turn(struct host *host);
uint64_t post_deadline_ms(const struct host *host);

/* These two only take note, so the core's port may call them. The second is for the tickets of no connection. */
void post_topic_changed(struct host *host, const struct cid *topic);
void post_result(struct host *host, const struct replica_result *result);

void post_topic_joined(struct host *host, const struct cid *topic);
void post_topics_changed(struct host *host);
/* The folder's identities or blocked peers have changed. */
void post_read_folder(struct host *host);
/* This node has written a version of a topic's rules; `before` is NULL for the first. */
enum alder_status post_rules_written(struct host *host, const struct descriptor *before, const struct descriptor *after,
                                     struct alder_error *err);

bool post_is_conversation(const struct host *host, const struct cid *topic);
/* Someone waits on the topic, and may stop the node afterwards: ends the pause between its pointers. */
void post_hurry(struct host *host, const struct cid *topic);
/* Whether a wait on a conversation or an inbox should go on, for pointers that are leaving or being followed. It is so
 * for a few seconds at most. */
bool post_holds_up(const struct host *host, const struct cid *topic);

#endif
