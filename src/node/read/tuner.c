/* The tuner of node/extension.h. */
#include <stdlib.h>

#include "event/bundle.h"
#include "node/client/shared/read_pool.h"
#include "node/extension.h"
#include "node/read/feed.h"
#include "node/read/presenter.h"

struct tuner {
    struct presenter presenter;
    struct alder_handle *handle;
    struct feed *feed;
    struct lease lease;
    struct map topics; /* Each followed topic's id to its struct topic_access. */
};

enum alder_status tuner_open(struct tuner **out, struct alder_node *node, const char *as, struct alder_error *err)
{
    struct tuner *tuner = *out = calloc(1, sizeof *tuner);
    if (!tuner)
        return error_no_memory(err);
    tuner->presenter.node = node;
    map_init(&tuner->topics, sizeof(struct cid), sizeof(struct topic_access), NULL);
    TRY(node_identity(node, as, &tuner->presenter.only, err));
    TRY(handle_open(&tuner->handle, node_handles(node), err));
    TRY(feed_open(&tuner->feed, node, tuner->handle, err));
    TRY(feed_hear_marked(tuner->feed, err));
    return lease_open(&tuner->lease, node_read_pool(node), err);
}

void tuner_close(struct tuner *tuner)
{
    if (!tuner)
        return;
    feed_close(tuner->feed);
    handle_close(tuner->handle);
    lease_close(&tuner->lease);
    presenter_free(&tuner->presenter);
    for (size_t i = 0; i < tuner->topics.count; i++)
        topic_access_free(map_value_at(&tuner->topics, i));
    map_free(&tuner->topics);
    free(tuner);
}

enum alder_status tuner_follow(struct tuner *tuner, const struct topic_ref *topic, struct alder_error *err)
{
    TRY(alder_start(tuner->presenter.node, err)); /* Hands over the addresses, if the topic came as a link. */
    TRY(feed_follow(tuner->feed, CONTROL_FOLLOW, topic, MOMENT_NEVER, err));
    return map_put(&tuner->topics, &topic->id) ? ALDER_OK : error_no_memory(err);
}

static enum alder_status take_item(struct tuner *tuner, const struct control_message *item, tuner_hear *hear,
                                   void *context, struct alder_error *err)
{
    struct topic_access *access = map_get(&tuner->topics, &item->topic);
    if (item->type == CONTROL_STORED && cid_is_none(&item->topic))
        return hear(context, &(struct tuner_news){.kind = TUNER_MARKED}, err);
    if (item->type == CONTROL_CAUGHT_UP && access)
        return hear(context, &(struct tuner_news){.kind = TUNER_CAUGHT_UP, .topic = &item->topic}, err);
    if (item->type != CONTROL_EPHEMERAL || !access)
        return ALDER_OK;
    struct history_view view;
    enum alder_status status = history_view_open(&view, &tuner->lease.store, &item->topic, err);
    if (status != ALDER_OK)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    TRY(presenter_update(&tuner->presenter, access, &view, err));
    struct bundle bundle;
    TRY(bundle_decode(&bundle, item->bytes, err));
    for (struct slice encoded; bundle_next_body(&bundle.bodies, &encoded);) {
        struct replay_item body = {.kind = REPLAY_EVENT};
        TRY(event_decode(&body.event, encoded, err));
        if (presenter_decrypt(&tuner->presenter, access, view.store, &body, NULL) == ALDER_OK)
            TRY(hear(context, &(struct tuner_news){TUNER_EVENT, &item->topic, &body.event}, err));
    }
    return ALDER_OK;
}

enum alder_status tuner_take(struct tuner *tuner, tuner_hear *hear, void *context, uint64_t deadline_ms,
                             struct alder_error *err)
{
    for (struct control_message item;;) {
        enum alder_status found = feed_take(tuner->feed, &item, deadline_ms, err);
        if (found != ALDER_OK)
            return end_is_ok(found);
        enum alder_status status = take_item(tuner, &item, hear, context, err);
        lease_end_read(&tuner->lease);
        TRY(status);
    }
}

enum alder_status tuner_wait(struct tuner *tuner, uint64_t alarm_ms, uint64_t deadline_ms, struct alder_error *err)
{
    handle_wake_at(tuner->handle, alarm_ms);
    return handle_wait(tuner->handle, deadline_ms, err);
}

void tuner_wake(struct tuner *tuner)
{
    handle_wake(tuner->handle);
}

struct alder_handle *tuner_handle(const struct tuner *tuner)
{
    return tuner->handle;
}

int tuner_fd(const struct tuner *tuner)
{
    return handle_fd(tuner->handle);
}
