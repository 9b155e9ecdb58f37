/* One link: moves bytes between its socket and its channel. */
#include "net/link.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "platform/socket.h"

/* Unsent bulk in the kernel would hold up control just as it would here. */
enum { KERNEL_UNSENT_MAX = 128 << 10 };

struct write {
    uv_write_t request;
    uint8_t bytes[];
};

struct link *link_new(struct net *net, bool dialled)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    link->net = net;
    link->peer.dialled = dialled;
    TAILQ_INSERT_TAIL(&net->all, link, in_all);
    net->accepted_count += !dialled;
    net->half_open_count += !dialled;
    return link;
}

void link_make_due(struct link *link)
{
    if (link->due)
        return;
    link->due = true;
    TAILQ_INSERT_TAIL(&link->net->due, link, in_due);
    net_request_turn(link->net);
}

static void end_opening(struct link *link)
{
    link->net->half_open_count -= !link->peer.dialled;
    net_set_deadline(link, false);
    dial_free(link->dial);
    link->dial = NULL;
}

void link_disconnect(struct link *link)
{
    net_socket_close(link->socket);
    link->socket = NULL;
    link->writing = false;
    link->stage = LINK_DIALLING;
    channel_free(&link->channel);
}

/* Returns how much the socket took, or a libuv error. */
static int write_now(struct link *link, size_t len)
{
    uv_buf_t piece = uv_buf_init((char *)link->net->write_space, (unsigned)len);
    int written = uv_try_write((uv_stream_t *)link->socket, &piece, 1);
    link->net->counters.bytes_sent += len;
    pace_note_sent(&link->pace, len, uv_now(link->net->loop));
    return written == UV_EAGAIN ? 0 : written;
}

static size_t next_frames(struct link *link)
{
    if (link->writing || (link->stage != LINK_SHAKING && link->stage != LINK_UP))
        return 0;
    return channel_write(&link->channel, link->net->write_space, sizeof link->net->write_space);
}

void link_close(struct link *link)
{
    struct net *net = link->net;
    if (link->stage == LINK_CLOSED)
        return;
    for (size_t len; (len = next_frames(link)) > 0 && write_now(link, len) == (int)len;)
        continue;
    if (link->stage != LINK_UP)
        end_opening(link);
    if (link->due)
        TAILQ_REMOVE(&net->due, link, in_due);
    if (link->waiting)
        TAILQ_REMOVE(&net->waiting, link, in_waiting);
    net->accepted_count -= !link->peer.dialled;
    net->partial_bytes -= link->partial_bytes;
    net_socket_close(link->socket);
    link->stage = LINK_CLOSED;
    TAILQ_REMOVE(&net->all, link, in_all);
    TAILQ_INSERT_TAIL(&net->closed, link, in_all);
    net_request_turn(net);
}

void link_give_up(struct link *link, enum alder_status status, const char *cause)
{
    const struct net_handler *handler = &link->net->options.handler;
    bool known = link->peer.dialled || link->stage == LINK_UP;
    char text[ADDRESS_TEXT_SIZE];
    struct alder_error err;
    error_set(&err, status, "%s: %s", link->dial ? dial_name(link->dial) : address_to_text(text, &link->peer.address),
              cause);
    link_close(link);
    if (known)
        handler->down(handler->context, link, &err);
    else if (handler->refused)
        handler->refused(handler->context, &err);
}

void link_fail(struct link *link, enum alder_status status, const char *cause)
{
    if (link->dial || link->races_for)
        dial_attempt_failed(link, status, cause);
    else
        link_give_up(link, status, cause);
}

static void on_written(uv_write_t *request, int result)
{
    struct link *link = request->handle->data;
    free(request);
    if (!link)
        return;
    link->writing = false;
    if (result < 0)
        link_fail(link, ALDER_IO, uv_strerror(result));
    else
        link_make_due(link);
}

static int write_later(struct link *link, const uint8_t *bytes, size_t len)
{
    struct write *write = malloc(sizeof *write + len);
    if (!write)
        return UV_ENOMEM;
    memcpy(write->bytes, bytes, len);
    uv_buf_t piece = uv_buf_init((char *)write->bytes, (unsigned)len);
    int result = uv_write(&write->request, (uv_stream_t *)link->socket, &piece, 1, on_written);
    if (result < 0)
        free(write);
    return result;
}

void link_flush(struct link *link)
{
    for (size_t len; (len = next_frames(link)) > 0;) {
        int result = write_now(link, len);
        link->writing = result != (int)len;
        if (link->writing && result >= 0)
            result = write_later(link, link->net->write_space + result, len - (size_t)result);
        if (result < 0) {
            link_fail(link, ALDER_IO, uv_strerror(result));
            return;
        }
    }
    const struct net_handler *handler = &link->net->options.handler;
    for (enum net_lane lane = 0; lane < NET_LANE_COUNT && link->stage == LINK_UP; lane++) {
        if (link->owes_drained[lane] && link_queued(link, lane) <= NET_QUEUE_LOW) {
            link->owes_drained[lane] = false;
            handler->drained(handler->context, link, lane);
        }
    }
}

static bool on_up(void *context)
{
    struct link *link = context;
    const struct net_handler *handler = &link->net->options.handler;
    end_opening(link);
    link->stage = LINK_UP;
    memcpy(link->peer.key, link->channel.remote_key, NET_KEY_SIZE);
    link_update_reading(link);
    handler->up(handler->context, link, &link->peer);
    return link->stage == LINK_UP;
}

static bool on_message(void *context, enum net_lane lane, struct slice message)
{
    struct link *link = context;
    const struct net_handler *handler = &link->net->options.handler;
    if (lane == NET_LANE_BULK)
        link->partial_since_ms = uv_now(link->net->loop);
    handler->message(handler->context, link, lane, message);
    return link->stage == LINK_UP;
}

/* The link that has held the most for the longest. An honest peer finishes its messages, so it is seldom that one. */
static struct link *worst_hoarder(struct net *net)
{
    struct link *link, *worst = NULL;
    uint64_t worst_cost = 0;
    for (link = TAILQ_FIRST(&net->all); link; link = TAILQ_NEXT(link, in_all)) {
        uint64_t cost = link->partial_bytes * (uv_now(net->loop) - link->partial_since_ms + 1);
        if (cost > worst_cost) {
            worst = link;
            worst_cost = cost;
        }
    }
    return worst;
}

static void count_partial(struct link *link)
{
    struct net *net = link->net;
    if (link->partial_bytes == 0)
        link->partial_since_ms = uv_now(net->loop);
    net->partial_bytes -= link->partial_bytes;
    link->partial_bytes = channel_partial_bytes(&link->channel);
    net->partial_bytes += link->partial_bytes;
    while (net->partial_bytes > net->options.partial_bytes_max)
        link_fail(worst_hoarder(net), ALDER_LIMIT, "its unfinished message takes memory that other links need");
}

/* Not the wall clock, by which a link would pay for what other programs do. */
static uint64_t thread_time_us(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static void take_input(struct link *link, uint8_t *bytes, size_t len)
{
    struct alder_error err;
    struct channel_sink sink = {link, on_up, on_message};
    link->net->counters.bytes_received += len;
    if (link->stage == LINK_SHAKING)
        link_make_due(link);
    enum alder_status status = channel_read(&link->channel, bytes, len, &sink, &err);
    if (status == ALDER_OK)
        count_partial(link);
    else if (status != ALDER_END)
        link_fail(link, status, err.message);
}

static void on_read(uv_stream_t *socket, ssize_t len, const uv_buf_t *space)
{
    struct link *link = socket->data;
    if (link->races_for && len > 0)
        link = dial_take_winner(link);
    if (len == UV_EOF && link->stage == LINK_UP) {
        link_fail(link, ALDER_END, "the peer closed the link");
    } else if (len < 0) {
        link_fail(link, ALDER_IO, len == UV_EOF ? "the peer hung up during the handshake" : uv_strerror((int)len));
    } else {
        uint64_t began_us = thread_time_us();
        take_input(link, (uint8_t *)space->base, (size_t)len);
        uint64_t spent_us = thread_time_us() - began_us;
        if (link->stage == LINK_UP && pace_note_read(&link->pace, (size_t)len, spent_us, uv_now(link->net->loop)))
            net_give_way(link);
    }
}

static void on_need_space(uv_handle_t *socket, size_t suggested, uv_buf_t *space)
{
    (void)suggested;
    struct net *net = ((struct link *)socket->data)->net;
    *space = uv_buf_init((char *)net->read_space, sizeof net->read_space);
}

void link_update_reading(struct link *link)
{
    if (link->stage != LINK_UP || !(link->waiting || link->net->paused))
        uv_read_start((uv_stream_t *)link->socket, on_need_space, on_read);
    else
        uv_read_stop((uv_stream_t *)link->socket);
}

void link_start(struct link *link)
{
    struct net *net = link->net;
    uv_os_fd_t fd;
    uv_tcp_nodelay(link->socket, 1);
    if (uv_fileno((uv_handle_t *)link->socket, &fd) == 0)
        socket_limit_unsent(fd, KERNEL_UNSENT_MAX);

    struct alder_error err;
    uint8_t ephemeral[NET_KEY_SIZE];
    randombytes_buf(ephemeral, sizeof ephemeral);
    enum alder_status status =
        channel_start(&link->channel, link->peer.dialled, &net->node_key, ephemeral, net->options.network_key, &err);
    sodium_memzero(ephemeral, sizeof ephemeral);
    if (status != ALDER_OK) {
        link_fail(link, status, err.message);
        return;
    }
    link->stage = LINK_SHAKING;
    link_update_reading(link);
    link_make_due(link);
}

void link_note_waste(struct link *link)
{
    link->pace.wasteful = true;
}

enum alder_status link_send(struct link *link, enum net_lane lane, const struct slice *parts, size_t part_count,
                            struct alder_error *err)
{
    if (link->stage != LINK_UP)
        return error_set(err, ALDER_IO, "the link is not up");
    TRY(channel_send(&link->channel, lane, parts, part_count, err));
    link->owes_drained[lane] |= link_queued(link, lane) > NET_QUEUE_LOW;
    if (!link->writing)
        link_make_due(link);
    return ALDER_OK;
}

size_t link_queued(const struct link *link, enum net_lane lane)
{
    return channel_queued(&link->channel, lane);
}
