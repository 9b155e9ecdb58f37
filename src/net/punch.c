#include "net/punch.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "platform/socket.h"
#include "platform/uninherited.h"

enum { LISTEN_BACKLOG = 16, STRANGERS_MAX = 16, CARRIERS_MAX = 8 };

/* A connection whose other end has yet to send its token. */
struct knock {
    uv_poll_t poll; /* First, so that freeing the handle frees the knock. */
    int fd;
    struct punch_port *port;
    struct punch *punch; /* That dialled it. NULL for a stranger: a caller, who could be anyone. */
    struct address address;
    uint8_t token[PUNCH_TOKEN_SIZE];
    size_t token_len;
    TAILQ_ENTRY(knock) in_port;
};

/* A listening port, for as long as it has attempts. */
struct punch_port {
    uv_poll_t poll; /* First, as above. */
    int fd;
    uint16_t number;
    LIST_HEAD(, punch) punches;
    TAILQ_HEAD(, knock) knocks; /* Oldest first. */
    size_t stranger_count;
    LIST_ENTRY(punch_port) in_ports;
};

struct punch {
    struct punch_port *port;
    struct carrier_pool *pool;
    struct punch_terms terms;
    dial_done *done;
    void *context;
    struct carrier *carriers[CARRIERS_MAX]; /* In the handshake; NULL once one has failed. */
    size_t carrier_count;
    LIST_ENTRY(punch) in_port;
};

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/* Gives its descriptor, which is now the caller's. */
static int end_knock(struct knock *knock)
{
    TAILQ_REMOVE(&knock->port->knocks, knock, in_port);
    knock->port->stranger_count -= !knock->punch;
    uv_close((uv_handle_t *)&knock->poll, free_handle);
    return knock->fd;
}

void punch_cancel(struct punch *punch)
{
    if (!punch)
        return;
    struct punch_port *port = punch->port;
    LIST_REMOVE(punch, in_port);
    bool was_last = LIST_EMPTY(&port->punches);
    for (struct knock *each = TAILQ_FIRST(&port->knocks), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_port);
        if (was_last || each->punch == punch)
            close(end_knock(each));
    }
    if (was_last) {
        LIST_REMOVE(port, in_ports);
        uv_close((uv_handle_t *)&port->poll, free_handle);
        close(port->fd);
    }
    for (size_t i = 0; i < punch->carrier_count; i++)
        carrier_close(punch->carriers[i]);
    free(punch);
}

/* The handshake. */

/* Returns the attempt that the carrier was in. */
static struct punch *leave_punch(const struct carrier *carrier)
{
    struct punch *punch = carrier->owner;
    for (size_t i = 0; i < punch->carrier_count; i++)
        if (punch->carriers[i] == carrier)
            punch->carriers[i] = NULL;
    return punch;
}

static void finish(struct punch *punch, struct carrier *carrier, const struct alder_error *cause)
{
    dial_done *done = punch->done;
    void *context = punch->context;
    punch_cancel(punch);
    done(context, carrier, cause);
}

static void on_up(struct carrier *carrier)
{
    finish(leave_punch(carrier), carrier, NULL);
}

static void on_down(struct carrier *carrier, enum alder_status status, const char *cause)
{
    struct punch *punch = leave_punch(carrier);
    if (!punch->terms.initiator)
        return;
    struct alder_error err;
    char text[ADDRESS_TEXT_SIZE];
    error_set(&err, status, "%s: %s", address_to_text(text, &carrier->address), cause);
    finish(punch, NULL, &err);
}

/* The initiator shakes hands on its first connection alone, and the responder waits on all. So both keep the same. */
static void shake_hands(struct punch *punch, int fd, const struct address *address)
{
    static const struct carrier_handler shaking = {.up = on_up, .down = on_down};
    bool has_room = punch->carrier_count < (punch->terms.initiator ? 1 : CARRIERS_MAX);
    struct carrier *carrier = has_room ? carrier_new(punch->pool, punch->terms.initiator, &shaking, punch) : NULL;
    if (!carrier || uv_tcp_open(&carrier->socket, fd) != 0) {
        carrier_close(carrier);
        close(fd);
        return;
    }
    carrier->address = *address;
    punch->carriers[punch->carrier_count++] = carrier;
    carrier_start(carrier);
}

/* The tokens. */

static bool send_token(const struct punch *punch, int fd)
{
    return send(fd, punch->terms.own_token, PUNCH_TOKEN_SIZE, MSG_NOSIGNAL) == PUNCH_TOKEN_SIZE;
}

static struct punch *find_awaiting(const struct knock *knock)
{
    for (struct punch *each = LIST_FIRST(&knock->port->punches); each; each = LIST_NEXT(each, in_port))
        if ((!knock->punch || knock->punch == each) &&
            sodium_memcmp(each->terms.others_token, knock->token, PUNCH_TOKEN_SIZE) == 0)
            return each;
    return NULL;
}

static void on_token(uv_poll_t *poll, int result, int events)
{
    (void)events;
    struct knock *knock = poll->data;
    ssize_t len = recv(knock->fd, knock->token + knock->token_len, PUNCH_TOKEN_SIZE - knock->token_len, 0);
    if (len < 0 && errno == EAGAIN && result == 0)
        return;
    if (len > 0 && (knock->token_len += (size_t)len) < PUNCH_TOKEN_SIZE && result == 0)
        return;
    struct punch *punch = knock->token_len == PUNCH_TOKEN_SIZE ? find_awaiting(knock) : NULL;
    int fd = end_knock(knock); /* Its memory lasts for this turn. */
    if (punch && (knock->punch || send_token(punch, fd)))
        shake_hands(punch, fd, &knock->address);
    else
        close(fd);
}

static void on_connected(uv_poll_t *poll, int result, int events)
{
    (void)events;
    struct knock *knock = poll->data;
    if (result < 0 || !send_token(knock->punch, knock->fd))
        close(end_knock(knock));
    else
        uv_poll_start(poll, UV_READABLE, on_token);
}

/* Takes the descriptor. */
static void add_knock(struct punch_port *port, struct punch *punch, int fd, const struct address *address)
{
    struct knock *knock = malloc(sizeof *knock);
    if (knock)
        *knock = (struct knock){.fd = fd, .port = port, .punch = punch, .address = *address};
    if (!knock || uv_poll_init(port->poll.loop, &knock->poll, fd) != 0) {
        free(knock);
        close(fd);
        return;
    }
    knock->poll.data = knock;
    TAILQ_INSERT_TAIL(&port->knocks, knock, in_port);
    port->stranger_count += !punch;
    uv_poll_start(&knock->poll, punch ? UV_WRITABLE : UV_READABLE, punch ? on_connected : on_token);
}

/* The sockets. */

static void on_caller(uv_poll_t *poll, int result, int events)
{
    (void)result;
    (void)events;
    struct punch_port *port = poll->data;
    struct sockaddr_storage remote;
    int fd = socket_accept(port->fd, &remote);
    if (fd < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED) /* Out of descriptors, it would stay readable. */
            uv_poll_stop(poll);
        return;
    }
    if (port->stranger_count == STRANGERS_MAX) {
        struct knock *oldest = TAILQ_FIRST(&port->knocks);
        while (oldest->punch)
            oldest = TAILQ_NEXT(oldest, in_port);
        close(end_knock(oldest));
    }
    struct address address = address_from_socket((struct sockaddr *)&remote);
    add_knock(port, NULL, fd, &address);
}

static int bind_to_port(int fd, int family, uint16_t number)
{
    struct address any =
        family == AF_INET ? address_from_ipv4((const uint8_t[4]){0}, number) : (struct address){{0}, number};
    struct sockaddr_storage local = address_to_socket(&any);
    return bind(fd, (struct sockaddr *)&local, sizeof local);
}

void punch_dial(struct punch *punch, const struct address *target)
{
    struct sockaddr_storage remote = address_to_socket(target);
    int fd = socket(remote.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return;
    if (socket_share_port(fd, SOCKET_SHARE_WITH_LISTENER) &&
        bind_to_port(fd, remote.ss_family, punch->port->number) == 0 &&
        (connect(fd, (struct sockaddr *)&remote, sizeof remote) == 0 || errno == EINPROGRESS))
        add_knock(punch->port, punch, fd, target);
    else
        close(fd);
}

static uint16_t local_port(int fd)
{
    struct sockaddr_storage local = {0};
    return getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}) == 0
               ? address_from_socket((struct sockaddr *)&local).port
               : 0;
}

/* It lets a listener share only after the bind, which therefore fails if the port has one already. */
static int listen_in(int family, uint16_t number)
{
    int fd = UNINHERITED(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (fd < 0)
        return -1;
    if ((family == AF_INET || setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) == 0) &&
        socket_share_port(fd, SOCKET_SHARE_WITH_CONNECTIONS) && bind_to_port(fd, family, number) == 0 &&
        socket_share_port(fd, SOCKET_SHARE_WITH_LISTENER) && listen(fd, LISTEN_BACKLOG) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* Finds the port, or else opens it. Number 0 opens a free one. */
static struct punch_port *get_port(struct punch_ports *ports, uv_loop_t *loop, uint16_t number)
{
    for (struct punch_port *each = LIST_FIRST(ports); each; each = LIST_NEXT(each, in_ports))
        if (each->number == number)
            return each;
    int fd = listen_in(AF_INET6, number);
    if (fd < 0 && errno == EAFNOSUPPORT)
        fd = listen_in(AF_INET, number);
    if (fd < 0)
        return NULL;
    struct punch_port *port = calloc(1, sizeof *port);
    if (!port || uv_poll_init(loop, &port->poll, fd) != 0) {
        free(port);
        close(fd);
        return NULL;
    }
    port->poll.data = port;
    port->fd = fd;
    port->number = local_port(fd);
    TAILQ_INIT(&port->knocks);
    LIST_INSERT_HEAD(ports, port, in_ports);
    uv_poll_start(&port->poll, UV_READABLE, on_caller);
    return port;
}

struct punch *punch_open(struct punch_ports *ports, struct carrier *via, const struct punch_terms *terms,
                         struct punch_place *place, dial_done *done, void *context)
{
    struct punch *punch = malloc(sizeof *punch);
    if (!punch)
        return NULL;
    uv_os_fd_t fd = -1;
    uv_fileno((uv_handle_t *)&via->socket, &fd);
    uint16_t mapped = socket_share_port(fd, SOCKET_SHARE_WITH_CONNECTIONS) ? local_port(fd) : 0;
    struct punch_port *port = get_port(ports, via->socket.loop, mapped);
    if (!port && !(port = get_port(ports, via->socket.loop, 0))) {
        free(punch);
        return NULL;
    }
    *punch = (struct punch){.port = port, .pool = via->pool, .terms = *terms, .done = done, .context = context};
    LIST_INSERT_HEAD(&port->punches, punch, in_port);
    *place = (struct punch_place){port->number, port->number == mapped};
    return punch;
}
