#include "store/salvage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "platform/file.h"
#include "store/carve.h"
#include "store/connection.h"
#include "topic/history/store/overlay.h"
#include "topic/history/tables/catalogue.h"

enum {
    /* The number of pages, the free list's first page and its length. With zeros, SQLite goes by the file's size. */
    HEADER_COUNTS_AT = 28,
    HEADER_COUNTS_SIZE = 12,
    READERS_WAIT_MS = 2000,
    BATCH_BYTES = 4 << 20,
};

static const struct database_options READING = {.mode = DATABASE_READ}, WRITING = {.mode = DATABASE_WRITE};

struct side_path {
    char text[PATH_MAX + 8];
};

static struct side_path side_file(const char *path, const char *suffix)
{
    struct side_path side;
    snprintf(side.text, sizeof side.text, "%s%s", path, suffix);
    return side;
}

void salvage_remove(const char *path)
{
    unlink(side_file(path, "-wal").text);
    unlink(side_file(path, "-shm").text);
    unlink(path);
}

bool salvage_rename(const char *path, const char *new_path)
{
    salvage_remove(new_path);
    return rename(path, new_path) == 0 &&
           (rename(side_file(path, "-wal").text, side_file(new_path, "-wal").text) == 0 || errno == ENOENT);
}

static bool has_log(const char *path)
{
    struct stat log;
    return stat(side_file(path, "-wal").text, &log) == 0 && log.st_size > 0;
}

/* A reader can keep the log from being emptied, which is no failure. */
static enum alder_status checkpoint(struct database *database, struct alder_error *err)
{
    database->wait_max_ms = READERS_WAIT_MS;
    return connection_run(database, "PRAGMA wal_checkpoint(TRUNCATE)", err);
}

static enum alder_status empty_log(const char *path, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    TRY(connection_open(&database, path, WRITING, err));
    /* This has SQLite put up with a schema that is damaged, and with a file that is cut short. */
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    return checkpoint(database, err);
}

/* ---- Keeping a copy ---- */

static enum alder_status copy_pages(const char *path, const char *copy_path, struct alder_error *err)
{
    static const uint8_t hole[DATABASE_PAGE_SIZE];
    SCOPED(scope_close_database) struct database *original = NULL, *copy = NULL;
    TRY(connection_open(&original, path, READING, err));
    TRY(connection_open(&copy, copy_path, WRITING, err));
    sqlite3_file *from = connection_file(original), *to = connection_file(copy);
    sqlite3_int64 size;
    int result = from->pMethods->xFileSize(from, &size);
    for (sqlite3_int64 at = 0; result == SQLITE_OK && at < size; at += DATABASE_PAGE_SIZE) {
        uint8_t page[DATABASE_PAGE_SIZE];
        /* A read that fails now may work later, so its page must not be given up as lost. */
        int read = from->pMethods->xRead(from, page, sizeof page, at);
        if (read != SQLITE_OK && read != SQLITE_IOERR_SHORT_READ)
            return connection_error(original, SQLITE_IOERR_READ, err);
        if (at + DATABASE_PAGE_SIZE >= size || memcmp(page, hole, sizeof page) != 0)
            result = to->pMethods->xWrite(to, page, sizeof page, at);
    }
    if (result == SQLITE_OK)
        result = to->pMethods->xSync(to, SQLITE_SYNC_FULL);
    return result == SQLITE_OK ? ALDER_OK : connection_error(copy, result, err);
}

static enum alder_status copy_files(const char *path, const char *copy_path, struct alder_error *err)
{
    salvage_remove(copy_path);
    TRY(copy_pages(path, copy_path, err));
    if (!has_log(path))
        return ALDER_OK;
    uv_fs_t request;
    struct side_path log = side_file(path, "-wal");
    int code = -uv_fs_copyfile(NULL, &request, log.text, side_file(copy_path, "-wal").text, 0, NULL);
    uv_fs_req_cleanup(&request);
    return code == 0 ? ALDER_OK : error_system(err, code, "cannot copy %s", log.text);
}

enum alder_status salvage_keep_copy(const char *path, const char *copy_path, struct alder_error *err)
{
    /* A copy of the log would be read only as far as its first damaged page. The log that is in use is read by its
     * index, so a checkpoint saves the commits after that page too. */
    empty_log(path, NULL);
    return copy_files(path, copy_path, err);
}

/* ---- Writing over a damaged file ---- */

/* The first page holds the header and the schema, without which SQLite does not open a file. It is alike in every
 * database but for the counts, so a sound one's will do. */
static enum alder_status lend_first_page(const char *path, const char *sound_path, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *sound = NULL, *damaged = NULL;
    TRY(connection_open(&sound, sound_path, READING, err));
    TRY(connection_open(&damaged, path, WRITING, err));
    uint8_t page[DATABASE_PAGE_SIZE];
    sqlite3_file *from = connection_file(sound), *to = connection_file(damaged);
    int result = from->pMethods->xRead(from, page, sizeof page, 0);
    memset(page + HEADER_COUNTS_AT, 0, HEADER_COUNTS_SIZE);
    if (result == SQLITE_OK)
        result = to->pMethods->xWrite(to, page, sizeof page, 0);
    return result == SQLITE_OK ? ALDER_OK : connection_error(damaged, result, err);
}

static int copy_over(sqlite3 *to, sqlite3 *from)
{
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    if (!backup)
        return sqlite3_errcode(to);
    int stepped = sqlite3_backup_step(backup, -1), finished = sqlite3_backup_finish(backup);
    return stepped == SQLITE_DONE ? finished : stepped;
}

/* ALDER_CORRUPT if the header is in the way. */
static enum alder_status try_overwrite(const char *path, struct database *sound, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *damaged = NULL;
    TRY(connection_open(&damaged, path, WRITING, err));
    int result = copy_over(damaged->sqlite, sound->sqlite);
    bool header_forbids = (result & 0xff) == SQLITE_READONLY && access(path, W_OK) == 0;
    if (result != SQLITE_OK)
        return connection_error(damaged, header_forbids ? SQLITE_CORRUPT : result, err);
    /* The log now holds the whole database. If a reader keeps it from being emptied, a later checkpoint does that. */
    checkpoint(damaged, NULL);
    return ALDER_OK;
}

enum alder_status salvage_overwrite(const char *path, const char *sound_path, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *sound = NULL;
    TRY(database_open(&sound, sound_path, READING, err));
    enum alder_status status = try_overwrite(path, sound, err);
    if (status != ALDER_CORRUPT)
        return status;
    TRY(lend_first_page(path, sound_path, err));
    return try_overwrite(path, sound, err);
}

/* ---- Salvaging ---- */

enum alder_status salvage_set_id(struct database *database, const uint8_t id[STORE_ID_SIZE], struct alder_error *err)
{
    char sql[64];
    snprintf(sql, sizeof sql, "UPDATE store SET id = 0x%" PRIx64, bytes_get_uint(id, STORE_ID_SIZE));
    database_end_read(database);
    return connection_run(database, sql, err);
}

struct salvage {
    struct database *to;
    struct overlay *waiting;
    uint64_t next_spare;
};

static enum alder_status keep_id(struct salvage *salvage, struct slice stored, struct alder_error *err)
{
    uint8_t id[STORE_ID_SIZE];
    if (stored.len == 0 || stored.len > sizeof id)
        return ALDER_OK;
    memset(id, stored.data[0] > INT8_MAX ? UINT8_MAX : 0, sizeof id);
    memcpy(id + sizeof id - stored.len, stored.data, stored.len);
    return salvage_set_id(salvage->to, id, err);
}

/* Of two rows under one key either may be the true one. Only a bundle can prove that it is, so both bundles stay. */
static enum alder_status keep_row(void *context, unsigned tree, struct store_row row, struct alder_error *err)
{
    struct salvage *salvage = context;
    if (tree == CARVE_ID_TREE)
        return keep_id(salvage, row.value, err);
    struct slice earlier;
    uint8_t number[STORE_NUMBER_SIZE];
    enum alder_status status = store_get(overlay_view(salvage->waiting), tree, row.key, &earlier, err);
    if (status == ALDER_OK && tree == STORE_BODIES && !slice_equal(earlier, row.value))
        row.key = store_number(number, salvage->next_spare++);
    else if (status != ALDER_END)
        return status;
    TRY(overlay_put(salvage->waiting, tree, row.key, row.value, err));
    return overlay_is_full(salvage->waiting) ? database_commit_overlay(salvage->to, salvage->waiting, err) : ALDER_OK;
}

/* Every table starts on the same page in every database, so the new one's schema serves for the damaged one's. */
static enum alder_status find_roots(struct database *fresh, uint32_t roots[CARVE_TREE_COUNT], struct alder_error *err)
{
    sqlite3_stmt *query;
    int result =
        sqlite3_prepare_v2(fresh->sqlite, "SELECT rootpage FROM sqlite_master WHERE name = ?", -1, &query, NULL);
    for (unsigned tree = 0; tree < CARVE_TREE_COUNT && result == SQLITE_OK; tree++) {
        sqlite3_bind_text(query, 1, tree == CARVE_ID_TREE ? "store" : store_table_name(tree), -1, SQLITE_STATIC);
        sqlite3_step(query);
        roots[tree] = (uint32_t)sqlite3_column_int64(query, 0);
        result = sqlite3_reset(query);
    }
    enum alder_status status = result == SQLITE_OK ? ALDER_OK : connection_error(fresh, result, err);
    sqlite3_finalize(query);
    return status;
}

static enum alder_status carve_file(const char *path, const char *new_path, bool has_gaps[STORE_TABLE_COUNT],
                                    struct alder_error *err)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(err, errno, "cannot open %s", path);
    SCOPED(scope_close_database) struct database *to = NULL;
    TRY(database_open(&to, new_path, WRITING, err));
    struct salvage salvage = {to, .next_spare = ARRIVAL_LIMIT};
    struct carving carving = {.fd = fd, .keep = keep_row, .context = &salvage};
    TRY(find_roots(to, carving.roots, err));
    salvage.waiting = overlay_new(database_store(to), BATCH_BYTES);
    enum alder_status status = salvage.waiting ? carve_rows(&carving, err) : error_no_memory(err);
    if (status == ALDER_OK)
        status = database_commit_overlay(to, salvage.waiting, err);
    overlay_free(salvage.waiting);
    memcpy(has_gaps, carving.has_gaps, STORE_TABLE_COUNT * sizeof *has_gaps);
    return status;
}

/* Makes one file of the database and its log. The new database is made first, to lend its first page. */
static enum alder_status merge_log(const char *damaged_path, const char *merged_path, const char *new_path,
                                   struct alder_error *err)
{
    TRY(copy_files(damaged_path, merged_path, err));
    if (empty_log(merged_path, NULL) == ALDER_OK && !has_log(merged_path))
        return ALDER_OK;
    struct database *fresh;
    TRY(database_open(&fresh, new_path, WRITING, err));
    database_close(fresh);
    TRY(lend_first_page(merged_path, new_path, err));
    enum alder_status status = empty_log(merged_path, err);
    return status == ALDER_CORRUPT ? ALDER_OK : status;
}

enum alder_status salvage_rows(const char *damaged_path, const char *new_path, bool has_gaps[STORE_TABLE_COUNT],
                               struct alder_error *err)
{
    struct side_path merged = side_file(new_path, "-whole");
    salvage_remove(merged.text);
    salvage_remove(new_path);
    if (!has_log(damaged_path))
        return carve_file(damaged_path, new_path, has_gaps, err);
    enum alder_status status = merge_log(damaged_path, merged.text, new_path, err);
    if (status == ALDER_OK)
        status = carve_file(merged.text, new_path, has_gaps, err);
    salvage_remove(merged.text);
    return status;
}
