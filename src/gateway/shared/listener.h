/* A protocol's listening sockets: one for each address of its host. */
#ifndef ALDER_GATEWAY_SHARED_LISTENER_H
#define ALDER_GATEWAY_SHARED_LISTENER_H

#include "gateway/shared/hub.h"

enum { LISTENER_SOCKETS_MAX = 8 };

struct listener {
    /* Takes the socket, or gives false if there is no memory or descriptor to serve it with. A few are accepted past
     * the limit on connections, so that they can be refused in the protocol's own way. */
    bool (*accepted)(struct listener *listener, int fd, const struct sockaddr *peer, socklen_t peer_len);
    struct slice refusal;             /* All that a client is sent when even that cannot be done. */
    char bound[GATEWAY_ADDRESS_SIZE]; /* The first address that it got. */

    struct hub *hub; /* NULL unless it is open. */
    struct listening {
        struct listener *listener;
        int fd;
        uv_poll_t poll;
    } sockets[LISTENER_SOCKETS_MAX];
    size_t socket_count;
    int spare_fd; /* Given up in order to accept and refuse a client when the process has no other. */
    uv_timer_t pause;
    uint64_t full_since_ms; /* 0 while there is room. */
};

/* Listens on HOST:PORT, or on loopback for a bare port. Until tokens are required, an address that is not loopback is
 * ALDER_INVALID, and is never bound. Set `accepted` and `refusal` first, and close it even if this fails. */
enum alder_status listener_open(struct listener *listener, struct hub *hub, const char *address,
                                struct alder_error *err);
/* Allows one that is not open. */
void listener_close(struct listener *listener);

#endif
