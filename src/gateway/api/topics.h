/* The routes that list, show, create, join and leave topics. */
#ifndef ALDER_GATEWAY_API_TOPICS_H
#define ALDER_GATEWAY_API_TOPICS_H

#include "gateway/http/request.h"

route_work route_topics_list, route_topics_show, route_topics_leave, route_topics_invite;
route_action route_topics_create, route_topics_join;

#endif
