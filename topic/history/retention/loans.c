#include "topic/history/retention/loans.h"

enum {
    LOAN_MS = 10 * 60 * 1000,
    LOAN_GRAIN_MS = 10000, /* A loan that is renewed all the time is written only this often. */
    STEP_LOANS = 256,
};

void loans_grant(const struct history *h, struct file_entry *file, uint64_t now_ms)
{
    uint64_t size_bytes = history_retention(&h->view.state, h->current).size_bytes;
    if (size_bytes != 0 && size_bytes != UINT64_MAX && file->lent_until_ms < now_ms + LOAN_MS)
        file->lent_until_ms = now_ms + LOAN_MS + LOAN_GRAIN_MS;
}

uint64_t loans_deadline_ms(const struct topic_state *state)
{
    return state->files.lent_until_ms != 0 ? state->files.lent_until_ms : MOMENT_NEVER;
}

enum alder_status loans_end(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct key key = key_start(state->number, SECTION_FILE_LOANS);
    for (size_t i = 0; i < STEP_LOANS && loans_deadline_ms(state) <= now_ms; i++) {
        struct entry entry;
        struct file_entry before;
        enum alder_status status = section_step(h->view.store, STORE_AFTER, &key, 0, &entry, err);
        TRY(end_is_ok(status));
        h->changed = true;
        state->files.lent_until_ms = status == ALDER_OK ? bytes_get_uint(entry.key, STORE_NUMBER_SIZE) : 0;
        if (loans_deadline_ms(state) > now_ms)
            break;
        memcpy(before.ref.id.bytes, entry.key + STORE_NUMBER_SIZE, FILE_ID_SIZE);
        writer_delete(h, key);
        status = files_find(&h->view, &before.ref.id, &before, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END)
            continue;
        struct file_entry file = before;
        file.lent_until_ms = 0;
        TRY(file_books_change(h, &before, &file, err));
    }
    return ALDER_OK;
}

uint64_t loans_window_bytes(const struct topic_state *state, uint64_t size_bytes)
{
    const struct file_totals *files = &state->files;
    uint64_t lent = min_u64(min_u64(files->lent_bytes, files->standing_bytes), size_bytes);
    return state->bytes - state->withdrawn_bytes + files->standing_bytes - lent;
}

enum alder_status loans_hold(const struct history *h, const struct seal_record *oldest, uint64_t size_bytes,
                             bool *holds, struct alder_error *err)
{
    struct file_holds found;
    TRY(file_books_find_holds(h, oldest, &found, err));
    *holds = found.is_lent && loans_window_bytes(&h->view.state, size_bytes) / 2 <= size_bytes;
    return ALDER_OK;
}
