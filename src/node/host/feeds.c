#include "node/host/feeds.h"

#include <stdlib.h>

#include "node/host/state.h"
#include "node/host/topics.h"

enum { UNSENT_MAX = 1 << 20 };

struct follow {
    bool listed; /* In feed_state.changed. */
    bool stored;
    bool caught_up;
};

void feeds_init(struct connection *connection)
{
    map_init(&connection->feed.follows, sizeof(struct cid), sizeof(struct follow), &connection->host->random);
}

/* With no memory for a mark the connection is cut; the subscription then comes back and reads again. */
static void mark(struct connection *connection, const struct cid *topic, bool stored)
{
    struct follow *follow = connection->feed.follows.count > 0 ? map_get(&connection->feed.follows, topic) : NULL;
    if (!follow || (!stored && follow->caught_up))
        return;
    follow->stored |= stored;
    if (follow->listed)
        return;
    struct cid *listed = ARRAY_PUSH(&connection->feed.changed);
    if (listed)
        *listed = *topic;
    follow->listed = listed != NULL;
    connection->closing |= !listed;
}

static enum alder_status add_follow(struct connection *connection, const struct cid *topic, struct alder_error *err)
{
    if (!map_put(&connection->feed.follows, topic))
        return error_no_memory(err);
    mark(connection, topic, true);
    return ALDER_OK;
}

enum alder_status feeds_follow(struct connection *connection, const struct control_message *message,
                               struct alder_error *err)
{
    struct topic_ref topic;
    struct replica *replica;
    TRY(topics_enter_named(connection, message, &topic, &replica, err));
    TRY(add_follow(connection, &topic.id, err));
    topics_answer_when_joined(connection, replica);
    return ALDER_OK;
}

enum alder_status feeds_observe(struct connection *connection, const struct control_message *message,
                                struct alder_error *err)
{
    struct topic_ref topic;
    TRY(topic_ref_decode(&topic, &message->owner, message->name, err));
    return add_follow(connection, &topic.id, err);
}

enum alder_status feeds_watch(struct connection *connection, const struct control_message *message,
                              struct alder_error *err)
{
    struct feed_state *feed = &connection->feed;
    if (!text_list_add(&feed->watches, message->text))
        return error_no_memory(err);
    char *pattern = feed->watches.items[feed->watches.count - 1];
    enum alder_status status = core_watch(connection->host->core, pattern, connection->host->now, err);
    if (status != ALDER_OK) {
        feed->watches.count--;
        free(pattern);
        return status;
    }
    feed->topics_changed = feed->watches_searching = true;
    return ALDER_OK;
}

enum alder_status feeds_hear_marked(struct connection *connection, const struct control_message *message,
                                    struct alder_error *err)
{
    (void)message;
    (void)err;
    connection->feed.hears_marked = connection->feed.topics_changed = true;
    return ALDER_OK;
}

void feeds_stored(void *context, const struct cid *topic)
{
    struct host *host = context;
    for (size_t i = 0; i < host->connections.all.count; i++) {
        struct connection *connection = host->connections.all.items[i];
        mark(connection, topic, true);
        connection->feed.topics_changed |=
            connection->feed.hears_marked && host->options.extension->is_marked(host->extension_state, topic);
    }
}

void feeds_progress(void *context, const struct cid *topic)
{
    struct host *host = context;
    host->connections.stalls_may_end = true;
    for (size_t i = 0; i < host->connections.all.count; i++)
        mark(host->connections.all.items[i], topic, false);
}

void feeds_ephemeral(void *context, const struct cid *topic, struct slice packed)
{
    struct host *host = context;
    struct control_message message = {.type = CONTROL_EPHEMERAL, .topic = *topic, .bytes = packed};
    for (size_t i = 0; i < host->connections.all.count; i++) {
        struct connection *connection = host->connections.all.items[i];
        if (map_get(&connection->feed.follows, topic) && stream_unsent(&connection->stream) <= UNSENT_MAX)
            stream_queue(&connection->stream, &message);
    }
}

void feeds_topics_changed(struct host *host)
{
    for (size_t i = 0; i < host->connections.all.count; i++) {
        struct connection *connection = host->connections.all.items[i];
        struct feed_state *feed = &connection->feed;
        feed->topics_changed = feed->watches.count > 0 || feed->hears_marked;
        /* A topic that has been left has no replica to report that last commit. */
        for (size_t j = 0; j < feed->follows.count; j++)
            if (!core_is_joined(host->core, map_key_at(&feed->follows, j)))
                mark(connection, map_key_at(&feed->follows, j), true);
    }
}

static bool has_caught_up(struct host *host, const struct cid *topic)
{
    const struct replica *replica = core_replica(host->core, topic);
    if (!replica)
        return true;
    struct replica_status status = replica_status(replica, host->now);
    return status.caught_up || (!status.searching && status.neighbours == 0);
}

static void send_topic_news(struct connection *connection, const struct cid *topic)
{
    struct follow *follow = map_get(&connection->feed.follows, topic);
    if (follow->stored)
        stream_queue(&connection->stream, &(struct control_message){.type = CONTROL_STORED, .topic = *topic});
    if (!follow->caught_up && has_caught_up(connection->host, topic)) {
        stream_queue(&connection->stream, &(struct control_message){.type = CONTROL_CAUGHT_UP, .topic = *topic});
        follow->caught_up = true;
    }
    follow->listed = follow->stored = false;
}

/* The topics that the look found count once their joining is on disk, where the reader looks for them. */
static bool watches_have_settled(struct connection *connection)
{
    struct host *host = connection->host;
    struct feed_state *feed = &connection->feed;
    for (size_t i = 0; i < feed->watches.count; i++)
        if (core_watch_searching(host->core, feed->watches.items[i]))
            return false;
    struct overlay *overlay = core_overlay(host->core);
    if (feed->watches_serial == 0)
        feed->watches_serial = overlay_written_serial(overlay);
    return overlay_is_empty(overlay) || overlay_committed_serial(overlay) >= feed->watches_serial;
}

bool feeds_has_news(const struct connection *connection)
{
    return connection->feed.changed.count > 0 || connection->feed.topics_changed;
}

void feeds_send_news(struct connection *connection)
{
    struct feed_state *feed = &connection->feed;
    if (stream_unsent(&connection->stream) > 0)
        return;
    for (size_t i = 0; i < feed->changed.count; i++)
        send_topic_news(connection, &feed->changed.items[i]);
    feed->changed.count = 0;
    bool settled = feed->watches_searching && watches_have_settled(connection);
    if (feed->topics_changed || settled)
        stream_queue(&connection->stream, &(struct control_message){.type = CONTROL_TOPICS});
    feed->topics_changed = false;
    if (settled) {
        stream_queue(&connection->stream, &(struct control_message){.type = CONTROL_CAUGHT_UP});
        feed->watches_searching = false;
        feed->watches_serial = 0;
    }
}

void feeds_forget(struct connection *connection)
{
    struct feed_state *feed = &connection->feed;
    for (size_t i = 0; i < feed->watches.count; i++)
        core_unwatch(connection->host->core, feed->watches.items[i]);
    text_list_free(&feed->watches);
    map_free(&feed->follows);
    free(feed->changed.items);
}
