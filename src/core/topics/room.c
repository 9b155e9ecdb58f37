#include "core/topics/room.h"

#include "topic/history/retention/file_pins.h"
#include "topic/history/retention/releasing.h"

enum { STEPS_PER_TICK = 16 };

typedef enum alder_status history_step(struct room *room, struct history *history, struct alder_error *err);

static enum alder_status step_dormant(struct room *room, const struct cid *id, history_step *step,
                                      struct alder_error *err)
{
    struct topics *topics = room->topics;
    struct history_view view;
    struct history *history;
    TRY(history_view_open(&view, overlay_view(topics->kept->overlay), id, err));
    TRY(history_open(&history, topics->replicas->histories, &view.state.owner, view.state.name.text, err));
    enum alder_status status = step(room, history, err);
    history_close(history);
    kept_recount(topics->kept, id);
    return status;
}

static enum alder_status step_topic(struct room *room, const struct cid *id, history_step *step)
{
    struct topics *topics = room->topics;
    struct topic *topic = topics_find(topics, id);
    struct alder_error err;
    enum alder_status status = topic ? step(room, topic_history(topic), &err) : step_dormant(room, id, step, &err);
    if (topic) {
        replica_history_written(topic_touch(topic), topics->driver->now);
        kept_count_awake(topics->kept, topic);
    }
    if (status == ALDER_CORRUPT)
        driver_notify(topics->driver, CORE_NOTICE_SUSPECT, id, "%s", err.message);
    return status;
}

static struct cid id_at(const struct kept *kept, size_t index)
{
    return *(const struct cid *)map_key_at(&kept->topics, index);
}

/* Leases. */

static enum alder_status release_lapsed(struct room *room, struct history *history, struct alder_error *err)
{
    TRY(history_release_files(history, room->leases.lapsed_arrival, err));
    return history_release(history, room->leases.lapsed_arrival, err);
}

/* Backwards, since removing a topic moves only the last. */
static void review_leases(struct room *room)
{
    struct kept *kept = room->topics->kept;
    for (size_t steps = 0; steps < STEPS_PER_TICK;) {
        room->unreviewed = min_size(room->unreviewed, kept->topics.count);
        if (room->unreviewed == 0)
            return;
        const struct kept_topic *topic = map_value_at(&kept->topics, room->unreviewed - 1);
        struct cid id = id_at(kept, room->unreviewed - 1);
        uint64_t leased_from = topic->leased_from;
        bool goes_on = leased_from <= room->leases.lapsed_arrival;
        steps += goes_on;
        goes_on = goes_on && step_topic(room, &id, release_lapsed) == ALDER_OK && (topic = kept_find(kept, &id)) &&
                  topic->leased_from > leased_from;
        room->unreviewed -= !goes_on;
    }
}

/* Dropping. */

static uint64_t excess_bytes(const struct kept *kept)
{
    return kept->loose_bytes > 0 ? kept->bytes - min_u64(kept->bytes, kept->driver->options.keep_bytes) : 0;
}

static enum alder_status shed_excess(struct room *room, struct history *history, struct alder_error *err)
{
    return history_shed(history, excess_bytes(room->topics->kept), room->topics->driver->now, err);
}

/* The next topic in turn that has as much to give as the average does. So the small ones go last. */
static struct cid choose_donor(struct room *room)
{
    const struct kept *kept = room->topics->kept;
    uint64_t average = max_u64(kept->loose_bytes / kept->topics.count, 1);
    for (;;) {
        room->hand = (room->hand + 1) % kept->topics.count;
        const struct kept_topic *topic = map_value_at(&kept->topics, room->hand);
        if (!topic->is_spent && topic->bytes - topic->pinned_bytes >= average)
            return id_at(kept, room->hand);
    }
}

static void drop_some(struct room *room)
{
    struct kept *kept = room->topics->kept;
    struct cid id = choose_donor(room);
    enum alder_status status = step_topic(room, &id, shed_excess);
    struct kept_topic *topic = kept_find(kept, &id);
    if (status == ALDER_OK || !topic)
        return;
    /* An open topic always has something pinned. */
    if (status == ALDER_END && topic->pinned_bytes == 0 && commits_purge(room->topics->commits, &id, NULL) == ALDER_OK)
        kept_forget(kept, &id);
    else
        kept_mark_spent(kept, topic);
}

void room_tick(struct room *room)
{
    struct kept *kept = room->topics->kept;
    if (leases_tick(&room->leases))
        room->unreviewed = kept->topics.count;
    if (!overlay_is_full(kept->overlay))
        review_leases(room);
    /* One step even in a full overlay, so that what a commit adds is made up for in the same commit. */
    for (size_t i = 0; i < STEPS_PER_TICK && excess_bytes(kept) > 0 && (i == 0 || !overlay_is_full(kept->overlay)); i++)
        drop_some(room);
}

uint64_t room_deadline_ms(const struct room *room)
{
    const struct kept *kept = room->topics->kept;
    bool has_work = room->unreviewed > 0 || excess_bytes(kept) > 0;
    return has_work && !overlay_is_full(kept->overlay) ? 0 : leases_deadline_ms(&room->leases);
}

void room_on_commit_failed(struct room *room)
{
    room->leases.unsaved = true;
    room->unreviewed = room->topics->kept->topics.count;
}
