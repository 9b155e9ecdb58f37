/* Commits, scrubbing, and backups. */
#include <string.h>
#include <unistd.h>

#include "store/checkpoint.h"
#include "store/schema.h"
#include "topic/history/retention/agenda.h"

#define SETTING_CLOCK "clock"

static enum alder_status apply(struct database *database, const struct store_write *write, struct alder_error *err)
{
    sqlite3_stmt *statement;
    TRY(connection_query(&statement, database, write->table, write->deletes ? QUERY_DELETE : QUERY_PUT, write->key,
                         err));
    int result = SQLITE_OK;
    if (!write->deletes)
        result = sqlite3_bind_blob64(statement, 2, write->value.len > 0 ? (const void *)write->value.data : "",
                                     write->value.len, SQLITE_STATIC);
    if (result == SQLITE_OK && !write->deletes)
        result = sqlite3_bind_zeroblob(statement, 3, (int)page_padding(write));
    if (result == SQLITE_OK)
        result = sqlite3_step(statement);
    enum alder_status status = result == SQLITE_DONE ? ALDER_OK : connection_error(database, result, err);
    sqlite3_reset(statement);
    return status;
}

/* Whether a batch removes or replaces an event, a request or a topic. Purging deletes rows of several tables at each
 * step, and always ends with one of STORE_WITHDRAWN. */
static enum alder_status erases(bool *out, struct database *database, const struct store_batch *batch,
                                struct alder_error *err)
{
    uint64_t first_bundle = UINT64_MAX, last_held = 0;
    for (const struct store_write *write = batch->writes; write < batch->writes + batch->count; write++) {
        *out |= write->table == STORE_REQUESTS ||
                (write->deletes && (write->table == STORE_TOPICS || write->table == STORE_WITHDRAWN));
        if (write->table == STORE_BODIES)
            first_bundle = min_u64(first_bundle, bytes_get_uint(write->key.data, STORE_NUMBER_SIZE));
    }
    if (!*out && first_bundle != UINT64_MAX)
        TRY(connection_find_last_bundle(&last_held, database, err));
    *out |= first_bundle <= last_held;
    return ALDER_OK;
}

/* A commit, and the residue that there is before it. */
struct change {
    const struct store_batch *batch;
    enum residue residue;
};

static enum alder_status make_change(struct database *database, struct change *change, struct alder_error *err)
{
    bool migrates = database->format < FORMAT_VERSION, erased = false;
    if (migrates) {
        struct store_write agenda = agenda_of_all_topics();
        TRY(schema_migrate(database, err));
        TRY(apply(database, &agenda, err));
    }
    if (change->residue == RESIDUE_NONE)
        TRY(erases(&erased, database, change->batch, err));
    if (erased)
        change->residue = RESIDUE_ERASED;
    if (migrates || change->residue != database->residue)
        TRY(schema_save_residue(database, change->residue, err));
    struct store_write clock = {STORE_SETTINGS, .key = slice_from_text(SETTING_CLOCK), .value = database->clock};
    if (clock.value.len > 0)
        TRY(apply(database, &clock, err));
    for (size_t i = 0; i < change->batch->count; i++)
        TRY(apply(database, &change->batch->writes[i], err));
    return ALDER_OK;
}

static enum alder_status transact(struct database *database, struct change change, struct alder_error *err)
{
    TRY(connection_step(database, STEP_BEGIN_WRITE, err));
    TRY(make_change(database, &change, err));
    uint64_t free_pages = 0;
    TRY(connection_count_free_pages(&free_pages, database, err));
    TRY(connection_step(database, STEP_COMMIT, err));
    space_note_free_pages(database->space, free_pages);
    database->format = FORMAT_VERSION;
    database->residue = change.residue;
    database->clock.len = 0;
    return ALDER_OK;
}

static enum alder_status attempt(struct database *database, struct change change, struct alder_error *err)
{
    database->met_full_disk = false;
    enum alder_status status = transact(database, change, err);
    if (status == ALDER_OK)
        return ALDER_OK;
    if (log_vfs_may_have_committed(database->vfs))
        status = error_wrap(err, ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
    connection_roll_back(database, NULL);
    space_measure(database->space);
    return status;
}

static bool brings_events(struct database *database, const struct store_batch *batch)
{
    struct store_row last = {0};
    store_last(database_store(database), STORE_SEALS, (struct slice){0}, &last, NULL);
    bool brings = false;
    for (const struct store_write *write = batch->writes; !brings && write < batch->writes + batch->count; write++)
        brings = !write->deletes && (write->table == STORE_REQUESTS ||
                                     (write->table == STORE_SEALS && slice_compare(write->key, last.key) > 0));
    database_end_read(database);
    return brings;
}

/* Commits once more if the failure was a full disk, and making room works. */
static enum alder_status attempt_with_room(struct database *database, struct change change, enum alder_status failure,
                                           struct alder_error *err)
{
    if (failure != ALDER_IO || !database->met_full_disk || checkpoint_make_room(database, NULL) != ALDER_OK)
        return failure;
    return attempt(database, change, err);
}

static enum alder_status commit(struct database *database, struct change change, struct alder_error *err)
{
    if (database->space == NULL)
        return connection_error(database, SQLITE_READONLY, err);
    TRY(checkpoint_admit_commit(database, err));
    enum alder_status status = attempt_with_room(database, change, attempt(database, change, err), err);
    if (status != ALDER_IO || !database->met_full_disk)
        return status;
    if (!brings_events(database, change.batch)) {
        database->space->spends_reserve = true;
        status = attempt_with_room(database, change, status, err);
        database->space->spends_reserve = false;
    }
    checkpoint_make_room(database, NULL);
    return status;
}

enum alder_status database_commit(struct database *database, const struct store_batch *batch, struct alder_error *err)
{
    database_end_read(database);
    struct alder_error cause;
    enum alder_status status = commit(database, (struct change){batch, database->residue}, &cause);
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

static const struct store_batch no_writes = {.writes = &(const struct store_write){0}};

void database_migrate(struct database *database)
{
    if (database->format < FORMAT_VERSION)
        database_commit(database, &no_writes, NULL);
}

void database_note_clock(struct database *database, struct slice record)
{
    size_t len = min_size(record.len, sizeof database->clock_bytes);
    database->clock = (struct slice){memcpy(database->clock_bytes, record.data, len), len};
}

enum alder_status database_read_clock(struct database *database, struct slice *record, struct alder_error *err)
{
    return store_get(database_store(database), STORE_SETTINGS, slice_from_text(SETTING_CLOCK), record, err);
}

enum residue database_residue(const struct database *database)
{
    return database->residue;
}

enum alder_status database_scrub(struct database *database, struct alder_error *err)
{
    if (database->residue == RESIDUE_NONE)
        return ALDER_OK;
    struct alder_error cause;
    bool has_freed_much = database_has_space_to_give(database);
    enum alder_status status = checkpoint_wipe(database, &cause);
    if (status == ALDER_OK)
        status = commit(database, (struct change){&no_writes, RESIDUE_NONE}, &cause);
    if (status == ALDER_OK && has_freed_much)
        checkpoint_shorten(database);
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

enum alder_status database_commit_overlay(struct database *database, struct overlay *overlay, struct alder_error *err)
{
    const struct store_batch *batch;
    enum alder_status status = overlay_take_batch(overlay, &batch, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    TRY(database_commit(database, batch, err));
    overlay_committed(overlay);
    return ALDER_OK;
}

static enum alder_status copy_rows(struct database *original, const char *path, struct alder_error *err)
{
    struct store *from = database_store(original);
    SCOPED(scope_close_database) struct database *to = NULL;
    TRY(database_open(&to, path, (struct database_options){.mode = DATABASE_WRITE}, err));
    /* The copy is one file, with no log beside it, until a node opens it. */
    sqlite3_file_control(to->sqlite, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){0});
    TRY(connection_run(to, "PRAGMA journal_mode = DELETE", err));
    TRY(connection_step(to, STEP_BEGIN_WRITE, err));
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++) {
        struct store_row row;
        enum alder_status status = store_first(from, table, (struct slice){0}, &row, err);
        for (; status == ALDER_OK; status = store_next(from, table, 0, &row, err))
            TRY(apply(to, &(struct store_write){table, .key = row.key, .value = row.value}, err));
        TRY(end_is_ok(status));
    }
    struct store_write agenda = agenda_of_all_topics();
    if (original->format < FORMAT_VERSION)
        TRY(apply(to, &agenda, err));
    return connection_step(to, STEP_COMMIT, err);
}

enum alder_status database_backup(struct database *database, const char *path, struct alder_error *err)
{
    if (access(path, F_OK) == 0)
        return error_set(err, ALDER_EXISTS, "%s exists already", path);
    enum alder_status status = copy_rows(database, path, err);
    database_end_read(database);
    if (status != ALDER_OK)
        unlink(path);
    return status;
}
