/* Single calls to the host, from any thread. Each has a conduit for its length. */
#ifndef ALDER_NODE_CLIENT_CALLS_H
#define ALDER_NODE_CLIENT_CALLS_H

#include "node/client/node.h"
#include "node/client/uplink/conduit.h"

/* Set `message`, and the rest as needed. */
struct call {
    struct control_message message;
    uint64_t deadline_ms; /* 0 for none. */
    struct control_message answer;
    struct buffer *storage; /* Empty, for the bytes that the answer points to. With NULL, read only its numbers. */
};

/* alder_start, or ALDER_TIMEOUT; the start then goes on. */
enum alder_status call_start(struct alder_node *node, uint64_t deadline_ms, struct alder_error *err);
/* Starts the node. */
enum alder_status call_host(struct alder_node *node, struct call *call, struct alder_error *err);
/* Starts none: ALDER_END if no host runs, or it has no such thing. */
enum alder_status call_if_running(struct alder_node *node, struct call *call, struct alder_error *err);
/* call_host, for a call that needs nothing but its status. */
enum alder_status call_simply(struct alder_node *node, struct control_message message, struct alder_error *err);

#endif
