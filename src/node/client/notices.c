#include "node/client/notices.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "node/client/result.h"
#include "node/client/state.h"
#include "platform/thread.h"

enum { RETRY_MS = 1000 };

enum alder_status notices_init(struct notices *notices, struct alder_error *err)
{
    *notices = (struct notices){.ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)};
    int code = errno;
    pthread_mutex_init(&notices->start_mutex, NULL);
    return notices->ready_fd >= 0 ? ALDER_OK : error_system(err, code, "cannot open the node");
}

void notices_free(struct notices *notices)
{
    if (notices->started) {
        pthread_join(notices->thread, NULL);
        channel_close(&notices->channel);
    }
    for (size_t i = 0; i < notices->unread.count; i++)
        free(notices->unread.items[i]);
    free(notices->unread.items);
    repeats_free(&notices->repeats);
    if (notices->ready_fd >= 0)
        close(notices->ready_fd);
    pthread_mutex_destroy(&notices->start_mutex);
}

static struct alder_notice *describe(struct result *result, const struct control_message *message)
{
    struct alder_notice *place = result_place(result, sizeof *place);
    struct alder_notice notice;
    notice.kind = result_text(result, message->key);
    notice.topic = message->name.len > 0 ? result_text(result, message->name) : NULL;
    notice.message = result_text(result, message->text);
    if (place)
        *place = notice;
    return place;
}

/* The caller holds the node's mutex. NULL if there is none. */
static struct alder_notice *take_oldest(struct notices *notices)
{
    if (notices->unread.count == 0)
        return NULL;
    eventfd_t one;
    eventfd_read(notices->ready_fd, &one);
    struct alder_notice *oldest = notices->unread.items[0];
    ARRAY_REMOVE(&notices->unread, 0, 1);
    return oldest;
}

/* NULL if memory ran out. */
static struct alder_notice *notice_of(const struct control_message *message)
{
    struct result result = {0};
    describe(&result, message);
    return result_allocate(&result, NULL) == ALDER_OK ? describe(&result, message) : NULL;
}

/* Takes over the notice, which may be NULL. */
static void keep(struct alder_node *node, struct alder_notice *notice)
{
    struct notices *notices = &node->notices;
    if (!notice)
        return;
    pthread_mutex_lock(&node->mutex);
    if (notices->unread.count == NOTICES_KEPT_MAX)
        free(take_oldest(notices));
    struct alder_notice **slot = ARRAY_PUSH(&notices->unread);
    if (slot) {
        *slot = notice;
        eventfd_write(notices->ready_fd, 1);
    } else {
        free(notice);
    }
    pthread_mutex_unlock(&node->mutex);
}

void notices_keep(struct alder_node *node, const char *kind, const char *message)
{
    keep(node, notice_of(&(struct control_message){.key = slice_from_text(kind), .text = slice_from_text(message)}));
}

static void hear(struct alder_node *node, const struct control_message *message)
{
    struct alder_notice *notice = notice_of(message);
    if (notice && !repeats_hold(&node->notices.repeats, notice, node_now(node).steady_ms))
        keep(node, notice);
}

/* The host drops some of a burst, so the count is a lower bound. */
static void sum_up(struct alder_node *node)
{
    uint64_t count;
    for (struct alder_notice *latest;
         (latest = repeats_take_due(&node->notices.repeats, node_now(node).steady_ms, &count));) {
        if (count == 1) {
            keep(node, latest);
            continue;
        }
        char text[2 * ALDER_ERROR_SIZE];
        snprintf(text, sizeof text, "%s (and at least %" PRIu64 " more like it)", latest->message, count - 1);
        keep(node, notice_of(&(struct control_message){.key = slice_from_text(latest->kind),
                                                       .name = slice_from_text(latest->topic),
                                                       .text = slice_from_text(text)}));
        free(latest);
    }
}

enum alder_status alder_notice_next(struct alder_node *node, struct alder_notice **out, int timeout_ms,
                                    struct alder_error *err)
{
    uint64_t deadline_ms = node_deadline_ms(node, timeout_ms);
    for (;;) {
        pthread_mutex_lock(&node->mutex);
        struct alder_notice *notice = take_oldest(&node->notices);
        pthread_mutex_unlock(&node->mutex);
        if (notice) {
            *out = notice;
            return ALDER_OK;
        }
        TRY(node_wait(node, node->notices.ready_fd, deadline_ms, err));
    }
}

static void ask_for_notices(void *context)
{
    struct channel *channel = context;
    stream_queue(&channel->stream, &(struct control_message){.type = CONTROL_HEAR_NOTICES});
}

static void *listen_for_notices(void *argument)
{
    struct alder_node *node = argument;
    struct channel *channel = &node->notices.channel;
    bool failing = false;
    while (node_check_interrupt(node, NULL) == ALDER_OK) {
        struct control_message message;
        struct alder_error err;
        enum alder_status status = channel_next(channel, &message, MOMENT_NEVER, &err);
        bool failed = status != ALDER_OK && status != ALDER_END && status != ALDER_INTERRUPTED;
        if (status == ALDER_OK)
            hear(node, &message);
        else if (status == ALDER_END)
            node_wait(node, channel->poll_fd, repeats_deadline_ms(&node->notices.repeats), NULL);
        sum_up(node);
        if (failed && !failing) {
            error_wrap(&err, status, "the node has stopped and cannot be started again");
            notices_keep(node, "stopped", err.message);
        }
        if (failed)
            node_wait(node, -1, node_deadline_ms(node, RETRY_MS), NULL);
        failing = failed;
    }
    return NULL;
}

static enum alder_status start_thread(struct alder_node *node, uint64_t deadline_ms, struct alder_error *err)
{
    struct channel *channel = &node->notices.channel;
    struct control_message answer;
    TRY(channel_open(channel, node, err));
    TRY(channel_call(channel, (struct control_message){.type = CONTROL_HEAR_NOTICES}, &answer, deadline_ms, err));
    channel->restore = ask_for_notices;
    channel->context = channel;
    return thread_start(&node->notices.thread, "alder-attach", listen_for_notices, node, err);
}

enum alder_status notices_start(struct alder_node *node, uint64_t deadline_ms, struct alder_error *err)
{
    struct notices *notices = &node->notices;
    if (notices->started)
        return ALDER_OK;
    TRY(node_lock(node, &notices->start_mutex, deadline_ms, err));
    enum alder_status status = notices->started ? ALDER_OK : start_thread(node, deadline_ms, err);
    notices->started = status == ALDER_OK;
    if (!notices->started)
        channel_close(&notices->channel);
    pthread_mutex_unlock(&notices->start_mutex);
    return status;
}
