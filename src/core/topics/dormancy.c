#include "core/topics/dormancy.h"

enum {
    AWAKE_MAX = 16384, /* Bounds the memory that members can have a keeper use. */
    REVIEW_MS = 1000,
    VISIT_MS = 24 * 3600 * 1000,
    VISITS_PER_REVIEW = 16,
    ALONE_MS = 5000,
    AMONG_KEEPERS_MS = 10 * 60 * 1000, /* Or two keepers would keep a topic open at both for ever. */
};

enum alder_status dormancy_wake(struct topic **out, struct dormancy *dormancy, const struct peer_id *owner,
                                const char *name)
{
    struct topics *topics = dormancy->topics;
    struct cid id = topic_id_of(owner, name);
    if (!(*out = topics_find(topics, &id)) && topics->awake_for_others >= AWAKE_MAX)
        return ALDER_BUSY;
    if (!*out)
        TRY(topics_open(out, topics, owner, name, NULL));
    (*out)->used_ms = (*out)->linked_ms = topics->driver->now.steady_ms;
    return topics_set_membership(topics, *out, (*out)->joined, true, NULL);
}

void dormancy_wake_id(struct dormancy *dormancy, const struct cid *id)
{
    struct topics *topics = dormancy->topics;
    struct history_view view;
    struct topic *topic = NULL;
    if (kept_find(topics->kept, id) && !topics_find(topics, id) &&
        history_view_open(&view, overlay_view(topics->kept->overlay), id, NULL) == ALDER_OK)
        dormancy_wake(&topic, dormancy, &view.state.owner, view.state.name.text);
}

static bool has_only_keepers(const struct topics *topics, const struct topic *topic)
{
    struct contact neighbour;
    bool eager;
    size_t count = 0;
    for (; replica_neighbour(topic->replica, count, &neighbour, &eager); count++) {
        const struct remote *remote = links_find(topics->ports.links, &neighbour.id);
        if (remote && !remote->keeper)
            return false;
    }
    return count == topic->holder.count;
}

static bool is_idle(const struct topics *topics, struct topic *topic)
{
    struct moment now = topics->driver->now;
    const struct history *history = topic_history(topic);
    if (topic->used_arrival != history_state(history)->last_arrival || history_has_standing_work(history)) {
        topic->used_arrival = history_state(history)->last_arrival;
        topic->used_ms = topic->linked_ms = now.steady_ms;
    }
    if (topic->holder.count == 0)
        return now.steady_ms >= topic->linked_ms + ALONE_MS && !replica_status(topic->replica, now).searching;
    topic->linked_ms = now.steady_ms;
    if (now.steady_ms < topic->used_ms + AMONG_KEEPERS_MS)
        return false;
    topic->used_ms = now.steady_ms;
    return has_only_keepers(topics, topic);
}

static void put_to_sleep(struct topics *topics, struct topic *topic)
{
    /* The name says all there is to know of such a topic. */
    const struct descriptor *descriptor = history_descriptor(topic_history(topic));
    if (descriptor && descriptor->ephemeral && descriptor_is_derived(descriptor))
        topics_purge(topics, topic, NULL);
    else
        topics_close(topics, topic);
}

static void visit_requests(struct dormancy *dormancy)
{
    const struct kept *kept = dormancy->topics->kept;
    if (dormancy->unvisited == 0)
        dormancy->unvisited = SIZE_MAX;
    dormancy->unvisited = min_size(dormancy->unvisited, kept->topics.count);
    for (size_t visits = 0; visits < VISITS_PER_REVIEW && dormancy->unvisited > 0;) {
        const struct kept_topic *topic = map_value_at(&kept->topics, --dormancy->unvisited);
        struct cid id = *(const struct cid *)map_key_at(&kept->topics, dormancy->unvisited);
        if (topic->has_requests) {
            dormancy_wake_id(dormancy, &id);
            visits++;
        }
    }
    dormancy->requests_ms = kept->driver->now.steady_ms + (dormancy->unvisited > 0 ? REVIEW_MS : VISIT_MS);
}

void dormancy_tick(struct dormancy *dormancy)
{
    struct topics *topics = dormancy->topics;
    struct listings *listings = &topics->kept->listings;
    while (listings->called.count > 0) {
        struct cid id = listings->called.items[--listings->called.count];
        dormancy_wake_id(dormancy, &id);
    }
    uint64_t now_ms = topics->driver->now.steady_ms;
    if (now_ms >= dormancy->requests_ms)
        visit_requests(dormancy);
    if (topics->awake_for_others == 0 || now_ms < dormancy->review_ms)
        return;
    dormancy->review_ms = now_ms + REVIEW_MS;
    for (size_t i = topics->all.count; i-- > 0;) {
        struct topic *topic = map_object_at(&topics->all, i);
        if (topic->for_others && is_idle(topics, topic))
            put_to_sleep(topics, topic);
    }
}

uint64_t dormancy_deadline_ms(const struct dormancy *dormancy)
{
    if (dormancy->topics->kept->listings.called.count > 0)
        return 0;
    return min_u64(dormancy->topics->awake_for_others > 0 ? dormancy->review_ms : MOMENT_NEVER,
                   dormancy->topics->kept->topics.count > 0 ? dormancy->requests_ms : MOMENT_NEVER);
}
