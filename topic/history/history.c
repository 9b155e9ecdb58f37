#include "topic/history/history.h"

#include <stdlib.h>

#include "topic/history/graph/audience.h"
#include "topic/history/graph/branches.h"
#include "topic/history/graph/erasure.h"
#include "topic/history/graph/forks.h"
#include "topic/history/graph/key_news.h"
#include "topic/history/graph/locks.h"
#include "topic/history/graph/standing.h"
#include "topic/history/graph/values/books.h"
#include "topic/history/graph/values/kept_values.h"
#include "topic/history/graph/values/rescan.h"
#include "topic/history/retention/dropping.h"
#include "topic/history/write/keys/granting.h"
#include "topic/history/write/spreading.h"
#include "topic/history/write/sweep.h"
#include "topic/history/write/vouching.h"

enum { RETRY_AFTER_FAILURE_MS = 1000 };

enum alder_status history_open(struct history **out, struct history_node *node, const struct peer_id *owner,
                               const char *name, struct alder_error *err)
{
    struct topic_state state = {.owner = owner ? *owner : (struct peer_id){{0}}};
    TRY(name_decode(&state.name, slice_from_text(name), err));
    TRY(name_check_owner(name, &state.owner, err));
    state.id = topic_id_of(&state.owner, name);
    struct history *h = calloc(1, sizeof *h);
    if (!h)
        return error_no_memory(err);
    h->node = node;
    h->view = (struct history_view){overlay_view(node->overlay), state};
    enum alder_status status = history_reload(h, err);
    if (status == ALDER_OK)
        *out = h;
    else
        history_close(h);
    return status;
}

void history_close(struct history *h)
{
    if (!h)
        return;
    descriptor_release(h->current);
    descriptor_release(h->other);
    branches_free(&h->branches);
    audience_free(&h->audience);
    writer_forget_sweep(h);
    key_news_close(h);
    buffer_free(&h->scratch);
    value_books_forget(h);
    peer_set_free(&h->past_readers.peers);
    free(h);
}

const struct topic_state *history_state(const struct history *h)
{
    return &h->view.state;
}

const struct history_view *history_pending(const struct history *h)
{
    return &h->view;
}

struct descriptor *history_descriptor(const struct history *h)
{
    return h->current;
}

enum alder_status history_committed(struct history_view *out, const struct history *h, struct alder_error *err)
{
    struct overlay *overlay = h->node->overlay;
    if (h->stale || !overlay_is_empty(overlay))
        return history_view_open(out, overlay_base(overlay), &h->view.state.id, err);
    *out = (struct history_view){overlay_base(overlay), h->view.state};
    return ALDER_OK;
}

bool history_has_key_of(struct history *h, struct slice encoded)
{
    struct event event;
    if (event_decode(&event, encoded, NULL) != ALDER_OK || !event_is_encrypted(&event) ||
        h->current->kind == NAME_INBOX)
        return true;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct key_id id = key_id_of(event.key_id.data);
    struct key_holder holder = writer_key_holder(h);
    return topic_keys_find(&holder, &id, NULL, &key, NULL) == ALDER_OK;
}

bool history_has_standing_work(const struct history *h)
{
    bool after_sync = h->view.state.unsettled || owner_must_merge(h);
    return h->view.state.wanted > 0 || h->reviews_due || spreading_is_due(h) || locks_are_due(h) || rescan_is_due(h) ||
           rescan_locked_is_due(h) || vouching_is_due(h) || sweep_is_urgent(h) || h->change_begun ||
           h->recount.had_branches || (after_sync && !h->syncing);
}

static enum alder_status work_on_standing(struct history *h, struct moment now, struct alder_error *err)
{
    TRY(spreading_step(h, err));
    if (h->recount.next != 0)
        TRY(forks_recount(h, err));
    TRY(sweep_step(h, err));
    TRY(h->syncing && !h->change_begun ? standing_raise(h, err) : standing_settle(h, err));
    TRY(erasure_review(h, err));
    if (locks_are_due(h))
        TRY(locks_open(h, err));
    TRY(vouching_step(h, err));
    TRY(rescan_step(h, err));
    TRY(rescan_locked_step(h, err));
    return !h->syncing && standing_is_settled(h) && owner_must_merge(h) ? owner_merge(h, now, err) : ALDER_OK;
}

enum alder_status history_settle(struct history *h, struct moment now, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, work_on_standing(h, now, err), err);
}

static enum alder_status do_upkeep(struct history *h, struct moment now, struct alder_error *err)
{
    TRY(work_on_standing(h, now, err));
    bool at_rest = !h->syncing && standing_is_settled(h);
    if (at_rest && owner_restate_deadline_ms(h) <= now.steady_ms)
        TRY(owner_restate(h, now, err));
    TRY(granting_tick(h, now.steady_ms, err));
    TRY(erasure_review_crowded(h, now.steady_ms, err));
    if (h->expiry_due_ms <= now.steady_ms)
        TRY(dropping_expire(h, now.steady_ms, err));
    if (kept_values_deadline_ms(h) <= now.steady_ms)
        TRY(kept_values_expire(h, now.steady_ms, err));
    if (dropping_retention_deadline_ms(h) <= now.steady_ms)
        TRY(dropping_retain(h, now.steady_ms, err));
    return ALDER_OK;
}

enum alder_status history_tick(struct history *h, struct moment now, struct alder_error *err)
{
    enum alder_status status = transaction_begin(h, err);
    if (status == ALDER_OK)
        status = transaction_finish(h, do_upkeep(h, now, err), err);
    h->retry_ms = status == ALDER_OK ? 0 : now.steady_ms + RETRY_AFTER_FAILURE_MS;
    return status;
}

uint64_t history_deadline_ms(const struct history *h)
{
    uint64_t due = h->stale || h->recount.next != 0 || h->revoking.is_due || history_has_standing_work(h)
                       ? 0
                       : dropping_retention_deadline_ms(h);
    if (!h->syncing)
        due = min_u64(due, owner_restate_deadline_ms(h));
    due = min_u64(due, min_u64(granting_deadline_ms(h), kept_values_deadline_ms(h)));
    return max_u64(min_u64(due, min_u64(h->expiry_due_ms, h->crowded_due_ms)), h->retry_ms);
}

void history_set_syncing(struct history *h, bool syncing)
{
    if (h->syncing && !syncing && h->view.state.unseen_bytes > 0)
        h->retention_due_ms = 0;
    h->syncing = syncing;
}

enum alder_status history_set_membership(struct history *h, bool joined, bool kept, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    struct topic_state *state = &h->view.state;
    h->changed = state->joined != joined || state->kept != kept;
    state->joined = joined;
    if (!joined)
        state->departing = 0;
    state->kept = kept;
    return transaction_finish(h, ALDER_OK, err);
}

enum alder_status history_set_retention(struct history *h, struct retention retain, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    struct retention *local = &h->view.state.local_retain;
    h->changed = local->size_bytes != retain.size_bytes || local->age_ms != retain.age_ms;
    *local = retain;
    h->retention_due_ms = 0;
    return transaction_finish(h, ALDER_OK, err);
}
