#include "store/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "platform/thread.h"

static pthread_mutex_t open_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct database *first_open;

enum alder_status connection_error(struct database *database, int result, struct alder_error *err)
{
    const char *path = database->path;
    int code = log_vfs_failure(database->vfs);
    if (code == 0)
        code = sqlite3_system_errno(database->sqlite);
    database->met_full_disk =
        result == SQLITE_FULL || ((result & 0xff) == SQLITE_IOERR && (code == ENOSPC || code == EDQUOT));
    if (result == SQLITE_NOMEM || result == SQLITE_IOERR_NOMEM)
        return error_no_memory(err);
    if (database->met_full_disk)
        return error_set(err, ALDER_IO, "cannot write %s: the disk is full", path);
    switch (result & 0xff) {
    case SQLITE_READONLY:
        return error_set(err, ALDER_IO, "cannot write %s: the file or its folder is read-only", path);
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return error_set(err, ALDER_BUSY, "%s is locked by another process", path);
    case SQLITE_CANTOPEN:
        return code == 0 ? error_set(err, ALDER_IO, "cannot open %s", path)
                         : error_system(err, code, "cannot open %s", path);
    case SQLITE_IOERR:
        return code == 0 ? error_set(err, ALDER_IO, "disk failure on %s", path)
                         : error_system(err, code, "disk failure on %s", path);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* The SQL is fixed, so it fails only on a schema that is not as it was written. */
        return error_set(err, ALDER_CORRUPT, "%s is damaged: %s", path, sqlite3_errmsg(database->sqlite));
    default:
        return error_set(err, ALDER_IO, "%s: %s", path, sqlite3_errstr(result));
    }
}

/* SQLite's own handler backs off to 100 ms a try, which is long beside a reader's turn. */
static int wait_for_lock(void *context, int tries)
{
    const struct database *database = context;
    if (tries >= database->wait_max_ms)
        return 0;
    sqlite3_sleep(1);
    return 1;
}

/* SQLite would make the file readable by everyone. Its -wal and -shm files take this one's mode. */
static enum alder_status make_file(const char *path, struct alder_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST ? ALDER_OK : error_system(err, errno, "cannot create %s", path);
    close(fd);
    return ALDER_OK;
}

/* SQLite takes this setting only in a URI. */
static int open_with_index_in_memory(struct database *database, int flags, const char *vfs)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "file:");
    for (const char *at = database->path; *at != '\0'; at++)
        sqlite3_str_appendf(text, "%%%02x", (unsigned char)*at);
    sqlite3_str_appendall(text, "?readonly_shm=1");
    char *uri = sqlite3_str_finish(text);
    int result = uri != NULL ? sqlite3_open_v2(uri, &database->sqlite, flags | SQLITE_OPEN_URI, vfs) : SQLITE_NOMEM;
    sqlite3_free(uri);
    return result;
}

/* SQLite counts its locks on a file for the whole process. A child of fork() inherits the count and not the locks, so
 * it would use the file with none. */
static enum alder_status note_open(struct database *database, struct alder_error *err)
{
    SCOPED_LOCK(&open_mutex);
    database->opener = getpid();
    database->next_open = first_open;
    first_open = database;
    for (const struct database *other = database->next_open; other; other = other->next_open)
        if (other->opener != database->opener && other->file.st_dev == database->file.st_dev &&
            other->file.st_ino == database->file.st_ino)
            return error_set(err, ALDER_INVALID, "%s was open when this process was forked; fork first, or exec",
                             database->path);
    return ALDER_OK;
}

static void note_closed(const struct database *database)
{
    SCOPED_LOCK(&open_mutex);
    struct database **link = &first_open;
    while (*link && *link != database)
        link = &(*link)->next_open;
    if (*link)
        *link = database->next_open;
}

enum alder_status connection_open(struct database **out, const char *path, struct database_options options,
                                  struct alder_error *err)
{
    bool writes = options.mode == DATABASE_WRITE;
    if (writes)
        TRY(make_file(path, err));
    /* Debian's SQLite takes a name that starts with "file:" for a URI. */
    const char *lead = strncmp(path, "file:", 5) == 0 ? "./" : "";
    size_t path_size = strlen(lead) + strlen(path) + 1;
    SCOPED(scope_close_database) struct database *database = calloc(1, sizeof *database + path_size);
    if (database == NULL)
        return error_no_memory(err);
    snprintf(database->path, path_size, "%s%s", lead, path);
    if (stat(path, &database->file) != 0)
        return !writes && errno == ENOENT ? error_set(err, ALDER_NOT_FOUND, "%s does not exist", path)
                                          : error_system(err, errno, "cannot open %s", database->path);
    TRY(note_open(database, err));
    database->wait_max_ms = options.limits_wait && options.wait_ms >= 0 ? options.wait_ms : DATABASE_WAIT_MAX_MS;
    int flags = (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX;
    if (writes && (database->vfs = log_vfs_new(options.vfs)) == NULL)
        return error_no_memory(err);
    const char *vfs = writes ? log_vfs_name(database->vfs) : options.vfs;
    int result = options.indexes_in_memory ? open_with_index_in_memory(database, flags, vfs)
                                           : sqlite3_open_v2(database->path, &database->sqlite, flags, vfs);
    if (result != SQLITE_OK)
        return connection_error(database, result, err);
    sqlite3_extended_result_codes(database->sqlite, true);
    sqlite3_busy_handler(database->sqlite, wait_for_lock, database);
    /* Closing leaves the file alone until it is known to be ours. The -wal and -shm files stay, because a reader in a
     * read-only folder cannot make them. */
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    *out = database;
    database = NULL;
    return ALDER_OK;
}

void database_close(struct database *database)
{
    if (database == NULL)
        return;
    for (size_t table = 0; table < STORE_TABLE_COUNT; table++)
        for (size_t query = 0; query < QUERY_COUNT; query++)
            sqlite3_finalize(database->tables[table].queries[query]);
    for (size_t step = 0; step < STEP_COUNT; step++)
        sqlite3_finalize(database->steps[step]);
    sqlite3_finalize(database->count_free_pages);
    sqlite3_finalize(database->find_last_bundle);
    sqlite3_close(database->sqlite);
    log_vfs_free(database->vfs);
    space_close(database->space);
    note_closed(database);
    free(database);
}

void scope_close_database(struct database **variable)
{
    database_close(*variable);
}

sqlite3_file *connection_file(struct database *database)
{
    sqlite3_file *file;
    sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return file;
}

enum alder_status connection_run(struct database *database, const char *sql, struct alder_error *err)
{
    int result = sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL);
    return result == SQLITE_OK ? ALDER_OK : connection_error(database, result, err);
}

static enum alder_status prepare(sqlite3_stmt **out, struct database *database, const char *sql,
                                 struct alder_error *err)
{
    int result = sqlite3_prepare_v3(database->sqlite, sql, -1, SQLITE_PREPARE_PERSISTENT, out, NULL);
    return result == SQLITE_OK ? ALDER_OK : connection_error(database, result, err);
}

enum alder_status connection_step(struct database *database, enum transaction_step step, struct alder_error *err)
{
    static const char *const sql[STEP_COUNT] = {"BEGIN", "BEGIN IMMEDIATE", "COMMIT"};
    if (step != STEP_COMMIT && !sqlite3_get_autocommit(database->sqlite))
        TRY(connection_roll_back(database, err));
    if (database->steps[step] == NULL)
        TRY(prepare(&database->steps[step], database, sql[step], err));
    int result = sqlite3_step(database->steps[step]);
    enum alder_status status = result == SQLITE_DONE ? ALDER_OK : connection_error(database, result, err);
    sqlite3_reset(database->steps[step]);
    return status;
}

static enum alder_status ask_kept(uint64_t *out, struct database *database, sqlite3_stmt **kept, const char *sql,
                                  struct alder_error *err)
{
    if (*kept == NULL)
        TRY(prepare(kept, database, sql, err));
    int result = sqlite3_step(*kept);
    enum alder_status status = result == SQLITE_ROW ? ALDER_OK : connection_error(database, result, err);
    *out = (uint64_t)sqlite3_column_int64(*kept, 0);
    sqlite3_reset(*kept);
    return status;
}

enum alder_status connection_count_free_pages(uint64_t *out, struct database *database, struct alder_error *err)
{
    return ask_kept(out, database, &database->count_free_pages, "PRAGMA freelist_count", err);
}

enum alder_status connection_find_last_bundle(uint64_t *out, struct database *database, struct alder_error *err)
{
    return ask_kept(out, database, &database->find_last_bundle, "SELECT max(k) FROM bodies", err);
}

enum alder_status connection_roll_back(struct database *database, struct alder_error *err)
{
    log_vfs_forget(database->vfs);
    return sqlite3_get_autocommit(database->sqlite) ? ALDER_OK : connection_run(database, "ROLLBACK", err);
}

enum alder_status connection_query(sqlite3_stmt **out, struct database *database, enum store_table table, int query,
                                   struct slice key, struct alder_error *err)
{
    static const struct {
        const char *before, *after;
    } texts[QUERY_COUNT] = {
        [STORE_AT_OR_AFTER] = {"SELECT v, k FROM", "WHERE k >= ? ORDER BY k"},
        [STORE_AFTER] = {"SELECT v, k FROM", "WHERE k > ? ORDER BY k"},
        [STORE_AT_OR_BEFORE] = {"SELECT v, k FROM", "WHERE k <= ? ORDER BY k DESC"},
        [STORE_BEFORE] = {"SELECT v, k FROM", "WHERE k < ? ORDER BY k DESC"},
        [QUERY_GET] = {"SELECT v FROM", "WHERE k = ?"},
        [QUERY_PUT] = {"REPLACE INTO", "VALUES (?, ?, ?)"},
        [QUERY_DELETE] = {"DELETE FROM", "WHERE k = ?"},
    };
    sqlite3_stmt **kept = &database->tables[table].queries[query];
    if (*kept == NULL) {
        char sql[128];
        snprintf(sql, sizeof sql, "%s \"%s\" %s", texts[query].before, store_table_name(table), texts[query].after);
        TRY(prepare(kept, database, sql, err));
    }
    *out = *kept;
    int result =
        store_table_layout(table) == STORE_NUMBERED
            ? sqlite3_bind_int64(*out, 1, (sqlite3_int64)bytes_get_uint(key.data, STORE_NUMBER_SIZE))
            : sqlite3_bind_blob(*out, 1, key.len > 0 ? (const void *)key.data : "", (int)key.len, SQLITE_TRANSIENT);
    return result == SQLITE_OK ? ALDER_OK : connection_error(database, result, err);
}
