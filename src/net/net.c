/* The set of links: their turns and deadlines, and the listener that adds to it. */
#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "event/moment.h"
#include "net/link.h"
#include "net/uninherited.h"

enum {
    HANDSHAKE_MS = 10000,
    HALF_OPEN_MAX = 64,
    PARTIAL_BYTES_MAX = 64 << 20,
    LISTEN_BACKLOG = 512,
    ACCEPT_AGAIN_MS = 100,
    DESCRIPTORS_SPARED = 8,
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
            dial_start(link);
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
            rested_ms = earlier_ms(rested_ms, link->pace.rest_until_ms);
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

static size_t descriptor_limit(void)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return (size_t)descriptors.rlim_cur;
}

static void take_defaults(struct net_options *options)
{
    if (!options->accepted_max)
        options->accepted_max = descriptor_limit() / 2;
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
    net_socket_close(net->listener);
    uv_close((uv_handle_t *)&net->turn, on_handle_closed);
    uv_close((uv_handle_t *)&net->timer, on_handle_closed);
    uv_close((uv_handle_t *)&net->accept_timer, on_handle_closed);
    uv_close((uv_handle_t *)&net->rest_timer, on_handle_closed);
}

/* Ending the oldest, not the newest, keeps callers that stall from shutting out those that do not. */
static void end_oldest_half_open(struct net *net, const char *cause)
{
    struct link *link = TAILQ_FIRST(&net->opening);
    while (link->peer.dialled)
        link = TAILQ_NEXT(link, in_opening);
    link_fail(link, ALDER_BUSY, cause);
}

/* Descriptors are given out lowest first, so a high one means that few are left. Those are for the store. */
static const char *why_crowded(const struct net *net, const uv_tcp_t *newest)
{
    uv_os_fd_t fd = 0;
    uv_fileno((const uv_handle_t *)newest, &fd);
    if ((size_t)fd + DESCRIPTORS_SPARED >= descriptor_limit() || net->accepted_count > net->options.accepted_max)
        return "turned away, since file descriptors are running out; raise the limit on open files (ulimit -n)";
    if (net->half_open_count > net->options.half_open_max)
        return "turned away, since too many connections are waiting in the handshake";
    return NULL;
}

static int accept_caller(struct net *net)
{
    uv_tcp_t *socket = net_socket_new(net, NULL);
    struct link *link = socket ? link_new(net, false) : NULL;
    if (!link) {
        net_socket_close(socket);
        return UV_ENOMEM;
    }
    link->socket = socket;
    socket->data = link;
    net_set_deadline(link, true);
    struct sockaddr_storage remote;
    if (uv_accept((uv_stream_t *)net->listener, (uv_stream_t *)socket) < 0 ||
        uv_tcp_getpeername(socket, (struct sockaddr *)&remote, &(int){sizeof remote}) < 0) {
        link_close(link);
        return 0;
    }
    link->peer.address = address_from_socket((struct sockaddr *)&remote);
    const char *crowded = why_crowded(net, socket);
    link_start(link);
    if (crowded && net->half_open_count > 0)
        end_oldest_half_open(net, crowded);
    return 0;
}

static void on_accept_again(uv_timer_t *timer)
{
    if (accept_caller(timer->data) == 0)
        uv_timer_stop(timer);
}

/* Out of descriptors, libuv itself hangs up on callers. Out of memory, it holds one and offers no more until that
 * one is accepted. */
static void on_caller(uv_stream_t *listener, int result)
{
    struct net *net = listener->data;
    if (result == 0 && (result = accept_caller(net)) < 0)
        uv_timer_start(&net->accept_timer, on_accept_again, ACCEPT_AGAIN_MS, ACCEPT_AGAIN_MS);
    if (result < 0 && net->options.handler.refused) {
        struct alder_error err;
        error_system(&err, -result, "cannot accept a connection");
        net->options.handler.refused(net->options.handler.context, &err);
    }
}

static int open_uninherited(uv_tcp_t *handle, int family)
{
    int fd = UNINHERITED(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    int result = fd < 0 ? -errno : uv_tcp_open(handle, fd);
    if (fd >= 0 && result != 0)
        close(fd);
    return result;
}

static int listen_at(struct net *net, const struct address *address, struct address *bound)
{
    struct sockaddr_storage local = address_to_socket(address);
    uv_tcp_t *socket = net_socket_new(net, net);
    int result = socket ? open_uninherited(socket, local.ss_family) : UV_ENOMEM;
    if (result == 0)
        result = uv_tcp_bind(socket, (struct sockaddr *)&local, 0);
    if (result == 0)
        result = uv_listen((uv_stream_t *)socket, LISTEN_BACKLOG, on_caller);
    if (result == 0)
        result = uv_tcp_getsockname(socket, (struct sockaddr *)&local, &(int){sizeof local});
    if (result < 0) {
        net_socket_close(socket);
        return result;
    }
    net->listener = socket;
    *bound = address_from_socket((struct sockaddr *)&local);
    return 0;
}

static int listen_at_name(struct net *net, const struct endpoint *endpoint, struct address *bound)
{
    uv_getaddrinfo_t request;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int result = uv_getaddrinfo(net->loop, &request, NULL, endpoint->host, NULL, &hints);
    if (result < 0)
        return result;
    for (struct addrinfo *each = request.addrinfo; each; each = each->ai_next) {
        struct address address = address_from_socket(each->ai_addr);
        address.port = endpoint->port;
        result = listen_at(net, &address, bound);
        if (result == 0 || result == UV_EADDRINUSE)
            break;
    }
    uv_freeaddrinfo(request.addrinfo);
    return result;
}

enum alder_status net_listen(struct net *net, const struct endpoint *endpoint, struct address *bound,
                             struct alder_error *err)
{
    assert(!net->listener);
    struct address address;
    int result = endpoint_to_address(&address, endpoint) ? listen_at(net, &address, bound)
                                                         : listen_at_name(net, endpoint, bound);
    if (result == UV_EAFNOSUPPORT && strcmp(endpoint->host, "::") == 0) {
        address = address_from_ipv4((const uint8_t[4]){0}, endpoint->port);
        result = listen_at(net, &address, bound);
    }
    if (result == 0)
        return ALDER_OK;
    char text[ENDPOINT_TEXT_SIZE];
    return error_set(err, result == UV_EADDRINUSE ? ALDER_BUSY : ALDER_IO, "cannot listen on %s: %s",
                     endpoint_to_text(text, endpoint), uv_strerror(result));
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
