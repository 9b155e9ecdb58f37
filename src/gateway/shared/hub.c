#include "gateway/shared/hub.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>

#include "platform/memory.h"
#include "platform/process.h"

enum {
    READER_THREADS_MAX = 32,
    FOLLOWER_THREADS_MAX = 2,
    MAPPED_BYTES_MIN = 1 << 20,
    SURPLUS_MAX = 64,
    SPARE_BYTES = 16 << 20,
    NEWCOMERS_A_PROBE = 32,
    LOG_PAUSE_MS = 5000,
};

/* Clients must never take the descriptors that the node needs for its files and its peers. */
static void fit_limits_to_descriptors(struct hub *hub)
{
    struct gateway_limits *limits = &hub->options.limits;
    uint64_t count = process_files_max();
    limits->connections = min_u64(limits->connections, count / 8 * 5);
    hub->surplus_max = min_u64(SURPLUS_MAX, count / 16);
}

void hub_take_ready(struct hub *hub)
{
    for (struct watch *watch; (watch = alder_ready(hub->options.node));)
        watch->ready(watch);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    hub_take_ready(poll->data);
}

enum alder_status hub_open(struct hub *hub, uv_loop_t *loop, const struct gateway_options *options,
                           struct alder_error *err)
{
    /* Each worker's arena would otherwise keep the copies of the largest message that it has handled. */
    memory_map_blocks_from(MAPPED_BYTES_MIN);
    hub->loop = loop;
    hub->working_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    hub->options = *options;
    fit_limits_to_descriptors(hub);
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&hub->random, seed);
    TRY(payloads_open(&hub->payloads, loop, options->node, &hub->random, err));
    hub->admission = (struct admission){.node = options->node, .rules = &hub->options.rules};
    struct alder_peer self;
    TRY(alder_peer_resolve(options->node, NULL, &self, err));
    alder_peer_text(hub->admission.own_peer, &self);
    TRY(tokens_open(&hub->admission.tokens, options->folder, err));
    int fd = alder_fd(options->node);
    int code = fd < 0 ? errno : -uv_poll_init(loop, &hub->ready, fd);
    if (code != 0)
        return error_system(err, code, "cannot watch the node");
    hub->ready.data = hub;
    uv_poll_start(&hub->ready, UV_READABLE, on_ready);
    TRY(workers_open(&hub->readers, loop, READER_THREADS_MAX, err));
    TRY(workers_open(&hub->writers, loop, WORKERS_MAX, err));
    return workers_open(&hub->followers, loop, FOLLOWER_THREADS_MAX, err);
}

void hub_tick(struct hub *hub)
{
    tokens_refresh(&hub->admission.tokens, NULL); /* A failure admits nobody, and each client is told why. */
    payloads_tick(&hub->payloads);
}

bool hub_is_quiet(const struct hub *hub)
{
    return hub->readers.jobs + hub->writers.jobs + hub->payloads.loader.jobs + hub->metrics[METRIC_SUBSCRIPTIONS] == 0;
}

void hub_close(struct hub *hub)
{
    workers_close(&hub->readers);
    workers_close(&hub->writers);
    workers_close(&hub->followers);
    payloads_close(&hub->payloads);
    if (hub->ready.data)
        uv_close((uv_handle_t *)&hub->ready, NULL);
}

void hub_free(struct hub *hub)
{
    tokens_free(&hub->admission.tokens);
}

/* Waiting for a malloc to fail would be too late, since the next one to fail may be the store's. */
enum alder_status hub_check_memory(struct hub *hub, struct alder_error *err)
{
    if (hub->unprobed == 0) {
        void *volatile probe = malloc(SPARE_BYTES);
        if (!probe)
            return error_no_memory(err);
        free(probe);
        hub->unprobed = NEWCOMERS_A_PROBE;
    }
    hub->unprobed--;
    return ALDER_OK;
}

void hub_log_refusal(struct hub *hub, const char *why)
{
    if (uv_now(hub->loop) < hub->log_again_ms)
        return;
    hub->log_again_ms = uv_now(hub->loop) + LOG_PAUSE_MS;
    char line[ALDER_ERROR_SIZE + 64];
    (void)snprintf(line, sizeof line, "the gateway is refusing clients: %s", why);
    hub->options.log(line);
}

enum alder_status hub_refuse_connection(struct hub *hub, struct alder_error *err)
{
    error_set(err, ALDER_BUSY, "too many connections: the limit is %" PRIu64 " (max-connections)",
              hub->options.limits.connections);
    hub_log_refusal(hub, err->message);
    return ALDER_BUSY;
}
