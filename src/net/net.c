/* The set of links: their turns and deadlines. */
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/moment.h"
#include "net/link.h"

enum {
    HANDSHAKE_MS = 10000,
    HALF_OPEN_MAX = 64,
    PARTIAL_BYTES_MAX = 64 << 20,
};

uv_tcp_t *net_socket_new(struct net *net, void *owner)
{
    uv_tcp_t *socket = malloc(sizeof *socket);
    if (socket) {
        uv_tcp_init(net->loop, socket);
        socket->data = owner;
    }
    return socket;
}

static void on_socket_closed(uv_handle_t *socket)
{
    free(socket);
}

void net_socket_close(uv_tcp_t *socket)
{
    if (!socket)
        return;
    socket->data = NULL;
    uv_close((uv_handle_t *)socket, on_socket_closed);
}

static void free_closed_links(struct net *net)
{
    for (struct link *link; (link = TAILQ_FIRST(&net->closed));) {
        TAILQ_REMOVE(&net->closed, link, in_all);
        channel_free(&link->channel);
        free(link);
    }
}

/* libuv writes without MSG_NOSIGNAL, and a library must not change what the process does with a signal. */
static void block_sigpipe(struct net *net)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    net->sigpipe_blocked = true;
}

void net_flush(struct net *net)
{
    if (!net->sigpipe_blocked)
        block_sigpipe(net);
    /* A link that a callback makes due again waits for the next turn, so that reading gets its share. */
    struct link *link;
    size_t count = 0;
    for (link = TAILQ_FIRST(&net->due); link; link = TAILQ_NEXT(link, in_due))
        count++;
    for (; count > 0 && (link = TAILQ_FIRST(&net->due)); count--) {
        TAILQ_REMOVE(&net->due, link, in_due);
        link->due = false;
        if (link->stage == LINK_DIALLING)
            dial_start(link->dial);
        else
            link_flush(link);
    }
}

void net_give_way(struct link *link)
{
    struct net *net = link->net;
    uv_update_time(net->loop);
    uint64_t now_ms = uv_now(net->loop), most_carried = 0;
    for (struct link *other = TAILQ_FIRST(&net->all); other; other = TAILQ_NEXT(other, in_all)) {
        uint64_t carried = other == link ? 0 : pace_carried(&other->pace, now_ms);
        most_carried = carried > most_carried ? carried : most_carried;
    }
    pace_give_way(&link->pace, most_carried, now_ms);
    link->waiting = true;
    TAILQ_INSERT_TAIL(&net->waiting, link, in_waiting);
    link_update_reading(link);
    net_request_turn(net);
}

static void on_rested(uv_timer_t *timer)
{
    net_request_turn(timer->data);
}

/* Returns whether any link waits for another turn. */
static bool resume_links(struct net *net)
{
    uint64_t now_ms = uv_now(net->loop), rested_ms = UINT64_MAX;
    bool wants_turn = false;
    for (struct link *link = TAILQ_FIRST(&net->waiting), *next; link; link = next) {
        next = TAILQ_NEXT(link, in_waiting);
        if (pace_pass_turn(&link->pace, now_ms)) {
            wants_turn = true;
        } else if (link->pace.rest_until_ms > now_ms) {
            rested_ms = min_u64(rested_ms, link->pace.rest_until_ms);
        } else {
            TAILQ_REMOVE(&net->waiting, link, in_waiting);
            link->waiting = false;
            link_update_reading(link);
        }
    }
    if (rested_ms != UINT64_MAX)
        uv_timer_start(&net->rest_timer, on_rested, rested_ms - now_ms, 0);
    return wants_turn;
}

static void on_turn(uv_idle_t *turn)
{
    struct net *net = turn->data;
    net_flush(net);
    free_closed_links(net);
    if (!resume_links(net) && TAILQ_EMPTY(&net->due))
        uv_idle_stop(turn);
}

void net_request_turn(struct net *net)
{
    uv_idle_start(&net->turn, on_turn);
}

static void on_deadline(uv_timer_t *timer)
{
    struct net *net = timer->data;
    uint64_t now_ms = uv_now(net->loop);
    struct link *link;
    while ((link = TAILQ_FIRST(&net->opening)) && link->deadline_ms <= now_ms)
        link_fail(link, ALDER_TIMEOUT, link->stage == LINK_SHAKING ? "the handshake timed out" : "no answer");
    if (link)
        uv_timer_start(timer, on_deadline, link->deadline_ms - now_ms, 0);
}

void net_set_deadline(struct link *link, bool running)
{
    struct net *net = link->net;
    if (link->deadline_ms)
        TAILQ_REMOVE(&net->opening, link, in_opening);
    link->deadline_ms = running ? uv_now(net->loop) + net->options.handshake_ms : 0;
    if (!running)
        return;
    if (TAILQ_EMPTY(&net->opening))
        uv_timer_start(&net->timer, on_deadline, net->options.handshake_ms, 0);
    TAILQ_INSERT_TAIL(&net->opening, link, in_opening);
}

size_t net_descriptor_limit(void)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return (size_t)descriptors.rlim_cur;
}

static void take_defaults(struct net_options *options)
{
    if (!options->accepted_max)
        options->accepted_max = net_descriptor_limit() / 2;
    if (!options->handshake_ms)
        options->handshake_ms = HANDSHAKE_MS;
    if (!options->half_open_max)
        options->half_open_max = HALF_OPEN_MAX;
    if (!options->partial_bytes_max)
        options->partial_bytes_max = PARTIAL_BYTES_MAX;
}

enum alder_status net_open(struct net **out, uv_loop_t *loop, const struct net_options *options,
                           struct alder_error *err)
{
    struct net *net = calloc(1, sizeof *net);
    if (!net)
        return error_no_memory(err);
    net->loop = loop;
    net->options = *options;
    take_defaults(&net->options);
    net->node_key = noise_keypair_from_secret(options->secret_key);
    TAILQ_INIT(&net->all);
    TAILQ_INIT(&net->opening);
    TAILQ_INIT(&net->due);
    TAILQ_INIT(&net->waiting);
    TAILQ_INIT(&net->closed);
    uv_idle_init(loop, &net->turn);
    uv_timer_init(loop, &net->timer);
    uv_timer_init(loop, &net->accept_timer);
    uv_timer_init(loop, &net->rest_timer);
    net->turn.data = net->timer.data = net->accept_timer.data = net->rest_timer.data = net;
    net->handles_open = 4;
    *out = net;
    return ALDER_OK;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct net *net = handle->data;
    if (--net->handles_open > 0)
        return;
    free_closed_links(net);
    sodium_memzero(&net->options, sizeof net->options);
    sodium_memzero(&net->node_key, sizeof net->node_key);
    free(net);
}

void net_close(struct net *net)
{
    if (!net)
        return;
    while (!TAILQ_EMPTY(&net->all))
        link_close(TAILQ_FIRST(&net->all));
    net_stop_listening(net);
    uv_close((uv_handle_t *)&net->turn, on_handle_closed);
    uv_close((uv_handle_t *)&net->timer, on_handle_closed);
    uv_close((uv_handle_t *)&net->accept_timer, on_handle_closed);
    uv_close((uv_handle_t *)&net->rest_timer, on_handle_closed);
}

void net_pause(struct net *net, bool paused)
{
    if (net->paused == paused)
        return;
    net->paused = paused;
    struct link *link;
    for (link = TAILQ_FIRST(&net->all); link; link = TAILQ_NEXT(link, in_all)) {
        if (link->stage == LINK_UP)
            link_update_reading(link);
    }
}

struct net_counters net_counters(const struct net *net)
{
    return net->counters;
}
