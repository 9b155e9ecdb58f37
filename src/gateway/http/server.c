#include "gateway/http/server.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "gateway/http/guard.h"
#include "gateway/http/routes.h"

enum {
    ALL_BODIES_MAX = 256 << 20,
    DISCARDED_MAX = 64 << 20,
};

static const struct refusal HUNG_UP = {MHD_HTTP_BAD_REQUEST, "the client closed its side of the connection"};
static const struct refusal REVOKED = {MHD_HTTP_UNAUTHORIZED, "a valid token is needed now"};
static const struct refusal STOPPING = {MHD_HTTP_SERVICE_UNAVAILABLE, "the node is stopping"};
static const struct refusal CROWDED = {MHD_HTTP_SERVICE_UNAVAILABLE, "too many request bodies are held at once"};
static const struct refusal TOO_LARGE = {MHD_HTTP_CONTENT_TOO_LARGE, NULL};

/* The one place where the target is still encoded, so that a '/' in a topic can be told from one in the route. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
    struct daemon *daemon = context;
    size_t len = target ? strcspn(target, "?") : 0;
    struct request *request = calloc(1, sizeof *request + len + 1);
    if (!request)
        return NULL;
    request->gateway = daemon->gateway;
    request->daemon = daemon;
    request->connection = connection;
    request->watched_fd = -1;
    if (len > 0 && !strstr(target, "%00")) /* Else it is left empty, and refused. */
        memcpy(request->path, target, len);
    return request;
}

static void drop_body(struct server *server, struct request *request)
{
    server->body_bytes -= request->body.len;
    buffer_free(&request->body);
}

static void free_request(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct request, timer));
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    struct request *request = *state;
    if (!request)
        return;
    *state = NULL;
    request_release(request);
    drop_body(request->gateway->server, request);
    buffer_free(&request->answer);
    if (request->timed)
        uv_close((uv_handle_t *)&request->timer, free_request);
    else
        free(request);
}

static void refuse_body(struct request *request, const struct refusal *refusal)
{
    if (refusal->why)
        request_refuse(request, refusal->status, "%s", refusal->why);
    else
        request_refuse(request, refusal->status, "the body is over the limit of %" PRIu64 " bytes (max-body)",
                       request->gateway->options.limits.body_bytes);
}

bool server_turns_away(struct request *request)
{
    const struct gateway *gateway = request->gateway;
    if (gateway->stopping)
        request_refuse(request, STOPPING.status, "%s", STOPPING.why);
    else if (daemon_is_surplus(request->connection))
        request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                       "too many connections: the limit is %" PRIu64 " (max-connections)",
                       gateway->options.limits.connections);
    else
        return false;
    return true;
}

/* False if it has been answered. An EventSource is turned away by its route, which can tell it where to resume. */
static bool admit(struct request *request, const char *method)
{
    return guard_site(request) && routes_choose(request, method) &&
           (request_is_event_source(request) || !server_turns_away(request)) && guard_caller(request);
}

/* An answer now spares the client its upload, but ends the connection; so one without a body waits for `finish`. */
static void begin(struct request *request, const char *method)
{
    const struct gateway *gateway = request->gateway;
    const char *declared = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t len = declared ? strtoull(declared, NULL, 10) : 0;
    bool early =
        len > 0 || request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) || daemon_is_surplus(request->connection);
    if (!early || !admit(request, method) || len <= gateway->options.limits.body_bytes)
        return;
    /* A client that is already sending might lose the answer to a reset, so a moderate excess is read first. */
    if (request_header(request, MHD_HTTP_HEADER_EXPECT) || len > DISCARDED_MAX)
        refuse_body(request, &TOO_LARGE);
    else
        request->oversized = &TOO_LARGE;
}

static void take_body(struct server *server, struct request *request, const char *data, size_t len)
{
    request->body_len += len;
    if (request->body_len > server->gateway->options.limits.body_bytes)
        request->oversized = &TOO_LARGE;
    else if (!request->oversized && (server->body_bytes + len > ALL_BODIES_MAX || !buffer_reserve(&request->body, len)))
        request->oversized = &CROWDED;
    if (request->oversized) {
        drop_body(server, request);
        return;
    }
    buffer_append(&request->body, data, len);
    server->body_bytes += len;
}

static void finish(struct request *request, const char *method)
{
    struct gateway *gateway = request->gateway;
    if (!request->route && !admit(request, method))
        return;
    if (request->oversized)
        refuse_body(request, request->oversized);
    else if (gateway->stopping)
        request_refuse(request, STOPPING.status, "%s", STOPPING.why);
    else if (!tokens_still_admit(&gateway->tokens, &request->caller))
        request_refuse(request, REVOKED.status, "%s", REVOKED.why);
    else
        routes_serve(request);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url, const char *method,
                                  const char *version, const char *data, size_t *data_len, void **state)
{
    (void)connection, (void)url, (void)version;
    struct server *server = ((struct daemon *)context)->gateway->server;
    struct request *request = *state;
    if (!request || request->answered || request->body_len > DISCARDED_MAX)
        return MHD_NO;
    if (!request->started) {
        request->started = true;
        server->gateway->metrics[METRIC_REQUESTS]++;
        begin(request, method);
    } else if (*data_len > 0) {
        take_body(server, request, data, *data_len);
        *data_len = 0;
    } else {
        finish(request, method);
    }
    return MHD_YES;
}

static void on_accepted(struct listener *listener, int fd, const struct sockaddr *peer, socklen_t peer_len)
{
    static const struct daemon_port port = {on_target, on_request, on_completed};
    daemons_add(&listener->gateway->server->daemons, listener->gateway, &port, fd, peer, peer_len);
}

static void on_hang_ups(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct server *server = CONTAINER_OF(poll, struct server, hang_ups);
    struct epoll_event ended[256];
    int count = epoll_wait(server->hang_ups_fd, ended, sizeof ended / sizeof ended[0], 0);
    /* Cutting one request may answer another, but none is freed before libmicrohttpd next runs. */
    for (int i = 0; i < count; i++) {
        struct request *request = ended[i].data.ptr;
        if (request->parked)
            request_cut(request, &HUNG_UP);
    }
}

void server_tick(struct server *server)
{
    struct gateway *gateway = server->gateway;
    listener_tick(&server->listener);
    if (!gateway->stopping && server->tokens_version == gateway->tokens.version)
        return;
    server->tokens_version = gateway->tokens.version;
    /* Each goes to the back before it is cut, since that may take any others off the list. */
    struct request *request;
    for (size_t left = server->held_count; left > 0 && (request = TAILQ_FIRST(&server->held)); left--) {
        TAILQ_REMOVE(&server->held, request, next);
        TAILQ_INSERT_TAIL(&server->held, request, next);
        if (request->hurry && (gateway->stopping || !tokens_still_admit(&gateway->tokens, &request->caller)))
            request_cut(request, gateway->stopping ? &STOPPING : &REVOKED);
    }
}

enum alder_status server_open(struct gateway *gateway, struct alder_error *err)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server)
        return error_no_memory(err);
    server->hang_ups_fd = epoll_create1(EPOLL_CLOEXEC);
    int code = server->hang_ups_fd < 0 ? errno : -uv_poll_init(&gateway->loop, &server->hang_ups, server->hang_ups_fd);
    if (code != 0) {
        if (server->hang_ups_fd >= 0)
            close(server->hang_ups_fd);
        free(server);
        return error_system(err, code, "cannot start the HTTP server");
    }
    uv_poll_start(&server->hang_ups, UV_READABLE, on_hang_ups);
    gateway->server = server;
    server->gateway = gateway;
    TAILQ_INIT(&server->held);
    server->listener.accepted = on_accepted;
    return listener_open(&server->listener, gateway, gateway->options.http, gateway->addresses.http, err);
}

void server_close(struct server *server)
{
    if (!server)
        return;
    listener_close(&server->listener);
    daemons_close(&server->daemons);
    uv_close((uv_handle_t *)&server->hang_ups, NULL);
    close(server->hang_ups_fd);
}
