#include "topic/history/retention/file_pins.h"

#include "topic/history/graph/file_books.h"
#include "topic/history/graph/sums.h"
#include "topic/history/graph/transaction.h"

enum {
    STEP_FILES = 256,
    STUB_BYTES = 700, /* For a seal of one event. */
    MEASURED_FILES_MAX = 64,
};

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

/* The loose seals from that key on, which the floor cannot pass. */
static enum alder_status count_loose_from(const struct history_view *view, const struct seal_key *from, uint64_t *count,
                                          struct alder_error *err)
{
    struct seal_key bounds[] = {*from, {.clock = UINT64_MAX}};
    struct seal_record unreleased;
    struct seal_sum sum;
    enum alder_status status =
        record_next(view->store, view->state.number, view->state.released_arrival, &unreleased, err);
    TRY(end_is_ok(status));
    if (status == ALDER_OK && record_is_seal(&unreleased) && seal_key_compare(&unreleased.key, from) > 0)
        bounds[1] = unreleased.key;
    TRY(history_sum_ranges(view, bounds, 1, &sum, err));
    *count = sum.count;
    return ALDER_OK;
}

enum alder_status history_measure_held_back(const struct history_view *view, uint64_t *bytes, struct alder_error *err)
{
    const struct topic_state *state = &view->state;
    struct seal_key first = {.clock = UINT64_MAX};
    struct file_entry file = {0};
    uint64_t whole_bytes = 0, whole_count = 0, last_arrival = 0, count = 0;
    enum alder_status status = state->loose_bytes > 0 ? ALDER_OK : ALDER_END;
    *bytes = state->loose_bytes;
    for (size_t i = 0; status == ALDER_OK && (status = files_next_pinned(view, &file, err)) == ALDER_OK; i++) {
        struct seal_record seal;
        if (i == MEASURED_FILES_MAX && file.arrival <= state->released_arrival)
            return ALDER_OK; /* With too many to look at, all may be. */
        if (i == MEASURED_FILES_MAX)
            break;
        if (file.arrival > state->released_arrival || file.arrival == last_arrival)
            continue;
        enum alder_status found = record_read(view->store, last_arrival = file.arrival, &seal, err);
        TRY(end_is_ok(found));
        if (found == ALDER_END)
            continue;
        whole_bytes += seal.bytes;
        whole_count++;
        if (seal_key_compare(&seal.key, &first) < 0)
            first = seal.key;
    }
    TRY(end_is_ok(status));
    if (whole_count > 0)
        TRY(count_loose_from(view, &first, &count, err));
    *bytes = min_u64(state->loose_bytes, whole_bytes + (count - min_u64(whole_count, count)) * STUB_BYTES);
    return ALDER_OK;
}
