#include "node/client/uplink/notices.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "node/client/result.h"

enum alder_status notices_init(struct notices *notices, struct handles *handles, struct alder_error *err)
{
    *notices = (struct notices){.handles = handles};
    pthread_mutex_init(&notices->mutex, NULL);
    return handle_open(&notices->handle, handles, err);
}

void notices_free(struct notices *notices)
{
    for (size_t i = 0; i < notices->unread.count; i++)
        free(notices->unread.items[i]);
    free(notices->unread.items);
    repeats_free(&notices->repeats);
    handle_close(notices->handle);
    pthread_mutex_destroy(&notices->mutex);
}

/* Under the mutex. NULL if there is none. */
static struct alder_notice *take_oldest(struct notices *notices)
{
    if (notices->unread.count == 0)
        return NULL;
    struct alder_notice *oldest = notices->unread.items[0];
    ARRAY_REMOVE(&notices->unread, 0, 1);
    return oldest;
}

/* NULL if memory ran out. */
static struct alder_notice *notice_of(struct slice kind, struct slice topic, struct slice text)
{
    struct alder_notice notice = {0}, *made = NULL;
    struct result result = RESULT_FOR(&made);
    while (result_next_pass(&result)) {
        notice.kind = result_text(&result, kind);
        notice.topic = topic.len > 0 ? result_text(&result, topic) : NULL;
        notice.message = result_text(&result, text);
    }
    return RESULT_GIVE(&made, &result, notice, NULL) == ALDER_OK ? made : NULL;
}

/* Under the mutex. Takes over the notice, which may be NULL. */
static void keep(struct notices *notices, struct alder_notice *notice)
{
    if (notice && notices->unread.count == NOTICES_KEPT_MAX)
        free(take_oldest(notices));
    if (notice && ARRAY_APPEND(&notices->unread, notice, NULL) != ALDER_OK)
        free(notice);
    handle_wake(notices->handle);
}

void notices_keep(struct notices *notices, const char *kind, const char *message)
{
    SCOPED_LOCK(&notices->mutex);
    keep(notices, notice_of(slice_from_text(kind), (struct slice){0}, slice_from_text(message)));
}

/* Under the mutex. The host drops some of a burst, so the count is a lower bound. */
static void sum_up(struct notices *notices)
{
    uint64_t count, now_ms = handles_now_ms(notices->handles);
    for (struct alder_notice *latest; (latest = repeats_take_due(&notices->repeats, now_ms, &count));) {
        if (count == 1) {
            keep(notices, latest);
            continue;
        }
        char text[2 * ALDER_ERROR_SIZE];
        snprintf(text, sizeof text, "%s (and at least %" PRIu64 " more like it)", latest->message, count - 1);
        keep(notices, notice_of(slice_from_text(latest->kind), slice_from_text(latest->topic), slice_from_text(text)));
        free(latest);
    }
    handle_wake_at(notices->handle, repeats_deadline_ms(&notices->repeats));
}

void notices_hear(struct notices *notices, const struct control_message *message)
{
    struct alder_notice *notice = notice_of(message->key, message->name, message->text);
    SCOPED_LOCK(&notices->mutex);
    if (notice && !repeats_hold(&notices->repeats, notice, handles_now_ms(notices->handles)))
        keep(notices, notice);
    sum_up(notices);
}

enum alder_status notices_next(struct notices *notices, struct alder_notice **out, uint64_t deadline_ms,
                               struct alder_error *err)
{
    for (;;) {
        pthread_mutex_lock(&notices->mutex);
        sum_up(notices);
        struct alder_notice *notice = take_oldest(notices);
        if (notices->unread.count > 0) /* Another thread may be waiting too. */
            handle_wake(notices->handle);
        pthread_mutex_unlock(&notices->mutex);
        if (notice) {
            *out = notice;
            return ALDER_OK;
        }
        TRY(handle_wait(notices->handle, deadline_ms, err));
    }
}
