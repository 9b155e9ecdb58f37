#include "gateway/http/routes.h"

#include <string.h>

struct route_methods {
    char text[32];
};

static bool names_item(const struct route *route)
{
    return strchr(route->path, '*') != strrchr(route->path, '*');
}

static bool has_path(const struct route *route, const char *path)
{
    if (route->has_path)
        return route->has_path(path);
    const char *star = strchr(route->path, '*');
    if (!star)
        return strcmp(route->path, path) == 0;
    size_t head = (size_t)(star - route->path);
    size_t tail = strcspn(star + 1, "*");
    size_t len = strlen(path);
    if (names_item(route)) {
        const char *slash = strrchr(path, '/');
        len = slash ? (size_t)(slash + 1 - path) : 0;
    }
    return len > head + tail && strncmp(path, route->path, head) == 0 && memcmp(path + len - tail, star + 1, tail) == 0;
}

static const struct route *first_route(const struct route *routes, const char *path)
{
    for (const struct route *route = routes; route->path; route++)
        if (has_path(route, path))
            return route;
    return NULL;
}

/* The next method of the same path, or NULL. */
static const struct route *next_route(const struct route *route)
{
    return route[1].path && strcmp(route[1].path, route->path) == 0 ? route + 1 : NULL;
}

/* As in an Allow header. */
static struct route_methods methods_of(const struct route *first)
{
    struct route_methods methods = {""};
    char *end = methods.text;
    for (const struct route *route = first; route; route = next_route(route))
        end = stpcpy(stpcpy(end, end == methods.text ? "" : ", "), route->method);
    return methods;
}

static void answer_preflight(struct request *request, const struct route *first)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    if (response) {
        MHD_add_response_header(response, "Access-Control-Allow-Methods", methods_of(first).text);
        MHD_add_response_header(response, "Access-Control-Allow-Headers",
                                "Authorization, Content-Type, Last-Event-ID, Range, If-Range, If-None-Match");
        MHD_add_response_header(response, "Access-Control-Max-Age", "600");
    }
    request_respond(request, MHD_HTTP_NO_CONTENT, NULL, response);
}

static void refuse_method(struct request *request, const char *methods)
{
    request->allow = methods;
    request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes %s", methods);
}

static void cut_argument(struct request *request)
{
    const char *star = strchr(request->route->path, '*');
    if (!star)
        return;
    char *argument = request->path + (star - request->route->path);
    char *end = strchr(argument, '\0');
    if (names_item(request->route)) {
        request->item = end = strrchr(argument, '/') + 1;
        MHD_http_unescape(end);
    }
    *(end - strcspn(star + 1, "*")) = '\0';
    MHD_http_unescape(argument);
    request->argument = argument;
}

bool routes_choose(const struct route *routes, struct request *request, const char *method)
{
    const struct route *first = first_route(routes, request->path);
    request->is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    for (const struct route *route = first; route; route = next_route(route)) {
        /* Elsewhere, a HEAD could consume a message that it never shows. */
        if (strcmp(method, route->method) == 0 ||
            (request->is_head && (route->audience == FOR_ANYONE || route->takes_head))) {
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
        answer_preflight(request, first);
    else
        refuse_method(request, methods_of(first).text);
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
    struct hub *hub = request->hub;
    const struct route *route = request->route;
    if (!route->handle) {
        struct workers *workers = strcmp(route->method, "GET") == 0 ? &hub->readers : &hub->writers;
        request_offload(request, workers, route->act ? act_on_body : route->work);
        return;
    }
    struct alder_error err;
    err.status = route->handle(request, &err);
    if (err.status != ALDER_OK)
        request_fail(request, &err);
}
