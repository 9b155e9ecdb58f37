#include "gateway/bridge/client.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "gateway/bridge/frame.h"

enum { READ_BYTES = 64 << 10, LINGER_MS = 5000, KEEPALIVE_SECONDS = 60 };

bool client_is_browser(const struct client *client)
{
    return client->wire.dialect != DIALECT_TCP;
}

void client_put(struct client *client, struct buffer *frame)
{
    if (frame->failed)
        client->wire.out.own.failed = true;
    else
        wire_put(&client->wire, (struct spliced){.before = buffer_view(frame)});
    buffer_free(frame);
    client_wake(client);
}

static void put_error(struct client *client, const char *message)
{
    struct buffer frame = {0};
    frame_put_error(&frame, client_is_browser(client), message);
    client_put(client, &frame);
}

void client_put_error(struct client *client, const struct alder_error *cause)
{
    put_error(client, cause->status == ALDER_REJECTED ? "access_denied" : cause->message);
}

void client_end(struct client *client, const char *why)
{
    if (client->ending)
        return;
    if (why)
        put_error(client, why);
    wire_put_end(&client->wire);
    client->ending = true;
    client->close_by_ms = uv_now(client->hub->loop) + LINGER_MS;
    client_wake(client);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct client *client = CONTAINER_OF(poll, struct client, poll);
    if (status < 0) /* libuv has stopped the watch. */
        client->polled_events = 0;
    if ((client->polled_events & UV_READABLE || status < 0) && events != UV_WRITABLE && !client->busy) {
        uint8_t bytes[READ_BYTES];
        ssize_t len = recv(client->socket.fd, bytes, sizeof bytes, MSG_DONTWAIT);
        if (len > 0)
            wire_feed(&client->wire, (struct slice){bytes, (size_t)len});
        else if (len == 0 || (errno != EAGAIN && errno != EINTR))
            client->hung_up = client->wire.input_ended = true;
    }
    client_wake(client);
}

static void tune(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
}

void client_wake(struct client *client)
{
    if (!uv_is_closing((uv_handle_t *)&client->turn))
        uv_idle_start(&client->turn, client->on_turn);
}

static void on_loaded(struct payload_waiter *waiter)
{
    client_wake(CONTAINER_OF(waiter, struct client, wire.out.waiter));
}

bool client_open(struct client *client, struct hub *hub, const struct client_socket *socket, uv_idle_cb on_turn)
{
    *client = (struct client){.hub = hub, .socket = *socket, .on_turn = on_turn};
    if (uv_poll_init(hub->loop, &client->poll, socket->fd) != 0)
        return false;
    wire_open(&client->wire, socket->dialect, (size_t)hub->options.limits.frame_bytes);
    client->wire.out.waiter.loaded = on_loaded;
    uv_idle_init(hub->loop, &client->turn);
    tune(socket->fd);
    client_wake(client);
    return true;
}

static size_t send_bytes(void *context, struct slice bytes)
{
    struct client *client = context;
    ssize_t len = send(client->socket.fd, bytes.data, bytes.len, MSG_NOSIGNAL | MSG_DONTWAIT);
    client->unwritable = len < 0 && errno != EAGAIN && errno != EINTR;
    return len > 0 ? (size_t)len : 0;
}

/* A client that no longer reads may still have sent frames, which must take effect. */
void client_send(struct client *client)
{
    struct output *out = &client->wire.out;
    enum alder_status status = client->unwritable ? ALDER_OK : output_send(out, send_bytes, client);
    if (status == ALDER_BUSY)
        output_await(out);
    else if (status != ALDER_OK)
        client->unwritable = client->hung_up = client->wire.input_ended = true;
    if (client->unwritable)
        output_free(out);
}

/* Closing with unread input would reset the connection, and the client might never see why it was ended. */
bool client_has_ended(struct client *client)
{
    bool all_sent = output_unsent(&client->wire.out) == 0;
    if (all_sent)
        shutdown(client->socket.fd, SHUT_WR);
    return !client->busy && ((client->hung_up && all_sent) || uv_now(client->hub->loop) >= client->close_by_ms);
}

void client_rest(struct client *client, bool takes_frames)
{
    const struct output *out = &client->wire.out;
    bool reads = !client->hung_up && !client->busy && (client->ending || takes_frames);
    int events = (reads ? UV_READABLE : 0) | (output_unsent(out) > 0 && !out->waiter.waits ? UV_WRITABLE : 0);
    if (events != client->polled_events)
        uv_poll_start(&client->poll, events, on_ready);
    client->polled_events = events;
    uv_idle_stop(&client->turn);
}
