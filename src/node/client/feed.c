#include "node/client/feed.h"

#include <stdlib.h>

#include "node/client/calls.h"

struct followed {
    struct topic_ref topic;
    enum control_type how; /* FOLLOW or OBSERVE. */
    bool caught_up;
};

struct feed {
    struct channel channel;
    ARRAY_OF(struct followed) follows; /* In order of topic id. */
    struct text_list watches;
    bool watches_caught_up;
    bool hears_marked;
    struct cid topic;
};

static struct control_message watch_message(const char *pattern)
{
    return (struct control_message){.type = CONTROL_WATCH, .text = slice_from_text(pattern)};
}

/* A new host starts each follow with STORED, which covers whatever was committed in between. */
static void restore(void *context)
{
    struct feed *feed = context;
    for (size_t i = 0; i < feed->follows.count; i++) {
        struct control_message follow = message_about(feed->follows.items[i].how, &feed->follows.items[i].topic);
        stream_queue(&feed->channel.stream, &follow);
    }
    for (size_t i = 0; i < feed->watches.count; i++) {
        struct control_message watch = watch_message(feed->watches.items[i]);
        stream_queue(&feed->channel.stream, &watch);
    }
    if (feed->hears_marked)
        stream_queue(&feed->channel.stream, &(struct control_message){.type = CONTROL_HEAR_MARKED});
}

enum alder_status feed_open(struct feed **out, struct alder_node *node, struct alder_error *err)
{
    struct feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return error_no_memory(err);
    enum alder_status status = call_open_channel(&feed->channel, node, err);
    if (status != ALDER_OK) {
        feed_close(feed);
        return status;
    }
    feed->channel.restore = restore;
    feed->channel.context = feed;
    feed->channel.resumes_calls = true;
    *out = feed;
    return ALDER_OK;
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    channel_close(&feed->channel);
    text_list_free(&feed->watches);
    free(feed->follows.items);
    free(feed);
}

/* NULL if it is not followed; *index is where it is, or belongs. */
static struct followed *find(const struct feed *feed, const struct cid *topic, size_t *index)
{
    *index = 0;
    for (size_t high = feed->follows.count; *index < high;) {
        size_t middle = *index + (high - *index) / 2;
        if (cid_compare(&feed->follows.items[middle].topic.id, topic) < 0)
            *index = middle + 1;
        else
            high = middle;
    }
    bool found = *index < feed->follows.count && cid_equal(&feed->follows.items[*index].topic.id, topic);
    return found ? &feed->follows.items[*index] : NULL;
}

static enum alder_status add(struct feed *feed, enum control_type how, const struct topic_ref *topic,
                             uint64_t deadline_ms, struct alder_error *err)
{
    size_t index;
    struct control_message answer;
    if (find(feed, &topic->id, &index))
        return ALDER_OK;
    TRY(channel_call(&feed->channel, message_about(how, topic), &answer, deadline_ms, err));
    struct followed *followed = ARRAY_INSERT(&feed->follows, index);
    if (!followed)
        return error_no_memory(err);
    *followed = (struct followed){.topic = *topic, .how = how};
    return ALDER_OK;
}

enum alder_status feed_follow(struct feed *feed, const struct topic_ref *topic, uint64_t deadline_ms,
                              struct alder_error *err)
{
    return add(feed, CONTROL_FOLLOW, topic, deadline_ms, err);
}

enum alder_status feed_observe(struct feed *feed, const struct topic_ref *topic, uint64_t deadline_ms,
                               struct alder_error *err)
{
    return add(feed, CONTROL_OBSERVE, topic, deadline_ms, err);
}

enum alder_status feed_watch(struct feed *feed, const char *pattern, struct alder_error *err)
{
    struct control_message answer;
    TRY(channel_call(&feed->channel, watch_message(pattern), &answer, MOMENT_NEVER, err));
    feed->watches_caught_up = false;
    return text_list_add(&feed->watches, slice_from_text(pattern)) ? ALDER_OK : error_no_memory(err);
}

enum alder_status feed_hear_marked(struct feed *feed, struct alder_error *err)
{
    struct control_message answer;
    feed->hears_marked = true;
    return channel_call(&feed->channel, (struct control_message){.type = CONTROL_HEAR_MARKED}, &answer, MOMENT_NEVER,
                        err);
}

/* Each new host says it again. */
static bool is_first_catching_up(struct feed *feed, const struct cid *topic)
{
    size_t index;
    struct followed *followed = find(feed, topic, &index);
    bool *caught_up = cid_is_none(topic) ? &feed->watches_caught_up : followed ? &followed->caught_up : NULL;
    if (!caught_up || *caught_up)
        return false;
    *caught_up = true;
    return true;
}

enum alder_status feed_take(struct feed *feed, struct feed_item *item, uint64_t deadline_ms, struct alder_error *err)
{
    struct control_message message;
    do
        TRY(channel_next(&feed->channel, &message, deadline_ms, err));
    while (message.type == CONTROL_CAUGHT_UP && !is_first_catching_up(feed, &message.topic));
    feed->topic = message.topic;
    *item = (struct feed_item){
        .kind = message.type == CONTROL_STORED      ? FEED_STORED
                : message.type == CONTROL_CAUGHT_UP ? FEED_CAUGHT_UP
                : message.type == CONTROL_EPHEMERAL ? FEED_EPHEMERAL
                                                    : FEED_TOPICS,
        .topic = cid_is_none(&feed->topic) ? NULL : &feed->topic,
        .packed = message.bytes,
    };
    return ALDER_OK;
}

enum alder_status feed_wake(struct feed *feed, struct alder_error *err)
{
    return channel_wake(&feed->channel, 0, err);
}

int feed_fd(const struct feed *feed)
{
    return feed->channel.poll_fd;
}
