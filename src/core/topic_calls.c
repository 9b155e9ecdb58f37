/* The driver's calls about topics. */
#include "core/core.h"
#include "core/parts.h"
#include "topic/history/repair/repair.h"
#include "topic/history/write/files.h"
#include "topic/history/write/keys/granting.h"

enum alder_status core_join(struct core *core, const struct peer_id *owner, const struct topic_name *name,
                            struct cid *id, struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    return topics_join(&core->topics, owner, name->text, id, err);
}

enum alder_status core_leave(struct core *core, const struct cid *id, bool purges, struct moment now,
                             struct alder_error *err)
{
    core->driver.now = now;
    struct topic *topic = topics_find(&core->topics, id);
    if (topic)
        return purges ? topics_purge(&core->topics, topic, err)
                      : topics_set_membership(&core->topics, topic, false, topic->kept, err);
    if (purges)
        kept_forget(&core->kept, id);
    struct history_view view;
    return purges ? commits_purge(&core->commits, id, err)
                  : history_view_open(&view, overlay_view(core->overlay), id, err);
}

struct replica *core_replica(struct core *core, const struct cid *id)
{
    struct topic *topic = topics_find(&core->topics, id);
    return topic ? topic_touch(topic) : NULL;
}

void core_block_done(struct core *core, const struct block_job *job, const struct block_outcome *outcome,
                     struct moment now)
{
    core->driver.now = now;
    replica_block_done(&core->replicas, core_replica(core, &job->topic), job, outcome, now);
}

void core_catch_up(struct core *core, const struct cid *id, struct moment now)
{
    core->driver.now = now;
    struct replica *replica = core_replica(core, id);
    if (!replica)
        return;
    peers_hurry(&core->peers);
    replica_catch_up(replica, now);
}

const struct cid *core_topic_at(const struct core *core, size_t index)
{
    return index < core->topics.all.count ? &((struct topic *)map_object_at(&core->topics.all, index))->id : NULL;
}

bool core_take_stirred_topic(struct core *core, struct cid *out)
{
    if (core->topics.stirred.count == 0)
        return false;
    *out = core->topics.stirred.items[--core->topics.stirred.count];
    return true;
}

bool core_is_joined(const struct core *core, const struct cid *id)
{
    const struct topic *topic = topics_find(&core->topics, id);
    return topic && topic->joined;
}

bool core_is_kept(const struct core *core, const struct cid *id)
{
    const struct topic *topic = topics_find(&core->topics, id);
    return topic ? topic->kept : kept_find(&core->kept, id) != NULL;
}

const struct descriptor *core_announced_descriptor(const struct core *core, const struct cid *id)
{
    const struct topic *topic = topics_find(&core->topics, id);
    const struct descriptor *rules = topic ? replica_rules(topic->replica) : NULL;
    if (!topic || (rules && (!topic->announced || descriptor_compare(rules, topic->announced) > 0)))
        return rules;
    return topic->announced;
}

/* Work on any topic that the store holds, open or not. A topic that this node has left is not joined for it. */

static enum alder_status open_closed(struct history **out, struct core *core, const struct cid *id,
                                     struct alder_error *err)
{
    struct history_view view;
    TRY(history_view_open(&view, overlay_view(core->overlay), id, err));
    return history_open(out, &core->histories, &view.state.owner, view.state.name.text, err);
}

/* Only an open history remembers how far it has got, so one that is opened for the purpose fills a whole batch. */
static enum alder_status settle_history(struct core *core, struct history *history, uint64_t *arrival, bool fills_batch,
                                        struct alder_error *err)
{
    while (history_has_standing_work(history) && !overlay_is_full(core->overlay)) {
        TRY(history_settle(history, core->driver.now, err));
        if (!fills_batch)
            break;
    }
    *arrival = history_state(history)->last_arrival;
    return history_has_standing_work(history) ? ALDER_END : ALDER_OK;
}

enum alder_status core_settle(struct core *core, const struct cid *id, bool insists, uint64_t *arrival,
                              struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    struct topic *topic = topics_find(&core->topics, id);
    if (topic) {
        if (insists)
            history_set_syncing(topic_history(topic), false);
        enum alder_status status = settle_history(core, topic_history(topic), arrival, false, err);
        replica_history_written(topic_touch(topic), core->driver.now);
        return status;
    }
    struct history *history;
    TRY(open_closed(&history, core, id, err));
    bool has_work = history_has_standing_work(history);
    enum alder_status status = settle_history(core, history, arrival, true, err);
    if (has_work)
        commits_note_due(&core->commits, (struct agenda_entry){0, *id});
    history_close(history);
    return status;
}

bool core_is_settling(struct core *core)
{
    bool settling = false;
    for (size_t i = 0; i < core->topics.all.count && core->commits.failures == 0; i++) {
        struct topic *topic = map_object_at(&core->topics.all, i);
        struct history *history = topic_history(topic);
        history_set_syncing(history, false);
        /* After a step that failed, the deadline lies ahead. */
        if (history_has_standing_work(history) && history_deadline_ms(history) <= core->driver.now.steady_ms) {
            topic_touch(topic);
            settling = true;
        }
    }
    return settling;
}

enum alder_status core_repair(struct core *core, const struct cid *id, const struct seal_key *key, bool reader_waits,
                              struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    struct topic *topic = topics_find(&core->topics, id);
    if (topic)
        return replica_mend(topic_touch(topic), key, reader_waits, core->driver.now, err);
    struct history *history;
    TRY(open_closed(&history, core, id, err));
    enum alder_status status = repair_bundle(history, key, &(struct repair){0}, err);
    if (status == ALDER_OK && reader_waits)
        status = repair_pass_over(history, key, err);
    history_close(history);
    return status;
}

/* Around a write to the history of a held topic, whether or not it has a replica. */
static enum alder_status begin_write(struct history **out, struct core *core, const struct cid *id,
                                     struct alder_error *err)
{
    struct topic *topic = topics_find(&core->topics, id);
    if (!topic)
        return open_closed(out, core, id, err);
    *out = topic_history(topic);
    return ALDER_OK;
}

static void end_write(struct core *core, const struct cid *id, struct history *history)
{
    struct topic *topic = topics_find(&core->topics, id);
    if (topic)
        replica_history_written(topic_touch(topic), core->driver.now);
    else
        history_close(history);
}

/* With no identity, grants what is owed. */
static enum alder_status grant_in(struct core *core, const struct cid *id, const struct identity *identity,
                                  const struct peer_id *device, struct alder_error *err)
{
    struct history *history;
    TRY(begin_write(&history, core, id, err));
    enum alder_status status =
        identity ? history_grant_to_device(history, identity, device, err) : history_grant_owed(history, err);
    end_write(core, id, history);
    return status;
}

enum alder_status core_grant_owed(struct core *core, const struct cid *id, struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    return grant_in(core, id, NULL, NULL, err);
}

enum alder_status core_grant_to_device(struct core *core, const struct identity *identity, const struct peer_id *device,
                                       struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    struct history_view view = {.store = overlay_view(core->overlay)};
    enum alder_status status;
    while ((status = history_view_next(&view, NULL, err)) == ALDER_OK)
        if (!topic_state_is_for_others(&view.state))
            TRY(grant_in(core, &view.state.id, identity, device, err));
    return end_is_ok(status);
}

enum alder_status core_recount_file(struct core *core, const struct cid *id, const struct file_entry *file, bool asks,
                                    struct moment now, struct alder_error *err)
{
    core->driver.now = now;
    struct history *history;
    TRY(begin_write(&history, core, id, err));
    enum alder_status status =
        history_note_file_held(history, &file->ref.id, file->held_bytes, file->is_whole, now.steady_ms, err);
    if (status == ALDER_OK && asks)
        status = history_ask_for_file(history, &file->ref.id, now.steady_ms, err);
    end_write(core, id, history);
    return status;
}
