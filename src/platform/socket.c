#include "platform/socket.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

bool socket_peer_user(int fd, uid_t *user)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    *user = peer.uid;
    return true;
}

bool socket_peer_is_self(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.pid == getpid();
}

bool socket_peer_is_suspended(int fd)
{
    struct ucred peer;
    char text[64];
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    snprintf(text, sizeof text, "/proc/%d/stat", (int)peer.pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    /* The state follows the program's name, which is in brackets and can itself contain one. */
    const char *name_end = strrchr(text, ')');
    return name_end && strncasecmp(name_end, ") T", 3) == 0;
}

bool socket_has_hung_up(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) == 1;
}

bool socket_count_untaken(int fd, int *bytes)
{
    return ioctl(fd, TIOCOUTQ, bytes) == 0; /* The same request as SIOCOUTQ, which needs the kernel's headers. */
}

void socket_limit_unsent(int fd, int bytes)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

int socket_accept(int listener, struct sockaddr_storage *remote)
{
    return accept4(listener, (struct sockaddr *)remote, &(socklen_t){sizeof *remote}, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

bool socket_share_port(int fd, enum socket_sharing sharing)
{
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           (sharing == SOCKET_SHARE_WITH_CONNECTIONS ||
            setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) == 0);
}

/* The name goes after a NUL, and the rest of the address counts as part of it. */
struct sockaddr_un socket_abstract_address(const char *name, size_t len)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.*s", (int)len, name);
    return address;
}

bool socket_join_group(int fd, struct in_addr group, unsigned interface, struct in_addr local)
{
    struct ip_mreqn membership = {.imr_multiaddr = group, .imr_address = local, .imr_ifindex = (int)interface};
    return setsockopt(fd, IPPROTO_IP, IP_MULTICAST_ALL, &(int){0}, sizeof(int)) == 0 &&
           setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &membership, sizeof membership) == 0 &&
           setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &membership, sizeof membership) == 0;
}
