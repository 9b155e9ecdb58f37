/* Every HTTP route. openapi.yaml describes them. */
#ifndef ALDER_GATEWAY_API_ROUTES_H
#define ALDER_GATEWAY_API_ROUTES_H

#include "gateway/http/route.h"

/* The context of their server must be a struct api_parts. */
extern const struct route API_ROUTES[];

#endif
