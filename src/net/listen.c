/* Listening on every address of a host, and accepting callers within the net's limits. */
#include <assert.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "net/link.h"
#include "net/resolution.h"
#include "platform/uninherited.h"

enum { LISTEN_BACKLOG = 512, ACCEPT_AGAIN_MS = 100, DESCRIPTORS_SPARED = 8 };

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
    if ((size_t)fd + DESCRIPTORS_SPARED >= net_descriptor_limit() || net->accepted_count > net->options.accepted_max)
        return "turned away, since file descriptors are running out; raise the limit on open files (ulimit -n)";
    if (net->half_open_count > net->options.half_open_max)
        return "turned away, since too many connections are waiting in the handshake";
    return NULL;
}

static int accept_caller(struct net *net, uv_tcp_t *listener)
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
    if (uv_accept((uv_stream_t *)listener, (uv_stream_t *)socket) < 0 ||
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
    struct net *net = timer->data;
    bool accepted = true;
    for (size_t i = 0; i < net->listener_count; i++)
        accepted &= accept_caller(net, net->listeners[i]) == 0;
    if (accepted)
        uv_timer_stop(timer);
}

/* Out of descriptors, libuv itself hangs up on callers. Out of memory, it holds one and offers no more until that
 * one is accepted. */
static void on_caller(uv_stream_t *listener, int result)
{
    struct net *net = listener->data;
    if (result == 0 && (result = accept_caller(net, (uv_tcp_t *)listener)) < 0)
        uv_timer_start(&net->accept_timer, on_accept_again, ACCEPT_AGAIN_MS, ACCEPT_AGAIN_MS);
    if (result < 0 && net->options.handler.refused) {
        struct alder_error err;
        error_system(&err, -result, "cannot accept a connection");
        net->options.handler.refused(net->options.handler.context, &err);
    }
}

void net_stop_listening(struct net *net)
{
    while (net->listener_count > 0)
        net_socket_close(net->listeners[--net->listener_count]);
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
    if (net->listener_count == 0)
        *bound = address_from_socket((struct sockaddr *)&local);
    net->listeners[net->listener_count++] = socket;
    return 0;
}

/* Where a host name says to listen, with no ports. */
struct places {
    struct address addresses[NET_LISTENERS_MAX];
    size_t count;
    struct resolution *resolution;
    const char *failure;
};

static void add_place(struct places *places, const struct sockaddr *socket)
{
    struct address address = address_from_socket(socket);
    address.port = 0;
    for (size_t i = 0; i < places->count; i++)
        if (address_equal(&places->addresses[i], &address))
            return;
    if (places->count < NET_LISTENERS_MAX)
        places->addresses[places->count++] = address;
}

static void on_resolved(void *context, struct resolution *resolution, const struct addrinfo *found, const char *failure)
{
    (void)resolution;
    struct places *places = context;
    places->resolution = NULL;
    places->failure = failure;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        add_place(places, each->ai_addr);
}

static enum alder_status find_places(struct net *net, const struct endpoint *endpoint, struct places *places,
                                     struct alder_error *err)
{
    if (strchr(endpoint->host, '%'))
        return error_set(err, ALDER_INVALID, "a link-local address cannot be passed on to peers; write [::]:%u",
                         endpoint->port);
    struct sockaddr_storage known[ENDPOINT_SOCKETS_MAX];
    size_t count = 0;
    TRY(end_is_ok(endpoint_to_sockets(known, &count, endpoint, err)));
    for (size_t i = 0; i < count; i++)
        add_place(places, (struct sockaddr *)&known[i]);
    if (count > 0)
        return ALDER_OK;
    places->resolution = resolution_start(net->loop, endpoint->host, AF_UNSPEC, on_resolved, places);
    if (!places->resolution)
        return error_no_memory(err);
    while (places->resolution && !(net->options.stopping && *net->options.stopping))
        uv_run(net->loop, UV_RUN_ONCE);
    resolution_abandon(places->resolution);
    if (places->resolution)
        return error_set(err, ALDER_INTERRUPTED, "interrupted");
    return places->failure ? error_set(err, ALDER_IO, "%s", places->failure) : ALDER_OK;
}

/* An address that this machine lacks, such as ::1 without IPv6, is passed over. One whose port is taken is not, or
 * callers would reach one of two nodes by chance. */
static int listen_at_all(struct net *net, const struct places *places, uint16_t port, struct address *bound)
{
    int result = 0;
    for (size_t i = 0; i < places->count; i++) {
        struct address address = places->addresses[i];
        address.port = net->listener_count > 0 ? bound->port : port;
        result = listen_at(net, &address, bound);
        if (result == UV_EADDRINUSE && port != 0) {
            net_stop_listening(net);
            break;
        }
    }
    return net->listener_count > 0 ? 0 : result;
}

enum alder_status net_listen(struct net *net, const struct endpoint *endpoint, struct address *bound,
                             struct alder_error *err)
{
    assert(net->listener_count == 0);
    char text[ENDPOINT_TEXT_SIZE];
    endpoint_to_text(text, endpoint);
    struct places places = {0};
    enum alder_status status = find_places(net, endpoint, &places, err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "cannot listen on %s", text);
    int result = listen_at_all(net, &places, endpoint->port, bound);
    if (result == UV_EAFNOSUPPORT && strcmp(endpoint->host, "::") == 0) {
        struct address any = address_from_ipv4((const uint8_t[4]){0}, endpoint->port);
        result = listen_at(net, &any, bound);
    }
    if (result == 0)
        return ALDER_OK;
    return error_set(err, result == UV_EADDRINUSE ? ALDER_BUSY : ALDER_IO, "cannot listen on %s: %s", text,
                     result == UV_EADDRNOTAVAIL ? "this machine has no such address" : uv_strerror(result));
}
