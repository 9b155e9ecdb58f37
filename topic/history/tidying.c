#include "topic/history/tidying.h"

#include "topic/history/graph/erasure.h"
#include "topic/history/graph/values/kept_values.h"
#include "topic/history/graph/values/rescan.h"
#include "topic/history/history.h"
#include "topic/history/retention/dropping.h"
#include "topic/history/write/sweep.h"

static uint64_t due_ms(const struct history *h)
{
    if (h->reviews_due || h->revoking.is_due || rescan_is_due(h))
        return 0;
    return min_u64(min_u64(h->expiry_due_ms, h->crowded_due_ms),
                   min_u64(kept_values_deadline_ms(h), dropping_retention_deadline_ms(h)));
}

static enum alder_status erase_due(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    /* A sweep keeps its place only while the history is open. */
    do
        TRY(sweep_step(h, err));
    while (h->revoking.is_due && !overlay_is_full(h->node->overlay));
    TRY(erasure_review(h, err));
    TRY(erasure_review_crowded(h, now_ms, err));
    if (h->expiry_due_ms <= now_ms)
        TRY(dropping_expire(h, now_ms, err));
    TRY(rescan_step(h, err));
    if (kept_values_deadline_ms(h) <= now_ms)
        TRY(kept_values_expire(h, now_ms, err));
    if (dropping_retention_deadline_ms(h) <= now_ms)
        TRY(dropping_retain(h, now_ms, err));
    return ALDER_OK;
}

static void move_entry(const struct history *h, uint64_t from_ms, uint64_t to_ms)
{
    if (from_ms != MOMENT_NEVER)
        agenda_remove(h->node->overlay, (struct agenda_entry){from_ms, h->view.state.id});
    if (to_ms != MOMENT_NEVER)
        agenda_add(h->node->overlay, (struct agenda_entry){to_ms, h->view.state.id});
}

/* An entry that is merely early stays until its time, so that most commits write none. */
void tidying_file(const struct history *h, uint64_t *filed_ms, uint64_t now_ms)
{
    uint64_t due = due_ms(h);
    if (h->stale || (*filed_ms <= now_ms ? due <= now_ms : due >= *filed_ms))
        return;
    move_entry(h, *filed_ms, due);
    *filed_ms = due;
}

enum alder_status tidying_step(struct history_node *node, struct agenda_entry entry, uint64_t now_ms, bool *is_done,
                               struct alder_error *err)
{
    *is_done = !cid_is_none(&entry.topic);
    if (!*is_done)
        return agenda_unfold(node->overlay, err);
    struct history_view view;
    enum alder_status status = history_view_open(&view, overlay_view(node->overlay), &entry.topic, err);
    if (status == ALDER_NOT_FOUND) {
        agenda_remove(node->overlay, entry);
        return ALDER_OK;
    }
    TRY(status);
    struct history *h;
    TRY(history_open(&h, node, &view.state.owner, view.state.name.text, err));
    status = transaction_finish(h, erase_due(h, now_ms, err), err);
    *is_done = due_ms(h) > now_ms;
    if (status == ALDER_OK && *is_done)
        move_entry(h, entry.due_ms, due_ms(h));
    history_close(h);
    return status;
}
