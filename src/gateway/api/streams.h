/* The two routes of the streams API: their arguments, and which half serves them. */
#ifndef ALDER_GATEWAY_API_STREAMS_H
#define ALDER_GATEWAY_API_STREAMS_H

#include "gateway/http/request.h"

route_handler route_streams_send, route_streams_receive;

#endif
