/* One handle's way to the host, over the node's uplink. When the host changes, it has the handle set up again what it
 * had, and repeats the call that is under way. One thread at a time. */
#ifndef ALDER_NODE_CLIENT_UPLINK_CONDUIT_H
#define ALDER_NODE_CLIENT_UPLINK_CONDUIT_H

#include "node/client/uplink/uplink.h"
#include "node/topic_ref.h"

struct conduit {
    struct uplink *uplink;
    struct outlet outlet;
    bool owns_handle;
    /* Unless NULL: called for each new host, to post the frames that restore the handle's state. */
    void (*restore)(void *context);
    void *context;

    struct buffer frames; /* Taken from the outlet. */
    size_t frames_read;
    bool is_quiet; /* Frames are rare, so no room is kept for them. */

    struct buffer call; /* Empty unless one is under way. */
    struct buffer answer;
    bool call_is_sent, call_writes;
    bool post_failed; /* For want of memory, since it last entered. */
    int hosts_lost;   /* That were sent the call, and went without answering. */
};

/* It starts the node, unless outlet.reach is changed. The host hears of it at its first use. */
void conduit_open(struct conduit *conduit, struct uplink *uplink, struct alder_handle *handle);
/* The same with a handle of its own, outlet.handle, which closes with it. */
enum alder_status conduit_open_alone(struct conduit *conduit, struct uplink *uplink, struct alder_error *err);
/* Accepts a zeroed one. */
void conduit_close(struct conduit *conduit);

/* Follows a change of host, without waiting. Only for a caller with no deadline is a suspended host a failure. */
enum alder_status conduit_enter(struct conduit *conduit, uint64_t deadline_ms, struct alder_error *err);
/* Sends a frame that is no call, to the host that the conduit last entered. */
enum alder_status conduit_post(struct conduit *conduit, struct control_message message, struct alder_error *err);
/* Lends the next frame that is no answer, until the next call of this function. It never waits: after ALDER_END, the
 * handle is woken when there is more. */
enum alder_status conduit_next(struct conduit *conduit, struct control_message *out, uint64_t deadline_ms,
                               struct alder_error *err);

/* Begins a call, in place of any that is under way. */
enum alder_status conduit_ask(struct conduit *conduit, struct control_message call, struct alder_error *err);
/* Lends the answer until the next call begins, and turns a FAILED one into its status. Gives ALDER_END if it has not
 * come; the handle is then woken when it has. */
enum alder_status conduit_take_answer(struct conduit *conduit, struct control_message *answer, uint64_t deadline_ms,
                                      struct alder_error *err);
/* Waits for that. After ALDER_TIMEOUT or ALDER_INTERRUPTED the call is still under way. With no call under way, it
 * gives a DONE at once. */
enum alder_status conduit_await(struct conduit *conduit, struct control_message *answer, uint64_t deadline_ms,
                                struct alder_error *err);
/* conduit_ask, and conduit_await for nothing but the status. */
enum alder_status conduit_call(struct conduit *conduit, struct control_message call, uint64_t deadline_ms,
                               struct alder_error *err);

/* Borrows the topic's name. */
static inline struct control_message message_about(enum control_type type, const struct topic_ref *topic)
{
    return (struct control_message){.type = type, .owner = topic->owner, .name = slice_from_text(topic->name.text)};
}

static inline bool conduit_is_asking(const struct conduit *conduit)
{
    return conduit->call.len > 0;
}

#endif
