#include "store/gather.h"

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GATHERED_MAX = 120 << 10 }; /* SQLite's Unix VFS writes less than 128 KiB at a time. */

struct gather {
    sqlite3_vfs vfs;
    sqlite3_vfs *base;
    char name[32];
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

static int flush(sqlite3_file *file)
{
    struct gather *gather = ((struct log_file *)file)->gather;
    int len = gather->len;
    gather->len = 0;
    return len == 0 ? SQLITE_OK : inner(file)->pMethods->xWrite(inner(file), gather->bytes, len, gather->offset);
}

static int log_characteristics(sqlite3_file *file)
{
    return inner(file)->pMethods->xDeviceCharacteristics(inner(file));
}

static int log_write(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
    struct gather *gather = ((struct log_file *)file)->gather;
    int result = offset == gather->offset + gather->len && len <= GATHERED_MAX - gather->len ? SQLITE_OK : flush(file);
    if (result != SQLITE_OK)
        return result;
    /* On any other device, SQLite goes on padding a commit after it has synced it. */
    if (len > GATHERED_MAX || !(log_characteristics(file) & SQLITE_IOCAP_POWERSAFE_OVERWRITE))
        return inner(file)->pMethods->xWrite(inner(file), bytes, len, offset);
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
    return result == SQLITE_OK ? inner(file)->pMethods->xTruncate(inner(file), size) : result;
}

static int log_sync(sqlite3_file *file, int flags)
{
    int result = flush(file);
    return result == SQLITE_OK ? inner(file)->pMethods->xSync(inner(file), flags) : result;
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

void gather_forget(struct gather *gather)
{
    if (gather != NULL)
        gather->len = 0;
}
