#include "gateway/http/routes.h"

#include <string.h>

#include "gateway/http/assets.h"

/* The first row that has the path decides which rows apply, so a longer ending comes before a shorter. */
static const struct route ROUTES[] = {
    {"POST", "/api/v1/streams/send", FOR_CLIENTS, .handle = route_streams_send},
    {"GET", "/api/v1/streams/receive", FOR_CLIENTS, .handle = route_streams_receive},
    {"GET", "/api/v1/me", .work = route_node_me},
    {"POST", "/api/v1/contacts", FOR_ADMINS, .act = route_node_add_contact},
    {"GET", "/api/v1/status", FOR_ADMINS, .work = route_node_status},
    {"POST", "/api/v1/peers", FOR_ADMINS, .act = route_node_add_peer},
    {"GET", "/api/v1/topics", .work = route_topics_list},
    {"POST", "/api/v1/topics", .act = route_topics_create},
    {"POST", "/api/v1/join", .act = route_topics_join},
    {"GET", "/api/v1/topics/*/events", .handle = route_events_of_topic, .gives_events = true},
    {"POST", "/api/v1/topics/*/events", .act = route_history_publish},
    {"GET", "/api/v1/topics/*/history", .work = route_history_page},
    {"GET", "/api/v1/topics/*/invite", .work = route_topics_invite},
    {"GET", "/api/v1/topics/*", .work = route_topics_show},
    {"DELETE", "/api/v1/topics/*", FOR_ADMINS, .work = route_topics_leave},
    {"GET", "/api/v1/events", .handle = route_events_of_pattern, .gives_events = true},
    {"GET", "/api/v1/objects/*", .work = route_history_object},
    {"GET", "/eventbus/info", FOR_ANYONE, .handle = route_eventbus_info},
    {"GET", "/eventbus/websocket", FOR_CLIENTS, .handle = route_eventbus_upgrade, .token_may_follow = true},
    {"GET", "/eventbus/*/websocket", FOR_CLIENTS, .handle = route_eventbus_upgrade, .token_may_follow = true},
    {"GET", "/health", FOR_ANYONE, .work = route_node_health},
    {"GET", "/metrics", FOR_MONITORS, .work = route_metrics, .type = "text/plain; version=0.0.4; charset=utf-8"},
    {0},
};

static const struct route ASSETS[] = {{"GET", "/*", FOR_ANYONE, .handle = route_assets}, {0}};

static bool has_path(const struct route *route, const char *path)
{
    const char *star = strchr(route->path, '*');
    if (!star)
        return strcmp(route->path, path) == 0;
    size_t head = (size_t)(star - route->path);
    size_t tail = strlen(star + 1);
    size_t len = strlen(path);
    return len > head + tail && strncmp(path, route->path, head) == 0 && strcmp(path + len - tail, star + 1) == 0;
}

static const struct route *first_route(const char *path)
{
    for (const struct route *route = ROUTES; route->path; route++)
        if (has_path(route, path))
            return route;
    return assets_find(path) ? ASSETS : NULL;
}

/* The next method of the same path, or NULL. */
static const struct route *next_route(const struct route *route)
{
    return route[1].path && strcmp(route[1].path, route->path) == 0 ? route + 1 : NULL;
}

struct route_methods routes_methods(const char *path)
{
    struct route_methods methods = {""};
    char *end = methods.text;
    for (const struct route *route = first_route(path); route; route = next_route(route))
        end = stpcpy(stpcpy(end, end == methods.text ? "" : ", "), route->method);
    return methods;
}

static void answer_preflight(struct request *request)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    if (response) {
        MHD_add_response_header(response, "Access-Control-Allow-Methods", routes_methods(request->path).text);
        MHD_add_response_header(response, "Access-Control-Allow-Headers", "Authorization, Content-Type, Last-Event-ID");
        MHD_add_response_header(response, "Access-Control-Max-Age", "600");
    }
    request_respond(request, MHD_HTTP_NO_CONTENT, NULL, response);
}

static void cut_argument(struct request *request)
{
    const char *star = strchr(request->route->path, '*');
    if (!star)
        return;
    char *argument = request->path + (star - request->route->path);
    argument[strlen(argument) - strlen(star + 1)] = '\0';
    MHD_http_unescape(argument);
    request->argument = argument;
}

bool routes_choose(struct request *request, const char *method)
{
    const struct route *first = first_route(request->path);
    for (const struct route *route = first; route; route = next_route(route)) {
        /* Elsewhere, a HEAD could consume a message that it never shows. */
        if (strcmp(method, route->method) == 0 || (route->audience == FOR_ANYONE && strcmp(method, "HEAD") == 0)) {
            request->route = route;
            cut_argument(request);
            return true;
        }
    }
    if (!request->path[0])
        request_refuse(request, MHD_HTTP_BAD_REQUEST, "the URL is empty or holds %%00");
    else if (!first)
        request_refuse(request, MHD_HTTP_NOT_FOUND, "there is no route %.200s; see /openapi.yaml", request->path);
    else if (strcmp(method, MHD_HTTP_METHOD_OPTIONS) == 0)
        answer_preflight(request);
    else
        request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes %s", routes_methods(request->path).text);
    return false;
}

static enum alder_status act_on_body(struct request *request, struct alder_error *err)
{
    struct json_document body = {0};
    TRY(document_object(&body, buffer_view(&request->body), err));
    enum alder_status status = request->route->act(request, &body, err);
    json_document_free(&body);
    return status;
}

void routes_serve(struct request *request)
{
    struct gateway *gateway = request->gateway;
    const struct route *route = request->route;
    if (!route->handle) {
        struct workers *workers = strcmp(route->method, "GET") == 0 ? &gateway->readers : &gateway->writers;
        request_offload(request, workers, route->act ? act_on_body : route->work);
        return;
    }
    struct alder_error err;
    err.status = route->handle(request, &err);
    if (err.status != ALDER_OK)
        request_fail(request, &err);
}
