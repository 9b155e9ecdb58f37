/* A gateway's listening sockets: one for each address of its host. */
#ifndef ALDER_GATEWAY_LISTENER_H
#define ALDER_GATEWAY_LISTENER_H

#include "gateway/state.h"

enum { LISTENER_SOCKETS_MAX = 8 };

struct listener {
    struct gateway *gateway; /* NULL until it is open. */
    /* Takes the socket. A few are accepted past the limit on connections, so that they can be told so. */
    void (*accepted)(struct listener *listener, int fd, const struct sockaddr *peer, socklen_t peer_len);
    struct listening {
        struct listener *listener;
        int fd;
        uv_poll_t poll;
    } sockets[LISTENER_SOCKETS_MAX];
    size_t socket_count;
};

/* Listens on HOST:PORT, or on loopback for a bare port, and writes the first address it got. Until tokens are required,
 * an address that is not loopback is ALDER_INVALID, and is never bound. Set `accepted` first. */
enum alder_status listener_open(struct listener *listener, struct gateway *gateway, const char *address,
                                char bound[GATEWAY_ADDRESS_SIZE], struct alder_error *err);
/* Accepts again after a shortage, or no longer once the gateway is stopping. These two allow one that is not open. */
void listener_tick(struct listener *listener);
void listener_close(struct listener *listener);

#endif
