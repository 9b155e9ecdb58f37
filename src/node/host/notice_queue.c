#include "node/host/notice_queue.h"

#include <stdio.h>
#include <stdlib.h>

#include "node/topic_ref.h"
#include "topic/history/history.h"

enum { QUEUED_MAX = 64, UNTAKEN_MAX = 2 << 20 };

static const char *const kind_names[] = {
    [CORE_NOTICE_PEER] = "peer",           [CORE_NOTICE_CLOCK] = "clock_skew",
    [CORE_NOTICE_ALONE] = "alone",         [CORE_NOTICE_REFUSED] = "request_refused",
    [CORE_NOTICE_KEEPER] = "keeper",       [CORE_NOTICE_NO_ROOM] = "no_room",
    [CORE_NOTICE_STORE] = "store",         [CORE_NOTICE_LEFT_BEHIND] = "left_behind",
    [CORE_NOTICE_WITHDRAWN] = "withdrawn",
};

const char *notice_kind_name(enum core_notice kind)
{
    return kind_names[kind];
}

void notice_queue_free(struct notice_queue *queue)
{
    free(queue->queued.items);
    free(queue->listeners.items);
}

enum alder_status notice_queue_listen(struct notice_queue *queue, struct caller *caller, struct alder_error *err)
{
    struct caller **slot = ARRAY_PUSH(&queue->listeners);
    if (!slot)
        return error_no_memory(err);
    *slot = caller;
    return ALDER_OK;
}

void notice_queue_forget(struct notice_queue *queue, const struct caller *caller)
{
    for (size_t i = caller->channel == 0 ? queue->listeners.count : 0; i-- > 0;)
        if (queue->listeners.items[i] == caller)
            ARRAY_REMOVE(&queue->listeners, i, 1);
}

void notice_queue_add(struct notice_queue *queue, const char *kind, const struct cid *topic, const char *text)
{
    if (queue->queued.count == QUEUED_MAX) { /* A burst of one kind must not push out another. */
        size_t oldest = 0;
        while (oldest < QUEUED_MAX && strcmp(queue->queued.items[oldest].kind, kind) != 0)
            oldest++;
        ARRAY_REMOVE(&queue->queued, oldest % QUEUED_MAX, 1);
    }
    struct queued_notice *notice = ARRAY_PUSH(&queue->queued);
    if (!notice)
        return;
    notice->kind = kind;
    if (topic)
        notice->topic = *topic;
    snprintf(notice->text, sizeof notice->text, "%s", text);
}

/* Empty if the node no longer knows the topic. */
static struct topic_text name_of(struct core *core, struct store *store, const struct cid *topic)
{
    struct replica *replica = core_replica(core, topic);
    struct history_view view;
    if (replica)
        view.state = *history_state(replica_history(replica));
    else if (history_view_open(&view, store, topic, NULL) != ALDER_OK)
        return (struct topic_text){""};
    return topic_format(&view.state.owner, view.state.name.text);
}

static void tell(struct caller *caller, const struct queued_notice *notice, struct core *core, struct store *store)
{
    struct topic_text topic =
        cid_is_none(&notice->topic) ? (struct topic_text){""} : name_of(core, store, &notice->topic);
    caller_send(caller, (struct control_message){.type = CONTROL_NOTICE,
                                                 .key = slice_from_text(notice->kind),
                                                 .name = slice_from_text(topic.text),
                                                 .text = slice_from_text(notice->text)});
}

void notice_queue_send(struct notice_queue *queue, struct core *core, struct store *store)
{
    bool heard = false;
    for (size_t i = 0; queue->queued.count > 0 && i < queue->listeners.count; i++) {
        struct caller *caller = queue->listeners.items[i];
        if (caller->untaken > UNTAKEN_MAX)
            continue;
        heard = true;
        for (size_t n = 0; n < queue->queued.count; n++)
            tell(caller, &queue->queued.items[n], core, store);
    }
    if (heard)
        queue->queued.count = 0;
}
