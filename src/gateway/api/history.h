/* The routes that read stored events and objects, and publish. */
#ifndef ALDER_GATEWAY_API_HISTORY_H
#define ALDER_GATEWAY_API_HISTORY_H

#include "gateway/http/request.h"

route_work route_history_page, route_history_object;
route_action route_history_publish;

/* On a worker: publishes for the request's caller, if it may, and answers with the CID. */
enum alder_status route_publish(struct request *request, const char *typed, const struct alder_message *message,
                                struct alder_error *err);

#endif
