/* A client's send or receive, followed to wherever its stream lives. */
#ifndef ALDER_GATEWAY_STREAMS_ERRAND_H
#define ALDER_GATEWAY_STREAMS_ERRAND_H

#include "gateway/http/request.h"
#include "gateway/streams/courier.h"
#include "gateway/streams/queue.h"

struct errands {
    struct hub *hub;
    struct courier *courier;
    struct queues *queues;
    TAILQ_HEAD(errand_list, errand) away, stalled;
    uv_timer_t retry;
};

void errands_open(struct errands *errands, struct hub *hub, struct courier *courier, struct queues *queues);
/* Carries out a SEND, BLOCKING_SEND or RECEIVE, and answers the request. Its slices last as long as the request. */
enum alder_status errand_start(struct errands *errands, struct request *request, const struct letter *letter,
                               struct alder_error *err);
/* The set of gateways has changed. */
void errands_reconsider(struct errands *errands);
/* Fails those that have yet to find their stream's node. */
void errands_close(struct errands *errands);

#endif
