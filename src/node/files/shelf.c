#include "node/files/shelf.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "platform/file.h"
#include "platform/retry.h"
#include "platform/uninherited.h"

/* Files leave the database this much of the disk, or that share of a small one. Small files use up the inodes first,
 * and without a few of those no host can start. */
enum { RESERVE_BYTES = 64 << 20, RESERVE_INODES = 4096, RESERVE_SHARE = 8 };
/* Of a step that another process can undo, by making or removing the same directory. */
enum { TRIES_MAX = 8 };

struct shelf_path {
    char text[sizeof FOLDER_FILES + NAME_MAX + 1];
};

static struct shelf_path path_of(const char *name)
{
    struct shelf_path path;
    snprintf(path.text, sizeof path.text, FOLDER_FILES "/%s", name);
    return path;
}

enum alder_status shelf_error(const struct folder *folder, int code, const char *verb, struct alder_error *err)
{
    if (code == ENOSPC || code == EDQUOT)
        return error_set(err, ALDER_IO, "the disk is full: there is no room for the file in %s; free some space",
                         folder->path);
    return error_system(err, code, "cannot %s a file in %s/" FOLDER_FILES, verb, folder->path);
}

enum alder_status shelf_check_room(const struct folder *folder, uint64_t bytes, struct alder_error *err)
{
    struct statvfs disk;
    SCOPED_FD int shelf = folder_open_file(folder, FOLDER_FILES, O_RDONLY | O_DIRECTORY); /* It may be another disk. */
    if (fstatvfs(shelf >= 0 ? shelf : folder->fd, &disk) != 0 ||
        disk.f_blocks == 0) /* It does not say; a write will. */
        return ALDER_OK;
    uint64_t reserve = min_u64(RESERVE_BYTES, (uint64_t)disk.f_blocks * disk.f_frsize / RESERVE_SHARE);
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (room < reserve || room - reserve < bytes)
        return shelf_error(folder, ENOSPC, "write", err);
    /* A file system that has no fixed number of inodes gives 0 for both. */
    if (disk.f_favail < min_u64(RESERVE_INODES, disk.f_files / RESERVE_SHARE))
        return error_set(err, ALDER_IO, "the disk is full: %s has too few inodes left for the file; remove some files",
                         folder->path);
    return ALDER_OK;
}

int shelf_open(const struct folder *folder, const char *name)
{
    return UNINHERITED(folder_open_file(folder, path_of(name).text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
}

bool shelf_has(const struct folder *folder, const struct file_id *id)
{
    return folder_has(folder, path_of(file_id_format(id).text).text);
}

static bool make_directory(const struct folder *folder, const char *path)
{
    bool entered = owner_enter(&folder->owner);
    bool made = mkdirat(folder->fd, path, 0700) == 0;
    owner_leave(entered);
    return made;
}

static bool make_shelf(const struct folder *folder)
{
    if (!make_directory(folder, FOLDER_FILES))
        return errno == EEXIST;
    errno = folder_sync_directory(folder->fd);
    return errno == 0;
}

/* Whether the open directory still has that name. */
static bool is_in_place(const struct folder *folder, int directory, const char *name)
{
    struct stat opened, named;
    return fstat(directory, &opened) == 0 && fstatat(folder->fd, path_of(name).text, &named, 0) == 0 &&
           opened.st_ino == named.st_ino;
}

int shelf_make(const struct folder *folder, const char *name, bool locks)
{
    for (int i = 0; i < TRIES_MAX; i++) {
        if (!make_shelf(folder) || (!make_directory(folder, path_of(name).text) && errno != EEXIST))
            return -1;
        int directory = shelf_open(folder, name);
        if (directory < 0 && errno == ENOENT)
            continue;
        if (directory < 0 || !locks)
            return directory;
        int code = RETRIED(flock(directory, LOCK_SH)) == 0 ? 0 : errno;
        if (code == 0 && is_in_place(folder, directory, name))
            return directory;
        close(directory);
        if (code != 0) {
            errno = code;
            return -1;
        }
    }
    errno = EBUSY;
    return -1;
}

static int sync_shelf(const struct folder *folder)
{
    SCOPED_FD int shelf = folder_open_file(folder, FOLDER_FILES, O_RDONLY | O_DIRECTORY);
    return shelf < 0 ? errno : folder_sync_directory(shelf);
}

int shelf_sync(const struct folder *folder, int directory)
{
    int code = folder_sync_directory(directory);
    return code == 0 ? sync_shelf(folder) : code;
}

int shelf_rename(const struct folder *folder, const char *from, const char *to)
{
    bool entered = owner_enter(&folder->owner);
    int code = renameat(folder->fd, path_of(from).text, folder->fd, path_of(to).text) == 0 ? 0 : errno;
    owner_leave(entered);
    return code;
}

static void scope_close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}

/* Takes the descriptor, or -1. NULL with errno set if it fails. */
static DIR *open_listing(int fd)
{
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !listing) {
        close(fd);
        errno = ENOMEM;
    }
    return listing;
}

/* NULL at the end, where errno is 0 unless reading failed. */
static const char *next_name(DIR *listing)
{
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

static int delete_once(const struct folder *folder, const char *name)
{
    SCOPED(scope_close_listing) DIR *listing = open_listing(shelf_open(folder, name));
    if (!listing)
        return errno;
    for (const char *segment; (segment = next_name(listing));)
        if (unlinkat(dirfd(listing), segment, 0) != 0 && errno != ENOENT)
            return errno;
    return unlinkat(folder->fd, path_of(name).text, AT_REMOVEDIR) == 0 ? 0 : errno;
}

static int delete_unsynced(const struct folder *folder, const char *name)
{
    bool entered = owner_enter(&folder->owner);
    int code = ENOTEMPTY;
    for (int i = 0; code == ENOTEMPTY && i < TRIES_MAX; i++)
        code = delete_once(folder, name);
    owner_leave(entered);
    return code;
}

int shelf_delete(const struct folder *folder, const char *name)
{
    int code = delete_unsynced(folder, name);
    return code == ENOENT ? 0 : code == 0 ? sync_shelf(folder) : code;
}

enum alder_status shelf_remove(const struct folder *folder, const struct file_id *ids, size_t count,
                               struct alder_error *err)
{
    int failure = 0;
    bool removed = false;
    for (size_t i = 0; i < count; i++) {
        int code = delete_unsynced(folder, file_id_format(&ids[i]).text);
        removed |= code == 0;
        if (failure == 0 && code != ENOENT)
            failure = code;
    }
    int code = removed ? sync_shelf(folder) : 0;
    return failure == 0 && code == 0 ? ALDER_OK : shelf_error(folder, failure != 0 ? failure : code, "remove", err);
}

static DIR *list_shelf(const struct folder *folder)
{
    return open_listing(folder_open_file(folder, FOLDER_FILES, O_RDONLY | O_DIRECTORY));
}

enum alder_status shelf_list(const struct folder *folder,
                             enum alder_status (*visit)(void *context, const struct file_id *id,
                                                        struct alder_error *err),
                             void *context, struct alder_error *err)
{
    SCOPED(scope_close_listing) DIR *listing = list_shelf(folder);
    struct file_id id;
    for (const char *name; listing && (name = next_name(listing));)
        if (file_id_parse(&id, name))
            TRY(visit(context, &id, err));
    return errno == 0 || errno == ENOENT ? ALDER_OK : shelf_error(folder, errno, "list", err);
}

static int sweep_one(const struct folder *folder, const char *name,
                     bool (*is_named)(void *context, const struct file_id *id), void *context)
{
    struct file_id id;
    bool has_id = file_id_parse(&id, name);
    /* Most files are named, and asking first spares them the lock. */
    if (has_id ? is_named(context, &id) : strncmp(name, SHELF_NEW_PREFIX, strlen(SHELF_NEW_PREFIX)) != 0)
        return 0;
    SCOPED_FD int directory = shelf_open(folder, name);
    if (directory < 0 || flock(directory, LOCK_EX | LOCK_NB) != 0 || (has_id && is_named(context, &id)))
        return 0;
    return shelf_delete(folder, name);
}

enum alder_status shelf_sweep(const struct folder *folder, bool (*is_named)(void *context, const struct file_id *id),
                              void *context, struct alder_error *err)
{
    SCOPED(scope_close_listing) DIR *listing = list_shelf(folder);
    if (!listing)
        return errno == ENOENT ? ALDER_OK : shelf_error(folder, errno, "list", err);
    int first_code = 0;
    for (const char *name; (name = next_name(listing));) {
        int code = sweep_one(folder, name, is_named, context);
        first_code = first_code ? first_code : code;
    }
    return first_code == 0 ? ALDER_OK : shelf_error(folder, first_code, "remove", err);
}
