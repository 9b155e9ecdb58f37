#include "platform/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/file.h"

enum { LINKS_MAX = 40 };

bool destination_is_stdout(const char *typed)
{
    return strcmp(typed, "-") == 0 || strcmp(typed, "/dev/stdout") == 0;
}

/* Where a file that does not exist yet would be made, also behind links that lead nowhere so far. */
static char *resolve_new(const char *typed)
{
    char path[PATH_MAX], link[PATH_MAX];
    if (snprintf(path, sizeof path, "%s", typed) >= (int)sizeof path)
        return NULL;
    for (int links = 0; links <= LINKS_MAX; links++) {
        char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
        ssize_t len = readlink(path, link, sizeof link);
        if (len < 0) {
            (void)snprintf(link, sizeof link, "%.*s.", (int)(name - path), path);
            SCOPED_MEMORY char *folder = *name ? realpath(link, NULL) : NULL;
            return folder && snprintf(link, sizeof link, "%s/%s", folder, name) < (int)sizeof link ? strdup(link)
                                                                                                   : NULL;
        }
        char *start = link[0] == '/' ? path : name;
        if (len >= path + sizeof path - start)
            return NULL;
        memcpy(start, link, (size_t)len);
        start[len] = '\0';
    }
    return NULL;
}

/* NULL if the path leads nowhere, and for a link to a descriptor, which stands for the open file whatever its name. */
static char *resolve(const char *typed)
{
    if (strstr(typed, "/fd/") && (strncmp(typed, "/dev/", 5) == 0 || strncmp(typed, "/proc/", 6) == 0))
        return NULL;
    return access(typed, F_OK) != 0 && errno == ENOENT ? resolve_new(typed) : realpath(typed, NULL);
}

bool destination_is_in(const char *typed, const char *folder)
{
    SCOPED_MEMORY char *target = resolve(typed);
    SCOPED_MEMORY char *real = realpath(folder, NULL);
    return target && real && strncmp(target, real, strlen(real)) == 0 && target[strlen(real)] == '/';
}

bool destination_replaces_in(const char *typed, const char *folder, const char *except)
{
    SCOPED_MEMORY char *target = realpath(typed, NULL);
    return target && destination_is_in(typed, folder) && fnmatch(except, target, FNM_CASEFOLD) != 0;
}

struct descriptor_link {
    char path[32];
};

static struct descriptor_link link_to(int fd)
{
    struct descriptor_link link;
    (void)snprintf(link.path, sizeof link.path, "/proc/self/fd/%d", fd);
    return link;
}

static int open_partial(struct destination *out, mode_t mode)
{
    const char *slash = strrchr(out->path, '/');
    int folder_len = slash ? (int)(slash + 1 - out->path) : 0;
    (void)snprintf(out->partial, sizeof out->partial, "%.*s.", folder_len, out->path);
    int fd = open(out->partial, O_WRONLY | O_CLOEXEC | O_TMPFILE, mode);
    /* Its own name may be as long as a name can be. */
    (void)snprintf(out->partial, sizeof out->partial, "%.*salder-%08x.part", folder_len, out->path,
                   (unsigned)randombytes_random());
    out->is_unnamed = fd >= 0 && access(link_to(fd).path, F_OK) == 0;
    if (out->is_unnamed)
        return fd;
    scope_close_fd(&fd);
    return open(out->partial, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
}

enum alder_status destination_open(struct destination *out, const char *typed, struct alder_error *err)
{
    SCOPED_MEMORY char *target = resolve(typed);
    *out = (struct destination){.fd = -1, .typed = typed};
    if (snprintf(out->path, sizeof out->path, "%s", target ? target : typed) >= (int)sizeof out->path)
        return error_system(err, ENAMETOOLONG, "cannot write %s", typed);
    struct stat earlier;
    bool exists = lstat(out->path, &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode))
        out->fd = open(out->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_CREAT | O_TRUNC, 0666);
    else if (exists || (errno == ENOENT && *typed))
        out->fd = open_partial(out, exists ? 0600 : 0666);
    if (out->fd < 0)
        return error_system(err, errno, "cannot write %s", typed);
    /* The new file is open to those whom the earlier one was open to, or else to its maker alone. */
    if (*out->partial && exists &&
        (fchown(out->fd, earlier.st_uid, earlier.st_gid) == 0 || fchown(out->fd, (uid_t)-1, earlier.st_gid) == 0))
        (void)fchmod(out->fd, earlier.st_mode & 0777);
    return ALDER_OK;
}

enum alder_status destination_finish(struct destination *destination, enum alder_status outcome,
                                     struct alder_error *err)
{
    SCOPED_FD int fd = destination->fd;
    if (outcome == ALDER_OK && fsync(fd) != 0 && errno != EINVAL) /* Pipes have nothing to flush. */
        outcome = error_system(err, errno, "cannot write %s", destination->typed);
    if (!*destination->partial)
        return outcome;
    if (outcome == ALDER_OK && destination->is_unnamed &&
        linkat(AT_FDCWD, link_to(fd).path, AT_FDCWD, destination->partial, AT_SYMLINK_FOLLOW) != 0)
        outcome = error_system(err, errno, "cannot write %s", destination->typed);
    if (outcome == ALDER_OK && rename(destination->partial, destination->path) != 0)
        outcome = error_system(err, errno, "cannot write %s", destination->typed);
    if (outcome != ALDER_OK) {
        unlink(destination->partial);
        return outcome;
    }
    SCOPED_FD int folder = open(dirname(destination->partial), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    (void)fsync(folder); /* Some folders can be written but not read, so a failure here is not the caller's. */
    return ALDER_OK;
}
