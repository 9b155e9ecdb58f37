#include "node/folder/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/file.h"
#include "platform/retry.h"
#include "platform/socket.h"
#include "platform/uninherited.h"

static const char SOCKET_NAME[] = "control.sock";
static const char SIGNPOST_NAME[] = "control.name";
static const char CLAIM_NAME[] = "node.lock";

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
    TRY(folder_open_lock(folder, "lock", fd, err));
    return flock(*fd, LOCK_EX | LOCK_NB) == 0 ? ALDER_OK : lock_error(folder, abandon(fd), err);
}

/* Not flock: this kind can be asked about without being taken, so a look never makes a starting node fail. */
enum alder_status lock_take_claim(const struct folder *folder, enum claim claim, int *fd, struct alder_error *err)
{
    enum file_lock kind = claim == CLAIM_SERVE ? FILE_EXCLUSIVE : FILE_SHARED;
    TRY(folder_open_lock(folder, CLAIM_NAME, fd, err));
    return file_lock(*fd, kind, claim, 1) == 0 ? ALDER_OK : lock_error(folder, abandon(fd), err);
}

/* Whether a claim stands in the way of a lock of that kind. */
static bool is_barred(const struct folder *folder, enum file_lock kind)
{
    SCOPED_FD int fd = folder_open_file(folder, CLAIM_NAME, O_RDONLY);
    return fd >= 0 && file_lock_is_barred(fd, kind, 0, 0);
}

bool lock_is_claimed(const struct folder *folder)
{
    return is_barred(folder, FILE_EXCLUSIVE);
}

bool lock_is_served(const struct folder *folder)
{
    return is_barred(folder, FILE_SHARED);
}

/* A socket address holds about a hundred bytes, so it names the folder by its descriptor. */
static struct sockaddr_un socket_address(const struct folder *folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    file_path_in(address.sun_path, sizeof address.sun_path, folder->fd, SOCKET_NAME);
    return address;
}

static void remove_socket(const struct folder *folder)
{
    folder_remove(folder, SOCKET_NAME, NULL);
    folder_remove(folder, SIGNPOST_NAME, NULL);
}

/* The file takes its mode from the socket, so it is never open to others and needs no chmod. */
static bool bind_in_folder(const struct folder *folder, int fd)
{
    struct sockaddr_un address = socket_address(folder);
    fchmod(fd, 0600);
    bool entered = owner_enter(&folder->owner);
    bool bound = bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    owner_leave(entered);
    return bound;
}

/* For a file system that cannot hold a socket, such as exFAT: the folder holds only the name of one. */
static enum alder_status bind_outside(const struct folder *folder, int fd, struct alder_error *err)
{
    char name[32];
    snprintf(name, sizeof name, "alder-%08x%08x", randombytes_random(), randombytes_random());
    struct sockaddr_un address = socket_abstract_address(name, strlen(name));
    remove_socket(folder);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return error_system(err, errno, "cannot listen on %s/%s", folder->path, SOCKET_NAME);
    return folder_replace(folder, SIGNPOST_NAME, slice_from_text(name), err);
}

enum alder_status lock_listen(const struct folder *folder, int *fd, struct alder_error *err)
{
    remove_socket(folder);
    *fd = UNINHERITED(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    enum alder_status status = *fd < 0 || bind_in_folder(folder, *fd) ? ALDER_OK : bind_outside(folder, *fd, err);
    if (status == ALDER_OK && (*fd < 0 || listen(*fd, SOMAXCONN) != 0))
        status = error_system(err, errno, "cannot listen on %s/%s", folder->path, SOCKET_NAME);
    if (status != ALDER_OK)
        abandon(fd);
    return status;
}

void lock_stop_listening(const struct folder *folder, int fd)
{
    remove_socket(folder);
    close(fd);
}

/* Whether the other end runs as this user, the folder's owner or root, who could all read the keys anyway. */
static bool peer_is_trusted(const struct folder *folder, int fd)
{
    uid_t user;
    return socket_peer_user(fd, &user) && (user == geteuid() || user == folder->owner.uid || user == 0);
}

int lock_accept(const struct folder *folder, int listener)
{
    int fd;
    while ((fd = UNINHERITED(accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK))) >= 0 &&
           !peer_is_trusted(folder, fd))
        close(fd);
    return fd;
}

/* Returns 0 or an errno value. */
static int connect_to_host(const struct folder *folder, int fd)
{
    SCOPED(buffer_free) struct buffer name = {0};
    bool outside = folder_has(folder, SIGNPOST_NAME) &&
                   folder_read(folder, SIGNPOST_NAME, sizeof(struct sockaddr_un), &name, NULL) == ALDER_OK;
    struct sockaddr_un address =
        outside ? socket_abstract_address((char *)name.data, name.len) : socket_address(folder);
    bool entered = owner_enter(&folder->owner);
    int code = RETRIED(connect(fd, (struct sockaddr *)&address, sizeof address)) == 0 ? 0 : errno;
    owner_leave(entered);
    /* Anyone can take up the name that a killed host has left behind, so a full queue is no sign of a host either. */
    return outside && (code != 0 || !peer_is_trusted(folder, fd)) ? ECONNREFUSED : code;
}

enum alder_status lock_connect(const struct folder *folder, int *fd, struct alder_error *err)
{
    *fd = UNINHERITED(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    int code = *fd < 0 ? errno : connect_to_host(folder, *fd);
    if (code == 0) {
        fcntl(*fd, F_SETFL, 0); /* Only connecting was not to block. */
        return ALDER_OK;
    }
    abandon(fd);
    if (code == EAGAIN)
        return ALDER_END;
    if (code == ENOENT || code == ECONNREFUSED)
        return error_set(err, ALDER_NOT_FOUND, "no node is running on %s", folder->path);
    return folder_error(folder, code, "connect to", SOCKET_NAME, err);
}
