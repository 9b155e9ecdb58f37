#include "gateway/http/server.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/http/guard.h"
#include "gateway/http/routes.h"

enum { ALL_BODIES_MAX = 256 << 20 };

static const struct refusal REVOKED = {MHD_HTTP_UNAUTHORIZED, "a valid token is needed now"};
static const struct refusal STOPPING = {MHD_HTTP_SERVICE_UNAVAILABLE, "the node is stopping"};
static const struct refusal CROWDED = {MHD_HTTP_SERVICE_UNAVAILABLE, "too many request bodies are held at once"};
static const struct refusal TOO_LARGE = {MHD_HTTP_CONTENT_TOO_LARGE, NULL};

static struct server *server_of(struct daemon *daemon)
{
    return CONTAINER_OF(daemon->daemons, struct server, daemons);
}

/* The one place where the target is still encoded, so that a '/' in a topic can be told from one in the route. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
    struct daemon *daemon = context;
    size_t len = target ? strcspn(target, "?") : 0;
    struct request *request = calloc(1, sizeof *request + len + 1);
    if (!request)
        return NULL;
    struct server *server = server_of(daemon);
    request->hub = server->hub;
    request->context = server->context;
    request->held_by = &server->held;
    request->daemon = daemon;
    request->connection = connection;
    if (len > 0 && !strstr(target, "%00")) /* Else it is left empty, and refused. */
        memcpy(request->path, target, len);
    return request;
}

static void drop_body(struct server *server, struct request *request)
{
    server->body_bytes -= request->body.len;
    buffer_free(&request->body);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    struct request *request = *state;
    if (!request)
        return;
    *state = NULL;
    if (request->sink)
        request->sink->gone(request->sink);
    drop_body(server_of(request->daemon), request);
    request_free(request);
}

static void refuse_body(struct request *request, const struct refusal *refusal)
{
    if (refusal->why)
        request_refuse(request, refusal->status, "%s", refusal->why);
    else
        request_refuse(request, refusal->status, "the body is over the limit of %" PRIu64 " bytes (max-body)",
                       request->hub->options.limits.body_bytes);
}

/* False if it has been answered. An EventSource is turned away by its route, which can tell it where to resume. */
static bool admit(struct request *request, const char *method)
{
    const struct server *server = server_of(request->daemon);
    return guard_site(request) && routes_choose(server->routes, request, method) &&
           (request_is_event_source(request) || !request_turn_away(request)) &&
           guard_caller(request, server->session_key);
}

/* An answer now spares the client its upload, but ends the connection; so one without a body waits for `finish`. */
static void begin(struct request *request, const char *method)
{
    const struct hub *hub = request->hub;
    uint64_t len = request_declared_len(request);
    bool early =
        len > 0 || request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) || daemon_is_surplus(request->connection);
    if (!early || !admit(request, method))
        return;
    if (request->route->streams_body) {
        routes_serve(request);
        request->parked_at_start = request->parked;
        return;
    }
    if (len <= hub->options.limits.body_bytes)
        return;
    /* A client that is already sending might lose the answer to a reset, so a moderate excess is read first. */
    if (request_header(request, MHD_HTTP_HEADER_EXPECT) || len > BODY_DISCARDED_MAX)
        refuse_body(request, &TOO_LARGE);
    else
        request->oversized = &TOO_LARGE;
}

static void take_body(struct server *server, struct request *request, const char *data, size_t len)
{
    request->body_len += len;
    if (request->body_len > server->hub->options.limits.body_bytes)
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

static bool stream_body(struct request *request, const char *data, size_t len)
{
    /* libmicrohttpd misses a hang-up that it reads along with the last bytes, and would keep the request, and all that
     * its route holds, until it has long been idle. */
    if (!request_is_wanted(request))
        MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, 1U);
    return request->sink->bytes(request->sink, (struct slice){(const uint8_t *)data, len});
}

static void finish(struct request *request, const char *method)
{
    struct hub *hub = request->hub;
    if (!request->route && !admit(request, method))
        return;
    if (request->oversized)
        refuse_body(request, request->oversized);
    else if (hub->stopping)
        request_refuse(request, STOPPING.status, "%s", STOPPING.why);
    else if (!tokens_still_admit(&hub->admission.tokens, &request->caller))
        request_refuse(request, REVOKED.status, "%s", REVOKED.why);
    else
        routes_serve(request);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url, const char *method,
                                  const char *version, const char *data, size_t *data_len, void **state)
{
    (void)connection, (void)url, (void)version;
    struct server *server = server_of(context);
    struct request *request = *state;
    if (!request)
        hub_log_refusal(server->hub, "out of memory");
    if (!request || request->answered || request->body_len > BODY_DISCARDED_MAX)
        return MHD_NO;
    if (!request->started) {
        request->started = true;
        server->hub->metrics[METRIC_REQUESTS]++;
        begin(request, method);
    } else if (*data_len > 0) {
        request->parked_at_start = false;
        if (!request->sink)
            take_body(server, request, data, *data_len);
        else if (!stream_body(request, data, *data_len))
            return MHD_NO;
        *data_len = 0;
    } else if (request->parked_at_start) {
        request->parked_at_start = false;
    } else {
        if (!request->sink)
            finish(request, method);
        if (request->sink && !request->answered)
            request->sink->end(request->sink);
    }
    return MHD_YES;
}

static bool on_accepted(struct listener *listener, int fd, const struct sockaddr *peer, socklen_t peer_len)
{
    return daemons_add(&CONTAINER_OF(listener, struct server, listener)->daemons, fd, peer, peer_len);
}

struct ticket server_ticket(const struct request *request, const char *argument)
{
    return guard_ticket(server_of(request->daemon)->session_key, argument);
}

void server_tick(struct server *server)
{
    struct hub *hub = server->hub;
    if (!hub->stopping && server->tokens_version == hub->admission.tokens.version)
        return;
    server->tokens_version = hub->admission.tokens.version;
    /* Each goes to the back before it is cut, since that may take any others off the list. */
    struct request *request;
    for (size_t left = server->held.count; left > 0 && (request = TAILQ_FIRST(&server->held.all)); left--) {
        TAILQ_REMOVE(&server->held.all, request, next);
        TAILQ_INSERT_TAIL(&server->held.all, request, next);
        if (request->hurry && (hub->stopping || !tokens_still_admit(&hub->admission.tokens, &request->caller)))
            request_cut(request, hub->stopping ? &STOPPING : &REVOKED);
    }
}

enum alder_status server_open(struct server *server, struct hub *hub, const struct route *routes, void *context,
                              struct alder_error *err)
{
    static const struct daemon_port port = {on_target, on_request, on_completed};
    static const char refusal[] = "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\n"
                                  "Connection: close\r\n\r\n{\"error\":\"the node has no room for a connection\"}";
    *server = (struct server){.hub = hub,
                              .routes = routes,
                              .context = context,
                              .listener = {.accepted = on_accepted, .refusal = slice_from_text(refusal)},
                              .daemons = {.hub = hub, .port = &port}};
    TAILQ_INIT(&server->held.all);
    uint8_t key[32];
    randombytes_buf(key, sizeof key);
    sodium_bin2base64(server->session_key, sizeof server->session_key, key, sizeof key,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    return listener_open(&server->listener, hub, hub->options.http, err);
}

void server_close(struct server *server)
{
    listener_close(&server->listener);
    daemons_close(&server->daemons);
}
