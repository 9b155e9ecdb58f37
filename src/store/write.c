/* Commits, and the checkpoints that keep the write-ahead log short. */
#include "store/connection.h"

enum {
    WAL_PAGES_CHECKPOINT = (4 << 20) / DATABASE_PAGE_SIZE,
    /* The log starts again only at a moment when no reader is using it. Past this, a checkpoint waits for one. */
    WAL_PAGES_WAIT = 2 * WAL_PAGES_CHECKPOINT,
    /* The first wait outlasts a short read on a busy machine. If it fails, the read is a long one, such as a backup. */
    READERS_FIRST_WAIT_MS = 2000,
    READERS_LATER_WAIT_MS = 100,
};

static int note_wal_length(void *context, sqlite3 *sqlite, const char *name, int pages)
{
    (void)sqlite;
    (void)name;
    struct database *database = context;
    if (pages < database->wal_pages)
        database->wal_pages_tried = 0;
    database->wal_pages = pages;
    return SQLITE_OK;
}

enum alder_status database_prepare_to_write(struct database *database, struct alder_error *err)
{
    sqlite3_wal_hook(database->sqlite, note_wal_length, database);
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    /* The log keeps its usual size when it starts again: overwriting syncs twice as fast as appending. */
    return connection_run(database,
                          "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;"
                          "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 12582912",
                          err);
}

void database_checkpoint(struct database *database)
{
    if (database->wal_pages - database->wal_pages_tried < WAL_PAGES_CHECKPOINT)
        return;
    database_end_read(database);
    int mode = database->wal_pages < WAL_PAGES_WAIT ? SQLITE_CHECKPOINT_PASSIVE : SQLITE_CHECKPOINT_RESTART;
    database->wait_max_ms = database->wal_pages_tried < WAL_PAGES_WAIT ? READERS_FIRST_WAIT_MS : READERS_LATER_WAIT_MS;
    /* A failure loses nothing, since the log keeps every page; its cause will fail a commit, which reports it. */
    sqlite3_wal_checkpoint_v2(database->sqlite, "main", mode, NULL, NULL);
    database->wait_max_ms = DATABASE_WAIT_MAX_MS;
    database->wal_pages_tried = database->wal_pages;
}

static enum alder_status apply(struct database *database, const struct store_write *write, struct alder_error *err)
{
    sqlite3_stmt *statement;
    TRY(connection_query(&statement, database, write->table, write->deletes ? QUERY_DELETE : QUERY_PUT, write->key,
                         err));
    int result = SQLITE_OK;
    if (!write->deletes)
        result = sqlite3_bind_blob64(statement, 2, write->value.len > 0 ? (const void *)write->value.data : "",
                                     write->value.len, SQLITE_STATIC);
    if (result == SQLITE_OK)
        result = sqlite3_step(statement);
    enum alder_status status = result == SQLITE_DONE ? ALDER_OK : connection_error(database, result, err);
    sqlite3_reset(statement);
    return status;
}

static enum alder_status transact(struct database *database, const struct store_batch *batch, struct alder_error *err)
{
    TRY(connection_step(database, STEP_BEGIN_WRITE, err));
    for (size_t i = 0; i < batch->count; i++)
        TRY(apply(database, &batch->writes[i], err));
    return connection_step(database, STEP_COMMIT, err);
}

enum alder_status database_commit(struct database *database, const struct store_batch *batch, struct alder_error *err)
{
    database_end_read(database);
    database_checkpoint(database);
    enum alder_status status = transact(database, batch, err);
    if (status == ALDER_OK)
        return ALDER_OK;
    connection_roll_back(database, NULL);
    /* On a full disk the log may be unable to grow, yet have room once it starts again. */
    sqlite3_wal_checkpoint_v2(database->sqlite, "main", SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    return status;
}
