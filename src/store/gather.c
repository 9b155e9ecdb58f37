#include "store/gather.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"

enum {
    GATHERED_MAX = 120 << 10, /* SQLite's Unix VFS writes less than 128 KiB at a time. */
    FRAME_HEADER_SIZE = 24,   /* SQLite writes each by itself, and it begins with the number of its page. */
    PAGE_NUMBER_SIZE = 4,
};

struct gather {
    sqlite3_vfs vfs;
    sqlite3_vfs *base;
    char name[32];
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
    struct gather *gather;
    sqlite3_int64 inner[]; /* The underlying VFS's file. */
};

static sqlite3_file *inner(sqlite3_file *file)
{
    return (sqlite3_file *)((struct log_file *)file)->inner;
}

static int cut(sqlite3_file *file, sqlite3_int64 size)
{
    struct gather *gather = ((struct log_file *)file)->gather;
    int result = inner(file)->pMethods->xTruncate(inner(file), size);
    if (gather->space != NULL)
        space_renew_reserve(gather->space);
    return result;
}

/* Takes the transaction off the log if result is a failure, and passes result on. */
static int retract_unless_ok(sqlite3_file *file, int result)
{
    struct gather *gather = ((struct log_file *)file)->gather;
    if (result == SQLITE_OK)
        return result;
    gather->failure = errno;
    if (gather->first_frame == 0)
        return result;
    gather->len = 0;
    if (cut(file, gather->first_frame) == SQLITE_OK && gather->may_have_committed)
        gather->may_have_committed = inner(file)->pMethods->xSync(inner(file), SQLITE_SYNC_FULL) != SQLITE_OK;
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
    struct gather *gather = ((struct log_file *)file)->gather;
    int len = gather->len;
    gather->len = 0;
    return len == 0 ? SQLITE_OK : write_through(file, gather->bytes, len, gather->offset);
}

static int log_characteristics(sqlite3_file *file)
{
    return inner(file)->pMethods->xDeviceCharacteristics(inner(file));
}

static int begin_frame(sqlite3_file *file, const uint8_t *header, sqlite3_int64 offset)
{
    struct gather *gather = ((struct log_file *)file)->gather;
    if (gather->first_frame == 0)
        gather->first_frame = offset;
    uint32_t page = (uint32_t)bytes_get_uint(header, PAGE_NUMBER_SIZE);
    return retract_unless_ok(file, result_of_placing(gather->space != NULL ? space_note_page(gather->space, page) : 0));
}

static int log_write(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
    struct gather *gather = ((struct log_file *)file)->gather;
    int result = offset == gather->offset + gather->len && len <= GATHERED_MAX - gather->len ? SQLITE_OK : flush(file);
    if (result == SQLITE_OK && len == FRAME_HEADER_SIZE)
        result = begin_frame(file, bytes, offset);
    if (result != SQLITE_OK)
        return result;
    /* On any other device, SQLite goes on padding a commit after it has synced it. */
    if (len > GATHERED_MAX || !(log_characteristics(file) & SQLITE_IOCAP_POWERSAFE_OVERWRITE))
        return write_through(file, bytes, len, offset);
    memcpy(gather->bytes + gather->len, bytes, (size_t)len);
    gather->offset = offset - gather->len;
    gather->len += len;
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
    struct gather *gather = ((struct log_file *)file)->gather;
    int code = gather->space != NULL ? space_place_pages(gather->space) : 0;
    int result = code == 0 ? flush(file) : retract_unless_ok(file, result_of_placing(code));
    if (result != SQLITE_OK)
        return result;
    gather->may_have_committed = gather->first_frame != 0;
    result = retract_unless_ok(file, inner(file)->pMethods->xSync(inner(file), flags));
    gather->first_frame = 0;
    return result;
}

static int log_size(sqlite3_file *file, sqlite3_int64 *size)
{
    int result = flush(file);
    return result == SQLITE_OK ? inner(file)->pMethods->xFileSize(inner(file), size) : result;
}

static int log_close(sqlite3_file *file)
{
    gather_forget(((struct log_file *)file)->gather);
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

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *out_flags)
{
    struct gather *gather = (struct gather *)vfs;
    if (!(flags & SQLITE_OPEN_WAL))
        return gather->base->xOpen(gather->base, path, file, flags, out_flags);
    ((struct log_file *)file)->gather = gather;
    int result = gather->base->xOpen(gather->base, path, inner(file), flags, out_flags);
    file->pMethods = inner(file)->pMethods != NULL ? &log_methods : NULL;
    return result;
}

struct gather *gather_new(const char *base_name)
{
    sqlite3_vfs *base = sqlite3_vfs_find(base_name);
    struct gather *gather = base != NULL ? calloc(1, sizeof *gather) : NULL;
    if (gather == NULL)
        return NULL;
    snprintf(gather->name, sizeof gather->name, "alder-%p", (void *)gather);
    gather->base = base;
    gather->vfs = *base;
    gather->vfs.zName = gather->name;
    gather->vfs.szOsFile += (int)sizeof(struct log_file);
    gather->vfs.xOpen = open_file;
    sqlite3_vfs_register(&gather->vfs, 0);
    return gather;
}

void gather_free(struct gather *gather)
{
    if (gather != NULL)
        sqlite3_vfs_unregister(&gather->vfs);
    free(gather);
}

const char *gather_vfs_name(const struct gather *gather)
{
    return gather->name;
}

void gather_use_space(struct gather *gather, struct space *space)
{
    gather->space = space;
}

void gather_forget(struct gather *gather)
{
    if (gather == NULL)
        return;
    gather->len = 0;
    gather->first_frame = 0;
    gather->may_have_committed = false;
    gather->failure = 0;
}

int gather_failure(const struct gather *gather)
{
    return gather != NULL ? gather->failure : 0;
}

bool gather_may_have_committed(const struct gather *gather)
{
    return gather != NULL && gather->may_have_committed;
}
