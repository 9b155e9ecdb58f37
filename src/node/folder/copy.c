#include "node/folder/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "node/folder/secrets.h"
#include "node/folder/settings.h"
#include "platform/file.h"
#include "platform/retry.h"

enum { PIECE_SIZE = 16 << 10 };

static const char *const LEFT_OUT[] = {
    "alder.db*",
    "damaged-*.db*",
    "salvaged.db*",
    "lock",
    "*.lock",
    "control.*",
    ".*",
    "*/.*.new",
    "lost+found",
    /* The blocks of events' files, which a backup takes one by one. */
    "files/new-*",
    "files/????????????????????????????????????????????????????????????????",
    NULL,
};
/* The only links to directories that are followed: another could lead to the whole disk. */
static const char *const SHELVES[] = {FOLDER_IDENTITIES, "contacts", "blocked", NULL};
static const char *const SIGNS_OF_A_DATA_FOLDER[] = {FOLDER_DATABASE, FOLDER_CLOCK, FOLDER_UNFINISHED, NULL};

static bool is_among(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, FNM_PATHNAME) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool is_data_folder(const struct folder *from, const char *name)
{
    for (const char *const *sign = SIGNS_OF_A_DATA_FOLDER; *sign; sign++) {
        char path[PATH_MAX + NAME_MAX];
        (void)snprintf(path, sizeof path, "%s/%s", name, *sign);
        if (faccessat(from->fd, path, F_OK, 0) == 0)
            return true;
    }
    return false;
}

static enum alder_status write_error(const struct folder *to, int code, const char *name, struct alder_error *err)
{
    if (code == EEXIST)
        return error_set(err, ALDER_IO, "cannot write %s: this file system takes it for a name in another letter case",
                         name);
    return folder_write_error(to, code, name, err);
}

static enum alder_status copy_file(const struct folder *from, const struct folder *to, const char *name, mode_t mode,
                                   struct alder_error *err)
{
    SCOPED_FD int in = folder_open_file(from, name, O_RDONLY);
    if (in < 0)
        return errno == ENOENT ? ALDER_OK : folder_error(from, errno, "read", name, err);
    bool entered = owner_enter(&to->owner);
    SCOPED_FD int out = openat(to->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600 | (mode & S_IXUSR));
    owner_leave(entered);
    uint8_t piece[PIECE_SIZE];
    ssize_t len = 0;
    int code = out < 0 ? errno : 0;
    while (code == 0 && (len = RETRIED(read(in, piece, sizeof piece))) > 0)
        code = file_write_all(out, (struct slice){piece, (size_t)len});
    sodium_memzero(piece, sizeof piece);
    if (len < 0)
        return folder_error(from, errno, "read", name, err);
    if (code == 0 && fsync(out) != 0)
        code = errno;
    return code == 0 ? ALDER_OK : write_error(to, code, name, err);
}

static enum alder_status copy_directory(const struct folder *from, const struct folder *to, const char *name,
                                        struct alder_error *err);

static enum alder_status copy_entry(const struct folder *from, const struct folder *to, const char *name,
                                    struct alder_error *err)
{
    struct stat entry, file;
    if (is_among(name, LEFT_OUT))
        return ALDER_OK;
    if (fstatat(from->fd, name, &entry, AT_SYMLINK_NOFOLLOW) != 0 || fstatat(from->fd, name, &file, 0) != 0) {
        int code = errno;
        return folder_has(from, name) ? folder_error(from, code, "read", name, err) : ALDER_OK;
    }
    if (S_ISREG(file.st_mode))
        return copy_file(from, to, name, file.st_mode, err);
    if (!is_among(name, SHELVES) && (!S_ISDIR(entry.st_mode) || is_data_folder(from, name)))
        return ALDER_OK;
    bool entered = owner_enter(&to->owner);
    int code = mkdirat(to->fd, name, 0700) == 0 || (errno == EEXIST && strcmp(name, "files") == 0) ? 0 : errno;
    owner_leave(entered);
    return code == 0 ? copy_directory(from, to, name, err) : write_error(to, code, name, err);
}

/* The name is empty for the folder itself. */
static enum alder_status copy_directory(const struct folder *from, const struct folder *to, const char *name,
                                        struct alder_error *err)
{
    SCOPED(text_list_free) struct text_list entries = {0};
    TRY(folder_list(from, *name ? name : ".", "", &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s%s", name, *name ? "/" : "", entries.items[i]) >= PATH_MAX)
            return folder_error(from, ENAMETOOLONG, "read", name, err);
        TRY(copy_entry(from, to, path, err));
    }
    SCOPED_FD int fd = folder_open_file(to, *name ? name : ".", O_RDONLY | O_DIRECTORY);
    int code = fd < 0 ? errno : folder_sync_directory(fd);
    return code == 0 ? ALDER_OK : write_error(to, code, name, err);
}

static bool holds_own_key(const struct folder *copy)
{
    SCOPED(settings_free) struct settings settings = {0};
    const struct folder_setting *key =
        settings_read(&settings, copy, NULL) == ALDER_OK ? settings_find(&settings, "network-key") : NULL;
    return key && slice_starts_with(slice_from_text(key->value), slice_from_text(copy->path)) &&
           !strstr(key->value, "/../") && access(key->value, F_OK) == 0;
}

/* The line as it was stays behind as a comment. */
static enum alder_status name_remembered_key(const struct folder *to, struct slice text, struct slice line,
                                             struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer changed = {0};
    size_t before = (size_t)(line.data - text.data);
    buffer_append(&changed, text.data, before);
    buffer_append_text(&changed, "network-key = " FOLDER_NETWORK_KEY " ; a backup of ");
    buffer_append(&changed, line.data, text.len - before);
    TRY(buffer_status(&changed, err));
    return folder_replace(to, SETTINGS_FILE, buffer_view(&changed), err);
}

enum alder_status copy_files(const struct folder *from, const struct folder *to, struct alder_error *err)
{
    TRY(copy_directory(from, to, "", err));
    SCOPED(settings_free) struct settings settings = {0};
    TRY(settings_read(&settings, from, err));
    const struct folder_setting *named = settings_find(&settings, "network-key");
    if (!named || holds_own_key(to))
        return ALDER_OK;
    SCOPED_KEY uint8_t key[KEY_SIZE] = {0};
    TRY(network_key_read_file(named->value, from, key, err));
    TRY(network_key_remember(to, key, err));
    return name_remembered_key(to, buffer_view(&settings.text), named->line, err);
}
