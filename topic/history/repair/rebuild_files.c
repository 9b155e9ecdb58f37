#include "topic/history/repair/rebuild_files.h"

#include "topic/history/graph/file_books.h"

static enum alder_status finish_step(struct history *h, enum alder_status status, const struct rebuild_plan *plan,
                                     struct alder_error *err)
{
    TRY(transaction_finish(h, end_is_ok(status), err));
    return overlay_is_full(h->node->overlay) ? plan->commit(plan->context, err) : ALDER_OK;
}

/* ALDER_END if the entry is lost. */
static enum alder_status describe_old(const struct history_view *old, const struct file_id *id, struct file_entry *out,
                                      struct alder_error *err)
{
    struct file_entry stored;
    TRY(damage_is_end(files_find(old, id, &stored, err)));
    *out = (struct file_entry){.ref = stored.ref, .is_requested = stored.is_requested};
    return ALDER_OK;
}

/* A damaged seal cannot say which files it names, and may yet be mended. */
static enum alder_status restore_names(struct history *h, const struct history_view *old, uint64_t arrival,
                                       struct alder_error *err)
{
    struct seal_record record;
    struct file_name name = {arrival, .index = SIZE_MAX};
    struct file_entry file;
    enum alder_status status;
    TRY(record_require(h->view.store, arrival, &record, err));
    while ((status = damage_is_end(files_next_name(old, &name, err))) == ALDER_OK)
        if (name.index < record.event_count && describe_old(old, &name.id, &file, NULL) == ALDER_OK)
            TRY(file_books_add_name(h, &record, name.index, &file, err));
    TRY(end_is_ok(status));
    writer_save_record(h, &record);
    return file_books_refile(h, arrival, &record, err);
}

static enum alder_status restore_request(struct history *h, const struct history_view *old, const struct file_id *id,
                                         struct alder_error *err)
{
    struct file_entry file, before;
    TRY(describe_old(old, id, &file, err));
    enum alder_status found = files_find(&h->view, id, &before, err);
    if (found != ALDER_END || !file.is_requested)
        return found;
    return file_books_change(h, NULL, &file, err);
}

static enum alder_status restore_entry(struct history *h, const struct history_view *old,
                                       const struct file_entry *before, const struct rebuild_plan *plan,
                                       struct alder_error *err)
{
    struct file_entry file = *before, stored;
    struct seal_record first;
    plan->measure_file(plan->context, &file.ref, &file.held_bytes, &file.is_whole);
    if (files_find(old, &file.ref.id, &stored, NULL) == ALDER_OK) {
        file.is_own = stored.is_own;
        file.is_requested = stored.is_requested;
        file.is_reserved = stored.is_reserved;
        file.is_too_large = stored.is_too_large;
        file.lease = file.arrival != 0 ? min_u64(stored.lease, h->node->last_arrival) : 0;
        file.holder_count = stored.holder_count;
        memcpy(file.holders, stored.holders, sizeof file.holders);
    } else if (record_read(h->view.store, file.arrival, &first, NULL) == ALDER_OK) {
        file.is_own = file.is_whole && record_has(&first, SEAL_OWN);
    }
    return file_books_change(h, before, &file, err);
}

enum alder_status rebuild_files(struct history *h, const struct history_view *old, const struct rebuild_plan *plan,
                                struct alder_error *err)
{
    enum alder_status status;
    struct held_seal hole = {0};
    struct file_id id = {{0}};
    struct file_entry file = {0};
    while ((status = shelves_seek(&h->view, 1 << SHELF_HOLES, STORE_AFTER, &hole.key, &hole, err)) == ALDER_OK)
        TRY(finish_step(h, restore_names(h, old, hole.arrival, err), plan, err));
    TRY(end_is_ok(status));
    while ((status = damage_is_end(files_next_id(old->store, old->state.number, &id, err))) == ALDER_OK)
        TRY(finish_step(h, restore_request(h, old, &id, err), plan, err));
    TRY(end_is_ok(status));
    while ((status = files_next(&h->view, &file, err)) == ALDER_OK)
        TRY(finish_step(h, restore_entry(h, old, &file, plan, err), plan, err));
    return end_is_ok(status);
}
