#include "node/host/notice_queue.h"

#include <stdio.h>

#include "node/topic_ref.h"
#include "topic/history/history.h"

enum { QUEUED_MAX = 64, UNTAKEN_MAX = 2 << 20 };

void notice_queue_add(notice_queue *queue, const char *kind, const struct cid *topic, const char *text)
{
    if (queue->count == QUEUED_MAX) { /* A burst of one kind must not push out another. */
        size_t oldest = 0;
        while (oldest < QUEUED_MAX && strcmp(queue->items[oldest].kind, kind) != 0)
            oldest++;
        ARRAY_REMOVE(queue, oldest % QUEUED_MAX, 1);
    }
    struct queued_notice *notice = ARRAY_PUSH(queue);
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

bool notice_queue_tell(const notice_queue *queue, struct caller *process, struct store *store)
{
    if (!process->hears_notices || process->untaken > UNTAKEN_MAX)
        return false;
    for (size_t i = 0; i < queue->count; i++) {
        const struct queued_notice *notice = &queue->items[i];
        struct topic_text topic = cid_is_none(&notice->topic) ? (struct topic_text){""}
                                                              : name_of(process->callers->core, store, &notice->topic);
        caller_send(process, (struct control_message){.type = CONTROL_NOTICE,
                                                      .key = slice_from_text(notice->kind),
                                                      .name = slice_from_text(topic.text),
                                                      .text = slice_from_text(notice->text)});
    }
    return true;
}
