#include "tests/store/faulty_disk.h"

#include "tests/support/test.h"

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"

enum { SECTOR = 512, FILES_MAX = 8 };

struct extent {
    size_t start, len;
};

/* What the platters hold of one file, and what has been written to it since. */
struct platter {
    char *path;
    struct buffer synced;
    ARRAY_OF(struct extent) unsynced;
};

static struct faulty_disk disk;
static struct platter platters[FILES_MAX];
static sqlite3_vfs vfs, *system_vfs;

/* It follows the system's file object, whose methods are replaced by `methods`. */
struct file_extra {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *system;
    struct platter *platter;
};

static struct file_extra *extra_of(sqlite3_file *file)
{
    return (struct file_extra *)((char *)file + system_vfs->szOsFile);
}

static bool has_power(void)
{
    if (disk.operations_left == 0)
        return false;
    disk.operations_left--;
    return true;
}

static size_t size_of(sqlite3_file *file)
{
    sqlite3_int64 size;
    assert_int_equal(file->pMethods->xFileSize(file, &size), SQLITE_OK);
    return (size_t)size;
}

static void resize(struct buffer *buffer, size_t len)
{
    if (len > buffer->len) {
        size_t more = len - buffer->len;
        memset(buffer_extend(buffer, more), 0, more);
    }
    buffer->len = len;
}

static int write_file(sqlite3_file *file, const void *data, int len, sqlite3_int64 offset)
{
    if (!has_power())
        return SQLITE_IOERR_WRITE;
    if (disk.full && (size_t)(offset + len) > size_of(file))
        return SQLITE_FULL;
    *ARRAY_PUSH(&extra_of(file)->platter->unsynced) = (struct extent){(size_t)offset, (size_t)len};
    return extra_of(file)->system->xWrite(file, data, len, offset);
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return has_power() ? extra_of(file)->system->xTruncate(file, size) : SQLITE_IOERR_TRUNCATE;
}

static int sync_file(sqlite3_file *file, int flags)
{
    (void)flags;
    if (!has_power())
        return SQLITE_IOERR_FSYNC;
    if (disk.ignores_syncs)
        return SQLITE_OK;
    struct platter *platter = extra_of(file)->platter;
    resize(&platter->synced, size_of(file));
    for (size_t i = 0; i < platter->unsynced.count; i++) {
        struct extent extent = platter->unsynced.items[i];
        if (extent.start + extent.len <= platter->synced.len)
            file->pMethods->xRead(file, platter->synced.data + extent.start, (int)extent.len,
                                  (sqlite3_int64)extent.start);
    }
    platter->unsynced.count = 0;
    return SQLITE_OK;
}

static struct platter *platter_of(const char *path)
{
    struct platter *platter = platters;
    while (platter->path != NULL && strcmp(platter->path, path) != 0)
        assert_true(++platter < platters + FILES_MAX);
    if (platter->path == NULL) {
        platter->path = strdup(path);
        if (access(path, F_OK) == 0)
            platter->synced = test_read_file(path);
    }
    return platter;
}

static int open_file(sqlite3_vfs *unused, const char *path, sqlite3_file *file, int flags, int *out_flags)
{
    (void)unused;
    struct platter *platter = platter_of(path);
    int result = system_vfs->xOpen(system_vfs, path, file, flags, out_flags);
    if (result != SQLITE_OK)
        return result;
    struct file_extra *extra = extra_of(file);
    *extra = (struct file_extra){*file->pMethods, file->pMethods, platter};
    extra->methods.xWrite = write_file;
    extra->methods.xTruncate = truncate_file;
    extra->methods.xSync = sync_file;
    file->pMethods = &extra->methods;
    return SQLITE_OK;
}

static int delete_file(sqlite3_vfs *unused, const char *path, int sync_folder)
{
    (void)unused;
    if (!has_power())
        return SQLITE_IOERR_DELETE;
    platter_of(path)->synced.len = 0;
    return system_vfs->xDelete(system_vfs, path, sync_folder);
}

struct faulty_disk *faulty_disk_start(void)
{
    if (system_vfs == NULL) {
        system_vfs = sqlite3_vfs_find(NULL);
        vfs = *system_vfs;
        vfs.zName = FAULTY_DISK;
        vfs.szOsFile += (int)sizeof(struct file_extra);
        vfs.xOpen = open_file;
        vfs.xDelete = delete_file;
        assert_int_equal(sqlite3_vfs_register(&vfs, 0), SQLITE_OK);
    }
    disk = (struct faulty_disk){.operations_left = UINT64_MAX};
    return &disk;
}

static void lose_unsynced(struct platter *platter, struct random *random, unsigned keep_percent)
{
    struct buffer written = test_read_file(platter->path), *kept = &platter->synced;
    for (size_t start = 0; start < written.len; start += SECTOR) {
        size_t len = written.len - start < SECTOR ? written.len - start : SECTOR;
        if (random_below(random, 100) >= keep_percent)
            continue;
        if (kept->len < start + len)
            resize(kept, start + len);
        memcpy(kept->data + start, written.data + start, len);
    }
    FILE *file = fopen(platter->path, "wb");
    assert_non_null(file);
    assert_true(kept->len == 0 || fwrite(kept->data, kept->len, 1, file) == 1);
    assert_int_equal(fclose(file), 0);
    buffer_free(&written);
}

void faulty_disk_reboot(struct random *random, unsigned keep_percent)
{
    for (struct platter *platter = platters; platter < platters + FILES_MAX && platter->path != NULL; platter++) {
        if (access(platter->path, F_OK) == 0)
            lose_unsynced(platter, random, keep_percent);
        free(platter->path);
        free(platter->unsynced.items);
        buffer_free(&platter->synced);
        *platter = (struct platter){0};
    }
    disk.operations_left = UINT64_MAX;
}
