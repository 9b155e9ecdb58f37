#include "store/log_vfs.h"

#include <errno.h>
#include <sqlite3.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/page.h"

enum {
    GATHERED_MAX = 120 << 10, /* SQLite's Unix VFS writes less than 128 KiB at a time. */
    FRAME_HEADER_SIZE = 24,   /* SQLite writes each by itself, and it begins with the number of its page. */
};

struct log_vfs {
    sqlite3_vfs vfs;
    sqlite3_vfs *base;
    char name[32];
    sqlite3_io_methods file_methods; /* For the database itself: the base's, but for xWrite. */
    const sqlite3_io_methods *base_file_methods;
    struct space *space;
    sqlite3_int64 first_frame; /* Where the transaction under way starts in the log, or 0. */
    bool may_have_committed;
    int failure; /* The errno value that ended it. */
    sqlite3_int64 offset;
    int len;
    char bytes[GATHERED_MAX];
};

struct log_file {
    sqlite3_file file;
    struct log_vfs *log;
    sqlite3_int64 inner[]; /* The underlying VFS's file. */
};

static sqlite3_file *inner(sqlite3_file *file)
{
    return (sqlite3_file *)((struct log_file *)file)->inner;
}

static int cut(sqlite3_file *file, sqlite3_int64 size)
{
    struct log_vfs *log = ((struct log_file *)file)->log;
    int result = inner(file)->pMethods->xTruncate(inner(file), size);
    if (log->space != NULL)
        space_renew_reserve(log->space);
    return result;
}

/* Takes the transaction off the log if result is a failure, and passes result on. */
static int retract_unless_ok(sqlite3_file *file, int result)
{
    struct log_vfs *log = ((struct log_file *)file)->log;
    if (result == SQLITE_OK)
        return result;
    log->failure = errno;
    if (log->first_frame == 0)
        return result;
    log->len = 0;
    if (cut(file, log->first_frame) == SQLITE_OK && log->may_have_committed)
        log->may_have_committed = inner(file)->pMethods->xSync(inner(file), SQLITE_SYNC_FULL) != SQLITE_OK;
    return result;
}

static int result_of_placing(int code)
{
    if (code == 0)
        return SQLITE_OK;
    errno = code;
    return code == ENOSPC || code == EDQUOT ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

static int write_through(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
    return retract_unless_ok(file, inner(file)->pMethods->xWrite(inner(file), bytes, len, offset));
}

static int flush(sqlite3_file *file)
{
    struct log_vfs *log = ((struct log_file *)file)->log;
    int len = log->len;
    log->len = 0;
    return len == 0 ? SQLITE_OK : write_through(file, log->bytes, len, log->offset);
}

static int log_characteristics(sqlite3_file *file)
{
    return inner(file)->pMethods->xDeviceCharacteristics(inner(file));
}

static int begin_frame(sqlite3_file *file, const uint8_t *header, sqlite3_int64 offset)
{
    struct log_vfs *log = ((struct log_file *)file)->log;
    if (log->first_frame == 0)
        log->first_frame = offset;
    uint32_t page = (uint32_t)bytes_get_uint(header, PAGE_NUMBER_SIZE);
    return retract_unless_ok(file, result_of_placing(log->space != NULL ? space_note_page(log->space, page) : 0));
}

static int log_write(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
    struct log_vfs *log = ((struct log_file *)file)->log;
    int result = offset == log->offset + log->len && len <= GATHERED_MAX - log->len ? SQLITE_OK : flush(file);
    if (result == SQLITE_OK && len == FRAME_HEADER_SIZE)
        result = begin_frame(file, bytes, offset);
    if (result != SQLITE_OK)
        return result;
    /* Without that capability of the device, SQLite goes on padding a commit after it has synced it. */
    if (len > GATHERED_MAX || log->space == NULL || !(log_characteristics(file) & SQLITE_IOCAP_POWERSAFE_OVERWRITE))
        return write_through(file, bytes, len, offset);
    memcpy(log->bytes + log->len, bytes, (size_t)len);
    log->offset = offset - log->len;
    log->len += len;
    return SQLITE_OK;
}

static int log_read(sqlite3_file *file, void *bytes, int len, sqlite3_int64 offset)
{
    int result = flush(file);
    return result == SQLITE_OK ? inner(file)->pMethods->xRead(inner(file), bytes, len, offset) : result;
}

static int log_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    int result = flush(file);
    return result == SQLITE_OK ? cut(file, size) : result;
}

static int log_sync(sqlite3_file *file, int flags)
{
    struct log_vfs *log = ((struct log_file *)file)->log;
    int code = log->space != NULL ? space_place_pages(log->space) : 0;
    int result = code == 0 ? flush(file) : retract_unless_ok(file, result_of_placing(code));
    if (result != SQLITE_OK)
        return result;
    log->may_have_committed = log->first_frame != 0;
    result = retract_unless_ok(file, inner(file)->pMethods->xSync(inner(file), flags));
    log->first_frame = 0;
    return result;
}

static int log_size(sqlite3_file *file, sqlite3_int64 *size)
{
    int result = flush(file);
    return result == SQLITE_OK ? inner(file)->pMethods->xFileSize(inner(file), size) : result;
}

static int log_close(sqlite3_file *file)
{
    log_vfs_forget(((struct log_file *)file)->log);
    return inner(file)->pMethods->xClose(inner(file));
}

static int log_control(sqlite3_file *file, int operation, void *argument)
{
    return inner(file)->pMethods->xFileControl(inner(file), operation, argument);
}

static int log_sector_size(sqlite3_file *file)
{
    return inner(file)->pMethods->xSectorSize(inner(file));
}

/* SQLite takes its locks on the database, never on the log. */
static const sqlite3_io_methods log_methods = {
    .iVersion = 1,
    .xClose = log_close,
    .xRead = log_read,
    .xWrite = log_write,
    .xTruncate = log_truncate,
    .xSync = log_sync,
    .xFileSize = log_size,
    .xFileControl = log_control,
    .xSectorSize = log_sector_size,
    .xDeviceCharacteristics = log_characteristics,
};

static int write_page(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
    const struct log_vfs *log = (const void *)((const char *)file->pMethods - offsetof(struct log_vfs, file_methods));
    uint8_t page[DATABASE_PAGE_SIZE];
    if (log->space != NULL && len == DATABASE_PAGE_SIZE &&
        page_is_of_tree(bytes, max_u64(log->space->size, (uint64_t)offset) / DATABASE_PAGE_SIZE) &&
        page_wipe_gap(memcpy(page, bytes, sizeof page)))
        bytes = page;
    return log->base_file_methods->xWrite(file, bytes, len, offset);
}

static int open_other(struct log_vfs *log, const char *path, sqlite3_file *file, int flags, int *out_flags)
{
    int result = log->base->xOpen(log->base, path, file, flags, out_flags);
    if (result != SQLITE_OK || !(flags & SQLITE_OPEN_MAIN_DB) || log->base_file_methods != NULL)
        return result;
    log->base_file_methods = file->pMethods;
    log->file_methods = *file->pMethods;
    log->file_methods.xWrite = write_page;
    file->pMethods = &log->file_methods;
    return result;
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *out_flags)
{
    struct log_vfs *log = (struct log_vfs *)vfs;
    if (!(flags & SQLITE_OPEN_WAL))
        return open_other(log, path, file, flags, out_flags);
    ((struct log_file *)file)->log = log;
    int result = log->base->xOpen(log->base, path, inner(file), flags, out_flags);
    file->pMethods = inner(file)->pMethods != NULL ? &log_methods : NULL;
    return result;
}

struct log_vfs *log_vfs_new(const char *base_name)
{
    sqlite3_vfs *base = sqlite3_vfs_find(base_name);
    struct log_vfs *log = base != NULL ? calloc(1, sizeof *log) : NULL;
    if (log == NULL)
        return NULL;
    snprintf(log->name, sizeof log->name, "alder-%p", (void *)log);
    log->base = base;
    log->vfs = *base;
    log->vfs.zName = log->name;
    log->vfs.szOsFile += (int)sizeof(struct log_file);
    log->vfs.xOpen = open_file;
    sqlite3_vfs_register(&log->vfs, 0);
    return log;
}

void log_vfs_free(struct log_vfs *log)
{
    if (log != NULL)
        sqlite3_vfs_unregister(&log->vfs);
    free(log);
}

const char *log_vfs_name(const struct log_vfs *log)
{
    return log->name;
}

void log_vfs_use_space(struct log_vfs *log, struct space *space)
{
    log->space = space;
}

void log_vfs_forget(struct log_vfs *log)
{
    if (log == NULL)
        return;
    log->len = 0;
    log->first_frame = 0;
    log->may_have_committed = false;
    log->failure = 0;
}

int log_vfs_failure(const struct log_vfs *log)
{
    return log != NULL ? log->failure : 0;
}

bool log_vfs_may_have_committed(const struct log_vfs *log)
{
    return log != NULL && log->may_have_committed;
}
