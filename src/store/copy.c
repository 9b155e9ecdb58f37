/* Copying rows into a new database, for a backup or a salvage. It appears under its name only once it is whole. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/connection.h"
#include "topic/history/overlay.h"

enum { BATCH_BYTES = 4 << 20, PROBE_KEY_MIN = 16 };

struct copy {
    struct store *from;
    struct database *to;
    struct overlay *waiting;
    struct database_salvage *salvage; /* NULL if damage is to stop the copy. */
};

struct key {
    size_t len;
    uint8_t bytes[STORE_KEY_MAX];
};

static struct slice key_view(const struct key *key)
{
    return (struct slice){key->bytes, key->len};
}

static void key_set(struct key *key, struct slice to)
{
    key->len = to.len;
    memcpy(key->bytes, to.data, to.len);
}

static enum alder_status commit_waiting(struct copy *copy, struct alder_error *err)
{
    const struct store_batch *batch;
    enum alder_status status = overlay_take_batch(copy->waiting, &batch, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    TRY(database_commit(copy->to, batch, err));
    overlay_committed(copy->waiting);
    return ALDER_OK;
}

static enum alder_status keep(struct copy *copy, enum store_table table, struct store_row row, struct alder_error *err)
{
    TRY(overlay_put(copy->waiting, table, row.key, row.value, err));
    if (copy->salvage != NULL)
        copy->salvage->rows++;
    return overlay_is_full(copy->waiting) ? commit_waiting(copy, err) : ALDER_OK;
}

/* Finds a readable row beyond the damage that follows `last`, by seeking from ever more distant keys. */
static enum alder_status probe(struct store *store, enum store_table table, struct key last, struct store_row *row,
                               struct alder_error *err)
{
    while (last.len < PROBE_KEY_MIN)
        last.bytes[last.len++] = 0;
    for (; last.len > 0; last.len--) {
        while (last.bytes[last.len - 1] < UINT8_MAX) {
            last.bytes[last.len - 1]++;
            enum alder_status status = store_seek(store, table, STORE_AT_OR_AFTER, key_view(&last), 0, row, err);
            if (status != ALDER_CORRUPT)
                return status;
        }
    }
    return ALDER_END;
}

/* Copies the rows on the far side of a gap, walking back towards it, and moves *last past them. */
static enum alder_status cross_gap(struct copy *copy, enum store_table table, struct key *last, struct alder_error *err)
{
    copy->salvage->gaps++;
    struct key gap = *last;
    struct store_row row;
    enum alder_status status = probe(copy->from, table, gap, &row, err);
    if (status == ALDER_END)
        status = store_last(copy->from, table, (struct slice){0}, &row, err);
    if (status == ALDER_CORRUPT || (status == ALDER_OK && slice_compare(row.key, key_view(&gap)) <= 0))
        return ALDER_END;
    TRY(status);
    key_set(last, row.key);
    while (status == ALDER_OK && slice_compare(row.key, key_view(&gap)) > 0) {
        TRY(keep(copy, table, row, err));
        status = store_previous(copy->from, table, 0, &row, err);
    }
    return status == ALDER_END || status == ALDER_CORRUPT ? ALDER_OK : status;
}

static enum alder_status copy_table(struct copy *copy, enum store_table table, struct alder_error *err)
{
    struct key last = {0};
    enum alder_status status = ALDER_OK;
    while (status == ALDER_OK) {
        struct store_row row;
        status = store_seek(copy->from, table, STORE_AFTER, key_view(&last), 0, &row, err);
        if (status == ALDER_OK) {
            key_set(&last, row.key);
            status = keep(copy, table, row, err);
        } else if (status == ALDER_CORRUPT && copy->salvage != NULL) {
            status = cross_gap(copy, table, &last, err);
        }
    }
    return end_is_ok(status);
}

static bool is_readable(struct store *store, enum store_table table)
{
    struct store_row row;
    enum alder_status status = store_first(store, table, (struct slice){0}, &row, NULL);
    while (status == ALDER_OK)
        status = store_next(store, table, 0, &row, NULL);
    return status == ALDER_END;
}

static enum alder_status copy_tables(struct copy *copy, const char *path, struct alder_error *err)
{
    TRY(database_open(&copy->to, path, (struct database_options){.mode = DATABASE_WRITE}, err));
    /* The copy is one file, with no log beside it, until a node opens it. */
    sqlite3_file_control(copy->to->sqlite, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){0});
    TRY(connection_run(copy->to, "PRAGMA journal_mode = DELETE", err));
    copy->waiting = overlay_new(database_store(copy->to), BATCH_BYTES);
    if (copy->waiting == NULL)
        return error_no_memory(err);
    /* A repair notices an index that is gone, and files every seal again. It could overlook one with holes. */
    bool drops_index = copy->salvage != NULL &&
                       !(is_readable(copy->from, STORE_INDEX_TAIL) && is_readable(copy->from, STORE_INDEX_RUNS));
    if (drops_index)
        copy->salvage->gaps++;
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++)
        if (!drops_index || (table != STORE_INDEX_TAIL && table != STORE_INDEX_RUNS))
            TRY(copy_table(copy, table, err));
    return commit_waiting(copy, err);
}

/* Clobbers from. */
static enum alder_status rename_durably(char *from, const char *to, struct alder_error *err)
{
    if (rename(from, to) != 0)
        return error_system(err, errno, "cannot create %s", to);
    int folder = open(dirname(from), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = folder >= 0 && (fsync(folder) == 0 || errno == EINVAL) ? 0 : errno; /* As on some FUSE file systems. */
    if (folder >= 0)
        close(folder);
    return code == 0 ? ALDER_OK : error_system(err, code, "cannot sync the folder of %s", to);
}

enum alder_status database_make_scratch(char scratch[PATH_MAX], const char *beside, struct alder_error *err)
{
    if (snprintf(scratch, PATH_MAX, "%s.XXXXXX", beside) >= PATH_MAX)
        return error_system(err, ENAMETOOLONG, "cannot create %s", beside);
    int fd = mkostemp(scratch, O_CLOEXEC);
    if (fd < 0)
        return error_system(err, errno, "cannot create %s", beside);
    close(fd);
    return ALDER_OK;
}

enum alder_status database_copy(const char *path, struct database *from, struct database_salvage *salvage,
                                struct alder_error *err)
{
    if (access(path, F_OK) == 0)
        return error_set(err, ALDER_EXISTS, "%s exists already", path);
    char partial[PATH_MAX];
    TRY(database_make_scratch(partial, path, err));
    struct copy copy = {.from = database_store(from), .salvage = salvage};
    enum alder_status status = copy_tables(&copy, partial, err);
    database_end_read(from);
    overlay_free(copy.waiting);
    database_close(copy.to);
    if (status == ALDER_OK)
        return rename_durably(partial, path, err);
    unlink(partial);
    return status;
}

enum alder_status database_backup(struct database *database, const char *path, struct alder_error *err)
{
    return database_copy(path, database, NULL, err);
}
