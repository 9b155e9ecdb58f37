#include "topic/history/write/files.h"

#include "event/request.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/retention/loans.h"

enum { QUOTA_PARTS_FOR_EVENTS = 8 }; /* Files that nobody has asked for leave one of so many parts free. */

static enum alder_status begin(struct history *h, const struct file_id *id, struct file_entry *before,
                               struct file_entry *file, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    TRY(files_find(&h->view, id, before, err));
    *file = *before;
    return ALDER_OK;
}

static bool is_unchanged(const struct file_entry *a, const struct file_entry *b)
{
    return a->held_bytes == b->held_bytes && a->is_whole == b->is_whole && a->is_requested == b->is_requested &&
           a->is_reserved == b->is_reserved && a->lent_until_ms == b->lent_until_ms && a->lease == b->lease &&
           a->holder_count == b->holder_count;
}

static enum alder_status finish(struct history *h, const struct file_entry *before, const struct file_entry *file,
                                struct alder_error *err)
{
    if (before && is_unchanged(before, file))
        return ALDER_OK;
    return transaction_finish(h, file_books_change(h, before, file, err), err);
}

static enum alder_status cancel_reservations(struct history *h, struct alder_error *err)
{
    struct file_entry before = {0};
    enum alder_status status;
    while ((status = files_next(&h->view, &before, err)) == ALDER_OK) {
        struct file_entry file = before;
        file.is_reserved = false;
        if (before.is_reserved && !file.is_whole && !files_policy_takes(&h->view.state, file.ref.size))
            TRY(file_books_change(h, &before, &file, err));
    }
    return end_is_ok(status);
}

enum alder_status history_set_file_policy(struct history *h, uint64_t policy, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    struct file_totals *totals = &h->view.state.files;
    h->changed = totals->policy != policy;
    totals->changes += h->changed;
    totals->policy = policy;
    return transaction_finish(h, h->changed && totals->lacking > 0 ? cancel_reservations(h, err) : ALDER_OK, err);
}

/* ---- Room ---- */

/* What the quotas have yet to count of it. */
static uint64_t uncharged_bytes(const struct file_entry *file)
{
    if (file->is_reserved || file->is_whole)
        return 0;
    return files_cost(file->ref.size) - (file->held_bytes > 0 ? files_cost(file->held_bytes) : 0);
}

static enum alder_status check_size(const struct history *h, const struct file_entry *file, struct alder_error *err)
{
    return files_check_size(&h->view.state, h->current, h->node->topic_quota_bytes, file->ref.size, err);
}

static enum alder_status check_room(const struct history *h, const struct file_entry *file, struct alder_error *err)
{
    const struct keeper_room *keeper = &h->node->keeper_room;
    uint64_t bytes = uncharged_bytes(file), margin = h->node->topic_quota_bytes / QUOTA_PARTS_FOR_EVENTS;
    TRY(check_size(h, file, err));
    if (topic_state_is_for_others(&h->view.state) && keeper->check_file)
        TRY(keeper->check_file(keeper->context, &h->view.state.id, bytes, err));
    if (writer_check_quota(h, bytes + margin, NULL) == ALDER_OK)
        return ALDER_OK;
    return error_set(err, ALDER_BUSY, "the topic's quota has no room for the file");
}

enum alder_status history_reserve_file(struct history *h, const struct file_id *id, struct alder_error *err)
{
    struct file_entry before, file;
    TRY(begin(h, id, &before, &file, err));
    if (file.is_whole || file.is_reserved)
        return ALDER_OK;
    bool is_kept = topic_state_is_for_others(&h->view.state);
    if (is_kept && file.lease == 0 && !file.is_too_large)
        return error_set(err, ALDER_LIMIT, "no reader waits for the file here");
    enum alder_status status = check_room(h, &file, err);
    if (status == ALDER_LIMIT && is_kept) { /* Its seal has no reason to stay. */
        file.lease = 0;
        file.is_too_large = true;
        TRY(finish(h, &before, &file, NULL));
    }
    TRY(status);
    if (is_kept) { /* The lease runs from now, however long the file has waited for room. */
        file.lease = ++h->node->last_arrival;
        writer_put_setting(h->node->overlay, SETTING_LAST_ARRIVAL, file.lease);
    }
    file.is_reserved = true;
    file.is_too_large = false;
    return finish(h, &before, &file, err);
}

enum alder_status history_ask_for_file(struct history *h, const struct file_id *id, uint64_t now_ms,
                                       struct alder_error *err)
{
    struct file_entry before, file;
    TRY(begin(h, id, &before, &file, err));
    if (file.is_whole && file.lent_until_ms == 0)
        return ALDER_OK;
    if (!file.is_whole)
        TRY(check_size(h, &file, err));
    if (uncharged_bytes(&file) > 0)
        TRY(writer_check_quota(h, uncharged_bytes(&file), err));
    loans_grant(h, &file, now_ms);
    return finish(h, &before, &file, err);
}

enum alder_status history_note_file_held(struct history *h, const struct file_id *id, uint64_t held_bytes,
                                         bool is_whole, uint64_t now_ms, struct alder_error *err)
{
    struct file_entry before, file;
    TRY(begin(h, id, &before, &file, err));
    file.held_bytes = is_whole ? file.ref.size : min_u64(held_bytes, file.ref.size);
    file.is_whole = is_whole;
    if (file.lent_until_ms != 0 && file.held_bytes > before.held_bytes)
        loans_grant(h, &file, now_ms);
    return finish(h, &before, &file, err);
}

/* ---- Receipts ---- */

enum alder_status history_note_file_taken(struct history *h, const struct file_id *id, uint64_t now_ms,
                                          struct alder_error *err)
{
    struct file_entry before, file;
    TRY(begin(h, id, &before, &file, err));
    if (file_entry_is_only_here(&file))
        loans_grant(h, &file, now_ms);
    return finish(h, &before, &file, err);
}

enum alder_status history_note_file_receipt(struct history *h, const struct file_id *id,
                                            const struct file_holder *holder, bool holds, struct alder_error *err)
{
    struct file_entry before, file;
    TRY(begin(h, id, &before, &file, err));
    size_t at = 0;
    while (at < file.holder_count && memcmp(&file.holders[at], holder, sizeof *holder) != 0)
        at++;
    if (holds && file.is_own && at == file.holder_count && at < FILE_HOLDERS_MAX)
        file.holders[file.holder_count++] = *holder;
    else if (!holds && at < file.holder_count)
        file.holders[at] = file.holders[--file.holder_count];
    if (before.holder_count == 0 && file.holder_count > 0)
        file.lent_until_ms = 0;
    return finish(h, &before, &file, err);
}

/* ---- Requests ---- */

static bool describe_request(struct file_entry *out, struct slice request)
{
    struct event event;
    return request_decode(&event, request, NULL) == ALDER_OK && file_books_describe(out, &event);
}

enum alder_status history_hold_requested_file(struct history *h, struct slice request, struct alder_error *err)
{
    struct file_entry before, file;
    if (!describe_request(&file, request))
        return ALDER_OK;
    struct file_id id = file.ref.id;
    enum alder_status found = begin(h, &id, &before, &file, err);
    TRY(end_is_ok(found));
    if (found == ALDER_END)
        file_books_mark_published(&file);
    file.is_requested = true;
    return finish(h, found == ALDER_OK ? &before : NULL, &file, err);
}

enum alder_status history_drop_requested_file(struct history *h, struct slice request, struct alder_error *err)
{
    struct file_entry before, file;
    if (!describe_request(&file, request))
        return ALDER_OK;
    struct file_id id = file.ref.id;
    enum alder_status found = begin(h, &id, &before, &file, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    file.is_requested = false;
    return finish(h, &before, &file, err);
}
