#include "node/host/caller.h"

#include <stdlib.h>

void callers_init(struct callers *callers, struct random *random)
{
    map_init(&callers->by_number, sizeof(uint32_t), sizeof(struct caller *), random);
    TAILQ_INIT(&callers->busy);
}

struct caller *callers_find(struct callers *callers, uint32_t number)
{
    if (!callers->last_found || callers->last_found->number != number)
        callers->last_found = map_object(&callers->by_number, &number);
    return callers->last_found;
}

struct caller *caller_new(struct callers *callers, struct caller *process, struct stream *stream, uint32_t conduit)
{
    if (callers->by_number.count >= 1U << (CALLER_NUMBER_BITS - 1))
        return NULL;
    uint32_t *number = &callers->last_number;
    do
        *number = (*number + 1) % (1U << CALLER_NUMBER_BITS);
    while (*number == 0 || map_get(&callers->by_number, number));
    struct caller *caller = map_add_object(&callers->by_number, number, sizeof *caller);
    if (!caller)
        return NULL;
    *caller = (struct caller){.callers = callers,
                              .process = process ? process : caller,
                              .stream = stream,
                              .conduit = conduit,
                              .number = *number};
    return caller;
}

void caller_free(struct caller *caller)
{
    struct callers *callers = caller->callers;
    if (caller->is_busy)
        TAILQ_REMOVE(&callers->busy, caller, in_busy);
    map_remove(&callers->by_number, &caller->number);
    callers->last_found = NULL;
    byte_queue_free(&caller->backlog);
    buffer_free(&caller->answer);
    free(caller);
}

void caller_review(struct caller *caller)
{
    if (caller->is_busy)
        TAILQ_REMOVE(&caller->callers->busy, caller, in_busy);
    caller->is_busy =
        byte_queue_view(&caller->backlog).len > 0 || caller->answer_serial != 0 || caller->join.state == JOIN_LOST;
    if (caller->is_busy)
        TAILQ_INSERT_TAIL(&caller->callers->busy, caller, in_busy);
    else
        byte_queue_free(&caller->backlog);
}

void caller_send(struct caller *caller, struct control_message message)
{
    caller->untaken += stream_queue(caller->stream, caller->conduit, &message);
}

static void end_call(struct caller *caller)
{
    buffer_free(&caller->answer);
    caller->answer_serial = 0;
    caller->awaits_purge = caller->catches_up = false;
    caller->join.state = JOIN_NONE;
}

void caller_fail(struct caller *caller, bool is_answer, const struct alder_error *cause)
{
    struct control_message failed = control_failed(cause, is_answer);
    stream_queue(caller->stream, caller->conduit, &failed);
    end_call(caller);
    caller->has_failed |= !is_answer;
}

void caller_cut_off(struct caller *caller)
{
    caller->stream->out.buffer.failed = true;
}

void caller_answer(struct caller *caller, struct control_message answer)
{
    answer.call = true;
    buffer_clear(&caller->answer);
    control_encode(&caller->answer, &answer);
}

void caller_answer_when_durable(struct caller *caller)
{
    struct overlay *overlay = core_overlay(caller->callers->core);
    if (!overlay_is_empty(overlay))
        caller->answer_serial = overlay_written_serial(overlay);
}

void caller_answer_if_due(struct caller *caller)
{
    struct core *core = caller->callers->core;
    struct alder_error cause;
    if (caller->answer_serial > overlay_committed_serial(core_overlay(core)) ||
        (caller->awaits_purge && (core_is_purging(core) || caller->callers->removes_files)))
        return;
    if (caller->answer.failed) {
        error_set(&cause, ALDER_NO_MEMORY, "the node is out of memory");
        caller_fail(caller, true, &cause);
    } else {
        stream_queue_frames(caller->stream, caller->conduit, buffer_view(&caller->answer));
        end_call(caller);
    }
}

void caller_end_operation(struct caller *caller, bool is_call, enum alder_status status, struct alder_error *cause)
{
    if (status != ALDER_OK) {
        cause->status = status;
        caller_fail(caller, is_call, cause);
    } else if (!is_call) {
        end_call(caller);
    } else {
        if (caller->answer.len == 0 && !caller->answer.failed)
            caller_answer(caller, (struct control_message){.type = CONTROL_DONE});
        caller_answer_if_due(caller);
    }
}

void callers_commit_failed(struct callers *callers, const struct alder_error *cause)
{
    callers->stalls_may_end = true;
    for (struct caller *caller = TAILQ_FIRST(&callers->busy); caller; caller = TAILQ_NEXT(caller, in_busy)) {
        /* A purge that is stored stands, and its rows go when the disk allows. */
        caller->awaits_purge = false;
        if (caller->answer_serial <= overlay_committed_serial(core_overlay(callers->core)))
            continue;
        bool joined = caller->join.state == JOIN_AWAITED;
        caller_fail(caller, true, cause);
        caller->join.state = joined ? JOIN_LOST : JOIN_NONE;
    }
}
