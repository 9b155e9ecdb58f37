#include "gateway/gateway.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/api/handlers.h"
#include "gateway/api/routes.h"
#include "gateway/bridge/bridge.h"
#include "gateway/http/server.h"
#include "gateway/streams/replays.h"
#include "gateway/streams/streams.h"
#include "platform/thread.h"

enum { TICK_MS = 500, STOPPING_TICK_MS = 5, STOP_PATIENCE_MS = 5000 };

struct gateway {
    uv_loop_t loop;
    struct hub hub;
    struct bridge bridge;
    /* These four stay zeroed without HTTP. */
    struct server server;
    struct streams streams;
    struct replays replays;
    struct api_parts parts;

    struct gateway_addresses addresses;
    pthread_t thread;
    uv_async_t stop;
    uv_timer_t tick;
    uint64_t stop_by_ms, messages_lost;
};

static void close_parts(struct gateway *gateway)
{
    gateway->messages_lost = streams_close(&gateway->streams);
    bridge_close(&gateway->bridge);
    server_close(&gateway->server);
    hub_close(&gateway->hub);
    uv_close((uv_handle_t *)&gateway->tick, NULL);
    if (gateway->stop.data)
        uv_close((uv_handle_t *)&gateway->stop, NULL);
}

static void on_stopping_tick(uv_timer_t *tick)
{
    struct gateway *gateway = CONTAINER_OF(tick, struct gateway, tick);
    bool late = uv_now(&gateway->loop) >= gateway->stop_by_ms;
    if (late)
        alder_interrupt(gateway->hub.options.node);
    if (hub_is_quiet(&gateway->hub) && bridge_is_empty(&gateway->bridge) &&
        (late || streams_have_left(&gateway->streams)))
        close_parts(gateway);
}

static void on_tick(uv_timer_t *tick)
{
    struct gateway *gateway = CONTAINER_OF(tick, struct gateway, tick);
    hub_tick(&gateway->hub);
    if (gateway->hub.options.http) {
        server_tick(&gateway->server);
        replays_tick(&gateway->replays);
        streams_tick(&gateway->streams);
    }
    bridge_tick(&gateway->bridge);
}

static void on_stop(uv_async_t *stop)
{
    struct gateway *gateway = stop->data;
    gateway->hub.stopping = true;
    gateway->stop_by_ms = uv_now(&gateway->loop) + STOP_PATIENCE_MS;
    on_tick(&gateway->tick);
    if (gateway->hub.options.http)
        streams_leave(&gateway->streams);
    uv_timer_start(&gateway->tick, on_stopping_tick, 0, STOPPING_TICK_MS);
}

static void make_sign_in_link(struct gateway *gateway)
{
    const char *bound = gateway->addresses.http;
    const char *port = strrchr(bound, ':');
    bool everywhere = strncmp(bound, "0.0.0.0:", 8) == 0 || strncmp(bound, "[::]:", 5) == 0;
    (void)snprintf(gateway->addresses.sign_in, sizeof gateway->addresses.sign_in, "http://%s%s/#key=%s",
                   everywhere ? "localhost" : "", everywhere ? port : bound, gateway->server.session_key);
}

static enum alder_status open_parts(struct gateway *gateway, const struct gateway_options *options,
                                    struct alder_error *err)
{
    TRY(hub_open(&gateway->hub, &gateway->loop, options, err));
    TRY(bridge_open(&gateway->bridge, &gateway->hub, err));
    memcpy(gateway->addresses.bridge, gateway->bridge.listener.bound, GATEWAY_ADDRESS_SIZE);
    if (options->http) {
        gateway->parts = (struct api_parts){&gateway->streams, &gateway->replays, &gateway->bridge};
        replays_init(&gateway->replays, &gateway->hub);
        TRY(streams_open(&gateway->streams, &gateway->hub, err));
        TRY(server_open(&gateway->server, &gateway->hub, API_ROUTES, &gateway->parts, err));
        memcpy(gateway->addresses.http, gateway->server.listener.bound, GATEWAY_ADDRESS_SIZE);
        make_sign_in_link(gateway);
    }
    int code = uv_async_init(&gateway->loop, &gateway->stop, on_stop);
    if (code != 0)
        return error_system(err, -code, "cannot start the gateway");
    gateway->stop.data = gateway;
    uv_timer_start(&gateway->tick, on_tick, TICK_MS, TICK_MS);
    return ALDER_OK;
}

static void *run_loop(void *loop)
{
    uv_run(loop, UV_RUN_DEFAULT);
    return NULL;
}

/* The parts embed libuv's handles, so they go only after the loop has ended. */
static void release(struct gateway *gateway)
{
    uv_loop_close(&gateway->loop);
    replays_free(&gateway->replays);
    hub_free(&gateway->hub);
    sodium_memzero(gateway, sizeof *gateway);
    free(gateway);
}

enum alder_status gateway_start(struct gateway **out, const struct gateway_options *options, struct alder_error *err)
{
    struct gateway *gateway = calloc(1, sizeof *gateway);
    if (!gateway)
        return error_no_memory(err);
    int code = -uv_loop_init(&gateway->loop);
    if (code != 0) {
        free(gateway);
        return error_system(err, code, "cannot start the gateway");
    }
    uv_timer_init(&gateway->loop, &gateway->tick);

    enum alder_status status = open_parts(gateway, options, err);
    if (status == ALDER_OK)
        status = thread_start(&gateway->thread, "alder-gateway", run_loop, &gateway->loop, err);
    if (status != ALDER_OK) {
        close_parts(gateway);
        run_loop(&gateway->loop);
        release(gateway);
        return status;
    }
    *out = gateway;
    return ALDER_OK;
}

const struct gateway_addresses *gateway_addresses(const struct gateway *gateway)
{
    return &gateway->addresses;
}

uint64_t gateway_stop(struct gateway *gateway)
{
    if (!gateway)
        return 0;
    uv_async_send(&gateway->stop);
    pthread_join(gateway->thread, NULL);
    uint64_t lost = gateway->messages_lost;
    release(gateway);
    return lost;
}
