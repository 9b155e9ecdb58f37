/* The files that are built into the command: the web page and the OpenAPI text. */
#ifndef ALDER_GATEWAY_HTTP_ASSETS_H
#define ALDER_GATEWAY_HTTP_ASSETS_H

#include "base/bytes.h"

struct asset {
    const char *name;
    struct slice bytes;
};

/* Written by cmake/embed.cmake. A NULL name ends it. */
extern const struct asset assets[];

/* NULL if there is none. "/" is index.html. */
const struct asset *assets_find(const char *path);

#endif
