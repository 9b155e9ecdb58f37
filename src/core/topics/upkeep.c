#include "core/topics/upkeep.h"

#include "topic/history/repair/repair.h"

static enum alder_status open_closed(struct history **out, struct topics *topics, const struct cid *id,
                                     struct alder_error *err)
{
    struct history_view view;
    TRY(history_view_open(&view, overlay_view(topics->ports.overlay), id, err));
    return history_open(out, topics->replicas->histories, &view.state.owner, view.state.name.text, err);
}

/* Only an open history remembers how far it has got, so one that is opened for the purpose fills a whole batch. */
static enum alder_status settle_history(struct topics *topics, struct history *history, uint64_t *arrival,
                                        bool fills_batch, struct alder_error *err)
{
    while (history_has_standing_work(history) && !overlay_is_full(topics->ports.overlay)) {
        TRY(history_settle(history, topics->driver->now, err));
        if (!fills_batch)
            break;
    }
    *arrival = history_state(history)->last_arrival;
    return history_has_standing_work(history) ? ALDER_END : ALDER_OK;
}

enum alder_status upkeep_settle(struct topics *topics, const struct cid *id, bool insists, uint64_t *arrival,
                                struct alder_error *err)
{
    struct topic *topic = topics_find(topics, id);
    if (topic) {
        if (insists)
            history_set_syncing(topic_history(topic), false);
        enum alder_status status = settle_history(topics, topic_history(topic), arrival, false, err);
        replica_history_written(topic_touch(topic), topics->driver->now);
        return status;
    }
    struct history *history;
    TRY(open_closed(&history, topics, id, err));
    enum alder_status status = settle_history(topics, history, arrival, true, err);
    history_close(history);
    return status;
}

bool upkeep_is_settling(struct topics *topics)
{
    bool settling = false;
    for (size_t i = 0; i < topics->all.count && topics->commits->failures == 0; i++) {
        struct topic *topic = map_object_at(&topics->all, i);
        struct history *history = topic_history(topic);
        history_set_syncing(history, false);
        /* After a step that failed, the deadline lies ahead. */
        if (history_has_standing_work(history) && history_deadline_ms(history) <= topics->driver->now.steady_ms) {
            topic_touch(topic);
            settling = true;
        }
    }
    return settling;
}

enum alder_status upkeep_repair(struct topics *topics, const struct cid *id, const struct seal_key *key,
                                bool reader_waits, struct alder_error *err)
{
    struct topic *topic = topics_find(topics, id);
    if (topic)
        return replica_mend(topic_touch(topic), key, reader_waits, topics->driver->now, err);
    struct history *history;
    TRY(open_closed(&history, topics, id, err));
    enum alder_status status = repair_bundle(history, key, &(struct repair){0}, err);
    if (status == ALDER_OK && reader_waits)
        status = repair_pass_over(history, key, err);
    history_close(history);
    return status;
}
