/* The HTTP server: a request's way from its first line to its route, and the requests that wait. */
#ifndef ALDER_GATEWAY_HTTP_SERVER_H
#define ALDER_GATEWAY_HTTP_SERVER_H

#include "gateway/http/request.h"
#include "gateway/listener.h"

struct server {
    struct gateway *gateway;
    struct listener listener;
    struct daemons daemons;
    TAILQ_HEAD(, request) held; /* Parked or streaming. */
    size_t held_count;
    int hang_ups_fd; /* An epoll set of the parked sockets. */
    uv_poll_t hang_ups;
    size_t body_bytes;       /* Of all requests. */
    uint64_t tokens_version; /* When the held requests were last reviewed. */
};

/* May set gateway->server even if it fails. */
enum alder_status server_open(struct gateway *gateway, struct alder_error *err);
/* Cuts the held requests that have lost their access, or all of them once the gateway is stopping. */
void server_tick(struct server *server);
/* Once every request has been answered. free() releases it after the loop has ended. NULL is allowed. */
void server_close(struct server *server);
/* Refuses a request if the node is stopping, or its connection is past the limit. */
bool server_turns_away(struct request *request);

#endif
