#include "node/folder/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "platform/file.h"
#include "platform/retry.h"
#include "platform/uninherited.h"

/* Root can keep a folder of its own in a directory that is a user's. The keys tell whose it is. */
static struct owner find_owner(const struct folder *folder)
{
    struct stat keys;
    if (fstatat(folder->fd, FOLDER_IDENTITIES, &keys, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(keys.st_mode) &&
        keys.st_uid == 0)
        return (struct owner){0};
    return owner_of(folder->path);
}

static enum alder_status open_made(struct folder *folder, const char *path, struct alder_error *err)
{
    folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0)
        folder->path = realpath(path, NULL);
    if (!folder->path || asprintf(&folder->database_path, "%s/" FOLDER_DATABASE, folder->path) < 0) {
        folder->database_path = NULL;
        return error_system(err, errno, "cannot open the data folder %s", path);
    }
    folder->owner = find_owner(folder);
    if (faccessat(folder->fd, FOLDER_UNFINISHED, F_OK, 0) == 0)
        return error_set(err, ALDER_IO, "%s is a backup that has not been finished; delete it, and make another",
                         folder->path);
    return ALDER_OK;
}

enum alder_status folder_open(struct folder *folder, const char *path, struct alder_error *err)
{
    char chosen[PATH_MAX];
    struct owner above;
    *folder = (struct folder){.fd = -1};
    TRY(place_choose(chosen, path, err));
    TRY(place_owner(&above, chosen, err));
    TRY(place_make(chosen, place_is_standard(chosen) ? &above : &(struct owner){0}, err));
    enum alder_status status = open_made(folder, chosen, err);
    if (status != ALDER_OK)
        folder_close(folder);
    return status;
}

void folder_close(struct folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    free(folder->path);
    free(folder->database_path);
    *folder = (struct folder){.fd = -1};
}

enum alder_status folder_open_database(struct database **out, const struct folder *folder,
                                       struct database_options options, struct alder_error *err)
{
    bool entered = owner_enter_by_path(&folder->owner);
    enum alder_status status = database_open(out, folder->database_path, options, err);
    owner_leave(entered);
    return status;
}

static uint64_t size_of(const struct folder *folder, const char *name)
{
    struct stat file;
    return fstatat(folder->fd, name, &file, 0) == 0 ? (uint64_t)file.st_size : 0;
}

uint64_t folder_database_size(const struct folder *folder)
{
    return size_of(folder, FOLDER_DATABASE) + size_of(folder, FOLDER_DATABASE "-wal");
}

enum alder_status folder_error(const struct folder *folder, int code, const char *verb, const char *name,
                               struct alder_error *err)
{
    struct stat file, directory;
    bool exists = fstatat(folder->fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
    if (code == ENOENT && exists && S_ISLNK(file.st_mode))
        return error_set(err, ALDER_IO, "%s/%s is a link to a file that is missing", folder->path, name);
    if (code == ENOENT)
        return error_set(err, ALDER_NOT_FOUND, "there is no %s/%s", folder->path, name);
    if (code == EEXIST)
        return error_set(err, ALDER_EXISTS, "%s/%s exists", folder->path, name);
    if (code == EACCES && exists && fstat(folder->fd, &directory) == 0 && file.st_uid != directory.st_uid)
        return error_set(err, ALDER_IO, "cannot %s %s/%s: it is user %u's; give it to the folder's owner with chown",
                         verb, folder->path, name, (unsigned)file.st_uid);
    return error_system(err, code, "cannot %s %s/%s", verb, folder->path, name);
}

enum alder_status folder_write_error(const struct folder *folder, int code, const char *name, struct alder_error *err)
{
    if ((code == EINVAL || code == ENOENT || code == EILSEQ || code == EPERM) && strpbrk(name, "\"*:<>?\\|"))
        return error_set(err, ALDER_IO, "cannot write %s/%s: this file system allows none of \"*:<>?\\| in a name",
                         folder->path, name);
    return folder_error(folder, code, "write", name, err);
}

bool folder_has(const struct folder *folder, const char *name)
{
    return fstatat(folder->fd, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

int folder_open_file(const struct folder *folder, const char *name, int flags)
{
    bool entered = owner_enter(&folder->owner);
    int fd = openat(folder->fd, name, flags | O_CLOEXEC | O_NONBLOCK, 0600);
    owner_leave(entered);
    return fd;
}

enum alder_status folder_open_lock(const struct folder *folder, const char *name, int *fd, struct alder_error *err)
{
    *fd = UNINHERITED(folder_open_file(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW));
    if (*fd >= 0)
        return ALDER_OK;
    if (errno == EACCES && folder_has(folder, name))
        return folder_error(folder, EACCES, "write", name, err);
    return error_system(err, errno, "cannot write in the data folder %s", folder->path);
}

enum alder_status folder_read(const struct folder *folder, const char *name, size_t len_max, struct buffer *out,
                              struct alder_error *err)
{
    SCOPED_FD int fd = folder_open_file(folder, name, O_RDONLY);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return folder_error(folder, errno, "read", name, err);
    if ((uint64_t)file.st_size > len_max)
        return error_set(err, ALDER_LIMIT, "%s/%s is longer than %zu bytes", folder->path, name, len_max);
    /* With room for all of it, no reallocation leaves a copy of a key behind. */
    if (!buffer_reserve(out, (size_t)file.st_size + 1))
        return error_no_memory(err);
    for (size_t end = out->len + (size_t)file.st_size; out->len < end;) {
        ssize_t len = RETRIED(read(fd, out->data + out->len, end - out->len));
        if (len <= 0)
            return len == 0 ? ALDER_OK : folder_error(folder, errno, "read", name, err);
        out->len += (size_t)len;
    }
    return S_ISREG(file.st_mode) ? ALDER_OK : folder_error(folder, EINVAL, "read", name, err);
}

int folder_sync_directory(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL ? 0 : errno; /* Some file systems have no such step. */
}

/* These four return 0 or an errno value. */
static int write_synced(int parent, const char *name, struct slice content)
{
    SCOPED_FD int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int code = fd < 0 ? errno : file_write_all(fd, content);
    return code == 0 && fsync(fd) != 0 ? errno : code;
}

static int open_parent(const struct folder *folder, const char *name, size_t parent_len, int *parent)
{
    char path[NAME_MAX + 1];
    snprintf(path, sizeof path, "./%.*s", (int)parent_len, name);
    int code = mkdirat(folder->fd, path, 0700) == 0 ? folder_sync_directory(folder->fd) : errno;
    if (code != 0 && code != EEXIST)
        return code;
    *parent = openat(folder->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *parent < 0 ? errno : 0;
}

/* Those who create take turns, since exFAT, NTFS and older ZFS cannot rename or link only if a name is free. */
static int rename_to_free_name(const struct folder *folder, int parent, const char *from, const char *to)
{
    SCOPED_FD int turn = UNINHERITED(folder_open_file(folder, "create.lock", O_RDWR | O_CREAT | O_NOFOLLOW));
    if (turn < 0 || RETRIED(flock(turn, LOCK_EX)) != 0)
        return errno;
    if (fstatat(parent, to, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        return EEXIST;
    return errno == ENOENT && renameat(parent, from, parent, to) == 0 ? 0 : errno;
}

static int put_in_place(const struct folder *folder, const char *name, struct slice content, bool replaces,
                        bool *renamed)
{
    const char *slash = strchr(name, '/');
    const char *leaf = slash ? slash + 1 : name;
    SCOPED_FD int parent = -1;
    int code = open_parent(folder, name, (size_t)(leaf - name), &parent);
    if (code != 0)
        return code;
    char temporary[32];
    snprintf(temporary, sizeof temporary, ".%08x%08x.new", randombytes_random(), randombytes_random());
    code = write_synced(parent, temporary, content);
    if (code == 0 && replaces)
        code = renameat(parent, temporary, parent, leaf) == 0 ? 0 : errno;
    else if (code == 0)
        code = rename_to_free_name(folder, parent, temporary, leaf);
    *renamed = code == 0;
    if (code == 0)
        code = folder_sync_directory(parent);
    else
        unlinkat(parent, temporary, 0);
    return code;
}

static enum alder_status write_file(const struct folder *folder, const char *name, struct slice content, bool replaces,
                                    struct alder_error *err)
{
    bool entered = owner_enter(&folder->owner);
    bool renamed = false;
    int code = put_in_place(folder, name, content, replaces, &renamed);
    owner_leave(entered);
    enum alder_status status = code == 0 ? ALDER_OK : folder_write_error(folder, code, name, err);
    return status != ALDER_OK && renamed ? error_wrap(err, ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME) : status;
}

enum alder_status folder_create(const struct folder *folder, const char *name, struct slice content,
                                struct alder_error *err)
{
    return write_file(folder, name, content, false, err);
}

enum alder_status folder_replace(const struct folder *folder, const char *name, struct slice content,
                                 struct alder_error *err)
{
    return write_file(folder, name, content, true, err);
}

enum alder_status folder_replace_secret(const struct folder *folder, const char *name, struct slice content,
                                        struct alder_error *err)
{
    static const uint8_t zeros[4096];
    SCOPED_FD int old = folder_open_file(folder, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    TRY(folder_replace(folder, name, content, err));
    struct stat file;
    if (old >= 0 && fstat(old, &file) == 0 && file.st_nlink == 0 &&
        file_write_all(old, (struct slice){zeros, min_u64((uint64_t)file.st_size, sizeof zeros)}) == 0)
        fsync(old);
    return ALDER_OK;
}

enum alder_status folder_remove(const struct folder *folder, const char *name, struct alder_error *err)
{
    bool entered = owner_enter(&folder->owner);
    int code = unlinkat(folder->fd, name, 0) == 0 ? 0 : errno;
    owner_leave(entered);
    return code == 0 ? ALDER_OK : folder_error(folder, code, "remove", name, err);
}

/* Returns 0 or an errno value. */
static int add_names(struct text_list *out, DIR *directory, const char *suffix)
{
    size_t suffix_len = strlen(suffix);
    for (const struct dirent *entry; errno = 0, (entry = readdir(directory));) {
        const char *name = entry->d_name;
        size_t len = strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ? 0 : strlen(name);
        if (len > suffix_len && strcmp(name + len - suffix_len, suffix) == 0 &&
            !text_list_add(out, (struct slice){(const uint8_t *)name, len - suffix_len}))
            return ENOMEM;
    }
    return errno;
}

enum alder_status folder_list(const struct folder *folder, const char *sub_folder, const char *suffix,
                              struct text_list *out, struct alder_error *err)
{
    int fd = folder_open_file(folder, sub_folder, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return errno == ENOENT ? ALDER_OK : folder_error(folder, errno, "list", sub_folder, err);
    DIR *directory = fdopendir(fd);
    if (!directory) {
        close(fd);
        return error_no_memory(err);
    }
    int code = add_names(out, directory, suffix);
    closedir(directory);
    text_list_sort(out);
    return code == 0 ? ALDER_OK : folder_error(folder, code, "list", sub_folder, err);
}
