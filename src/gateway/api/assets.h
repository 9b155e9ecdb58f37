/* The files that are built into the command: the web page and the OpenAPI text. */
#ifndef ALDER_GATEWAY_API_ASSETS_H
#define ALDER_GATEWAY_API_ASSETS_H

#include "gateway/http/request.h"

struct asset {
    const char *name;
    struct slice bytes;
};

/* Written by cmake/embed.cmake. A NULL name ends it. */
extern const struct asset assets[];

/* "/" is index.html. */
bool assets_have(const char *path);
route_handler route_assets;

#endif
