#include "node/client/calls.h"

#include <stdlib.h>

#include "node/client/state.h"

static void discard(struct channel *channel)
{
    channel_close(channel);
    free(channel);
}

/* The one used last, so that the slices of a long wait meet the same connection. */
static enum alder_status borrow(struct channel **out, struct alder_node *node, struct alder_error *err)
{
    pthread_mutex_lock(&node->mutex);
    *out = node->idle_channel_count > 0 ? node->idle_channels[--node->idle_channel_count] : NULL;
    pthread_mutex_unlock(&node->mutex);
    if (*out)
        return ALDER_OK;
    *out = malloc(sizeof **out);
    if (!*out)
        return error_no_memory(err);
    enum alder_status status = channel_open(*out, node, err);
    if (status != ALDER_OK)
        discard(*out);
    return status;
}

static void give_back(struct alder_node *node, struct channel *channel)
{
    pthread_mutex_lock(&node->mutex);
    bool kept = node->idle_channel_count < IDLE_HANDLES_MAX;
    if (kept)
        node->idle_channels[node->idle_channel_count++] = channel;
    pthread_mutex_unlock(&node->mutex);
    if (!kept)
        discard(channel);
}

static uint64_t deadline_of(const struct call *call)
{
    return call->deadline_ms ? call->deadline_ms : MOMENT_NEVER;
}

static enum alder_status make_call(struct alder_node *node, enum reach reach, const struct call *call,
                                   struct alder_error *err)
{
    struct channel *channel;
    struct control_message answer;
    TRY(borrow(&channel, node, err));
    channel->reach = reach;
    enum alder_status status = channel_call(channel, call->message, &answer, deadline_of(call), err);
    if (status == ALDER_OK && call->read)
        status = call->read(call->context, &answer, err);
    give_back(node, channel);
    return status;
}

/* A full disk keeps a peer from being remembered but not from being dialled, and is no reason to stop a reader. */
static enum alder_status hand_over_peers(struct alder_node *node, enum reach reach, uint64_t deadline_ms,
                                         struct alder_error *err)
{
    struct text_list peers = attachment_take_peers(&node->attachment);
    struct alder_error cause;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && i < peers.count; i++) {
        struct call call = {.message = {.type = CONTROL_ADD_PEER, .text = slice_from_text(peers.items[i])},
                            .deadline_ms = deadline_ms};
        status = make_call(node, reach, &call, &cause);
        status = status == ALDER_IO || status == ALDER_UNKNOWN ? ALDER_OK : status;
    }
    if (status == ALDER_NOT_FOUND || status == ALDER_TIMEOUT)
        attachment_add_peers(&node->attachment, (const char *const *)peers.items, peers.count, NULL);
    text_list_free(&peers);
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

enum alder_status call_start(struct alder_node *node, uint64_t deadline_ms, struct alder_error *err)
{
    TRY(notices_start(node, deadline_ms, err));
    return hand_over_peers(node, REACH_START, deadline_ms, err);
}

enum alder_status alder_start(struct alder_node *node, struct alder_error *err)
{
    return call_start(node, MOMENT_NEVER, err);
}

enum alder_status call_host(struct alder_node *node, const struct call *call, struct alder_error *err)
{
    TRY(call_start(node, deadline_of(call), err));
    return make_call(node, REACH_START, call, err);
}

enum alder_status call_if_running(struct alder_node *node, const struct call *call, struct alder_error *err)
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

enum alder_status call_open_channel(struct channel *channel, struct alder_node *node, struct alder_error *err)
{
    TRY(channel_open(channel, node, err));
    return alder_start(node, err);
}

void calls_close(struct alder_node *node)
{
    while (node->idle_channel_count > 0)
        discard(node->idle_channels[--node->idle_channel_count]);
}
