/* Finding the route of a request in a table that ends with a zeroed row, and running it. */
#ifndef ALDER_GATEWAY_HTTP_ROUTES_H
#define ALDER_GATEWAY_HTTP_ROUTES_H

#include "gateway/http/request.h"

/* Sets request->route and request->argument, or answers the request and gives false. */
bool routes_choose(const struct route *routes, struct request *request, const char *method);
void routes_serve(struct request *request);

#endif
