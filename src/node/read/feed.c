#include "node/read/feed.h"

#include <stdlib.h>

#include "node/client/calls.h"

/* A topic; or a watch or the marked topics, under the id that the host gives their news. */
struct followed {
    struct news_flag flag;
    struct peer_id owner;
    enum control_type how;
    bool caught_up;
    char name[]; /* Or the pattern. */
};

struct feed {
    struct conduit conduit;
    struct news_queue queue;
    struct map follows;     /* By topic id. */
    struct followed *asked; /* The one whose call is under way, if any. */
};

static struct control_message follow_message(const struct followed *followed)
{
    struct slice name = slice_from_text(followed->name);
    return (struct control_message){.type = followed->how, .owner = followed->owner, .name = name, .text = name};
}

/* A new host starts each follow with STORED, which covers whatever was committed in between. */
static void restore(void *context)
{
    struct feed *feed = context;
    for (size_t i = 0; i < feed->follows.count; i++) {
        const struct followed *followed = map_object_at(&feed->follows, i);
        if (followed != feed->asked)
            conduit_post(&feed->conduit, follow_message(followed), NULL);
    }
}

enum alder_status feed_open(struct feed **out, struct alder_node *node, struct alder_handle *handle,
                            struct alder_error *err)
{
    TRY(alder_start(node, err));
    struct feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return error_no_memory(err);
    conduit_open(&feed->conduit, node_uplink(node), handle);
    feed->conduit.restore = restore;
    feed->conduit.context = feed;
    feed->conduit.is_quiet = true;
    struct random random = node_random();
    map_init(&feed->follows, sizeof(struct cid), sizeof(struct followed *), &random);
    news_queue_init(&feed->queue, node_uplink(node)->news, handle);
    *out = feed;
    return ALDER_OK;
}

static void unfollow(struct feed *feed, struct followed *followed)
{
    news_queue_remove(&followed->flag);
    map_remove(&feed->follows, &followed->flag.topic);
    free(followed);
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    conduit_close(&feed->conduit);
    while (feed->follows.count > 0)
        unfollow(feed, map_object_at(&feed->follows, feed->follows.count - 1));
    news_queue_free(&feed->queue);
    map_free(&feed->follows);
    free(feed);
}

static enum alder_status await_asked(struct feed *feed, uint64_t deadline_ms, struct alder_error *err)
{
    struct control_message answer;
    enum alder_status status = conduit_await(&feed->conduit, &answer, deadline_ms, err);
    if (conduit_is_asking(&feed->conduit))
        return status;
    if (status != ALDER_OK && feed->asked)
        unfollow(feed, feed->asked);
    feed->asked = NULL;
    buffer_free(&feed->conduit.answer);
    return status;
}

static enum alder_status add(struct feed *feed, const struct followed *model, const char *name, uint64_t deadline_ms,
                             struct alder_error *err)
{
    const struct cid *id = &model->flag.topic;
    TRY(await_asked(feed, deadline_ms, err));
    if (map_get(&feed->follows, id))
        return ALDER_OK;
    size_t name_size = strlen(name) + 1;
    struct followed *followed = map_add_object(&feed->follows, id, sizeof *followed + name_size);
    if (!followed)
        return error_no_memory(err);
    *followed = *model;
    memcpy(followed->name, name, name_size);
    enum alder_status status = news_queue_add(&feed->queue, &followed->flag, id, err);
    if (status == ALDER_OK)
        status = conduit_ask(&feed->conduit, follow_message(followed), err);
    if (status != ALDER_OK) {
        unfollow(feed, followed);
        return status;
    }
    feed->asked = followed;
    return await_asked(feed, deadline_ms, err);
}

enum alder_status feed_follow(struct feed *feed, enum control_type how, const struct topic_ref *topic,
                              uint64_t deadline_ms, struct alder_error *err)
{
    struct followed model = {.flag.topic = topic->id, .owner = topic->owner, .how = how};
    return add(feed, &model, topic->name.text, deadline_ms, err);
}

enum alder_status feed_watch(struct feed *feed, const char *pattern, struct alder_error *err)
{
    struct followed model = {.flag.topic = control_topic_set, .how = CONTROL_WATCH};
    return add(feed, &model, pattern, MOMENT_NEVER, err);
}

enum alder_status feed_hear_marked(struct feed *feed, struct alder_error *err)
{
    struct followed model = {.flag.topic = control_marked_topics, .how = CONTROL_HEAR_MARKED};
    return add(feed, &model, "", MOMENT_NEVER, err);
}

/* Each new host says it again. */
static bool is_first_catching_up(struct feed *feed, const struct cid *topic)
{
    struct followed *followed = map_object(&feed->follows, cid_is_none(topic) ? &control_topic_set : topic);
    if (!followed || followed->caught_up)
        return false;
    return followed->caught_up = true;
}

enum alder_status feed_take(struct feed *feed, struct control_message *item, uint64_t deadline_ms,
                            struct alder_error *err)
{
    enum alder_status status;
    do
        status = conduit_next(&feed->conduit, item, deadline_ms, err);
    while (status == ALDER_OK && item->type == CONTROL_CAUGHT_UP && !is_first_catching_up(feed, &item->topic));
    if (status != ALDER_OK && (status != ALDER_END || !news_queue_take(&feed->queue, item)))
        return status;
    if (cid_equal(&item->topic, &control_topic_set) || cid_equal(&item->topic, &control_marked_topics))
        item->topic = (struct cid){{0}};
    return ALDER_OK;
}
