#include "gateway/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CONNECTIONS_TO_REFUSE = 64, ACCEPTS_A_TURN_MAX = 64 };

static enum alder_status look_up(struct addrinfo **out, const char *address, struct alder_error *err)
{
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : address;
    size_t host_len = colon ? (size_t)(colon - address) : 0;
    bool bracketed = host_len > 2 && address[0] == '[' && address[host_len - 1] == ']';
    char host[NI_MAXHOST] = "127.0.0.1";
    if (host_len >= sizeof host || !port[0] || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > 65535 ||
        (!bracketed && memchr(address, ':', host_len)))
        return error_set(err, ALDER_INVALID, "'%s' is not HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080", address);
    if (host_len > 0)
        (void)snprintf(host, sizeof host, "%.*s", (int)host_len - 2 * bracketed, address + bracketed);
    int code = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, out);
    return code == 0 ? ALDER_OK : error_set(err, ALDER_INVALID, "cannot look up '%s': %s", host, gai_strerror(code));
}

static bool is_loopback(const struct addrinfo *found)
{
    const void *address = found->ai_addr;
    if (found->ai_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

static bool describe(char bound[GATEWAY_ADDRESS_SIZE], int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t len = sizeof address;
    char host[INET6_ADDRSTRLEN];
    char port[8];
    if (getsockname(fd, (struct sockaddr *)&address, &len) != 0 ||
        getnameinfo((struct sockaddr *)&address, len, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    (void)snprintf(bound, GATEWAY_ADDRESS_SIZE, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return true;
}

static enum alder_status listen_on(int *out, char bound[GATEWAY_ADDRESS_SIZE], const struct addrinfo *found,
                                   const char *address, struct alder_error *err)
{
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 && describe(bound, fd)) {
        *out = fd;
        return ALDER_OK;
    }
    enum alder_status status = error_system(err, errno, "cannot listen on %s", address);
    if (fd >= 0)
        close(fd);
    return status;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct listener *listener = CONTAINER_OF(poll, struct listener, poll);
    const struct gateway *gateway = listener->gateway;
    for (int i = 0; i < ACCEPTS_A_TURN_MAX; i++) {
        struct sockaddr_storage peer;
        socklen_t len = sizeof peer;
        bool crowded =
            gateway->metrics[METRIC_CONNECTIONS] >= gateway->options.limits.connections + CONNECTIONS_TO_REFUSE;
        int fd = crowded ? -1 : accept4(listener->fd, (struct sockaddr *)&peer, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (crowded || (errno != EAGAIN && errno != ECONNABORTED))
                uv_poll_stop(poll); /* Until the next tick, or it would spin. */
            return;
        }
        listener->accepted(listener, fd, (struct sockaddr *)&peer, len);
    }
}

enum alder_status listener_open(struct listener *listener, struct gateway *gateway, const char *address,
                                char bound[GATEWAY_ADDRESS_SIZE], struct alder_error *err)
{
    struct addrinfo *found = NULL;
    TRY(look_up(&found, address, err));
    enum alder_status status;
    if (!gateway->tokens.required && !is_loopback(found))
        status = error_set(err, ALDER_INVALID,
                           "%s is not a loopback address, and without tokens anyone who reaches it could publish as "
                           "you; run 'alder token create' first",
                           address);
    else
        status = listen_on(&listener->fd, bound, found, address, err);
    freeaddrinfo(found);
    TRY(status);
    int code = uv_poll_init(&gateway->loop, &listener->poll, listener->fd);
    if (code != 0) {
        close(listener->fd);
        return error_system(err, -code, "cannot listen on %s", address);
    }
    listener->gateway = gateway;
    listener_tick(listener);
    return ALDER_OK;
}

void listener_tick(struct listener *listener)
{
    if (listener->gateway)
        uv_poll_start(&listener->poll, listener->gateway->stopping ? 0 : UV_READABLE, on_readable);
}

void listener_close(struct listener *listener)
{
    if (!listener->gateway)
        return;
    uv_close((uv_handle_t *)&listener->poll, NULL);
    close(listener->fd);
}
