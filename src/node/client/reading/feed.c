#include "node/client/reading/feed.h"

#include <stdlib.h>

#include "node/client/calls.h"

struct followed {
    struct interest interest;
    struct peer_id owner;
    enum control_type how; /* FOLLOW or OBSERVE. */
    bool caught_up;
    char name[];
};

struct feed {
    struct channel channel;
    struct listener listener;
    struct map follows;     /* By topic id. */
    struct followed *asked; /* The one whose call is under way, if any. */
    struct text_list watches;
    bool watches_caught_up;
    struct interest topic_set, marked_topics; /* Zeroed until they are asked for. */
    struct cid topic;
};

static struct control_message follow_message(const struct followed *followed)
{
    return (struct control_message){
        .type = followed->how, .owner = followed->owner, .name = slice_from_text(followed->name)};
}

static struct control_message watch_message(const char *pattern)
{
    return (struct control_message){.type = CONTROL_WATCH, .text = slice_from_text(pattern)};
}

/* A new host starts each follow with STORED, which covers whatever was committed in between. */
static void restore(void *context)
{
    struct feed *feed = context;
    for (size_t i = 0; i < feed->follows.count; i++) {
        const struct followed *followed = map_object_at(&feed->follows, i);
        if (followed != feed->asked)
            channel_post(&feed->channel, follow_message(followed), NULL);
    }
    for (size_t i = 0; i < feed->watches.count; i++)
        channel_post(&feed->channel, watch_message(feed->watches.items[i]), NULL);
    if (feed->marked_topics.listener)
        channel_post(&feed->channel, (struct control_message){.type = CONTROL_HEAR_MARKED}, NULL);
}

enum alder_status feed_open(struct feed **out, struct alder_node *node, struct alder_handle *handle,
                            struct alder_error *err)
{
    TRY(alder_start(node, err));
    struct feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return error_no_memory(err);
    channel_open(&feed->channel, node_uplink(node), handle);
    feed->channel.restore = restore;
    feed->channel.context = feed;
    feed->channel.is_quiet = true;
    struct random random = node_random();
    map_init(&feed->follows, sizeof(struct cid), sizeof(struct followed *), &random);
    listener_init(&feed->listener, node_uplink(node)->news, handle);
    *out = feed;
    return ALDER_OK;
}

static void unfollow(struct feed *feed, struct followed *followed)
{
    listener_remove(&followed->interest);
    map_remove(&feed->follows, &followed->interest.topic);
    free(followed);
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    channel_close(&feed->channel);
    while (feed->follows.count > 0)
        unfollow(feed, map_object_at(&feed->follows, feed->follows.count - 1));
    listener_remove(&feed->topic_set);
    listener_remove(&feed->marked_topics);
    listener_free(&feed->listener);
    text_list_free(&feed->watches);
    map_free(&feed->follows);
    free(feed);
}

static enum alder_status await_asked(struct feed *feed, uint64_t deadline_ms, struct alder_error *err)
{
    struct control_message answer;
    enum alder_status status = channel_await(&feed->channel, &answer, deadline_ms, err);
    if (channel_is_asking(&feed->channel))
        return status;
    if (status != ALDER_OK && feed->asked)
        unfollow(feed, feed->asked);
    feed->asked = NULL;
    buffer_free(&feed->channel.answer);
    return status;
}

enum alder_status feed_follow(struct feed *feed, enum control_type how, const struct topic_ref *topic,
                              uint64_t deadline_ms, struct alder_error *err)
{
    TRY(await_asked(feed, deadline_ms, err));
    if (map_get(&feed->follows, &topic->id))
        return ALDER_OK;
    size_t name_size = strlen(topic->name.text) + 1;
    struct followed *followed = map_add_object(&feed->follows, &topic->id, sizeof *followed + name_size);
    if (!followed)
        return error_no_memory(err);
    *followed = (struct followed){.interest.topic = topic->id, .owner = topic->owner, .how = how};
    memcpy(followed->name, topic->name.text, name_size);
    enum alder_status status = listener_add(&feed->listener, &followed->interest, &topic->id, err);
    if (status == ALDER_OK)
        status = channel_ask(&feed->channel, follow_message(followed), err);
    if (status != ALDER_OK) {
        unfollow(feed, followed);
        return status;
    }
    feed->asked = followed;
    return await_asked(feed, deadline_ms, err);
}

enum alder_status feed_watch(struct feed *feed, const char *pattern, struct alder_error *err)
{
    TRY(await_asked(feed, MOMENT_NEVER, err));
    TRY(listener_add(&feed->listener, &feed->topic_set, &control_topic_set, err));
    TRY(channel_call(&feed->channel, watch_message(pattern), MOMENT_NEVER, err));
    feed->watches_caught_up = false;
    return text_list_add(&feed->watches, slice_from_text(pattern)) ? ALDER_OK : error_no_memory(err);
}

enum alder_status feed_hear_marked(struct feed *feed, struct alder_error *err)
{
    TRY(await_asked(feed, MOMENT_NEVER, err));
    TRY(listener_add(&feed->listener, &feed->marked_topics, &control_marked_topics, err));
    return channel_call(&feed->channel, (struct control_message){.type = CONTROL_HEAR_MARKED}, MOMENT_NEVER, err);
}

/* Each new host says it again. */
static bool is_first_catching_up(struct feed *feed, const struct cid *topic)
{
    struct followed *followed = map_object(&feed->follows, topic);
    bool *caught_up = cid_is_none(topic) ? &feed->watches_caught_up : followed ? &followed->caught_up : NULL;
    if (!caught_up || *caught_up)
        return false;
    *caught_up = true;
    return true;
}

enum alder_status feed_take(struct feed *feed, struct feed_item *item, uint64_t deadline_ms, struct alder_error *err)
{
    struct control_message message;
    enum alder_status status;
    do
        status = channel_next(&feed->channel, &message, deadline_ms, err);
    while (status == ALDER_OK && message.type == CONTROL_CAUGHT_UP && !is_first_catching_up(feed, &message.topic));
    if (status != ALDER_OK && (status != ALDER_END || !listener_take(&feed->listener, &message)))
        return status;
    bool is_of_all = cid_equal(&message.topic, &control_topic_set) || cid_equal(&message.topic, &control_marked_topics);
    feed->topic = message.topic;
    *item = (struct feed_item){
        .kind = is_of_all                           ? FEED_TOPICS
                : message.type == CONTROL_STORED    ? FEED_STORED
                : message.type == CONTROL_CAUGHT_UP ? FEED_CAUGHT_UP
                                                    : FEED_EPHEMERAL,
        .topic = is_of_all || cid_is_none(&feed->topic) ? NULL : &feed->topic,
        .packed = message.bytes,
    };
    return ALDER_OK;
}
