#include "node/read/salvage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "node/folder/lock.h"
#include "store/database.h"

static const char salvaged_name[] = "salvaged.db";

/* With nothing readable in it, not even its header, the replacement is an empty store. */
static enum alder_status copy_readable(struct database_salvage *result, const struct folder *folder,
                                       struct alder_error *err)
{
    char path[PATH_MAX + sizeof salvaged_name];
    (void)snprintf(path, sizeof path, "%s/%s", folder->path, salvaged_name);
    unlink(path);
    enum alder_status status = database_salvage(folder->database_path, path, result, err);
    if (status != ALDER_CORRUPT)
        return status;
    struct database *empty;
    *result = (struct database_salvage){0};
    TRY(database_open(&empty, path, (struct database_options){.mode = DATABASE_WRITE}, err));
    database_close(empty);
    return ALDER_OK;
}

static enum alder_status replace_database(struct salvage_note *out, const struct folder *folder,
                                          struct alder_error *err)
{
    struct database_salvage result;
    TRY(copy_readable(&result, folder, err));
    char kept[32], kept_log[sizeof kept + 4];
    unsigned number = 0;
    do
        (void)snprintf(kept, sizeof kept, "damaged-%u.db", ++number);
    while (faccessat(folder->fd, kept, F_OK, 0) == 0);
    (void)snprintf(kept_log, sizeof kept_log, "%s-wal", kept);
    /* The old log must be gone before the new file takes its name, or SQLite would replay it into that. The two
     * databases then trade names in one step, so that a crash never leaves the folder without one. */
    int at = folder->fd;
    if (renameat(at, salvaged_name, at, kept) != 0 ||
        (renameat(at, "alder.db-wal", at, kept_log) != 0 && errno != ENOENT) ||
        (unlinkat(at, "alder.db-shm", 0) != 0 && errno != ENOENT) ||
        renameat2(at, kept, at, "alder.db", RENAME_EXCHANGE) != 0 || fsync(at) != 0)
        return error_system(err, errno, "cannot replace %s", folder->database_path);
    (void)snprintf(out->text, sizeof out->text,
                   "the database was rebuilt from the %" PRIu64
                   " rows that could be read; the damaged one is kept as %s",
                   result.rows, kept);
    return ALDER_OK;
}

enum alder_status salvage_folder(struct salvage_note *out, const struct folder *folder, struct alder_error *err)
{
    int lock;
    enum alder_status status = lock_take_host(folder, &lock, err);
    if (status == ALDER_BUSY)
        return error_set(err, status, "%s is damaged; to repair it, first stop what runs on this folder",
                         folder->database_path);
    TRY(status);
    status = replace_database(out, folder, err);
    close(lock);
    return status;
}
