#include "node/client/calls.h"

static uint64_t deadline_of(const struct call *call)
{
    return call->deadline_ms ? call->deadline_ms : MOMENT_NEVER;
}

static enum alder_status make_call(struct alder_node *node, enum reach reach, struct call *call,
                                   struct alder_error *err)
{
    SCOPED(conduit_close) struct conduit conduit = {0};
    TRY(conduit_open_alone(&conduit, node_uplink(node), err));
    conduit.outlet.reach = reach;
    TRY(conduit_ask(&conduit, call->message, err));
    TRY(conduit_await(&conduit, &call->answer, deadline_of(call), err));
    if (call->storage) {
        *call->storage = conduit.answer;
        conduit.answer = (struct buffer){0};
    }
    return ALDER_OK;
}

/* A full disk keeps a peer from being remembered but not from being dialled, and is no reason to stop a reader. */
static enum alder_status hand_over_peers(struct alder_node *node, enum reach reach, uint64_t deadline_ms,
                                         struct alder_error *err)
{
    SCOPED(text_list_free) struct text_list peers = attachment_take_peers(node_attachment(node));
    struct alder_error cause;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && i < peers.count; i++) {
        struct call call = {.message = {.type = CONTROL_ADD_PEER, .text = slice_from_text(peers.items[i])},
                            .deadline_ms = deadline_ms};
        status = make_call(node, reach, &call, &cause);
        bool is_on_its_way =
            status == ALDER_TIMEOUT && uplink_state(node_uplink(node), &(struct outlet){0}).is_connected;
        status = status == ALDER_IO || status == ALDER_UNKNOWN || is_on_its_way ? ALDER_OK : status;
    }
    if (status == ALDER_NOT_FOUND || status == ALDER_TIMEOUT)
        attachment_add_peers(node_attachment(node), (const char *const *)peers.items, peers.count, NULL);
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

enum alder_status call_start(struct alder_node *node, uint64_t deadline_ms, struct alder_error *err)
{
    deadline_ms = max_u64(deadline_ms, 1); /* To a call, 0 means none. */
    /* Any call would do. This one asks for nothing. */
    if (!node_uplink(node)->has_started)
        TRY(make_call(node, REACH_START, &(struct call){.message.type = CONTROL_FLUSH, .deadline_ms = deadline_ms},
                      err));
    return hand_over_peers(node, REACH_START, deadline_ms, err);
}

enum alder_status alder_start(struct alder_node *node, struct alder_error *err)
{
    return call_start(node, MOMENT_NEVER, err);
}

enum alder_status call_host(struct alder_node *node, struct call *call, struct alder_error *err)
{
    TRY(call_start(node, deadline_of(call), err));
    return make_call(node, REACH_START, call, err);
}

enum alder_status call_if_running(struct alder_node *node, struct call *call, struct alder_error *err)
{
    struct alder_error cause;
    enum alder_status status = hand_over_peers(node, REACH_IF_RUNNING, deadline_of(call), &cause);
    if (status == ALDER_OK)
        status = make_call(node, REACH_IF_RUNNING, call, &cause);
    if (status == ALDER_OK || status == ALDER_NOT_FOUND)
        return status == ALDER_OK ? ALDER_OK : ALDER_END;
    return error_set(err, status, "%s", cause.message);
}

enum alder_status call_simply(struct alder_node *node, struct control_message message, struct alder_error *err)
{
    return call_host(node, &(struct call){.message = message}, err);
}
