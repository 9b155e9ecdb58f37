/* The HTTP server: a request's way from its first line to its route. */
#ifndef ALDER_GATEWAY_HTTP_SERVER_H
#define ALDER_GATEWAY_HTTP_SERVER_H

#include "gateway/http/guard.h"
#include "gateway/shared/listener.h"

enum { SERVER_SESSION_KEY_SIZE = 44 };

struct server {
    struct hub *hub;
    const struct route *routes;
    void *context;
    char session_key[SERVER_SESSION_KEY_SIZE]; /* Whoever shows it is the owner. */
    struct listener listener;
    struct daemons daemons;
    struct held_requests held;
    size_t body_bytes;       /* Of all requests. */
    uint64_t tokens_version; /* When the held requests were last reviewed. */
};

/* Each request gets the context. Close the server even if this fails; it must last until the loop has ended. */
enum alder_status server_open(struct server *server, struct hub *hub, const struct route *routes, void *context,
                              struct alder_error *err);
/* guard_ticket, with the key of the request's server. */
struct ticket server_ticket(const struct request *request, const char *argument);
/* Cuts the held requests that have lost their access, or all of them once the gateway is stopping. */
void server_tick(struct server *server);
/* Once every request has been answered. Accepts a zeroed struct. */
void server_close(struct server *server);

#endif
