#include "node/client/uplink/channel.h"

/* An idle handle keeps no more room than this for frames. */
enum { KEPT_CAPACITY_MAX = 256 << 10 };

void channel_open(struct channel *channel, struct uplink *uplink, struct alder_handle *handle)
{
    *channel = (struct channel){.uplink = uplink, .outlet = {.handle = handle, .reach = REACH_START}};
}

enum alder_status channel_open_alone(struct channel *channel, struct uplink *uplink, struct alder_error *err)
{
    channel_open(channel, uplink, NULL);
    channel->owns_handle = true;
    return handle_open(&channel->outlet.handle, uplink->attachment->handles, err);
}

void channel_close(struct channel *channel)
{
    if (channel->uplink)
        uplink_leave(channel->uplink, &channel->outlet);
    if (channel->owns_handle)
        handle_close(channel->outlet.handle);
    buffer_free(&channel->frames);
    buffer_free(&channel->call);
    buffer_free(&channel->answer);
}

enum alder_status channel_enter(struct channel *channel, uint64_t deadline_ms, struct alder_error *err)
{
    enum alder_status status = uplink_enter(channel->uplink, &channel->outlet, err);
    if (status == ALDER_TIMEOUT && deadline_ms != MOMENT_NEVER)
        status = uplink_enter(channel->uplink, &channel->outlet, err);
    if (status == ALDER_TIMEOUT && err)
        err->status = ALDER_BUSY;
    if (status != ALDER_END)
        return status == ALDER_TIMEOUT ? ALDER_BUSY : status;
    channel->call_is_sent = false;
    if (channel->restore)
        channel->restore(channel->context);
    if (channel_is_asking(channel))
        channel->call_is_sent = uplink_send(channel->uplink, &channel->outlet, buffer_view(&channel->call), true);
    return ALDER_OK;
}

enum alder_status channel_post(struct channel *channel, struct control_message message, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer frame = {0};
    control_encode(&frame, &message);
    TRY(buffer_status(&frame, err));
    uplink_send(channel->uplink, &channel->outlet, buffer_view(&frame), false);
    return ALDER_OK;
}

enum alder_status channel_next(struct channel *channel, struct control_message *out, uint64_t deadline_ms,
                               struct alder_error *err)
{
    struct buffer *frames = &channel->frames;
    if (channel->frames_read == frames->len) {
        if (channel->is_quiet || frames->capacity > KEPT_CAPACITY_MAX)
            buffer_free(frames);
        frames->len = channel->frames_read = 0;
        uplink_take_frames(channel->uplink, &channel->outlet, frames);
    }
    if (frames->len == 0) {
        TRY(channel_enter(channel, deadline_ms, err));
        return ALDER_END;
    }
    size_t size = 0;
    struct slice rest = {frames->data + channel->frames_read, frames->len - channel->frames_read};
    enum alder_status status = control_decode(out, &size, rest, err);
    channel->frames_read += size;
    return status;
}

static bool changes_the_store(enum control_type type)
{
    return type == CONTROL_JOIN || type == CONTROL_LEAVE || type == CONTROL_CREATE || type == CONTROL_UPDATE ||
           type == CONTROL_IMPORT || type == CONTROL_FORGET_PEER;
}

enum alder_status channel_ask(struct channel *channel, struct control_message call, struct alder_error *err)
{
    if (channel_is_asking(channel)) /* Its answer would pass for this one's. */
        uplink_leave(channel->uplink, &channel->outlet);
    buffer_clear(&channel->call);
    call.call = true;
    control_encode(&channel->call, &call);
    channel->call_is_sent = false;
    channel->call_writes = changes_the_store(call.type);
    /* A host that went before the call cannot have stored it. */
    channel->hosts_lost = channel->call_writes && uplink_has_hung_up(channel->uplink) ? -1 : 0;
    if (!channel->call.failed)
        return ALDER_OK;
    buffer_free(&channel->call);
    return error_no_memory(err);
}

/* A host that gave no answer may have stored the write, and that may be the very reason why the next one refuses. */
static enum alder_status end_call(struct channel *channel, enum alder_status status, struct alder_error *err)
{
    buffer_free(&channel->call);
    if (status == ALDER_OK || status == ALDER_UNKNOWN || !channel->call_writes || channel->hosts_lost <= 0)
        return status;
    return error_wrap(err, status == ALDER_INTERRUPTED ? status : ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
}

enum alder_status channel_take_answer(struct channel *channel, struct control_message *answer, uint64_t deadline_ms,
                                      struct alder_error *err)
{
    enum alder_status status = channel_enter(channel, deadline_ms, err);
    if (status == ALDER_OK && !channel->call_is_sent)
        channel->call_is_sent = uplink_send(channel->uplink, &channel->outlet, buffer_view(&channel->call), true);
    buffer_free(&channel->answer);
    channel->hosts_lost += (int)uplink_take_answer(channel->uplink, &channel->outlet, &channel->answer);
    if (status == ALDER_OK)
        status = control_decode(answer, &(size_t){0}, buffer_view(&channel->answer), err);
    if (status == ALDER_OK && answer->type == CONTROL_FAILED)
        status = control_failure(answer, err);
    return status == ALDER_END ? status : end_call(channel, status, err);
}

enum alder_status channel_await(struct channel *channel, struct control_message *answer, uint64_t deadline_ms,
                                struct alder_error *err)
{
    *answer = (struct control_message){.type = CONTROL_DONE};
    if (!channel_is_asking(channel))
        return ALDER_OK;
    enum alder_status status;
    while ((status = channel_take_answer(channel, answer, deadline_ms, err)) == ALDER_END) {
        if ((status = handle_wait(channel->outlet.handle, deadline_ms, err)) == ALDER_OK)
            continue;
        if (status == ALDER_TIMEOUT)
            attachment_not_answered(channel->uplink->attachment, err);
        bool may_be_stored = channel->call_writes &&
                             (channel->hosts_lost > 0 || uplink_state(channel->uplink, &channel->outlet).is_connected);
        return may_be_stored ? error_wrap(err, status, ERROR_UNKNOWN_OUTCOME) : status;
    }
    handle_wake(channel->outlet.handle); /* The wait may have taken a wake-up that was for the handle's other work. */
    return status;
}

enum alder_status channel_call(struct channel *channel, struct control_message call, uint64_t deadline_ms,
                               struct alder_error *err)
{
    struct control_message answer;
    TRY(channel_ask(channel, call, err));
    return channel_await(channel, &answer, deadline_ms, err);
}
