/* Copying rows into a new database, for a backup. It appears under its name only once it is whole. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/connection.h"
#include "topic/history/store/overlay.h"

enum { BATCH_BYTES = 4 << 20 };

struct copy {
    struct store *from;
    struct database *to;
    struct overlay *waiting;
};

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

static enum alder_status copy_table(struct copy *copy, enum store_table table, struct alder_error *err)
{
    struct store_row row;
    enum alder_status status = store_first(copy->from, table, (struct slice){0}, &row, err);
    for (; status == ALDER_OK; status = store_next(copy->from, table, 0, &row, err)) {
        TRY(overlay_put(copy->waiting, table, row.key, row.value, err));
        if (overlay_is_full(copy->waiting))
            TRY(database_commit_overlay(copy->to, copy->waiting, err));
    }
    return end_is_ok(status);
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
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++)
        TRY(copy_table(copy, table, err));
    return database_commit_overlay(copy->to, copy->waiting, err);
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

static enum alder_status make_scratch(char scratch[PATH_MAX], const char *beside, struct alder_error *err)
{
    if (snprintf(scratch, PATH_MAX, "%s.XXXXXX", beside) >= PATH_MAX)
        return error_system(err, ENAMETOOLONG, "cannot create %s", beside);
    int fd = mkostemp(scratch, O_CLOEXEC);
    if (fd < 0)
        return error_system(err, errno, "cannot create %s", beside);
    close(fd);
    return ALDER_OK;
}

enum alder_status database_backup(struct database *database, const char *path, struct alder_error *err)
{
    if (access(path, F_OK) == 0)
        return error_set(err, ALDER_EXISTS, "%s exists already", path);
    char partial[PATH_MAX];
    TRY(make_scratch(partial, path, err));
    struct copy copy = {.from = database_store(database)};
    enum alder_status status = copy_tables(&copy, partial, err);
    database_end_read(database);
    overlay_free(copy.waiting);
    database_close(copy.to);
    if (status == ALDER_OK)
        return rename_durably(partial, path, err);
    unlink(partial);
    return status;
}
