#include "topic/history/retention/file_pins.h"

#include "topic/history/graph/file_books.h"
#include "topic/history/graph/transaction.h"

enum { STEP_FILES = 256 };

static enum alder_status release(struct history *h, const struct file_entry *pinned, struct alder_error *err)
{
    struct file_entry file = *pinned;
    file.lease = 0;
    return file_books_change(h, pinned, &file, err);
}

static enum alder_status release_if_confirmed(struct history *h, const struct file_entry *file, struct dag_list readers,
                                              struct alder_error *err)
{
    for (size_t i = 0; i < readers.count; i++) {
        struct peer_id reader = peer_list_at(readers, i);
        enum alder_status status = files_find_confirmation(&h->view, &file->ref.id, &reader, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
    }
    return readers.count > 0 ? release(h, file, err) : ALDER_OK;
}

enum alder_status history_confirm_file(struct history *h, const struct file_id *id, const struct peer_id *reader,
                                       struct dag_list readers, struct alder_error *err)
{
    struct file_entry file;
    TRY(transaction_begin(h, err));
    TRY(files_find(&h->view, id, &file, err));
    if (!file_entry_is_pinned(&file) || !peer_list_has(readers, reader))
        return ALDER_OK;
    enum alder_status status = files_find_confirmation(&h->view, id, reader, err);
    if (status != ALDER_END)
        return status;
    writer_put(h, files_key_of_confirmation(writer_number(h), id, reader), NULL, 0);
    return transaction_finish(h, release_if_confirmed(h, &file, readers, err), err);
}

enum alder_status history_review_files(struct history *h, struct dag_list readers, struct file_entry *cursor,
                                       struct alder_error *err)
{
    enum alder_status status = transaction_begin(h, err);
    for (size_t i = 0; i < STEP_FILES && status == ALDER_OK; i++)
        if ((status = files_next_pinned(&h->view, cursor, err)) == ALDER_OK)
            status = release_if_confirmed(h, cursor, readers, err);
    TRY(transaction_finish(h, end_is_ok(status), err));
    return status;
}

static enum alder_status release_lapsed(struct history *h, uint64_t arrival, struct alder_error *err)
{
    struct file_totals *totals = &h->view.state.files;
    struct file_entry file = {0};
    for (size_t i = 0; i < STEP_FILES && totals->leased_from != 0 && totals->leased_from <= arrival; i++) {
        enum alder_status status = files_next_pinned(&h->view, &file, err);
        TRY(end_is_ok(status));
        h->changed = true;
        totals->leased_from = status == ALDER_OK ? file.lease : 0;
        if (status == ALDER_OK && file.lease <= arrival)
            TRY(release(h, &file, err));
    }
    return ALDER_OK;
}

enum alder_status history_release_files(struct history *h, uint64_t arrival, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, release_lapsed(h, arrival, err), err);
}
