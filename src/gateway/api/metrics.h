/* The node's and the gateway's counters, in Prometheus's text format. */
#ifndef ALDER_GATEWAY_API_METRICS_H
#define ALDER_GATEWAY_API_METRICS_H

#include "gateway/http/request.h"

route_work route_metrics;

#endif
