#include "gateway/api/assets.h"

#include <string.h>

static const char POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

static const struct asset *find(const char *path)
{
    for (const struct asset *asset = assets; path[0] == '/' && asset->name; asset++)
        if (strcmp(asset->name, path[1] ? path + 1 : "index.html") == 0)
            return asset;
    return NULL;
}

bool assets_have(const char *path)
{
    return find(path) != NULL;
}

static const char *type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < sizeof types / sizeof types[0]; i++)
        if (strcmp(strrchr(name, '.'), types[i][0]) == 0)
            return types[i][1];
    return "text/plain; charset=utf-8";
}

enum alder_status route_assets(struct request *request, struct alder_error *err)
{
    const struct asset *asset = find(request->path);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(asset->bytes.len, (void *)asset->bytes.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return error_no_memory(err);
    MHD_add_response_header(response, "Content-Security-Policy", POLICY);
    MHD_add_response_header(response, "Referrer-Policy", "same-origin");
    request_respond(request, MHD_HTTP_OK, type_of(asset->name), response);
    return ALDER_OK;
}
