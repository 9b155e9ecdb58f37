/* Single calls to the host, from any thread. Each borrows an idle channel for its length. */
#ifndef ALDER_NODE_CLIENT_CALLS_H
#define ALDER_NODE_CLIENT_CALLS_H

#include "node/client/channel.h"
#include "node/topic_ref.h"

/* Set `message`, and the rest as needed. */
struct call {
    struct control_message message;
    uint64_t deadline_ms; /* 0 for none. */
    /* Unless NULL, reads the answer, which is lent. */
    enum alder_status (*read)(void *context, const struct control_message *answer, struct alder_error *err);
    void *context;
};

/* alder_start, or ALDER_TIMEOUT. */
enum alder_status call_start(struct alder_node *node, uint64_t deadline_ms, struct alder_error *err);
/* Starts the node. */
enum alder_status call_host(struct alder_node *node, const struct call *call, struct alder_error *err);
/* Starts none: ALDER_END if no host runs, or it has no such thing. */
enum alder_status call_if_running(struct alder_node *node, const struct call *call, struct alder_error *err);
/* call_host, for a call that needs nothing but its status. */
enum alder_status call_simply(struct alder_node *node, struct control_message message, struct alder_error *err);
/* Starts the node, and opens a channel for a handle. Close that whatever this returns. */
enum alder_status call_open_channel(struct channel *channel, struct alder_node *node, struct alder_error *err);
void calls_close(struct alder_node *node);

/* Borrows the topic's name. */
static inline struct control_message message_about(enum control_type type, const struct topic_ref *topic)
{
    return (struct control_message){.type = type, .owner = topic->owner, .name = slice_from_text(topic->name.text)};
}

#endif
