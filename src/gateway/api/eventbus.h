/* The event bus over HTTP: SockJS's greeting, and the WebSocket handshake that hands a socket to the bridge. */
#ifndef ALDER_GATEWAY_API_EVENTBUS_H
#define ALDER_GATEWAY_API_EVENTBUS_H

#include "gateway/http/request.h"

route_handler route_eventbus_info, route_eventbus_upgrade;

#endif
