#include "node/client/pipeline/window.h"

#include <stdlib.h>

enum { PIECE_SIZE = 128 << 10 };

void window_free(struct window *window)
{
    for (size_t i = window->collected; i < window->slots.count; i++)
        free(window->slots.items[i].cause);
    free(window->slots.items);
    byte_queue_free(&window->frames);
}

enum alder_status window_add(struct window *window, const struct control_draft *draft, struct alder_error *err)
{
    size_t held = byte_queue_view(&window->frames).len;
    if (window->slots.count - window->collected >= WINDOW_MESSAGES_MAX ||
        (held > 0 && held + draft->payload.len > WINDOW_BYTES_MAX))
        return error_set(err, ALDER_BUSY, "the publisher's pipeline is full; collect results first");
    struct window_slot *slot = ARRAY_PUSH(&window->slots);
    if (!slot)
        return error_no_memory(err);
    struct buffer *frames = &window->frames.buffer;
    size_t start = frames->len;
    control_encode(frames, &(struct control_message){.type = CONTROL_PUBLISH,
                                                     .sequence = window->forgotten + window->slots.count,
                                                     .draft = *draft});
    if (frames->failed) {
        frames->failed = false;
        frames->len = start;
        window->slots.count--;
        return error_no_memory(err);
    }
    slot->frame_size = (uint32_t)(frames->len - start);
    return ALDER_OK;
}

struct slice window_unsent(const struct window *window)
{
    struct slice all = byte_queue_view(&window->frames);
    if (all.len <= window->sent)
        return (struct slice){0};
    struct slice piece = {all.data + window->sent, all.len - window->sent};
    if (piece.len > PIECE_SIZE)
        for (piece.len = 0; piece.len < PIECE_SIZE;)
            piece.len += CONTROL_LENGTH_SIZE + (size_t)bytes_get_uint(piece.data + piece.len, CONTROL_LENGTH_SIZE);
    return piece;
}

void window_rewind(struct window *window)
{
    struct buffer *frames = &window->frames.buffer;
    size_t from = window->frames.taken, to = from;
    for (size_t i = window->settled; i < window->slots.count; i++) {
        struct window_slot *slot = &window->slots.items[i];
        size_t size = slot->frame_size;
        slot->repeated |= from + size <= window->frames.taken + window->sent;
        if (slot->answered)
            slot->frame_size = 0;
        else
            memmove(frames->data + to, frames->data + from, size);
        from += size;
        to += slot->frame_size;
    }
    frames->len = to;
    window->sent = 0;
}

/* NULL unless that message waits for its answer. */
static struct window_slot *unanswered_slot(struct window *window, uint64_t sequence)
{
    uint64_t index = sequence - window->forgotten - 1;
    return index < window->slots.count && !window->slots.items[index].answered ? &window->slots.items[index] : NULL;
}

static void mark_answered(struct window *window, struct window_slot *slot)
{
    slot->answered = true;
    window->requests_kept -= slot->request_kept;
}

static void fail(struct window *window, struct window_slot *slot, const struct alder_error *cause)
{
    /* To the collector these two mean that the result is yet to come. */
    bool misleads = cause->status == ALDER_TIMEOUT || cause->status == ALDER_INTERRUPTED;
    slot->status = misleads ? ALDER_IO : cause->status;
    slot->cause = strdup(cause->message);
    mark_answered(window, slot);
}

static void drop_answered_frames(struct window *window)
{
    size_t size = 0;
    for (; window->settled < window->slots.count && window->slots.items[window->settled].answered; window->settled++)
        size += window->slots.items[window->settled].frame_size;
    byte_queue_drop(&window->frames, size);
    window->sent = window->sent > size ? window->sent - size : 0;
}

void window_answer(struct window *window, const struct control_message *answer)
{
    struct window_slot *slot = unanswered_slot(window, answer->sequence);
    if (answer->type == CONTROL_PUBLISHED) {
        for (size_t i = 0; i < answer->bytes.len / CID_SIZE; i++) {
            if (!(slot = unanswered_slot(window, answer->sequence + i)))
                continue;
            memcpy(slot->cid.bytes, answer->bytes.data + i * CID_SIZE, CID_SIZE);
            mark_answered(window, slot);
        }
    } else if (slot && answer->type == CONTROL_REQUESTED) {
        window->requests_kept += !slot->request_kept;
        slot->request_kept = true;
        slot->cid = answer->request;
    } else if (slot && answer->type == CONTROL_REFUSED) {
        struct alder_error cause;
        if (control_failure(answer, &cause) == ALDER_IO && slot->repeated)
            error_wrap(&cause, ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
        fail(window, slot, &cause);
    }
    drop_answered_frames(window);
}

void window_fail_unanswered(struct window *window, const struct alder_error *cause)
{
    for (size_t i = window->settled; i < window->slots.count; i++)
        if (!window->slots.items[i].answered)
            fail(window, &window->slots.items[i], cause);
    drop_answered_frames(window);
}

enum alder_status window_collect(struct window *window, struct cid *cid, struct alder_error *err)
{
    if (window->collected == window->settled)
        return window->collected == window->slots.count ? ALDER_END : ALDER_TIMEOUT;
    struct window_slot slot = window->slots.items[window->collected++];
    if (window->collected >= window->slots.count - window->collected) {
        ARRAY_REMOVE(&window->slots, 0, window->collected);
        window->forgotten += window->collected;
        window->settled -= window->collected;
        window->collected = 0;
    }
    *cid = slot.cid;
    if (slot.status != ALDER_OK)
        error_set(err, slot.status, "%s", slot.cause ? slot.cause : "the event was not published, and memory ran out");
    free(slot.cause);
    return slot.status;
}
