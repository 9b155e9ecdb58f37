#include "topic/history/retention/backlog.h"

#include "topic/history/retention/loans.h"

enum {
    HOLD_MS = 5000,
    HELD_WINDOWS = 3, /* When a split heals: a full one from each side, and the copies that are carried on top. */
    COMMIT_WAIT_MS = 50,
    LIVE_AGE_MS = 5000, /* A younger seal that was pushed is part of the topic's present flow. */
};

void backlog_note(struct history *h, const struct seal_record *record, bool pushed, uint64_t now_ms)
{
    struct backlog *backlog = &h->backlog;
    uint64_t batch = overlay_written_serial(h->node->overlay);
    if (batch != backlog->batch)
        *backlog =
            (struct backlog){backlog->held_from, backlog->held_until_ms, batch, record->arrival, .is_live = true};
    if (pushed && record_age_ms(record, now_ms) < LIVE_AGE_MS)
        return;
    backlog->is_live = false;
    if (record_age_ms(record, now_ms) < LIVE_AGE_MS && seal_key_compare(&record->key, &h->view.state.highest) >= 0)
        return;
    if (now_ms >= backlog->held_until_ms)
        backlog->held_from = record->arrival;
    backlog->held_until_ms = now_ms + HOLD_MS;
}

bool backlog_holds(struct history *h, const struct seal_record *oldest, uint64_t window_bytes, uint64_t now_ms)
{
    const struct topic_state *state = &h->view.state;
    if (h->backlog.is_live && oldest->arrival >= h->backlog.batch_from &&
        overlay_committed_serial(h->node->overlay) < h->backlog.batch) {
        h->retention_due_ms = now_ms + COMMIT_WAIT_MS;
        return true;
    }
    /* An operator who has narrowed the window here has asked for no more than that. */
    bool holds = oldest->kind == SEAL_STANDING && oldest->arrival >= h->backlog.held_from &&
                 now_ms < h->backlog.held_until_ms && !retention_is_set(state->local_retain) &&
                 (loans_window_bytes(state, window_bytes) - oldest->bytes) / HELD_WINDOWS <= window_bytes;
    if (holds)
        h->retention_due_ms = h->backlog.held_until_ms;
    return holds;
}

void backlog_note_dropped(struct history *h, const struct seal_record *record)
{
    struct topic_state *state = &h->view.state;
    bool was_never_stored =
        overlay_written_serial(h->node->overlay) == h->backlog.batch && record->arrival >= h->backlog.batch_from;
    if (was_never_stored && record->kind == SEAL_STANDING && seal_key_compare(&record->key, &state->gap) > 0)
        state->gap = record->key;
}
