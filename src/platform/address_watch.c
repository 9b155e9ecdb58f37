#include "platform/address_watch.h"

#include <errno.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

/* As in <linux/rtnetlink.h>, which a system with musl need not have. */
enum { PROTOCOL_ROUTE = 0, GROUP_LINK = 0x1, GROUP_IPV4_ADDRESS = 0x10, GROUP_IPV6_ADDRESS = 0x100 };

struct netlink_address {
    sa_family_t family;
    uint16_t padding;
    uint32_t port;
    uint32_t groups;
};

int address_watch_open(void)
{
    struct netlink_address local = {.family = AF_NETLINK,
                                    .groups = GROUP_LINK | GROUP_IPV4_ADDRESS | GROUP_IPV6_ADDRESS};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, PROTOCOL_ROUTE);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&local, sizeof local) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/* ENOBUFS only says that reports were lost. */
void address_watch_drain(int fd)
{
    while (recv(fd, &(char){0}, 1, 0) >= 0 || errno == ENOBUFS)
        continue;
}
