#include "gateway/shared/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { ACCEPTS_A_TURN_MAX = 64, PAUSE_MS = 10, PATIENCE_MS = 500, SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC };

struct place {
    char host[NI_MAXHOST];
    uint16_t port;
};

struct found_addresses {
    struct sockaddr_storage addresses[LISTENER_SOCKETS_MAX];
    size_t count;
};

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

static enum alder_status parse_place(struct place *out, const char *address, struct alder_error *err)
{
    const char *scheme_end = strstr(address, "://");
    if (scheme_end)
        return error_set(err, ALDER_INVALID, "'%s' is not HOST:PORT but a URL; write %.*s", address,
                         (int)strcspn(scheme_end + 3, "/?#"), scheme_end + 3);
    if (!is_ascii(address))
        return error_set(err, ALDER_INVALID, "'%s': a host name is ASCII; write an international one in its xn-- form",
                         address);
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : address;
    size_t host_len = colon ? (size_t)(colon - address) : 0;
    bool bracketed = host_len > 2 && address[0] == '[' && address[host_len - 1] == ']';
    if (host_len >= sizeof out->host || !port[0] || port[strspn(port, "0123456789")] ||
        strtoul(port, NULL, 10) > UINT16_MAX || (!bracketed && memchr(address, ':', host_len)) || address[0] == '*')
        return error_set(err, ALDER_INVALID, "'%s' is not HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080", address);
    *out = (struct place){"127.0.0.1", (uint16_t)strtoul(port, NULL, 10)};
    if (host_len > 0)
        (void)snprintf(out->host, sizeof out->host, "%.*s", (int)host_len - 2 * bracketed, address + bracketed);
    return ALDER_OK;
}

static enum alder_status add_addresses_of(struct found_addresses *out, const char *host, struct alder_error *err)
{
    struct addrinfo *found;
    int code = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0)
        return error_set(err, ALDER_INVALID, "cannot look up '%s': %s", host, gai_strerror(code));
    for (const struct addrinfo *each = found; each && out->count < LISTENER_SOCKETS_MAX; each = each->ai_next) {
        struct sockaddr_storage address = {0};
        memcpy(&address, each->ai_addr, each->ai_addrlen);
        size_t same = 0;
        while (same < out->count && memcmp(&out->addresses[same], &address, sizeof address) != 0)
            same++;
        if (same == out->count)
            out->addresses[out->count++] = address;
    }
    freeaddrinfo(found);
    return ALDER_OK;
}

/* Clients take localhost for loopback in either family, whatever the hosts file says (RFC 6761). */
static enum alder_status look_up(struct found_addresses *out, const char *host, struct alder_error *err)
{
    if (strcasecmp(host, "localhost") != 0 && strcasecmp(host, "localhost.") != 0)
        return add_addresses_of(out, host, err);
    TRY(add_addresses_of(out, "127.0.0.1", err));
    return add_addresses_of(out, "::1", err);
}

static bool is_loopback(const struct sockaddr_storage *address)
{
    if (address->ss_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

static bool describe(char bound[GATEWAY_ADDRESS_SIZE], int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t len = sizeof address;
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE];
    char port[8];
    if (getsockname(fd, (struct sockaddr *)&address, &len) != 0 ||
        getnameinfo((struct sockaddr *)&address, len, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    (void)snprintf(bound, GATEWAY_ADDRESS_SIZE, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return true;
}

/* Gives an errno value. The first socket settles the port, if that was 0, and `bound`. */
static int add_socket(struct listener *listener, struct sockaddr_storage *address, uint16_t *port)
{
    struct listening *listening = &listener->sockets[listener->socket_count];
    ((struct sockaddr_in *)address)->sin_port = htons(*port); /* Both families keep it in the same place. */
    socklen_t len = address->ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    int fd = socket(address->ss_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    bool listens = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, (struct sockaddr *)address, len) == 0 && listen(fd, SOMAXCONN) == 0 &&
                   (listener->socket_count > 0 || describe(listener->bound, fd));
    int code = listens ? -uv_poll_init(listener->hub->loop, &listening->poll, fd) : errno;
    if (code != 0) {
        if (fd >= 0)
            close(fd);
        return code;
    }
    listening->listener = listener;
    listening->fd = fd;
    listener->socket_count++;
    *port = (uint16_t)strtoul(strrchr(listener->bound, ':') + 1, NULL, 10);
    return 0;
}

/* Input that is left unread would turn the close into a reset, which can overtake the refusal. */
static void turn_away(struct listener *listener, int fd, const char *why)
{
    char unread[16 << 10];
    send(fd, listener->refusal.data, listener->refusal.len, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    recv(fd, unread, sizeof unread, 0);
    close(fd);
    listener->hub->metrics[METRIC_REFUSALS]++;
    hub_log_refusal(listener->hub, why);
}

static void take_spare(struct listener *listener)
{
    listener->spare_fd = fcntl(listener->sockets[0].fd, F_DUPFD_CLOEXEC, 0);
}

static void turn_away_waiting(const struct listening *listening, const char *why)
{
    struct listener *listener = listening->listener;
    if (listener->spare_fd >= 0)
        close(listener->spare_fd);
    for (int i = 0, fd; i < ACCEPTS_A_TURN_MAX && (fd = accept4(listening->fd, NULL, NULL, SOCKET_FLAGS)) >= 0; i++)
        turn_away(listener, fd, why);
    take_spare(listener);
}

/* Fails if a client may be waiting, and there is no room for it. */
static enum alder_status accept_waiting(const struct listening *listening, struct alder_error *err)
{
    struct listener *listener = listening->listener;
    struct hub *hub = listener->hub;
    for (int i = 0; i < ACCEPTS_A_TURN_MAX; i++) {
        if (hub->metrics[METRIC_CONNECTIONS] >= hub->options.limits.connections + hub->surplus_max)
            return i > 0 ? ALDER_OK : hub_refuse_connection(hub, err);
        TRY(hub_check_memory(hub, err));
        struct sockaddr_storage peer;
        socklen_t len = sizeof peer;
        int fd = accept4(listening->fd, (struct sockaddr *)&peer, &len, SOCKET_FLAGS);
        if (fd < 0)
            return i > 0 || errno == EAGAIN || errno == ECONNABORTED ? ALDER_OK
                                                                     : error_system(err, errno, "cannot accept");
        listener->full_since_ms = 0;
        if (!listener->accepted(listener, fd, (struct sockaddr *)&peer, len))
            turn_away(listener, fd, "out of memory or descriptors");
    }
    return ALDER_OK;
}

static void watch(uv_timer_t *pause);

/* A shortage often passes at once, so clients wait a moment in the backlog before they are turned away. */
static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    const struct listening *listening = CONTAINER_OF(poll, struct listening, poll);
    struct listener *listener = listening->listener;
    uint64_t now_ms = uv_now(listener->hub->loop);
    struct alder_error shortage;
    if (listener->hub->stopping) {
        uv_poll_stop(poll);
    } else if (accept_waiting(listening, &shortage) != ALDER_OK) {
        if (listener->full_since_ms == 0)
            listener->full_since_ms = now_ms;
        if (now_ms - listener->full_since_ms >= PATIENCE_MS)
            turn_away_waiting(listening, shortage.message);
        uv_poll_stop(poll);
        uv_timer_start(&listener->pause, watch, PAUSE_MS, 0);
    }
}

static void watch(uv_timer_t *pause)
{
    struct listener *listener = CONTAINER_OF(pause, struct listener, pause);
    for (size_t i = 0; i < listener->socket_count; i++)
        uv_poll_start(&listener->sockets[i].poll, UV_READABLE, on_readable);
}

enum alder_status listener_open(struct listener *listener, struct hub *hub, const char *address,
                                struct alder_error *err)
{
    struct place place = {0};
    struct found_addresses found = {0};
    TRY(parse_place(&place, address, err));
    TRY(look_up(&found, place.host, err));
    for (size_t i = 0; i < found.count; i++)
        if (!hub->admission.tokens.required && !is_loopback(&found.addresses[i]))
            return error_set(err, ALDER_INVALID,
                             "%s is not a loopback address, and without tokens anyone who reaches it could publish as "
                             "you; run 'alder token create' first",
                             address);
    /* An address that this machine lacks, such as ::1 without IPv6, is passed over. One whose port is taken is not, or
     * clients would reach one of two servers by chance. */
    listener->hub = hub;
    listener->spare_fd = -1;
    uv_timer_init(hub->loop, &listener->pause);
    bool any_port = place.port == 0, taken = false;
    int code = 0;
    for (size_t i = 0; i < found.count && !taken; i++) {
        code = add_socket(listener, &found.addresses[i], &place.port);
        taken = code == EADDRINUSE && !any_port;
    }
    if (taken || listener->socket_count == 0)
        return error_system(err, code, "cannot listen on %s", address);
    take_spare(listener);
    watch(&listener->pause);
    return ALDER_OK;
}

void listener_close(struct listener *listener)
{
    if (!listener->hub)
        return;
    uv_close((uv_handle_t *)&listener->pause, NULL);
    if (listener->spare_fd >= 0)
        close(listener->spare_fd);
    while (listener->socket_count > 0) {
        struct listening *listening = &listener->sockets[--listener->socket_count];
        uv_close((uv_handle_t *)&listening->poll, NULL);
        close(listening->fd);
    }
}
