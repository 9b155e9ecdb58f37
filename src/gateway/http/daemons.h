/* libmicrohttpd on the gateway's loop. To resume one connection, a daemon walks over all that it has suspended; so
 * connections are spread over as many daemons as it takes to keep each one small. */
#ifndef ALDER_GATEWAY_HTTP_DAEMONS_H
#define ALDER_GATEWAY_HTTP_DAEMONS_H

#include <microhttpd.h>

#include "gateway/shared/hub.h"

/* Each gets the struct daemon as its context. */
struct daemon_port {
    void *(*target)(void *context, const char *target, struct MHD_Connection *connection);
    MHD_AccessHandlerCallback request;
    MHD_RequestCompletedCallback completed;
};

struct daemon {
    SLIST_ENTRY(daemon) next;
    struct daemons *daemons;
    struct MHD_Daemon *http;
    size_t connections;
    uv_poll_t poll;
    uv_timer_t timer;
    uv_idle_t idle;
    int open_handles;
};

struct daemons {
    struct hub *hub;
    const struct daemon_port *port;
    SLIST_HEAD(, daemon) all;
};

/* Takes an accepted socket, or gives false. */
bool daemons_add(struct daemons *daemons, int fd, const struct sockaddr *peer, socklen_t peer_len);
/* A daemon does not wake the loop by itself when a connection is resumed or given back. */
void daemon_wake(struct daemon *daemon);
/* Whether it came when the gateway was at its limit on connections. */
bool daemon_is_surplus(struct MHD_Connection *connection);
/* Once no connection is suspended or upgraded. It first sends the answers that are ready. */
void daemons_close(struct daemons *daemons);

#endif
