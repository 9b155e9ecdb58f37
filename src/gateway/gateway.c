#include "gateway/gateway.h"

#include <malloc.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "gateway/bridge/bridge.h"
#include "gateway/http/server.h"
#include "gateway/streams/replays.h"
#include "gateway/streams/streams.h"

enum {
    READER_THREADS_MAX = 32,
    WRITER_THREADS_MAX = 256,
    TICK_MS = 500,
    STOPPING_TICK_MS = 5,
    STOP_PATIENCE_MS = 5000,
    MAPPED_BYTES_MIN = 1 << 20,
    DESCRIPTORS_A_SUBSCRIPTION = 5,
};

static void close_parts(struct gateway *gateway)
{
    gateway->messages_lost = streams_close(gateway->streams);
    bridge_close(gateway->bridge);
    server_close(gateway->server);
    workers_close(&gateway->readers);
    workers_close(&gateway->writers);
    uv_close((uv_handle_t *)&gateway->tick, NULL);
    if (gateway->stop.data)
        uv_close((uv_handle_t *)&gateway->stop, NULL);
}

static bool is_quiet(const struct gateway *gateway)
{
    return gateway->readers.jobs + gateway->writers.jobs + gateway->metrics[METRIC_SUBSCRIPTIONS] == 0 &&
           bridge_is_empty(gateway->bridge);
}

static void on_stopping_tick(uv_timer_t *tick)
{
    struct gateway *gateway = CONTAINER_OF(tick, struct gateway, tick);
    bool late = uv_now(&gateway->loop) >= gateway->stop_by_ms;
    if (late)
        alder_interrupt(gateway->options.node);
    if (is_quiet(gateway) && (late || streams_have_left(gateway->streams)))
        close_parts(gateway);
}

static void on_stop(uv_async_t *stop)
{
    struct gateway *gateway = stop->data;
    gateway->stopping = true;
    gateway->stop_by_ms = uv_now(&gateway->loop) + STOP_PATIENCE_MS;
    if (gateway->server) {
        server_tick(gateway->server);
        replays_tick(gateway->replays);
        streams_leave(gateway->streams);
    }
    bridge_tick(gateway->bridge);
    uv_timer_start(&gateway->tick, on_stopping_tick, 0, STOPPING_TICK_MS);
}

static void on_tick(uv_timer_t *tick)
{
    struct gateway *gateway = CONTAINER_OF(tick, struct gateway, tick);
    tokens_refresh(&gateway->tokens, NULL); /* A failure admits nobody, and each client is told why. */
    if (gateway->server) {
        server_tick(gateway->server);
        replays_tick(gateway->replays);
        streams_tick(gateway->streams);
    }
    bridge_tick(gateway->bridge);
}

/* Clients must never take the descriptors that the node needs for its files and its peers. */
static void fit_limits_to_descriptors(struct gateway_limits *limits)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    struct rlimit raised = {files.rlim_max, files.rlim_max};
    uint64_t count = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? files.rlim_max : files.rlim_cur;
    if (limits->connections > count / 8 * 5)
        limits->connections = count / 8 * 5;
    if (limits->subscriptions > count / 4 / DESCRIPTORS_A_SUBSCRIPTION)
        limits->subscriptions = count / 4 / DESCRIPTORS_A_SUBSCRIPTION;
}

static void make_sign_in_link(struct gateway *gateway)
{
    uint8_t key[32];
    randombytes_buf(key, sizeof key);
    sodium_bin2base64(gateway->session_key, sizeof gateway->session_key, key, sizeof key,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    const char *bound = gateway->addresses.http;
    const char *port = strrchr(bound, ':');
    bool everywhere = strncmp(bound, "0.0.0.0:", 8) == 0 || strncmp(bound, "[::]:", 5) == 0;
    (void)snprintf(gateway->addresses.sign_in, sizeof gateway->addresses.sign_in, "http://%s%s/#key=%s",
                   everywhere ? "localhost" : "", everywhere ? port : bound, gateway->session_key);
}

static enum alder_status open_http(struct gateway *gateway, struct alder_error *err)
{
    TRY(replays_open(gateway, err));
    TRY(streams_open(gateway, err));
    TRY(server_open(gateway, err));
    make_sign_in_link(gateway);
    return ALDER_OK;
}

static enum alder_status open_parts(struct gateway *gateway, struct alder_error *err)
{
    const struct gateway_options *options = &gateway->options;
    struct alder_peer self;
    TRY(alder_peer_resolve(options->node, NULL, &self, err));
    alder_peer_text(gateway->own_peer, &self);
    TRY(tokens_open(&gateway->tokens, options->folder, err));
    TRY(workers_open(&gateway->readers, &gateway->loop, READER_THREADS_MAX, err));
    TRY(workers_open(&gateway->writers, &gateway->loop, WRITER_THREADS_MAX, err));
    TRY(bridge_open(gateway, err));
    if (options->http)
        TRY(open_http(gateway, err));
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
    replays_free(gateway->replays);
    free(gateway->streams);
    free(gateway->server);
    free(gateway->bridge);
    tokens_free(&gateway->tokens);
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
#ifdef M_MMAP_THRESHOLD
    /* Each worker's arena would otherwise keep the copies of the largest message that it has handled. */
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES_MIN);
    mallopt(M_TRIM_THRESHOLD, 2 * MAPPED_BYTES_MIN);
#endif
    gateway->options = *options;
    fit_limits_to_descriptors(&gateway->options.limits);
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&gateway->random, seed);
    uv_timer_init(&gateway->loop, &gateway->tick);

    enum alder_status status = open_parts(gateway, err);
    if (status == ALDER_OK && (code = workers_start_thread(&gateway->thread, run_loop, &gateway->loop)) != 0)
        status = error_system(err, code, "cannot start a thread");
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
