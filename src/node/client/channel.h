/* One handle's connection to the host. When the host goes it reaches the next one, or becomes it, and has the handle
 * set up again what it had. One thread at a time. */
#ifndef ALDER_NODE_CLIENT_CHANNEL_H
#define ALDER_NODE_CLIENT_CHANNEL_H

#include "node/client/attachment.h"

struct channel {
    struct alder_node *node;
    enum reach reach;
    /* Unless NULL: called on each new connection, to queue the frames that restore the handle's state. */
    void (*restore)(void *context);
    void *context;
    /* A call that times out stays under way, and the next use of the channel must be the same call. */
    bool resumes_calls;

    struct stream stream;
    struct origin origin;
    int poll_fd; /* Readable when channel_next has work, or the node is interrupted. It outlasts the socket. */
    struct bell *bell;
    int timer_fd; /* For channel_wake, which makes it. */
    bool timer_set;
    bool asking; /* A call on this connection has not been answered. */
    bool polls_output;
    bool more_to_send;          /* The handle has bytes of its own that wait for room in the socket. */
    struct byte_queue deferred; /* Frames that came while a call waited for its answer. */
    size_t lent_deferred;
    bool lent_from_stream;
};

/* Connects at its first use. Close it whatever this returns. */
enum alder_status channel_open(struct channel *channel, struct alder_node *node, struct alder_error *err);
/* Drops the connection, if any, and makes a new one. */
enum alder_status channel_connect(struct channel *channel, uint64_t deadline_ms, struct alder_error *err);
void channel_close(struct channel *channel);

/* Makes poll_fd readable after a delay, until the channel is next read. */
enum alder_status channel_wake(struct channel *channel, int delay_ms, struct alder_error *err);

/* Sends what the socket takes of the queue, and keeps poll_fd in step. It never reads, so what is lent stays good. */
enum alder_status channel_flush(struct channel *channel, struct alder_error *err);
/* Before closing: waits a moment for the queue to leave, if it is long. */
void channel_drain(struct channel *channel);

/* Both lend a frame until the next of the two. The first waits only for a change of host: ALDER_END if no frame has
 * come. The second repeats the call to each new host, and turns a FAILED answer into its status.
 * Either way, once the deadline has passed, poll_fd becomes readable when it is worth trying again. */
enum alder_status channel_next(struct channel *channel, struct control_message *out, uint64_t deadline_ms,
                               struct alder_error *err);
enum alder_status channel_call(struct channel *channel, struct control_message call, struct control_message *answer,
                               uint64_t deadline_ms, struct alder_error *err);

#endif
