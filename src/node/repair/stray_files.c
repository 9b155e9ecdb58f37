#include "node/repair/stray_files.h"

#include <sys/stat.h>

#include "node/files/shelf.h"
#include "platform/file.h"
#include "topic/history/tables/file_rows.h"
#include "topic/history/tables/files.h"

enum { FILES_IN_A_HURRY = 1000 };

/* ---- Doomed files ---- */

enum alder_status doomed_files_gather(struct doomed_files *out, struct overlay *overlay, struct alder_error *err)
{
    struct file_id id = {{0}};
    for (out->count = 0; out->count < DOOMED_BATCH_FILES;) {
        enum alder_status status = files_next_doomed(overlay_base(overlay), &id, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
        status = section_get(overlay_view(overlay), files_key_of_id(0, SECTION_FILES_DOOMED, &id), NULL, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            out->ids[out->count++] = id;
    }
    return ALDER_OK;
}

void doomed_files_strike(const struct doomed_files *files, const struct folder *folder, struct overlay *overlay)
{
    for (size_t i = 0; i < files->count; i++) {
        struct key key = files_key_of_id(0, SECTION_FILES_DOOMED, &files->ids[i]);
        if (!shelf_has(folder, &files->ids[i]))
            overlay_delete(overlay, key.table, key_view(&key), NULL);
    }
}

/* ---- Orphans ---- */

struct sweeping {
    const struct folder *folder;
    struct database *database;
    uint64_t before_us;
    const atomic_bool *hurries;
    size_t hurried;
};

static bool is_recent(const struct sweeping *s, const struct file_id *id)
{
    struct stat status;
    SCOPED_FD int directory = shelf_open(s->folder, file_id_format(id).text);
    return directory < 0 || fstat(directory, &status) != 0 ||
           (uint64_t)status.st_ctim.tv_sec * 1000000 + (uint64_t)status.st_ctim.tv_nsec / 1000 >= s->before_us;
}

/* One damaged row must not cost the only copy of a file. */
static enum alder_status find_in_topics(struct store *store, const struct file_id *id)
{
    struct history_view view = {.store = store};
    enum alder_status status;
    while ((status = history_view_next(&view, NULL, NULL)) == ALDER_OK)
        if (view.state.files.changes > 0 &&
            (status = files_find(&view, id, &(struct file_entry){0}, NULL)) != ALDER_END)
            break;
    return status;
}

static bool must_stay(void *context, const struct file_id *id)
{
    struct sweeping *s = context;
    struct store *store = database_store(s->database);
    if (*s->hurries && ++s->hurried > FILES_IN_A_HURRY)
        return true;
    bool stays =
        files_find_anywhere(store, id, NULL) != ALDER_END || is_recent(s, id) || find_in_topics(store, id) != ALDER_END;
    database_end_read(s->database);
    return stays;
}

enum alder_status orphans_sweep(const struct folder *folder, uint64_t before_us, const atomic_bool *hurries,
                                struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    TRY(folder_open_database(&database, folder, (struct database_options){.mode = DATABASE_READ}, err));
    return shelf_sweep(folder, must_stay, &(struct sweeping){folder, database, before_us, hurries, 0}, err);
}
