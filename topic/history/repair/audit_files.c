#include "topic/history/repair/audit_files.h"

#include "topic/history/graph/file_books.h"
#include "topic/history/tables/kept_writes.h"

/* Counted from the entries, and then again from the rows. */
struct tally {
    uint64_t names, standing, listed;
};

static enum alder_status require(bool holds, struct alder_error *err)
{
    return holds ? ALDER_OK : files_damaged(err);
}

static enum alder_status require_found(enum alder_status status, struct alder_error *err)
{
    return status == ALDER_END ? files_damaged(err) : status;
}

static enum alder_status audit_entry(const struct history_view *view, const struct file_entry *file,
                                     struct tally *tally, struct alder_error *err)
{
    struct file_lists lists = file_books_lists_of(view->state.number, file);
    uint64_t number;
    for (size_t i = 0; i < lists.count; i++)
        TRY(require_found(section_get(view->store, lists.keys[i], NULL, err), err));
    tally->listed += lists.count;
    tally->names += file->names;
    tally->standing += file->standing;
    struct key topic = files_key_of_id(0, SECTION_FILE_TOPICS, &file->ref.id);
    TRY(require_found(section_get_number(view->store, topic, &number, err), err));
    return require(number == view->state.number, err);
}

static enum alder_status audit_name(const struct history_view *view, const struct file_name *name,
                                    struct alder_error *err)
{
    struct kept_write kept;
    struct seal_record record;
    enum alder_status status = kept_writes_read(view, name->arrival, name->index, &kept, err);
    if (status != ALDER_END)
        return status == ALDER_OK ? require(kept.has_file, err) : status;
    TRY(record_require(view->store, name->arrival, &record, err));
    return require(file_books_holds_event(&record, name->index), err);
}

static enum alder_status audit_names(const struct history_view *view, struct tally *tally, struct alder_error *err)
{
    struct key key = key_start(view->state.number, SECTION_FILE_NAMES);
    struct entry entry;
    enum alder_status status;
    while ((status = section_step(view->store, STORE_AFTER, &key, 0, &entry, err)) == ALDER_OK) {
        struct file_name name = files_read_name(entry);
        TRY(require_found(files_find(view, &name.id, &(struct file_entry){0}, err), err));
        TRY(audit_name(view, &name, err));
        tally->names++;
        tally->standing += name.stands;
    }
    return end_is_ok(status);
}

static enum alder_status count_listed(const struct history_view *view, struct tally *tally, struct alder_error *err)
{
    for (enum section section = SECTION_FILES_LACKING; section <= SECTION_FILE_LOANS; section++) {
        struct key key = key_start(view->state.number, section);
        enum alder_status status;
        while ((status = section_step(view->store, STORE_AFTER, &key, 0, &(struct entry){0}, err)) == ALDER_OK)
            tally->listed++;
        TRY(end_is_ok(status));
    }
    return ALDER_OK;
}

enum alder_status audit_files(const struct history_view *view, struct alder_error *err)
{
    const struct file_totals *stored = &view->state.files;
    struct file_totals totals = {.changes = stored->changes,
                                 .policy = stored->policy,
                                 .leased_from = stored->leased_from,
                                 .lent_until_ms = stored->lent_until_ms};
    struct tally by_entries = {0}, by_rows = {0};
    struct file_entry file = {0};
    enum alder_status status;
    while ((status = files_next(view, &file, err)) == ALDER_OK) {
        TRY(audit_entry(view, &file, &by_entries, err));
        file_books_count(&totals, &file, true);
    }
    TRY(end_is_ok(status));
    TRY(audit_names(view, &by_rows, err));
    TRY(count_listed(view, &by_rows, err));
    return require(memcmp(&by_entries, &by_rows, sizeof by_rows) == 0 && memcmp(&totals, stored, sizeof totals) == 0,
                   err);
}
