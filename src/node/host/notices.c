#include "node/host/notices.h"

#include <stdio.h>

#include "node/host/state.h"
#include "store/database.h"
#include "topic/history/history.h"

enum { QUEUED_MAX = 64, UNSENT_MAX = 256 << 10 };

static const char *const kind_names[] = {
    [CORE_NOTICE_PEER] = "peer",           [CORE_NOTICE_CLOCK] = "clock_skew",
    [CORE_NOTICE_ALONE] = "alone",         [CORE_NOTICE_REFUSED] = "request_refused",
    [CORE_NOTICE_KEEPER] = "keeper",       [CORE_NOTICE_NO_ROOM] = "no_room",
    [CORE_NOTICE_STORE] = "store",         [CORE_NOTICE_LEFT_BEHIND] = "left_behind",
    [CORE_NOTICE_WITHDRAWN] = "withdrawn",
};

enum alder_status notices_hear(struct connection *connection, const struct control_message *message,
                               struct alder_error *err)
{
    (void)message;
    (void)err;
    connection->hears_notices = true;
    return ALDER_OK;
}

void notices_add(void *context, enum core_notice kind, const struct cid *topic, const char *text)
{
    struct host *host = context;
    if (host->notices.count == QUEUED_MAX) { /* A burst of one kind must not push out another. */
        size_t oldest = 0;
        while (oldest < QUEUED_MAX && host->notices.items[oldest].kind != kind)
            oldest++;
        ARRAY_REMOVE(&host->notices, oldest % QUEUED_MAX, 1);
    }
    struct queued_notice *notice = ARRAY_PUSH(&host->notices);
    if (!notice)
        return;
    notice->kind = kind;
    if (topic)
        notice->topic = *topic;
    snprintf(notice->text, sizeof notice->text, "%s", text);
}

/* Empty if the node no longer knows the topic. */
static struct topic_text name_of(struct host *host, const struct cid *topic)
{
    struct replica *replica = core_replica(host->core, topic);
    struct history_view view;
    if (replica)
        view.state = *history_state(replica_history(replica));
    else if (history_view_open(&view, database_store(host->database), topic, NULL) != ALDER_OK)
        return (struct topic_text){""};
    return topic_format(&view.state.owner, view.state.name.text);
}

static void tell(struct connection *connection, const struct queued_notice *notice)
{
    struct topic_text topic = {""};
    if (!cid_is_none(&notice->topic))
        topic = name_of(connection->host, &notice->topic);
    stream_queue(&connection->stream, &(struct control_message){.type = CONTROL_NOTICE,
                                                                .key = slice_from_text(kind_names[notice->kind]),
                                                                .name = slice_from_text(topic.text),
                                                                .text = slice_from_text(notice->text)});
}

void notices_send(struct host *host)
{
    bool heard = false;
    for (size_t i = 0; host->notices.count > 0 && i < host->connections.all.count; i++) {
        struct connection *connection = host->connections.all.items[i];
        if (!connection->hears_notices || stream_unsent(&connection->stream) > UNSENT_MAX)
            continue;
        heard = true;
        for (size_t n = 0; n < host->notices.count; n++)
            tell(connection, &host->notices.items[n]);
    }
    if (heard)
        host->notices.count = 0;
}
