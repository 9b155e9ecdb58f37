#include "node/client/uplink/conduit.h"

/* An idle handle keeps no more room than this for frames. */
enum { KEPT_CAPACITY_MAX = 256 << 10 };

void conduit_open(struct conduit *conduit, struct uplink *uplink, struct alder_handle *handle)
{
    *conduit = (struct conduit){.uplink = uplink, .outlet = {.handle = handle, .reach = REACH_START}};
}

enum alder_status conduit_open_alone(struct conduit *conduit, struct uplink *uplink, struct alder_error *err)
{
    conduit_open(conduit, uplink, NULL);
    conduit->owns_handle = true;
    return handle_open(&conduit->outlet.handle, uplink->attachment->handles, err);
}

void conduit_close(struct conduit *conduit)
{
    if (conduit->uplink)
        uplink_leave(conduit->uplink, &conduit->outlet);
    if (conduit->owns_handle)
        handle_close(conduit->outlet.handle);
    buffer_free(&conduit->frames);
    buffer_free(&conduit->call);
    buffer_free(&conduit->answer);
}

enum alder_status conduit_enter(struct conduit *conduit, uint64_t deadline_ms, struct alder_error *err)
{
    enum alder_status status = uplink_enter(conduit->uplink, &conduit->outlet, err);
    if (status == ALDER_TIMEOUT && deadline_ms != MOMENT_NEVER)
        status = uplink_enter(conduit->uplink, &conduit->outlet, err);
    if (status == ALDER_TIMEOUT && err)
        err->status = ALDER_BUSY;
    if (status != ALDER_END)
        return status == ALDER_TIMEOUT ? ALDER_BUSY : status;
    conduit->call_is_sent = conduit->post_failed = false;
    if (conduit->restore)
        conduit->restore(conduit->context);
    /* The host knows only part of what it should, so the next entry starts afresh. */
    if (conduit->post_failed) {
        uplink_leave(conduit->uplink, &conduit->outlet);
        handle_wake(conduit->outlet.handle);
        return error_no_memory(err);
    }
    if (conduit_is_asking(conduit))
        conduit->call_is_sent = uplink_send(conduit->uplink, &conduit->outlet, buffer_view(&conduit->call), true);
    return ALDER_OK;
}

enum alder_status conduit_post(struct conduit *conduit, struct control_message message, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer frame = {0};
    control_encode(&frame, &message);
    conduit->post_failed |= frame.failed;
    TRY(buffer_status(&frame, err));
    uplink_send(conduit->uplink, &conduit->outlet, buffer_view(&frame), false);
    return ALDER_OK;
}

enum alder_status conduit_next(struct conduit *conduit, struct control_message *out, uint64_t deadline_ms,
                               struct alder_error *err)
{
    struct buffer *frames = &conduit->frames;
    if (conduit->frames_read == frames->len) {
        if (conduit->is_quiet || frames->capacity > KEPT_CAPACITY_MAX)
            buffer_free(frames);
        frames->len = conduit->frames_read = 0;
        uplink_take_frames(conduit->uplink, &conduit->outlet, frames);
    }
    if (frames->len == 0) {
        TRY(conduit_enter(conduit, deadline_ms, err));
        return ALDER_END;
    }
    size_t size = 0;
    struct slice rest = {frames->data + conduit->frames_read, frames->len - conduit->frames_read};
    enum alder_status status = control_decode(out, &size, rest, err);
    conduit->frames_read += size;
    return status;
}

static bool changes_the_store(enum control_type type)
{
    return type == CONTROL_JOIN || type == CONTROL_LEAVE || type == CONTROL_CREATE || type == CONTROL_UPDATE ||
           type == CONTROL_IMPORT || type == CONTROL_IMPORT_KEPT || type == CONTROL_FORGET_PEER;
}

enum alder_status conduit_ask(struct conduit *conduit, struct control_message call, struct alder_error *err)
{
    if (conduit_is_asking(conduit)) /* Its answer would pass for this one's. */
        uplink_leave(conduit->uplink, &conduit->outlet);
    buffer_clear(&conduit->call);
    call.call = true;
    control_encode(&conduit->call, &call);
    conduit->call_is_sent = false;
    conduit->call_writes = changes_the_store(call.type);
    /* A host that went before the call cannot have stored it. */
    conduit->hosts_lost = conduit->call_writes && uplink_has_hung_up(conduit->uplink) ? -1 : 0;
    if (!conduit->call.failed)
        return ALDER_OK;
    buffer_free(&conduit->call);
    return error_no_memory(err);
}

/* A host that gave no answer may have stored the write, and that may be the very reason why the next one refuses. */
static enum alder_status end_call(struct conduit *conduit, enum alder_status status, struct alder_error *err)
{
    buffer_free(&conduit->call);
    if (status == ALDER_OK || status == ALDER_UNKNOWN || !conduit->call_writes || conduit->hosts_lost <= 0)
        return status;
    return error_wrap(err, status == ALDER_INTERRUPTED ? status : ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
}

enum alder_status conduit_take_answer(struct conduit *conduit, struct control_message *answer, uint64_t deadline_ms,
                                      struct alder_error *err)
{
    enum alder_status status = conduit_enter(conduit, deadline_ms, err);
    if (status == ALDER_OK && !conduit->call_is_sent)
        conduit->call_is_sent = uplink_send(conduit->uplink, &conduit->outlet, buffer_view(&conduit->call), true);
    buffer_free(&conduit->answer);
    conduit->hosts_lost += (int)uplink_take_answer(conduit->uplink, &conduit->outlet, &conduit->answer);
    if (status == ALDER_OK)
        status = control_decode(answer, &(size_t){0}, buffer_view(&conduit->answer), err);
    if (status == ALDER_OK && answer->type == CONTROL_FAILED)
        status = control_failure(answer, err);
    return status == ALDER_END ? status : end_call(conduit, status, err);
}

enum alder_status conduit_await(struct conduit *conduit, struct control_message *answer, uint64_t deadline_ms,
                                struct alder_error *err)
{
    *answer = (struct control_message){.type = CONTROL_DONE};
    if (!conduit_is_asking(conduit))
        return ALDER_OK;
    enum alder_status status;
    while ((status = conduit_take_answer(conduit, answer, deadline_ms, err)) == ALDER_END) {
        if ((status = handle_wait(conduit->outlet.handle, deadline_ms, err)) == ALDER_OK)
            continue;
        if (status == ALDER_TIMEOUT)
            attachment_not_answered(conduit->uplink->attachment, err);
        bool may_be_stored = conduit->call_writes &&
                             (conduit->hosts_lost > 0 || uplink_state(conduit->uplink, &conduit->outlet).is_connected);
        return may_be_stored ? error_wrap(err, status, ERROR_UNKNOWN_OUTCOME) : status;
    }
    handle_wake(conduit->outlet.handle); /* The wait may have taken a wake-up that was for the handle's other work. */
    return status;
}

enum alder_status conduit_call(struct conduit *conduit, struct control_message call, uint64_t deadline_ms,
                               struct alder_error *err)
{
    struct control_message answer;
    TRY(conduit_ask(conduit, call, err));
    return conduit_await(conduit, &answer, deadline_ms, err);
}
