#include "gateway/http/daemons.h"

#include <stdlib.h>

enum {
    CONNECTIONS_MAX = 256,
    CONNECTION_MEMORY = 12 << 10, /* Bounds a request's headers, and is most of what a parked one costs. */
    IDLE_SECONDS = 75,
    LAST_RUNS = 4,
};

static void run(struct daemon *daemon);

static void on_timer(uv_timer_t *timer)
{
    run(timer->data);
}

static void on_idle(uv_idle_t *idle)
{
    run(idle->data);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run(poll->data);
}

void daemon_wake(struct daemon *daemon)
{
    if (!uv_is_closing((uv_handle_t *)&daemon->idle))
        uv_idle_start(&daemon->idle, on_idle);
}

static void run(struct daemon *daemon)
{
    uv_idle_stop(&daemon->idle);
    MHD_run(daemon->http);
    MHD_UNSIGNED_LONG_LONG delay_ms;
    if (MHD_get_timeout(daemon->http, &delay_ms) != MHD_YES)
        uv_timer_stop(&daemon->timer);
    else if (delay_ms > 0)
        uv_timer_start(&daemon->timer, on_timer, delay_ms, 0);
    else
        daemon_wake(daemon); /* A timer of 0 would run again before the loop looked at anything else. */
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    (void)connection;
    struct daemon *daemon = context;
    struct hub *hub = daemon->daemons->hub;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        daemon->connections++;
        if (++hub->metrics[METRIC_CONNECTIONS] > hub->options.limits.connections)
            *state = daemon;
    } else {
        daemon->connections--;
        hub->metrics[METRIC_CONNECTIONS]--;
    }
}

bool daemon_is_surplus(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context != NULL;
}

static struct daemon *start(struct daemons *daemons)
{
    const struct daemon_port *port = daemons->port;
    struct hub *hub = daemons->hub;
    struct daemon *daemon = calloc(1, sizeof *daemon);
    if (!daemon)
        return NULL;
    daemon->daemons = daemons;
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE;
    /* clang-format off */
    daemon->http = MHD_start_daemon(flags, 0, NULL, NULL, port->request, daemon,
                                    MHD_OPTION_URI_LOG_CALLBACK, port->target, daemon,
                                    MHD_OPTION_NOTIFY_COMPLETED, port->completed, daemon,
                                    MHD_OPTION_NOTIFY_CONNECTION, on_connection, daemon,
                                    MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
                                    MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                                    MHD_OPTION_END);
    /* clang-format on */
    if (!daemon->http || uv_poll_init(hub->loop, &daemon->poll,
                                      MHD_get_daemon_info(daemon->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) != 0) {
        if (daemon->http)
            MHD_stop_daemon(daemon->http);
        free(daemon);
        return NULL;
    }
    uv_timer_init(hub->loop, &daemon->timer);
    uv_idle_init(hub->loop, &daemon->idle);
    daemon->poll.data = daemon->timer.data = daemon->idle.data = daemon;
    uv_poll_start(&daemon->poll, UV_READABLE, on_readable);
    return daemon;
}

bool daemons_add(struct daemons *daemons, int fd, const struct sockaddr *peer, socklen_t peer_len)
{
    struct daemon *daemon = SLIST_FIRST(&daemons->all);
    while (daemon && daemon->connections >= CONNECTIONS_MAX)
        daemon = SLIST_NEXT(daemon, next);
    if (!daemon && (daemon = start(daemons)))
        SLIST_INSERT_HEAD(&daemons->all, daemon, next);
    if (!daemon)
        return false;
    if (MHD_add_connection(daemon->http, fd, peer, peer_len) == MHD_YES)
        daemon_wake(daemon);
    else /* libmicrohttpd has closed the socket. */
        hub_log_refusal(daemons->hub, "out of memory");
    return true;
}

static void on_closed(uv_handle_t *handle)
{
    struct daemon *daemon = handle->data;
    if (--daemon->open_handles == 0)
        free(daemon);
}

void daemons_close(struct daemons *daemons)
{
    for (struct daemon *daemon; (daemon = SLIST_FIRST(&daemons->all));) {
        SLIST_REMOVE_HEAD(&daemons->all, next);
        uv_handle_t *handles[] = {(uv_handle_t *)&daemon->poll, (uv_handle_t *)&daemon->timer,
                                  (uv_handle_t *)&daemon->idle};
        for (; daemon->open_handles < (int)(sizeof handles / sizeof handles[0]); daemon->open_handles++)
            uv_close(handles[daemon->open_handles], on_closed);
        for (int i = 0; i < LAST_RUNS; i++)
            MHD_run(daemon->http);
        MHD_stop_daemon(daemon->http);
    }
}
