#include "net/acceptor.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/resolution.h"
#include "platform/uninherited.h"

enum { SOCKETS_MAX = 8, LISTEN_BACKLOG = 512, ACCEPT_AGAIN_MS = 100, DESCRIPTORS_SPARED = 8 };

struct acceptor {
    uv_timer_t accept_again; /* First, so that freeing the handle frees the acceptor. */
    struct carrier_pool *pool;
    const struct carrier_handler *handler;
    void (*failed)(void *owner, const struct alder_error *cause);
    void *owner;
    uv_tcp_t *sockets[SOCKETS_MAX];
    size_t socket_count;
};

static size_t descriptor_limit(void)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return (size_t)descriptors.rlim_cur;
}

/* Ending the oldest, not the newest, keeps callers that stall from shutting out those that do not. */
static void end_oldest_half_open(struct carrier_pool *pool, const char *cause)
{
    struct carrier *oldest = TAILQ_FIRST(&pool->opening);
    while (oldest->dialled)
        oldest = TAILQ_NEXT(oldest, in_stage);
    carrier_fail(oldest, ALDER_BUSY, cause);
}

/* Descriptors are given out lowest first, so a high one means that few are left. Those are for the store. */
static const char *why_crowded(const struct carrier_pool *pool, const uv_tcp_t *newest)
{
    uv_os_fd_t fd = 0;
    uv_fileno((const uv_handle_t *)newest, &fd);
    if ((size_t)fd + DESCRIPTORS_SPARED >= descriptor_limit() || pool->accepted_count > pool->accepted_max)
        return "turned away, since file descriptors are running out; raise the limit on open files (ulimit -n)";
    if (pool->half_open_count > pool->half_open_max)
        return "turned away, since too many connections are waiting in the handshake";
    return NULL;
}

static int accept_caller(struct acceptor *acceptor, uv_tcp_t *socket)
{
    struct carrier_pool *pool = acceptor->pool;
    struct carrier *carrier = carrier_new(pool, false, acceptor->handler, acceptor->owner);
    if (!carrier)
        return UV_ENOMEM;
    struct sockaddr_storage remote;
    if (uv_accept((uv_stream_t *)socket, (uv_stream_t *)&carrier->socket) < 0 ||
        uv_tcp_getpeername(&carrier->socket, (struct sockaddr *)&remote, &(int){sizeof remote}) < 0) {
        carrier_close(carrier);
        return 0;
    }
    carrier->address = address_from_socket((struct sockaddr *)&remote);
    const char *crowded = why_crowded(pool, &carrier->socket);
    carrier_start(carrier);
    if (crowded && pool->half_open_count > 0)
        end_oldest_half_open(pool, crowded);
    return 0;
}

static void on_accept_again(uv_timer_t *timer)
{
    struct acceptor *acceptor = timer->data;
    bool accepted = true;
    for (size_t i = 0; i < acceptor->socket_count; i++)
        accepted &= accept_caller(acceptor, acceptor->sockets[i]) == 0;
    if (accepted)
        uv_timer_stop(timer);
}

/* Out of descriptors, libuv itself hangs up on callers. Out of memory, it holds one and offers no more until that
 * one is accepted. */
static void on_caller(uv_stream_t *socket, int result)
{
    struct acceptor *acceptor = socket->data;
    if (result == 0 && (result = accept_caller(acceptor, (uv_tcp_t *)socket)) < 0)
        uv_timer_start(&acceptor->accept_again, on_accept_again, ACCEPT_AGAIN_MS, ACCEPT_AGAIN_MS);
    if (result < 0) {
        struct alder_error err;
        error_system(&err, -result, "cannot accept a connection");
        acceptor->failed(acceptor->owner, &err);
    }
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void stop_listening(struct acceptor *acceptor)
{
    while (acceptor->socket_count > 0)
        uv_close((uv_handle_t *)acceptor->sockets[--acceptor->socket_count], free_handle);
}

struct acceptor *acceptor_new(struct carrier_pool *pool, const struct carrier_handler *handler,
                              void (*failed)(void *owner, const struct alder_error *cause), void *owner)
{
    struct acceptor *acceptor = malloc(sizeof *acceptor);
    if (!acceptor)
        return NULL;
    *acceptor = (struct acceptor){.pool = pool, .handler = handler, .failed = failed, .owner = owner};
    if (pool->accepted_max == 0)
        pool->accepted_max = descriptor_limit() / 2;
    uv_timer_init(pool->turn.loop, &acceptor->accept_again);
    acceptor->accept_again.data = acceptor;
    return acceptor;
}

void acceptor_close(struct acceptor *acceptor)
{
    if (!acceptor)
        return;
    stop_listening(acceptor);
    uv_close((uv_handle_t *)&acceptor->accept_again, free_handle);
}

static int open_uninherited(uv_tcp_t *handle, int family)
{
    int fd = UNINHERITED(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    int result = fd < 0 ? -errno : uv_tcp_open(handle, fd);
    if (fd >= 0 && result != 0)
        close(fd);
    return result;
}

static int listen_at(struct acceptor *acceptor, const struct address *address, struct address *bound)
{
    struct sockaddr_storage local = address_to_socket(address);
    uv_tcp_t *socket = malloc(sizeof *socket);
    if (!socket)
        return UV_ENOMEM;
    uv_tcp_init(acceptor->accept_again.loop, socket);
    socket->data = acceptor;
    int result = open_uninherited(socket, local.ss_family);
    if (result == 0)
        result = uv_tcp_bind(socket, (struct sockaddr *)&local, 0);
    if (result == 0)
        result = uv_listen((uv_stream_t *)socket, LISTEN_BACKLOG, on_caller);
    if (result == 0)
        result = uv_tcp_getsockname(socket, (struct sockaddr *)&local, &(int){sizeof local});
    if (result < 0) {
        uv_close((uv_handle_t *)socket, free_handle);
        return result;
    }
    if (acceptor->socket_count == 0)
        *bound = address_from_socket((struct sockaddr *)&local);
    acceptor->sockets[acceptor->socket_count++] = socket;
    return 0;
}

/* Where a host name says to listen, with no ports. */
struct places {
    struct address addresses[SOCKETS_MAX];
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
    if (places->count < SOCKETS_MAX)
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

static enum alder_status find_places(uv_loop_t *loop, const struct endpoint *endpoint, const atomic_bool *stopping,
                                     struct places *places, struct alder_error *err)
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
    places->resolution = resolution_start(loop, endpoint->host, AF_UNSPEC, on_resolved, places);
    if (!places->resolution)
        return error_no_memory(err);
    while (places->resolution && !(stopping && *stopping))
        uv_run(loop, UV_RUN_ONCE);
    resolution_abandon(places->resolution);
    if (places->resolution)
        return error_set(err, ALDER_INTERRUPTED, "interrupted");
    return places->failure ? error_set(err, ALDER_IO, "%s", places->failure) : ALDER_OK;
}

/* An address that this machine lacks, such as ::1 without IPv6, is passed over. One whose port is taken is not, or
 * callers would reach one of two nodes by chance. */
static int listen_at_all(struct acceptor *acceptor, const struct places *places, uint16_t port, struct address *bound)
{
    int result = 0;
    for (size_t i = 0; i < places->count; i++) {
        struct address address = places->addresses[i];
        address.port = acceptor->socket_count > 0 ? bound->port : port;
        result = listen_at(acceptor, &address, bound);
        if (result == UV_EADDRINUSE && port != 0) {
            stop_listening(acceptor);
            break;
        }
    }
    return acceptor->socket_count > 0 ? 0 : result;
}

enum alder_status acceptor_listen(struct acceptor *acceptor, const struct endpoint *endpoint,
                                  const atomic_bool *stopping, struct address *bound, struct alder_error *err)
{
    assert(acceptor->socket_count == 0);
    char text[ENDPOINT_TEXT_SIZE];
    endpoint_to_text(text, endpoint);
    struct places places = {0};
    enum alder_status status = find_places(acceptor->accept_again.loop, endpoint, stopping, &places, err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "cannot listen on %s", text);
    int result = listen_at_all(acceptor, &places, endpoint->port, bound);
    if (result == UV_EAFNOSUPPORT && strcmp(endpoint->host, "::") == 0) {
        struct address any = address_from_ipv4((const uint8_t[4]){0}, endpoint->port);
        result = listen_at(acceptor, &any, bound);
    }
    if (result == 0)
        return ALDER_OK;
    return error_set(err, result == UV_EADDRINUSE ? ALDER_BUSY : ALDER_IO, "cannot listen on %s: %s", text,
                     result == UV_EADDRNOTAVAIL ? "this machine has no such address" : uv_strerror(result));
}
