#include "node/folder/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static const char SOCKET_NAME[] = "control.sock";
static const char CLAIM_NAME[] = "node.lock";

static enum alder_status open_lock_file(const struct folder *folder, const char *name, int *fd, struct alder_error *err)
{
    *fd = openat(folder->fd, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return *fd >= 0 ? ALDER_OK : error_system(err, errno, "cannot write in the data folder %s", folder->path);
}

/* Closes *fd after a failed call, and returns that call's errno. */
static int abandon(int *fd)
{
    int code = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    return code;
}

static enum alder_status lock_error(const struct folder *folder, int code, struct alder_error *err)
{
    if (code == EWOULDBLOCK || code == EACCES)
        return error_set(err, ALDER_BUSY, "a node is already running on %s", folder->path);
    return error_system(err, code, "cannot lock the data folder %s", folder->path);
}

enum alder_status lock_take_host(const struct folder *folder, int *fd, struct alder_error *err)
{
    TRY(open_lock_file(folder, "lock", fd, err));
    return flock(*fd, LOCK_EX | LOCK_NB) == 0 ? ALDER_OK : lock_error(folder, abandon(fd), err);
}

/* Not flock: this kind can be asked about without being taken, so a look never makes a starting node fail. */
enum alder_status lock_take_claim(const struct folder *folder, enum claim claim, int *fd, struct alder_error *err)
{
    struct flock byte = {.l_type = claim == CLAIM_SERVE ? F_WRLCK : F_RDLCK, .l_start = claim, .l_len = 1};
    TRY(open_lock_file(folder, CLAIM_NAME, fd, err));
    return fcntl(*fd, F_OFD_SETLK, &byte) == 0 ? ALDER_OK : lock_error(folder, abandon(fd), err);
}

/* Whether a claim stands in the way of a lock of that type. */
static bool is_barred(const struct folder *folder, short type)
{
    struct flock whole = {.l_type = type};
    int fd = openat(folder->fd, CLAIM_NAME, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool claimed = fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
    close(fd);
    return claimed;
}

bool lock_is_claimed(const struct folder *folder)
{
    return is_barred(folder, F_WRLCK);
}

bool lock_is_served(const struct folder *folder)
{
    return is_barred(folder, F_RDLCK);
}

/* A socket address holds about a hundred bytes, so it names the folder by its descriptor. */
static struct sockaddr_un socket_address(const struct folder *folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder->fd, SOCKET_NAME);
    return address;
}

enum alder_status lock_listen(const struct folder *folder, int *fd, struct alder_error *err)
{
    struct sockaddr_un address = socket_address(folder);
    unlinkat(folder->fd, SOCKET_NAME, 0);
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        fchmodat(folder->fd, SOCKET_NAME, 0600, 0) != 0 || listen(*fd, SOMAXCONN) != 0)
        return error_system(err, abandon(fd), "cannot listen on %s/%s", folder->path, SOCKET_NAME);
    return ALDER_OK;
}

void lock_stop_listening(const struct folder *folder, int fd)
{
    unlinkat(folder->fd, SOCKET_NAME, 0);
    close(fd);
}

enum alder_status lock_connect(const struct folder *folder, int *fd, struct alder_error *err)
{
    struct sockaddr_un address = socket_address(folder);
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd < 0 || TEMP_FAILURE_RETRY(connect(*fd, (struct sockaddr *)&address, sizeof address)) != 0) {
        int code = abandon(fd);
        if (code == ENOENT || code == ECONNREFUSED)
            return error_set(err, ALDER_NOT_FOUND, "no node is running on %s", folder->path);
        return error_system(err, code, "cannot connect to %s/%s", folder->path, SOCKET_NAME);
    }
    return ALDER_OK;
}

bool lock_peer_is_trusted(int fd)
{
    struct ucred peer;
    socklen_t len = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 && (peer.uid == geteuid() || peer.uid == 0);
}
