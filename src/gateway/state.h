/* What the parts of a gateway share. One loop thread owns all of it and never waits; library calls that can wait run
 * on workers, which may touch only `options`, `metrics`, `health` and their own job. */
#ifndef ALDER_GATEWAY_STATE_H
#define ALDER_GATEWAY_STATE_H

#include <stdatomic.h>

#include "gateway/access/tokens.h"
#include "gateway/gateway.h"
#include "gateway/health.h"
#include "gateway/workers.h"

enum metric {
    METRIC_CONNECTIONS,
    METRIC_PARKED,
    METRIC_SUBSCRIPTIONS,
    METRIC_STREAMS,
    METRIC_STREAM_MESSAGES,
    METRIC_STREAM_BYTES,
    METRIC_REQUESTS,
    METRIC_REFUSALS,
    METRIC_SENT,
    METRIC_RECEIVED,
    METRIC_DROPPED,
    METRIC_HANDED_OVER,
    METRIC_FRAMES,
    METRIC_COUNT,
};

enum { GATEWAY_SESSION_KEY_SIZE = 44 };

struct gateway {
    struct gateway_options options;
    _Atomic size_t metrics[METRIC_COUNT];
    struct health health;
    struct gateway_addresses addresses;
    char session_key[GATEWAY_SESSION_KEY_SIZE];
    char own_peer[ALDER_PEER_TEXT_SIZE]; /* Of the default identity. */
    struct tokens tokens;
    struct random random;

    uv_loop_t loop;
    /* Apart, so that publishes that wait for the network never keep a read from its thread. */
    struct workers readers, writers;
    struct server *server;   /* NULL without HTTP. */
    struct streams *streams; /* NULL without HTTP. */
    struct replays *replays; /* NULL without HTTP. */
    struct bridge *bridge;

    pthread_t thread;
    uv_async_t stop;
    uv_timer_t tick;
    bool stopping;
    uint64_t stop_by_ms;
    uint64_t messages_lost;
};

#endif
