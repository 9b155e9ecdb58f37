#include "node/folder/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATABASE_NAME "alder.db"

/* A file may be replaced by a longer one between being measured and being read. */
enum { COPY_SIZE_MAX = 256 << 20, COPY_GROWTH_MAX = 64 << 10 };

static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

enum alder_status folder_choose_path(char out[PATH_MAX], const char *path, struct alder_error *err)
{
    const char *base = path ? path : environment("ALDER_DATA");
    const char *below = "";
    if (!base && (base = environment("XDG_DATA_HOME")))
        below = "/alder";
    if (!base && (base = environment("HOME")))
        below = "/.local/share/alder";
    if (!base)
        return error_set(err, ALDER_INVALID, "no data folder: name one, or set ALDER_DATA or HOME");
    if (!*base)
        return error_set(err, ALDER_INVALID, "the data folder's name is empty");
    if (snprintf(out, PATH_MAX, "%s%s", base, below) >= PATH_MAX)
        return error_set(err, ALDER_INVALID, "the data folder's path is longer than %d bytes", PATH_MAX - 1);
    return ALDER_OK;
}

static enum alder_status make_with_parents(char *path, struct alder_error *err)
{
    for (char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char cut = *end;
        *end = '\0';
        int code = access(path, F_OK) == 0 || mkdir(path, 0700) == 0 ? 0 : errno;
        *end = cut;
        if (code != 0 && code != EEXIST)
            return error_system(err, code, "cannot make the data folder %s", path);
    }
    return ALDER_OK;
}

enum alder_status folder_open(struct folder *folder, const char *path, struct alder_error *err)
{
    char chosen[PATH_MAX];
    *folder = (struct folder){.fd = -1};
    TRY(folder_choose_path(chosen, path, err));
    TRY(make_with_parents(chosen, err));
    folder->fd = open(chosen, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0)
        folder->path = realpath(chosen, NULL);
    if (folder->path && asprintf(&folder->database_path, "%s/" DATABASE_NAME, folder->path) >= 0)
        return ALDER_OK;
    int code = errno;
    folder->database_path = NULL;
    folder_close(folder);
    return error_system(err, code, "cannot open the data folder %s", chosen);
}

void folder_close(struct folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    free(folder->path);
    free(folder->database_path);
    *folder = (struct folder){.fd = -1};
}

static uint64_t size_of(const struct folder *folder, const char *name)
{
    struct stat file;
    return fstatat(folder->fd, name, &file, 0) == 0 ? (uint64_t)file.st_size : 0;
}

uint64_t folder_database_size(const struct folder *folder)
{
    return size_of(folder, DATABASE_NAME) + size_of(folder, DATABASE_NAME "-wal");
}

static enum alder_status file_error(const struct folder *folder, int code, const char *verb, const char *name,
                                    struct alder_error *err)
{
    if (code == ENOENT)
        return error_set(err, ALDER_NOT_FOUND, "there is no %s/%s", folder->path, name);
    if (code == EEXIST)
        return error_set(err, ALDER_EXISTS, "%s/%s exists", folder->path, name);
    return error_system(err, code, "cannot %s %s/%s", verb, folder->path, name);
}

bool folder_has(const struct folder *folder, const char *name)
{
    return faccessat(folder->fd, name, F_OK, 0) == 0 || errno != ENOENT;
}

enum alder_status folder_read(const struct folder *folder, const char *name, size_t len_max, struct buffer *out,
                              struct alder_error *err)
{
    if (!buffer_reserve(out, len_max + 1))
        return error_no_memory(err);
    int fd = openat(folder->fd, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return file_error(folder, errno, "read", name, err);
    ssize_t len = TEMP_FAILURE_RETRY(read(fd, out->data + out->len, len_max + 1));
    int code = errno;
    close(fd);
    if (len < 0)
        return file_error(folder, code, "read", name, err);
    if ((size_t)len > len_max)
        return error_set(err, ALDER_LIMIT, "%s/%s is longer than %zu bytes", folder->path, name, len_max);
    out->len += (size_t)len;
    return ALDER_OK;
}

/* These three return 0 or an errno value. */
static int write_synced(int parent, const char *name, struct slice content)
{
    int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    int code = 0;
    for (size_t done = 0; code == 0 && done < content.len;) {
        ssize_t len = TEMP_FAILURE_RETRY(write(fd, content.data + done, content.len - done));
        if (len < 0)
            code = errno;
        else
            done += (size_t)len;
    }
    if (code == 0 && fsync(fd) != 0)
        code = errno;
    close(fd);
    return code;
}

static int open_parent(const struct folder *folder, const char *name, size_t parent_len, int *parent)
{
    char path[NAME_MAX + 1];
    snprintf(path, sizeof path, "./%.*s", (int)parent_len, name);
    if (mkdirat(folder->fd, path, 0700) == 0 ? fsync(folder->fd) != 0 : errno != EEXIST)
        return errno;
    *parent = openat(folder->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *parent < 0 ? errno : 0;
}

static int put_in_place(const struct folder *folder, const char *name, struct slice content, unsigned rename_flags)
{
    const char *slash = strchr(name, '/');
    const char *leaf = slash ? slash + 1 : name;
    int parent = -1;
    int code = open_parent(folder, name, (size_t)(leaf - name), &parent);
    if (code != 0)
        return code;
    char temporary[32];
    snprintf(temporary, sizeof temporary, ".%08x%08x.new", randombytes_random(), randombytes_random());
    code = write_synced(parent, temporary, content);
    if (code == 0 && (renameat2(parent, temporary, parent, leaf, rename_flags) != 0 || fsync(parent) != 0))
        code = errno;
    if (code != 0)
        unlinkat(parent, temporary, 0);
    close(parent);
    return code;
}

enum alder_status folder_create(const struct folder *folder, const char *name, struct slice content,
                                struct alder_error *err)
{
    int code = put_in_place(folder, name, content, RENAME_NOREPLACE);
    return code == 0 ? ALDER_OK : file_error(folder, code, "write", name, err);
}

enum alder_status folder_replace(const struct folder *folder, const char *name, struct slice content,
                                 struct alder_error *err)
{
    int code = put_in_place(folder, name, content, 0);
    return code == 0 ? ALDER_OK : file_error(folder, code, "write", name, err);
}

enum alder_status folder_remove(const struct folder *folder, const char *name, struct alder_error *err)
{
    return unlinkat(folder->fd, name, 0) == 0 ? ALDER_OK : file_error(folder, errno, "remove", name, err);
}

enum alder_status folder_copy(const struct folder *from, const struct folder *to, const char *name,
                              struct alder_error *err)
{
    if (!folder_has(from, name))
        return ALDER_OK;
    struct buffer content = {0};
    uint64_t size = size_of(from, name) + COPY_GROWTH_MAX;
    enum alder_status status =
        folder_read(from, name, size < COPY_SIZE_MAX ? (size_t)size : COPY_SIZE_MAX, &content, err);
    if (status == ALDER_OK)
        status = folder_create(to, name, buffer_view(&content), err);
    buffer_wipe_and_free(&content);
    return status;
}

enum alder_status folder_list(const struct folder *folder, const char *sub_folder, const char *suffix,
                              struct text_list *out, struct alder_error *err)
{
    struct dirent **entries;
    int count = scandirat(folder->fd, sub_folder, &entries, NULL, NULL);
    if (count < 0)
        return errno == ENOENT ? ALDER_OK : file_error(folder, errno, "list", sub_folder, err);
    bool complete = true;
    size_t suffix_len = strlen(suffix);
    for (int i = 0; i < count; i++) {
        struct slice name = slice_from_text(entries[i]->d_name);
        if (name.len > suffix_len && strcmp(entries[i]->d_name + name.len - suffix_len, suffix) == 0)
            complete &= text_list_add(out, (struct slice){name.data, name.len - suffix_len});
        free(entries[i]);
    }
    free(entries);
    text_list_sort(out);
    return complete ? ALDER_OK : error_no_memory(err);
}
