#include <stdlib.h>

#include "core/state.h"

struct topic *topics_find(const struct core *core, const struct cid *id)
{
    struct topic **slot = map_get(&core->topics.all, id);
    return slot ? *slot : NULL;
}

struct replica *topic_touch(struct topic *topic)
{
    timers_advance(&topic->core->topics.timers, &topic->timer, 0);
    return topic->replica;
}

/* Opening and closing. */

static void stir(const struct topic *topic)
{
    struct core *core = topic->core;
    struct cid *slot = core->options.port->topics_changed ? ARRAY_PUSH(&core->topics.stirred) : NULL;
    if (slot)
        *slot = topic->id;
}

static struct topic *add_topic(struct core *core, const struct cid *id, const char *name)
{
    size_t size = strlen(name) + 1;
    struct topic *topic = calloc(1, sizeof *topic + size);
    if (!topic || !timers_add(&core->topics.timers, &topic->timer, topic)) {
        free(topic);
        return NULL;
    }
    struct topic **slot = map_put(&core->topics.all, id);
    if (!slot) {
        timers_remove(&core->topics.timers, &topic->timer);
        free(topic);
        return NULL;
    }
    topic->core = core;
    topic->id = *id;
    memcpy(topic->name, name, size);
    stir(topic);
    return *slot = topic;
}

static void close_topic(struct topic *topic)
{
    struct topics *topics = &topic->core->topics;
    topic->kept = false;
    keeper_count(topic);
    replica_close(topic->replica);
    discovery_stop(topic);
    struct topic **link = &topics->writers;
    while (topic->writing && *link != topic)
        link = &(*link)->next_writer;
    if (topic->writing)
        *link = topic->next_writer;
    timers_remove(&topics->timers, &topic->timer);
    map_remove(&topics->all, &topic->id);
    stir(topic);
    free(topic);
}

static enum alder_status start_topic(struct topic *topic, struct alder_error *err)
{
    struct core *core = topic->core;
    struct history *history = NULL;
    TRY(discovery_start(topic, err));
    TRY(history_open(&history, &core->histories, &topic->owner, topic->name, err));
    topic->joined = history_state(history)->joined;
    topic->kept = history_state(history)->kept;
    TRY(replica_open(&topic->replica, &core->replicas, history, topic, core->now, err));
    discovery_check_descriptor(topic);
    keeper_count(topic);
    topic_touch(topic);
    return ALDER_OK;
}

enum alder_status topics_open(struct topic **out, struct core *core, const struct peer_id *owner, const char *name,
                              struct alder_error *err)
{
    struct cid id = topic_id_of(owner, name);
    *out = topics_find(core, &id);
    if (*out)
        return ALDER_OK;
    TRY(name_check_owner(name, owner, err));
    struct topic *topic = add_topic(core, &id, name);
    if (!topic)
        return error_no_memory(err);
    if (owner)
        topic->owner = *owner;
    enum alder_status status = start_topic(topic, err);
    if (status != ALDER_OK) {
        close_topic(topic);
        return status;
    }
    *out = topic;
    return ALDER_OK;
}

enum alder_status topics_load(struct core *core, struct alder_error *err)
{
    struct history_view view = {.store = core->options.store};
    enum alder_status status;
    while ((status = history_view_next(&view, NULL, err)) == ALDER_OK) {
        struct topic *topic = NULL;
        if (view.state.joined || (view.state.kept && core->options.keep_bytes > 0))
            TRY(topics_open(&topic, core, &view.state.owner, view.state.name.text, err));
    }
    return status == ALDER_END ? ALDER_OK : status;
}

void topics_free(struct core *core)
{
    while (core->topics.all.count > 0)
        close_topic(topics_at(&core->topics, core->topics.all.count - 1));
    map_free(&core->topics.all);
    free(core->topics.stirred.items);
    timers_free(&core->topics.timers);
}

/* Membership. */

static enum alder_status store_membership(struct topic *topic, struct alder_error *err)
{
    struct history *history = replica_history(topic->replica);
    if (history_state(history)->joined == topic->joined && history_state(history)->kept == topic->kept)
        return ALDER_OK;
    TRY(history_set_membership(history, topic->joined, topic->kept, err));
    topic->core->commits.topics_serial = overlay_written_serial(topic->core->overlay);
    replica_history_written(topic_touch(topic), topic->core->now);
    return ALDER_OK;
}

enum alder_status topic_set_membership(struct topic *topic, bool joined, bool kept, struct alder_error *err)
{
    if (joined && !topic->joined && topic->kept)
        keeper_lift_cut(topic);
    topic->joined = joined;
    topic->kept = kept;
    keeper_count(topic);
    enum alder_status status = store_membership(topic, err);
    if (!joined && !(kept && topic->core->options.keep_bytes > 0))
        close_topic(topic);
    return status;
}

static enum alder_status purge(struct core *core, const struct cid *id, struct alder_error *err)
{
    TRY(history_purge(&core->histories, id, err));
    core->commits.topics_serial = overlay_written_serial(core->overlay);
    core->commits.sweeping = true;
    return ALDER_OK;
}

enum alder_status topic_purge(struct topic *topic, struct alder_error *err)
{
    struct core *core = topic->core;
    struct cid id = topic->id;
    close_topic(topic);
    return purge(core, &id, err);
}

enum alder_status core_join(struct core *core, const struct peer_id *owner, const struct topic_name *name,
                            struct cid *id, struct moment now, struct alder_error *err)
{
    core->now = now;
    struct topic *topic = NULL;
    TRY(topics_open(&topic, core, owner, name->text, err));
    *id = topic->id;
    discovery_hurry(topic);
    return topic_set_membership(topic, true, topic->kept, err);
}

enum alder_status core_leave(struct core *core, const struct cid *id, bool purges, struct moment now,
                             struct alder_error *err)
{
    core->now = now;
    struct topic *topic = topics_find(core, id);
    if (topic)
        return purges ? topic_purge(topic, err) : topic_set_membership(topic, false, topic->kept, err);
    struct history_view view;
    return purges ? purge(core, id, err) : history_view_open(&view, overlay_view(core->overlay), id, err);
}

struct replica *core_replica(struct core *core, const struct cid *id)
{
    struct topic *topic = topics_find(core, id);
    return topic ? topic_touch(topic) : NULL;
}

const struct cid *core_topic_at(const struct core *core, size_t index)
{
    return index < core->topics.all.count ? &topics_at(&core->topics, index)->id : NULL;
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
    const struct topic *topic = topics_find(core, id);
    return topic && topic->joined;
}

bool core_is_kept(const struct core *core, const struct cid *id)
{
    const struct topic *topic = topics_find(core, id);
    return topic && topic->kept;
}

/* Changes of standing. */

void core_catch_up(struct core *core, const struct cid *id, struct moment now)
{
    core->now = now;
    struct replica *replica = core_replica(core, id);
    if (!replica)
        return;
    peers_hurry(core);
    replica_catch_up(replica, now);
}

/* Only an open history remembers how far it has got, so one that is opened for the purpose fills a whole batch. */
static enum alder_status settle_history(struct core *core, struct history *history, uint64_t *arrival, bool fills_batch,
                                        struct alder_error *err)
{
    while (history_has_standing_work(history) && !overlay_is_full(core->overlay)) {
        TRY(history_settle(history, core->now, err));
        if (!fills_batch)
            break;
    }
    *arrival = history_state(history)->last_arrival;
    return history_has_standing_work(history) ? ALDER_END : ALDER_OK;
}

enum alder_status core_settle(struct core *core, const struct cid *id, bool insists, uint64_t *arrival,
                              struct moment now, struct alder_error *err)
{
    core->now = now;
    struct replica *replica = core_replica(core, id);
    if (replica) {
        if (insists)
            history_set_syncing(replica_history(replica), false);
        enum alder_status status = settle_history(core, replica_history(replica), arrival, false, err);
        replica_history_written(replica, now);
        return status;
    }
    struct history_view view;
    struct history *history;
    TRY(history_view_open(&view, overlay_view(core->overlay), id, err));
    TRY(history_open(&history, &core->histories, &view.state.owner, view.state.name.text, err));
    enum alder_status status = settle_history(core, history, arrival, true, err);
    history_close(history);
    return status;
}

bool core_is_settling(struct core *core)
{
    bool settling = false;
    for (size_t i = 0; i < core->topics.all.count && core->commits.failures == 0; i++) {
        struct topic *topic = topics_at(&core->topics, i);
        struct history *history = replica_history(topic->replica);
        history_set_syncing(history, false);
        /* After a step that failed, the deadline lies ahead. */
        if (history_has_standing_work(history) && history_deadline_ms(history) <= core->now.steady_ms) {
            topic_touch(topic);
            settling = true;
        }
    }
    return settling;
}

/* Inputs. */

enum alder_status topics_receive(struct core *core, struct remote *from, struct dag_reader *message)
{
    struct cid id;
    dag_read_fixed(message, id.bytes, CID_SIZE);
    TRY(message->status);
    struct topic *topic = topics_find(core, &id);
    if (topic) {
        replica_receive(topic_touch(topic), &from->peer.contact, message->rest, core->now);
        return ALDER_OK;
    }
    struct slice reply = replica_stranger_reply(message->rest);
    if (reply.len > 0)
        links_send_item(core, from, wire_head(WIRE_TOPIC, id.bytes), reply);
    return ALDER_OK;
}

void topics_on_committed(struct core *core)
{
    uint64_t serial = overlay_committed_serial(core->overlay);
    struct topic *writers = core->topics.writers;
    core->topics.writers = NULL;
    for (struct topic *topic = writers, *next; topic; topic = next) {
        next = topic->next_writer;
        topic->writing = false;
        replica_committed(topic_touch(topic), core->now);
        if (topic->written_serial > serial || (topic->blocked && overlay_is_full(core->overlay)))
            topic_await_commit(topic);
    }
}

void topics_on_commit_failed(struct core *core, const struct alder_error *cause)
{
    core->topics.writers = NULL;
    for (size_t i = 0; i < core->topics.all.count; i++) {
        struct topic *topic = topics_at(&core->topics, i);
        topic->writing = false;
        topic->written_serial = 0;
        replica_commit_failed(topic_touch(topic), cause, core->now);
        store_membership(topic, NULL);
        keeper_count(topic);
    }
}

void topic_await_commit(struct topic *topic)
{
    if (topic->writing)
        return;
    topic->writing = true;
    topic->next_writer = topic->core->topics.writers;
    topic->core->topics.writers = topic;
}

static void take_turn(struct topic *topic)
{
    struct core *core = topic->core;
    discovery_tick(topic);
    bool unblocked = topic->blocked && !overlay_is_full(core->overlay);
    if (unblocked)
        topic->blocked = false;
    if (unblocked || replica_deadline_ms(topic->replica) <= core->now.steady_ms)
        replica_tick(topic->replica, core->now);
    if (topic->blocked)
        topic_await_commit(topic);
    if (topic->stored) {
        topic->stored = false;
        discovery_check_descriptor(topic);
    }
    keeper_review(topic);
    timers_set(&core->topics.timers, &topic->timer,
               min_u64(replica_deadline_ms(topic->replica), discovery_deadline_ms(topic)));
}

/* Each has one turn, however much it has left to do, so that a busy topic cannot starve the rest or the driver. */
void topics_tick(struct core *core)
{
    struct topic *due = NULL;
    struct topic **end = &due;
    for (struct topic *topic; (topic = timers_take(&core->topics.timers, core->now.steady_ms));) {
        *end = topic;
        end = &topic->next_due;
    }
    *end = NULL;
    for (struct topic *topic = due; topic; topic = topic->next_due)
        take_turn(topic);
}
