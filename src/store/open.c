/* Making, recognising and checking a database. */
#include <stdio.h>
#include <string.h>

#include "store/checkpoint.h"
#include "store/schema.h"

static void finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

/* The caller finalizes *row, whatever the result. */
static enum alder_status ask(sqlite3_stmt **row, struct database *database, const char *sql, struct alder_error *err)
{
    int result = sqlite3_prepare_v2(database->sqlite, sql, -1, row, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_step(*row);
    if (result == SQLITE_DONE)
        return error_set(err, ALDER_CORRUPT, "%s is damaged: no answer to %s", database->path, sql);
    return result == SQLITE_ROW ? ALDER_OK : connection_error(database, result, err);
}

static enum alder_status ask_number(int64_t *out, struct database *database, const char *sql, struct alder_error *err)
{
    SCOPED(finalize) sqlite3_stmt *row = NULL;
    *out = 0;
    TRY(ask(&row, database, sql, err));
    *out = sqlite3_column_int64(row, 0);
    return ALDER_OK;
}

/* SQLite takes a write version in the header above 2 to mean that the file is read-only, and finds no fault in that. */
static bool header_forbids_writing(struct database *database)
{
    enum { WRITE_VERSION_AT = 18 };
    uint8_t version = 0;
    sqlite3_file *file = connection_file(database);
    return file->pMethods->xRead(file, &version, 1, WRITE_VERSION_AT) == SQLITE_OK && version > 2;
}

/* Within a transaction. ALDER_NOT_FOUND for an empty file. */
static enum alder_status recognise(struct database *database, struct alder_error *err)
{
    int64_t application, version, schema_changes, id, residue = RESIDUE_INHERITED;
    TRY(ask_number(&application, database, "PRAGMA application_id", err));
    TRY(ask_number(&version, database, "PRAGMA user_version", err));
    TRY(ask_number(&schema_changes, database, "PRAGMA schema_version", err));
    if (application == 0 && version == 0 && schema_changes == 0)
        return ALDER_NOT_FOUND;
    if (application != APPLICATION_ID || version < 1)
        return error_set(err, ALDER_CORRUPT, "%s is not an alder database", database->path);
    if (version > FORMAT_VERSION)
        return error_set(err, ALDER_UNSUPPORTED, "%s has format %lld, and this release reads format %d: upgrade alder",
                         database->path, (long long)version, FORMAT_VERSION);
    if (header_forbids_writing(database))
        return error_set(err, ALDER_CORRUPT, "%s is damaged: its header forbids writing", database->path);
    TRY(ask_number(&id, database, "SELECT id FROM store", err));
    bytes_put_uint(database->store.id, STORE_ID_SIZE, (uint64_t)id);
    if (version > 1)
        TRY(ask_number(&residue, database, "SELECT residue FROM store", err));
    database->format = (int)version;
    database->residue =
        residue == RESIDUE_NONE || residue == RESIDUE_ERASED ? (enum residue)residue : RESIDUE_INHERITED;
    return ALDER_OK;
}

/* Changing the journal mode gives up at once if another process is doing the same. */
static enum alder_status use_wal(struct database *database, struct alder_error *err)
{
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA page_size = %d", DATABASE_PAGE_SIZE);
    TRY(connection_run(database, sql, err));
    enum { PAUSE_MS = 5 };
    int result = SQLITE_BUSY;
    database->wait_max_ms = 0;
    for (int waited = 0; (result & 0xff) == SQLITE_BUSY && waited < DATABASE_WAIT_MAX_MS; waited += PAUSE_MS) {
        if (waited > 0)
            sqlite3_sleep(PAUSE_MS);
        result = sqlite3_exec(database->sqlite, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
    }
    database->wait_max_ms = DATABASE_WAIT_MAX_MS;
    return result == SQLITE_OK ? ALDER_OK : connection_error(database, result, err);
}

/* Up to 3.51.2, SQLite can lose commits when one connection checkpoints while another writes
 * (sqlite.org/wal.html#walresetbug). A connection in WAL mode holds the file's SHARED lock from its first read until it
 * has closed, and has no use for the RESERVED one, so that is free to mark the only writer. */
static enum alder_status become_only_writer(struct database *database, struct alder_error *err)
{
    TRY(connection_run(database, "PRAGMA schema_version", err));
    sqlite3_file *file = connection_file(database);
    int result = file->pMethods->xLock(file, SQLITE_LOCK_RESERVED);
    return result == SQLITE_OK ? ALDER_OK : connection_error(database, result, err);
}

static enum alder_status prepare_to_write(struct database *database, struct alder_error *err)
{
    int64_t page_size;
    uint64_t free_pages = 0;
    TRY(ask_number(&page_size, database, "PRAGMA page_size", err));
    if (page_size != DATABASE_PAGE_SIZE)
        return error_set(err, ALDER_UNSUPPORTED, "%s has pages of %lld bytes, and alder writes only those of %d",
                         database->path, (long long)page_size, DATABASE_PAGE_SIZE);
    TRY(connection_count_free_pages(&free_pages, database, err));
    sqlite3_filename name = sqlite3_db_filename(database->sqlite, "main");
    TRY(space_open(&database->space, name, sqlite3_filename_wal(name), free_pages, err));
    log_vfs_use_space(database->vfs, database->space);
    checkpoint_take_over(database);
    /* The log keeps its usual size when it starts again: overwriting syncs twice as fast as appending. */
    return connection_run(database,
                          "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;"
                          "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 12582912",
                          err);
}

static enum alder_status make_unless_made(struct database *database, struct alder_error *err)
{
    TRY(connection_step(database, STEP_BEGIN_WRITE, err));
    enum alder_status status = recognise(database, err);
    TRY(status == ALDER_NOT_FOUND ? schema_create(database, err) : status);
    return connection_step(database, STEP_COMMIT, err);
}

static enum alder_status look_at(struct database *database, struct alder_error *err)
{
    TRY(connection_step(database, STEP_BEGIN_READ, err));
    enum alder_status found = recognise(database, err);
    TRY(connection_roll_back(database, err));
    return found;
}

static enum alder_status start(struct database *database, enum database_mode mode, struct alder_error *err)
{
    enum alder_status found = look_at(database, err);
    if (found == ALDER_NOT_FOUND && mode == DATABASE_READ)
        return error_set(err, ALDER_NOT_FOUND, "%s holds nothing yet", database->path);
    if (found != ALDER_OK && found != ALDER_NOT_FOUND)
        return found;
    /* The system caches the file too, and a reader's cache is emptied by every commit. */
    TRY(connection_run(database, "PRAGMA cache_size = -512; PRAGMA cell_size_check = ON", err));
    if (mode == DATABASE_READ)
        return ALDER_OK;
    if (sqlite3_db_readonly(database->sqlite, "main"))
        return connection_error(database, SQLITE_READONLY, err);
    TRY(use_wal(database, err));
    TRY(become_only_writer(database, err));
    TRY(prepare_to_write(database, err));
    /* Another writer may have come and gone before this one had the file to itself. */
    return found == ALDER_OK ? look_at(database, err) : make_unless_made(database, err);
}

enum alder_status database_open(struct database **out, const char *path, struct database_options options,
                                struct alder_error *err)
{
    struct database *database;
    struct alder_error cause;
    TRY(connection_open(&database, path, options, err));
    enum alder_status status = start(database, options.mode, &cause);
    /* The first to open a database empties its -shm file, and a full disk may not give those blocks again. */
    if (status == ALDER_IO && options.mode == DATABASE_READ && database->met_full_disk) {
        database_close(database);
        options.indexes_in_memory = true;
        TRY(connection_open(&database, path, options, err));
        status = start(database, options.mode, &cause);
    }
    if (status == ALDER_OK)
        *out = database;
    else
        database_close(database);
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

void database_forget_pages(struct database *database)
{
    database_end_read(database);
    sqlite3_db_release_memory(database->sqlite);
}

enum alder_status database_check(struct database *database, struct alder_error *err)
{
    SCOPED(finalize) sqlite3_stmt *row = NULL;
    TRY(ask(&row, database, "PRAGMA integrity_check(1)", err));
    const char *verdict = (const char *)sqlite3_column_text(row, 0);
    if (verdict == NULL)
        return error_no_memory(err);
    if (strcmp(verdict, "ok") == 0)
        return ALDER_OK;
    const char *last_line = strrchr(verdict, '\n');
    return error_set(err, ALDER_CORRUPT, "%s is damaged: %s", database->path, last_line ? last_line + 1 : verdict);
}
