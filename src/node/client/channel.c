#include "node/client/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "node/client/state.h"

enum { DRAIN_STEP_MS = 1000, RETRY_MS = 50 };

enum alder_status channel_open(struct channel *channel, struct alder_node *node, struct alder_error *err)
{
    *channel = (struct channel){.node = node, .stream.fd = -1, .timer_fd = -1, .poll_fd = epoll_create1(EPOLL_CLOEXEC)};
    if (channel->poll_fd < 0)
        return error_system(err, errno, "cannot open a channel to the node");
    pthread_mutex_lock(&node->mutex);
    enum alder_status status = bells_listen(&node->bells, &channel->bell, err);
    pthread_mutex_unlock(&node->mutex);
    TRY(status);
    if (epoll_ctl(channel->poll_fd, EPOLL_CTL_ADD, channel->bell->fd, &(struct epoll_event){.events = EPOLLIN}) != 0)
        return error_system(err, errno, "cannot open a channel to the node");
    return ALDER_OK;
}

static void disconnect(struct channel *channel)
{
    if (channel->stream.fd >= 0)
        epoll_ctl(channel->poll_fd, EPOLL_CTL_DEL, channel->stream.fd, NULL);
    stream_close(&channel->stream);
    channel->lent_from_stream = channel->polls_output = channel->asking = false;
}

void channel_close(struct channel *channel)
{
    if (!channel->node)
        return;
    disconnect(channel);
    byte_queue_free(&channel->deferred);
    if (channel->poll_fd >= 0)
        close(channel->poll_fd);
    if (channel->timer_fd >= 0)
        close(channel->timer_fd);
    pthread_mutex_lock(&channel->node->mutex);
    if (channel->bell)
        bell_leave(channel->bell);
    pthread_mutex_unlock(&channel->node->mutex);
}

enum alder_status channel_wake(struct channel *channel, int delay_ms, struct alder_error *err)
{
    if (channel->timer_fd < 0) {
        int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
        if (fd < 0 || epoll_ctl(channel->poll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) != 0) {
            enum alder_status status = error_system(err, errno, "cannot set a timer");
            if (fd >= 0)
                close(fd);
            return status;
        }
        channel->timer_fd = fd;
    }
    struct itimerspec delay = {.it_value = {delay_ms / 1000, delay_ms % 1000 * 1000000L + 1}};
    timerfd_settime(channel->timer_fd, 0, &delay, NULL);
    channel->timer_set = true;
    return ALDER_OK;
}

/* With no socket, only the timer can bring the handle's user back. */
static enum alder_status give_up(struct channel *channel, enum alder_status status, struct alder_error *err)
{
    disconnect(channel);
    if (status == ALDER_TIMEOUT)
        TRY(channel_wake(channel, RETRY_MS, err));
    return status;
}

enum alder_status channel_connect(struct channel *channel, uint64_t deadline_ms, struct alder_error *err)
{
    disconnect(channel);
    enum alder_status status =
        attachment_connect(channel->node, channel->reach, &channel->stream, &channel->origin, deadline_ms, err);
    if (status != ALDER_OK)
        return give_up(channel, status, err);
    if (epoll_ctl(channel->poll_fd, EPOLL_CTL_ADD, channel->stream.fd, &(struct epoll_event){.events = EPOLLIN}) != 0) {
        int code = errno;
        disconnect(channel);
        return error_system(err, code, "cannot open a channel to the node");
    }
    if (channel->restore)
        channel->restore(channel->context);
    return ALDER_OK;
}

static void poll_output(struct channel *channel, bool wanted)
{
    struct epoll_event event = {.events = wanted ? EPOLLIN | EPOLLOUT : EPOLLIN};
    if (wanted != channel->polls_output && epoll_ctl(channel->poll_fd, EPOLL_CTL_MOD, channel->stream.fd, &event) == 0)
        channel->polls_output = wanted;
}

static bool has_unread_frames(const struct channel *channel)
{
    const struct stream *stream = &channel->stream;
    return byte_queue_view(&channel->deferred).len > channel->lent_deferred ||
           (channel->lent_from_stream && byte_queue_view(&stream->in).len > stream->frame_size);
}

enum alder_status channel_flush(struct channel *channel, struct alder_error *err)
{
    enum alder_status status = stream_flush(&channel->stream, err);
    if (status != ALDER_OK)
        disconnect(channel);
    else if (channel->more_to_send || stream_unsent(&channel->stream) > 0)
        poll_output(channel, true);
    return status;
}

void channel_drain(struct channel *channel)
{
    struct pollfd room = {.fd = channel->stream.fd, .events = POLLOUT};
    while (stream_flush(&channel->stream, NULL) == ALDER_OK && stream_unsent(&channel->stream) > 0 &&
           poll(&room, 1, DRAIN_STEP_MS) == 1)
        continue;
}

static void take_back_lent(struct channel *channel)
{
    if (channel->lent_from_stream)
        stream_pop(&channel->stream);
    byte_queue_drop(&channel->deferred, channel->lent_deferred);
    channel->lent_from_stream = false;
    channel->lent_deferred = 0;
}

static bool is_down(const struct channel *channel)
{
    return channel->stream.fd < 0 || channel->stream.ended;
}

/* The next frame of the present connection, or ALDER_END. After any other failure the connection is down. */
static enum alder_status receive(struct channel *channel, struct control_message *out, struct alder_error *err)
{
    struct stream *stream = &channel->stream;
    if (channel->timer_set)
        timerfd_settime(channel->timer_fd, 0, &(struct itimerspec){0}, NULL);
    channel->timer_set = false;
    enum alder_status status;
    while ((status = stream_peek(stream, out, err)) == ALDER_END && !is_down(channel)) {
        TRY(channel_flush(channel, err));
        if ((status = stream_read(stream, err)) != ALDER_OK)
            break;
    }
    if (status == ALDER_OK && out->type == CONTROL_FAILED && !out->call)
        status = control_failure(out, err);
    if (status == ALDER_END)
        poll_output(channel, channel->more_to_send || stream_unsent(stream) > 0);
    else if (status != ALDER_OK)
        disconnect(channel);
    channel->lent_from_stream = status == ALDER_OK;
    return status;
}

enum alder_status channel_next(struct channel *channel, struct control_message *out, uint64_t deadline_ms,
                               struct alder_error *err)
{
    take_back_lent(channel);
    struct slice deferred = byte_queue_view(&channel->deferred);
    if (deferred.len > 0)
        return control_decode(out, &channel->lent_deferred, deferred, err);
    enum alder_status status;
    while ((status = receive(channel, out, err)) == ALDER_END && is_down(channel))
        if ((status = channel_connect(channel, deadline_ms, err)) != ALDER_OK)
            return status == ALDER_TIMEOUT ? ALDER_END : status;
    return status;
}

/* ALDER_END if the host went first. */
static enum alder_status await_answer(struct channel *channel, struct control_message *answer, uint64_t deadline_ms,
                                      struct alder_error *err)
{
    for (;;) {
        enum alder_status status = receive(channel, answer, err);
        if (status == ALDER_END && !is_down(channel)) {
            TRY(node_wait(channel->node, channel->poll_fd, deadline_ms, err));
            continue;
        }
        if (status != ALDER_OK || answer->call)
            return status;
        struct buffer *deferred = &channel->deferred.buffer;
        buffer_append(deferred, byte_queue_view(&channel->stream.in).data, channel->stream.frame_size);
        take_back_lent(channel);
        if (deferred->failed) {
            byte_queue_free(&channel->deferred);
            return error_no_memory(err);
        }
    }
}

/* Counts the hosts that are given the call. */
static enum alder_status call_until_answered(struct channel *channel, const struct control_message *call,
                                             struct control_message *answer, uint64_t deadline_ms, unsigned *hosts,
                                             struct alder_error *err)
{
    enum alder_status status = ALDER_END;
    while (status == ALDER_END) {
        if (is_down(channel))
            TRY(channel_connect(channel, deadline_ms, err));
        if (!channel->asking)
            stream_queue(&channel->stream, call);
        channel->asking = true;
        ++*hosts;
        status = await_answer(channel, answer, deadline_ms, err);
    }
    if (status == ALDER_TIMEOUT)
        error_set(err, status, "the node on %s has not answered in time", channel->node->folder.path);
    if (status == ALDER_TIMEOUT && channel->resumes_calls)
        return status;
    if (status != ALDER_OK) /* Or the answer would pass for that of the next call. */
        return give_up(channel, status, err);
    channel->asking = false;
    /* Frames that are off the socket cannot make poll_fd readable, but a socket with room does. */
    if (has_unread_frames(channel))
        poll_output(channel, true);
    return answer->type == CONTROL_FAILED ? control_failure(answer, err) : ALDER_OK;
}

static bool changes_the_store(enum control_type type)
{
    return type == CONTROL_JOIN || type == CONTROL_LEAVE || type == CONTROL_CREATE || type == CONTROL_UPDATE ||
           type == CONTROL_IMPORT || type == CONTROL_FORGET_PEER;
}

enum alder_status channel_call(struct channel *channel, struct control_message call, struct control_message *answer,
                               uint64_t deadline_ms, struct alder_error *err)
{
    take_back_lent(channel);
    call.call = true;
    bool writes = changes_the_store(call.type);
    /* A host that went before the call cannot have stored it. */
    if (writes && !channel->asking && poll(&(struct pollfd){.fd = channel->stream.fd, .events = POLLRDHUP}, 1, 0) == 1)
        disconnect(channel);
    unsigned hosts = 0;
    enum alder_status status = call_until_answered(channel, &call, answer, deadline_ms, &hosts, err);
    /* A host that gave no answer may have stored it, and that may be the very reason why the next one refuses. */
    unsigned answers = !is_down(channel) && !channel->asking;
    if (status == ALDER_OK || status == ALDER_UNKNOWN || !writes || hosts <= answers)
        return status;
    bool was_cut_short = status == ALDER_TIMEOUT || status == ALDER_INTERRUPTED;
    return error_wrap(err, was_cut_short ? status : ALDER_UNKNOWN, ERROR_UNKNOWN_OUTCOME);
}
