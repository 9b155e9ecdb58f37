/* Following topics as server-sent events. The request is parked whenever there is nothing to send. */
#ifndef ALDER_GATEWAY_API_EVENTS_H
#define ALDER_GATEWAY_API_EVENTS_H

#include "gateway/http/request.h"

route_handler route_events_of_topic, route_events_of_pattern;

#endif
