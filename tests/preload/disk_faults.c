/* Makes chosen writes, syncs and renames go wrong, in every process that loads it. tests/support/disk.mjs drives it.
 *
 * $DISK_FAULTS names a folder. Its file `plan` holds "FAULT CALLS PATH FIRST LAST", where CALLS and PATH are patterns.
 * Each call that matches them adds a line to the file `trace`, and those numbered FIRST to LAST, from 0, meet the
 * fault.
 */
#undef _FILE_OFFSET_BITS /* It would give the plain calls the names of the 64-bit ones. */
#undef _TIME_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_SIZE = 64, STALL_US = 150000 };

#define REAL(name)                                                                                                     \
    (((union {                                                                                                         \
         void *found;                                                                                                  \
         __typeof__(name) *call;                                                                                       \
     }){dlsym(RTLD_NEXT, #name)})                                                                                      \
         .call)

static int open_in_folder(const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("DISK_FAULTS"), name);
    return open(path, flags | O_CLOEXEC, 0600);
}

/* Appending is atomic, so the lines' equal length numbers the calls of all processes. */
static long trace(const char *call, const char *path)
{
    char line[LINE_SIZE + 1];
    snprintf(line, sizeof line, "%-15.15s%-48.48s\n", call, strrchr(path, '/') + 1);
    int fd = open_in_folder("trace", O_WRONLY | O_CREAT | O_APPEND);
    long number = REAL(write)(fd, line, LINE_SIZE) == LINE_SIZE ? lseek(fd, 0, SEEK_CUR) / LINE_SIZE - 1 : -1;
    close(fd);
    return number;
}

/* The errno value that the call is to fail with, or 0. A disk that has filled refuses only what needs room. */
static int fault_at(const char *call, const char *path, bool needs_room)
{
    char plan[PATH_MAX] = "";
    int fd = open_in_folder("plan", O_RDONLY);
    if (fd < 0)
        return 0;
    bool has_plan = read(fd, plan, sizeof plan - 1) > 0;
    close(fd);
    char *rest = plan;
    const char *fault = strsep(&rest, " "), *calls = strsep(&rest, " "), *paths = strsep(&rest, " ");
    if (!has_plan || fnmatch(calls, call, 0) != 0 || fnmatch(paths, path, 0) != 0)
        return 0;
    long first = strtol(rest, &rest, 10), last = strtol(rest, NULL, 10), number = trace(call, path);
    if (number < first || number > last)
        return 0;
    if (strcmp(fault, "kill") == 0)
        kill(getpid(), SIGKILL);
    if (strcmp(fault, "stop") == 0)
        kill(getpid(), SIGSTOP);
    if (strcmp(fault, "stall") == 0)
        usleep(STALL_US);
    if (strcmp(fault, "full") == 0 && (needs_room || number == first))
        return ENOSPC;
    return strcmp(fault, "error") == 0 ? EIO : 0;
}

/* `end` is how far into the file the call reaches. */
static int fault_on(const char *call, int fd, off64_t end)
{
    int saved = errno, code = 0;
    struct stat64 file;
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fstat64(fd, &file) == 0 && (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) &&
        readlink(link, path, sizeof path - 1) > 0)
        code = fault_at(call, path, end > file.st_size);
    errno = code != 0 ? code : saved;
    return code;
}

static int fault_on_name(int folder, const char *name)
{
    int saved = errno;
    char link[32], base[PATH_MAX] = "", path[2 * PATH_MAX];
    snprintf(link, sizeof link, folder == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", folder);
    bool is_relative = name[0] != '/' && readlink(link, base, sizeof base - 1) > 0;
    snprintf(path, sizeof path, "%s%s%s", base, is_relative ? "/" : "", name);
    int code = fault_at("rename", path, false);
    errno = code != 0 ? code : saved;
    return code;
}

ssize_t write(int fd, const void *bytes, size_t len)
{
    return fault_on("write", fd, LLONG_MAX) ? -1 : REAL(write)(fd, bytes, len);
}

ssize_t pwrite64(int fd, const void *bytes, size_t len, off64_t at)
{
    return fault_on("write", fd, at + (off64_t)len) ? -1 : REAL(pwrite64)(fd, bytes, len, at);
}

ssize_t pwrite(int fd, const void *bytes, size_t len, off_t at)
{
    return pwrite64(fd, bytes, len, at);
}

int ftruncate64(int fd, off64_t size)
{
    return fault_on("truncate", fd, size) ? -1 : REAL(ftruncate64)(fd, size);
}

int ftruncate(int fd, off_t size)
{
    return ftruncate64(fd, size);
}

int fallocate64(int fd, int mode, off64_t at, off64_t len)
{
    return fault_on("allocate", fd, at + len) ? -1 : REAL(fallocate64)(fd, mode, at, len);
}

int fallocate(int fd, int mode, off_t at, off_t len)
{
    return fallocate64(fd, mode, at, len);
}

int posix_fallocate64(int fd, off64_t at, off64_t len)
{
    return fault_on("allocate", fd, at + len) ? errno : REAL(posix_fallocate64)(fd, at, len);
}

int posix_fallocate(int fd, off_t at, off_t len)
{
    return posix_fallocate64(fd, at, len);
}

int fsync(int fd)
{
    return fault_on("sync", fd, 0) ? -1 : REAL(fsync)(fd);
}

int fdatasync(int fd)
{
    return fault_on("sync", fd, 0) ? -1 : REAL(fdatasync)(fd);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return fault_on_name(to_folder, to) ? -1 : REAL(renameat2)(from_folder, from, to_folder, to, flags);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return renameat2(from_folder, from, to_folder, to, 0);
}

int rename(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    return fault_on_name(to_folder, to) ? -1 : REAL(linkat)(from_folder, from, to_folder, to, flags);
}
