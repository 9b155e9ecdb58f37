/* Makes every file system as plain as exFAT: no holes, flags for renaming, links, modes, sockets or syncing of
 * directories. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static int fail(int code)
{
    errno = code;
    return -1;
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return flags ? fail(EINVAL) : (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define REFUSED(name, ...)                                                                                             \
    int name(__VA_ARGS__)                                                                                              \
    {                                                                                                                  \
        return fail(EPERM);                                                                                            \
    }
REFUSED(link, const char *from, const char *to)
REFUSED(linkat, int from_folder, const char *from, int to_folder, const char *to, int flags)
REFUSED(chmod, const char *path, mode_t mode)
REFUSED(fchmod, int fd, mode_t mode)
REFUSED(fchmodat, int folder, const char *path, mode_t mode, int flags)

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t len)
{
    const struct sockaddr_un *local = address.__sockaddr_un__;
    return local->sun_family == AF_UNIX && local->sun_path[0] ? fail(EPERM) : (int)syscall(SYS_bind, fd, local, len);
}

int fsync(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISDIR(file.st_mode) ? fail(EINVAL) : (int)syscall(SYS_fsync, fd);
}

int fallocate(int fd, int mode, off_t start, off_t len)
{
    (void)fd, (void)mode, (void)start, (void)len;
    return fail(EOPNOTSUPP);
}
