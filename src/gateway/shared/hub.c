#include "gateway/shared/hub.h"

#include <inttypes.h>
#include <sodium.h>
#include <sys/resource.h>

#include "platform/memory.h"

enum {
    READER_THREADS_MAX = 32,
    FOLLOWER_THREADS_MAX = 2,
    MAPPED_BYTES_MIN = 1 << 20,
    SURPLUS_MAX = 64,
    DESCRIPTORS_A_SUBSCRIPTION = 5,
    LOG_PAUSE_MS = 5000,
};

/* Clients must never take the descriptors that the node needs for its files and its peers. */
static void fit_limits_to_descriptors(struct hub *hub)
{
    struct gateway_limits *limits = &hub->options.limits;
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    struct rlimit raised = {files.rlim_max, files.rlim_max};
    uint64_t count = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? files.rlim_max : files.rlim_cur;
    limits->connections = min_u64(limits->connections, count / 8 * 5);
    limits->subscriptions = min_u64(limits->subscriptions, count / 4 / DESCRIPTORS_A_SUBSCRIPTION);
    hub->surplus_max = min_u64(SURPLUS_MAX, count / 16);
}

enum alder_status hub_open(struct hub *hub, uv_loop_t *loop, const struct gateway_options *options,
                           struct alder_error *err)
{
    /* Each worker's arena would otherwise keep the copies of the largest message that it has handled. */
    memory_map_blocks_from(MAPPED_BYTES_MIN);
    hub->loop = loop;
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
}

void hub_free(struct hub *hub)
{
    tokens_free(&hub->admission.tokens);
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
