#include "net/carrier.h"

#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/moment.h"
#include "platform/socket.h"

/* Unsent bulk in the kernel would hold up control just as it would here. */
enum { KERNEL_UNSENT_MAX = 128 << 10 };

struct write {
    uv_write_t request;
    uint8_t bytes[];
};

static void on_turn(uv_idle_t *turn);
static void update_reading(struct carrier *carrier);
static void take_input(struct carrier *carrier, uint8_t *bytes, size_t len);

static uint64_t now_of(const struct carrier_pool *pool)
{
    return uv_now(pool->turn.loop);
}

static void make_due(struct carrier *carrier)
{
    if (carrier->due)
        return;
    carrier->due = true;
    TAILQ_INSERT_TAIL(&carrier->pool->due, carrier, in_due);
    uv_idle_start(&carrier->pool->turn, on_turn);
}

/* Returns how much the socket took, or a libuv error. */
static int write_now(struct carrier *carrier, size_t len)
{
    uv_buf_t piece = uv_buf_init((char *)carrier->pool->write_space, (unsigned)len);
    int written = uv_try_write((uv_stream_t *)&carrier->socket, &piece, 1);
    carrier->pool->bytes_sent += len;
    pace_note_sent(&carrier->pace, len, now_of(carrier->pool));
    return written == UV_EAGAIN ? 0 : written;
}

static size_t next_frames(struct carrier *carrier)
{
    if (carrier->writing || (carrier->stage != CARRIER_SHAKING && carrier->stage != CARRIER_UP))
        return 0;
    return tunnel_write(&carrier->tunnel, carrier->pool->write_space, sizeof carrier->pool->write_space);
}

static void leave_stage(struct carrier *carrier)
{
    struct carrier_pool *pool = carrier->pool;
    TAILQ_REMOVE(carrier->stage == CARRIER_UP ? &pool->up : &pool->opening, carrier, in_stage);
    pool->half_open_count -= !carrier->dialled && carrier->stage != CARRIER_UP;
}

static void on_closed(uv_handle_t *socket)
{
    struct carrier *carrier = socket->data;
    tunnel_free(&carrier->tunnel);
    free(carrier);
}

void carrier_close(struct carrier *carrier)
{
    if (!carrier || carrier->stage == CARRIER_CLOSED)
        return;
    struct carrier_pool *pool = carrier->pool;
    for (size_t len; (len = next_frames(carrier)) > 0 && write_now(carrier, len) == (int)len;)
        continue;
    leave_stage(carrier);
    if (carrier->due)
        TAILQ_REMOVE(&pool->due, carrier, in_due);
    if (carrier->waiting)
        TAILQ_REMOVE(&pool->waiting, carrier, in_waiting);
    pool->accepted_count -= !carrier->dialled;
    pool->partial_bytes -= carrier->partial_bytes;
    pool->backlog_bytes -= carrier->backlog_bytes;
    carrier->stage = CARRIER_CLOSED;
    uv_close((uv_handle_t *)&carrier->socket, on_closed);
}

void carrier_fail(struct carrier *carrier, enum alder_status status, const char *cause)
{
    if (carrier->stage == CARRIER_CLOSED)
        return;
    carrier_close(carrier);
    carrier->handler->down(carrier, status, cause);
}

/* A peer that closes with input unread resets the connection, and a write can notice that first. Its last messages are
 * still in the socket. */
static void fail_writing(struct carrier *carrier, int code)
{
    struct carrier_pool *pool = carrier->pool;
    uv_os_fd_t fd;
    bool was_reset =
        (code == UV_ECONNRESET || code == UV_EPIPE) && uv_fileno((uv_handle_t *)&carrier->socket, &fd) == 0;
    for (ssize_t len; was_reset && carrier->stage == CARRIER_UP && !pool->paused &&
                      (len = recv(fd, pool->read_space, sizeof pool->read_space, MSG_DONTWAIT)) > 0;)
        take_input(carrier, pool->read_space, (size_t)len);
    carrier_fail(carrier, ALDER_IO, uv_strerror(code));
}

static void on_written(uv_write_t *request, int result)
{
    struct carrier *carrier = request->handle->data;
    free(request);
    carrier->writing = false;
    if (result < 0)
        fail_writing(carrier, result);
    else if (carrier->stage != CARRIER_CLOSED)
        make_due(carrier);
}

static int write_later(struct carrier *carrier, const uint8_t *bytes, size_t len)
{
    struct write *write = malloc(sizeof *write + len);
    if (!write)
        return UV_ENOMEM;
    memcpy(write->bytes, bytes, len);
    uv_buf_t piece = uv_buf_init((char *)write->bytes, (unsigned)len);
    int result = uv_write(&write->request, (uv_stream_t *)&carrier->socket, &piece, 1, on_written);
    if (result < 0)
        free(write);
    return result;
}

static void count_backlog(struct carrier *carrier)
{
    struct carrier_pool *pool = carrier->pool;
    if (carrier->stage != CARRIER_UP)
        return;
    pool->backlog_bytes -= carrier->backlog_bytes;
    carrier->backlog_bytes = tunnel_backlog_bytes(&carrier->tunnel);
    pool->backlog_bytes += carrier->backlog_bytes;
    if (pool->backlog_bytes > pool->backlog_bytes_max) /* A sender cannot be told now that a link has ended. */
        uv_idle_start(&pool->turn, on_turn);
}

static void shed_backlog(struct carrier_pool *pool)
{
    while (pool->backlog_bytes > pool->backlog_bytes_max) {
        struct carrier *worst = TAILQ_FIRST(&pool->up);
        for (struct carrier *each = worst; each; each = TAILQ_NEXT(each, in_stage))
            if (each->backlog_bytes > worst->backlog_bytes)
                worst = each;
        carrier_fail(worst, ALDER_LIMIT, "it does not read, and what waits for it takes memory that other links need");
    }
}

static void flush(struct carrier *carrier)
{
    for (size_t len; (len = next_frames(carrier)) > 0;) {
        int result = write_now(carrier, len);
        carrier->writing = result != (int)len;
        if (carrier->writing && result >= 0)
            result = write_later(carrier, carrier->pool->write_space + result, len - (size_t)result);
        if (result < 0)
            fail_writing(carrier, result);
    }
    count_backlog(carrier);
    for (enum net_lane lane = 0; lane < NET_LANE_COUNT && carrier->stage == CARRIER_UP; lane++) {
        if (carrier->owes_drained[lane] && tunnel_has_room(&carrier->tunnel, lane)) {
            carrier->owes_drained[lane] = false;
            carrier->handler->drained(carrier, lane);
        }
    }
}

enum alder_status carrier_send(struct carrier *carrier, enum net_lane lane, const struct slice *parts,
                               size_t part_count, struct alder_error *err)
{
    TRY(tunnel_send(&carrier->tunnel, lane, parts, part_count, err));
    carrier->owes_drained[lane] |= !tunnel_has_room(&carrier->tunnel, lane);
    count_backlog(carrier);
    if (!carrier->writing)
        make_due(carrier);
    return ALDER_OK;
}

static bool on_up(void *context)
{
    struct carrier *carrier = context;
    leave_stage(carrier);
    carrier->stage = CARRIER_UP;
    TAILQ_INSERT_TAIL(&carrier->pool->up, carrier, in_stage);
    update_reading(carrier);
    carrier->handler->up(carrier);
    return carrier->stage == CARRIER_UP;
}

static bool on_message(void *context, enum net_lane lane, struct slice message)
{
    struct carrier *carrier = context;
    if (lane == NET_LANE_BULK)
        carrier->partial_since_ms = now_of(carrier->pool);
    carrier->pace.wasteful |= carrier->handler->message(carrier, message);
    return carrier->stage == CARRIER_UP;
}

/* The carrier that has held the most for the longest. An honest peer finishes its messages, so is seldom that one. */
static struct carrier *worst_hoarder(struct carrier_pool *pool)
{
    struct carrier *worst = NULL;
    uint64_t worst_cost = 0;
    for (struct carrier *each = TAILQ_FIRST(&pool->up); each; each = TAILQ_NEXT(each, in_stage)) {
        uint64_t cost = each->partial_bytes * (now_of(pool) - each->partial_since_ms + 1);
        if (cost > worst_cost) {
            worst = each;
            worst_cost = cost;
        }
    }
    return worst;
}

static void count_partial(struct carrier *carrier)
{
    struct carrier_pool *pool = carrier->pool;
    if (carrier->partial_bytes == 0)
        carrier->partial_since_ms = now_of(pool);
    pool->partial_bytes -= carrier->partial_bytes;
    carrier->partial_bytes = tunnel_partial_bytes(&carrier->tunnel);
    pool->partial_bytes += carrier->partial_bytes;
    while (pool->partial_bytes > pool->partial_bytes_max)
        carrier_fail(worst_hoarder(pool), ALDER_LIMIT, "its unfinished message takes memory that other links need");
}

/* The carrier has used up its slice of time. */
static void give_way(struct carrier *carrier)
{
    struct carrier_pool *pool = carrier->pool;
    uv_update_time(pool->turn.loop);
    uint64_t most_carried = 0;
    for (struct carrier *other = TAILQ_FIRST(&pool->up); other; other = TAILQ_NEXT(other, in_stage))
        if (other != carrier)
            most_carried = max_u64(most_carried, pace_carried(&other->pace, now_of(pool)));
    pace_give_way(&carrier->pace, most_carried, now_of(pool));
    carrier->waiting = true;
    TAILQ_INSERT_TAIL(&pool->waiting, carrier, in_waiting);
    update_reading(carrier);
    uv_idle_start(&pool->turn, on_turn);
}

/* Not the wall clock, by which a carrier would pay for what other programs do. */
static uint64_t thread_time_us(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static void take_input(struct carrier *carrier, uint8_t *bytes, size_t len)
{
    uint64_t began_us = thread_time_us();
    carrier->pool->bytes_received += len;
    if (carrier->stage == CARRIER_SHAKING) {
        make_due(carrier);
        if (carrier->handler->answered)
            carrier->handler->answered(carrier);
    }
    struct alder_error err;
    struct tunnel_sink sink = {carrier, on_up, on_message};
    enum alder_status status = tunnel_read(&carrier->tunnel, bytes, len, &sink, &err);
    if (status != ALDER_OK && status != ALDER_END)
        carrier_fail(carrier, status, err.message);
    if (carrier->stage == CARRIER_UP)
        count_partial(carrier);
    /* A carrier that waits is still read to its end after a reset. */
    if (carrier->stage == CARRIER_UP && !carrier->waiting &&
        pace_note_read(&carrier->pace, len, thread_time_us() - began_us, now_of(carrier->pool)))
        give_way(carrier);
}

static void on_read(uv_stream_t *socket, ssize_t len, const uv_buf_t *space)
{
    struct carrier *carrier = socket->data;
    if (len > 0)
        take_input(carrier, (uint8_t *)space->base, (size_t)len);
    else if (len == UV_EOF && carrier->stage == CARRIER_UP)
        carrier_fail(carrier, ALDER_END, "the peer closed the link");
    else if (len < 0)
        carrier_fail(carrier, ALDER_IO,
                     len == UV_EOF ? "the peer hung up during the handshake" : uv_strerror((int)len));
}

static void on_need_space(uv_handle_t *socket, size_t suggested, uv_buf_t *space)
{
    (void)suggested;
    struct carrier_pool *pool = ((struct carrier *)socket->data)->pool;
    *space = uv_buf_init((char *)pool->read_space, sizeof pool->read_space);
}

static void update_reading(struct carrier *carrier)
{
    if (carrier->stage != CARRIER_UP || !(carrier->waiting || carrier->pool->paused))
        uv_read_start((uv_stream_t *)&carrier->socket, on_need_space, on_read);
    else
        uv_read_stop((uv_stream_t *)&carrier->socket);
}

void carrier_start(struct carrier *carrier)
{
    const struct carrier_pool *pool = carrier->pool;
    uv_os_fd_t fd;
    uv_tcp_nodelay(&carrier->socket, 1);
    if (uv_fileno((uv_handle_t *)&carrier->socket, &fd) == 0)
        socket_limit_unsent(fd, KERNEL_UNSENT_MAX);

    struct alder_error err;
    uint8_t ephemeral[NET_KEY_SIZE];
    randombytes_buf(ephemeral, sizeof ephemeral);
    enum alder_status status =
        tunnel_start(&carrier->tunnel, carrier->dialled, &pool->node_key, ephemeral, pool->network_key, &err);
    sodium_memzero(ephemeral, sizeof ephemeral);
    if (status != ALDER_OK) {
        carrier_fail(carrier, status, err.message);
        return;
    }
    carrier->connected = true;
    carrier->stage = CARRIER_SHAKING;
    update_reading(carrier);
    make_due(carrier);
}

struct carrier *carrier_new(struct carrier_pool *pool, bool dialled, const struct carrier_handler *handler, void *owner)
{
    struct carrier *carrier = malloc(sizeof *carrier);
    if (!carrier)
        return NULL;
    *carrier = (struct carrier){.pool = pool, .handler = handler, .owner = owner, .dialled = dialled};
    uv_tcp_init(pool->turn.loop, &carrier->socket);
    carrier->socket.data = carrier;
    carrier->deadline_ms = now_of(pool) + pool->handshake_ms;
    uv_idle_start(&pool->turn, on_turn); /* The turn sets the alarm. */
    TAILQ_INSERT_TAIL(&pool->opening, carrier, in_stage);
    pool->accepted_count += !dialled;
    pool->half_open_count += !dialled;
    return carrier;
}

/* libuv writes without MSG_NOSIGNAL, and a library must not change what the process does with a signal. */
static void block_sigpipe(struct carrier_pool *pool)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pool->sigpipe_blocked = true;
}

void carrier_pool_flush(struct carrier_pool *pool)
{
    if (!pool->sigpipe_blocked)
        block_sigpipe(pool);
    /* A carrier that a callback makes due again waits for the next turn, so that reading gets its share. */
    struct carrier *each;
    size_t count = 0;
    for (each = TAILQ_FIRST(&pool->due); each; each = TAILQ_NEXT(each, in_due))
        count++;
    for (; count > 0 && (each = TAILQ_FIRST(&pool->due)); count--) {
        TAILQ_REMOVE(&pool->due, each, in_due);
        each->due = false;
        flush(each);
    }
}

/* Gives when the carriers that still wait need another turn: 0 for at once. */
static uint64_t resume_waiting(struct carrier_pool *pool)
{
    uint64_t due_ms = MOMENT_NEVER;
    for (struct carrier *each = TAILQ_FIRST(&pool->waiting), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_waiting);
        if (pace_pass_turn(&each->pace, now_of(pool))) {
            due_ms = 0;
        } else if (each->pace.rest_until_ms > now_of(pool)) {
            due_ms = min_u64(due_ms, each->pace.rest_until_ms);
        } else {
            TAILQ_REMOVE(&pool->waiting, each, in_waiting);
            each->waiting = false;
            update_reading(each);
        }
    }
    return due_ms;
}

static void on_alarm(uv_timer_t *alarm)
{
    uv_idle_start(&((struct carrier_pool *)alarm->data)->turn, on_turn);
}

static void on_turn(uv_idle_t *turn)
{
    struct carrier_pool *pool = turn->data;
    carrier_pool_flush(pool);
    shed_backlog(pool);
    struct carrier *oldest;
    while ((oldest = TAILQ_FIRST(&pool->opening)) && oldest->deadline_ms <= now_of(pool))
        carrier_fail(oldest, ALDER_TIMEOUT, oldest->connected ? "the handshake timed out" : "no answer");
    uint64_t due_ms = min_u64(resume_waiting(pool), oldest ? oldest->deadline_ms : MOMENT_NEVER);
    if (due_ms == 0 || !TAILQ_EMPTY(&pool->due))
        return;
    uv_idle_stop(turn);
    if (due_ms != MOMENT_NEVER)
        uv_timer_start(&pool->alarm, on_alarm, due_ms - now_of(pool), 0);
}

void carrier_pool_pause(struct carrier_pool *pool, bool paused)
{
    if (pool->paused == paused)
        return;
    pool->paused = paused;
    for (struct carrier *each = TAILQ_FIRST(&pool->up); each; each = TAILQ_NEXT(each, in_stage))
        update_reading(each);
}

static struct carrier *find_at(struct carrier_list *list, const struct address *own)
{
    for (struct carrier *each = TAILQ_FIRST(list); each; each = TAILQ_NEXT(each, in_stage)) {
        struct sockaddr_storage local;
        if (uv_tcp_getsockname(&each->socket, (struct sockaddr *)&local, &(int){sizeof local}) != 0)
            continue;
        struct address address = address_from_socket((struct sockaddr *)&local);
        if (memcmp(address.ip, own->ip, ADDRESS_IP_SIZE) == 0)
            return each;
    }
    return NULL;
}

/* Each search starts afresh, since a handler can close any carrier. */
void carrier_pool_lose_address(struct carrier_pool *pool, const struct address *gone)
{
    for (struct carrier *each; (each = find_at(&pool->up, gone)) || (each = find_at(&pool->opening, gone));)
        carrier_fail(each, ALDER_IO, "this machine has left the network that led there");
}

struct carrier_pool *carrier_pool_new(uv_loop_t *loop)
{
    struct carrier_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    TAILQ_INIT(&pool->opening);
    TAILQ_INIT(&pool->up);
    TAILQ_INIT(&pool->due);
    TAILQ_INIT(&pool->waiting);
    uv_idle_init(loop, &pool->turn);
    uv_timer_init(loop, &pool->alarm);
    pool->turn.data = pool->alarm.data = pool;
    pool->handles_open = 2;
    return pool;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct carrier_pool *pool = handle->data;
    if (--pool->handles_open > 0)
        return;
    sodium_memzero(&pool->node_key, sizeof pool->node_key);
    sodium_memzero(pool->network_key, sizeof pool->network_key);
    free(pool);
}

void carrier_pool_close(struct carrier_pool *pool)
{
    for (struct carrier *each; (each = TAILQ_FIRST(&pool->opening)) || (each = TAILQ_FIRST(&pool->up));)
        carrier_close(each);
    uv_close((uv_handle_t *)&pool->turn, on_handle_closed);
    uv_close((uv_handle_t *)&pool->alarm, on_handle_closed);
}
