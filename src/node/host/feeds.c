#include "node/host/feeds.h"

#include <stdlib.h>

#include "store/database.h"
#include "topic/select/pattern.h"

/* A process that is this far behind is sent no news until it has caught up. */
enum { UNTAKEN_MAX = (1 << 20) + 4 * STREAM_TAKEN_SIZE, WATCHER_UNTAKEN_MAX = 2 * STREAM_TAKEN_SIZE };

struct follow {
    uint32_t followers;
    bool has_changed;
};

struct audience {
    struct caller *process;
    struct map follows;           /* Topic id to struct follow. */
    ARRAY_OF(struct cid) changed; /* The follows that have news. */
};

struct follower {
    ARRAY_OF(struct cid) topics;
    bool has_watched;
};

struct awaiting {
    ARRAY_OF(struct caller *) callers;
    bool is_stirred;
};

struct watch {
    struct caller *caller;
    char *pattern;
    bool is_searching; /* The caller has yet to hear that the first look is over. */
    uint64_t serial;   /* The batch that holds what the look found, once that has ended. */
    bool is_behind;    /* See tell_watchers. */
};

void feeds_init(struct feeds *feeds, struct joined *topics)
{
    *feeds = (struct feeds){.topics = topics};
    map_init(&feeds->awaited, sizeof(struct cid), sizeof(struct awaiting), &topics->engine->random);
}

void feeds_free(struct feeds *feeds)
{
    map_free(&feeds->awaited);
    free(feeds->audiences.items);
    free(feeds->stirred.items);
    free(feeds->watches.items);
    free(feeds->unannounced.items);
}

static void send_about(struct caller *caller, enum control_type type, const struct cid *topic)
{
    caller_send(caller, (struct control_message){.type = type, .topic = *topic});
}

/* ---- Following ---- */

static enum alder_status add_audience(struct feeds *feeds, struct caller *process, struct alder_error *err)
{
    struct audience *audience = calloc(1, sizeof *audience);
    if (!audience || ARRAY_APPEND(&feeds->audiences, audience, NULL) != ALDER_OK) {
        free(audience);
        return error_no_memory(err);
    }
    audience->process = process;
    map_init(&audience->follows, sizeof(struct cid), sizeof(struct follow), &feeds->topics->engine->random);
    process->audience = audience;
    return ALDER_OK;
}

enum alder_status feeds_add(struct feeds *feeds, struct caller *caller, const struct cid *topic,
                            struct alder_error *err)
{
    if (!caller->process->audience)
        TRY(add_audience(feeds, caller->process, err));
    if (!caller->follower && !(caller->follower = calloc(1, sizeof *caller->follower)))
        return error_no_memory(err);
    TRY(ARRAY_APPEND(&caller->follower->topics, *topic, err));
    struct follow *follow = map_put(&caller->process->audience->follows, topic);
    if (!follow) {
        caller->follower->topics.count--;
        return error_no_memory(err);
    }
    follow->followers++;
    send_about(caller, CONTROL_STORED, topic);
    return ALDER_OK;
}

/* Stops waiting for the caller, or with none for every caller. */
static void stop_awaiting(struct feeds *feeds, const struct cid *topic, const struct caller *caller)
{
    struct awaiting *awaiting = map_get(&feeds->awaited, topic);
    if (!awaiting)
        return;
    for (size_t i = awaiting->callers.count; i-- > 0;)
        if (!caller || awaiting->callers.items[i] == caller)
            awaiting->callers.items[i] = awaiting->callers.items[--awaiting->callers.count];
    if (awaiting->callers.count > 0)
        return;
    free(awaiting->callers.items);
    map_remove(&feeds->awaited, topic);
}

enum alder_status feeds_follow(struct feeds *feeds, struct caller *caller, const struct control_message *message,
                               struct alder_error *err)
{
    struct topic_ref topic;
    TRY(topic_ref_decode(&topic, &message->owner, message->name, err));
    if (message->type == CONTROL_FOLLOW) {
        struct replica *replica;
        TRY(joined_enter(feeds->topics, &topic, &replica, err));
        joined_ask_again(feeds->topics, replica);
        joined_answer_when_stored(caller, replica);
    }
    TRY(feeds_add(feeds, caller, &topic.id, err));
    struct awaiting *awaiting = map_put(&feeds->awaited, &topic.id);
    TRY(awaiting ? ARRAY_APPEND(&awaiting->callers, caller, err) : error_no_memory(err));
    feeds_progress(feeds, &topic.id);
    return ALDER_OK;
}

enum alder_status feeds_watch(struct feeds *feeds, struct caller *caller, const struct control_message *message,
                              struct alder_error *err)
{
    struct engine *engine = feeds->topics->engine;
    TRY(feeds_add(feeds, caller, &control_topic_set, err));
    char *pattern = strndup(message->text.len > 0 ? (const char *)message->text.data : "", message->text.len);
    struct watch *watch = pattern ? ARRAY_PUSH(&feeds->watches) : NULL;
    enum alder_status status = watch ? core_watch(engine->core, pattern, engine->now, err) : error_no_memory(err);
    if (watch && status == ALDER_OK) {
        *watch = (struct watch){.caller = caller, .pattern = pattern, .is_searching = true};
        feeds->watches_have_work = caller->follower->has_watched = true;
    } else {
        feeds->watches.count -= watch != NULL;
        free(pattern);
    }
    return status;
}

static void forget_follower(struct feeds *feeds, struct follower *follower, const struct caller *caller)
{
    struct map *follows = &caller->process->audience->follows;
    for (size_t i = 0; i < follower->topics.count; i++) {
        const struct cid *topic = &follower->topics.items[i];
        struct follow *follow = map_get(follows, topic);
        if (--follow->followers == 0)
            map_remove(follows, topic);
        stop_awaiting(feeds, topic, caller);
    }
    for (size_t i = follower->has_watched ? feeds->watches.count : 0; i-- > 0;) {
        struct watch *watch = &feeds->watches.items[i];
        if (watch->caller != caller)
            continue;
        core_unwatch(feeds->topics->engine->core, watch->pattern);
        free(watch->pattern);
        *watch = feeds->watches.items[--feeds->watches.count];
    }
    free(follower->topics.items);
    free(follower);
}

/* A process is forgotten after its handles. */
void feeds_forget(struct feeds *feeds, struct caller *caller)
{
    if (caller->follower)
        forget_follower(feeds, caller->follower, caller);
    if (!caller->audience)
        return;
    for (size_t i = feeds->audiences.count; i-- > 0;)
        if (feeds->audiences.items[i] == caller->audience)
            ARRAY_REMOVE(&feeds->audiences, i, 1);
    map_free(&caller->audience->follows);
    free(caller->audience->changed.items);
    free(caller->audience);
}

/* ---- Marking what is new ---- */

static void mark(struct feeds *feeds, const struct cid *topic)
{
    for (size_t i = 0; i < feeds->audiences.count; i++) {
        struct audience *audience = feeds->audiences.items[i];
        struct follow *follow = map_get(&audience->follows, topic);
        if (!follow || follow->has_changed)
            continue;
        follow->has_changed = true;
        feeds->has_lost_news |= ARRAY_APPEND(&audience->changed, *topic, NULL) != ALDER_OK;
    }
}

void feeds_progress(struct feeds *feeds, const struct cid *topic)
{
    struct awaiting *awaiting = map_get(&feeds->awaited, topic);
    if (!awaiting || awaiting->is_stirred)
        return;
    awaiting->is_stirred = ARRAY_APPEND(&feeds->stirred, *topic, NULL) == ALDER_OK;
    feeds->has_lost_news |= !awaiting->is_stirred;
}

void feeds_stored(struct feeds *feeds, const struct cid *topic)
{
    struct engine *engine = feeds->topics->engine;
    mark(feeds, topic);
    if (feeds->audiences.count > 0 && engine->extension->is_marked(engine->extension_state, topic))
        mark(feeds, &control_marked_topics);
    feeds_progress(feeds, topic);
}

void feeds_topic_stirred(struct feeds *feeds, const struct cid *topic)
{
    /* Whoever follows later starts by reading what is on disk. */
    if (feeds->audiences.count > 0 || !overlay_is_empty(core_overlay(feeds->topics->engine->core)))
        feeds->has_lost_news |= ARRAY_APPEND(&feeds->unannounced, *topic, NULL) != ALDER_OK;
}

/* A watcher that does not read is told nothing more. Once it reads again, it is told to look at all topics. */
static void tell_watchers(struct feeds *feeds, const struct topic_state *topic)
{
    struct slice name = slice_from_text(topic->name.text);
    for (size_t i = 0; i < feeds->watches.count; i++) {
        struct watch *watch = &feeds->watches.items[i];
        if (watch->is_behind || !pattern_matches(slice_from_text(watch->pattern), PATTERN_TOPICS, name))
            continue;
        send_about(watch->caller, CONTROL_STORED, &topic->id);
        watch->is_behind = watch->caller->untaken > WATCHER_UNTAKEN_MAX;
        feeds->watches_have_work |= watch->is_behind;
    }
}

/* False if the disk does not show the change yet, so that a reader would not see it. */
static bool announce(struct feeds *feeds, const struct cid *topic)
{
    struct engine *engine = feeds->topics->engine;
    struct history_view view;
    bool is_held = history_view_open(&view, database_store(engine->database), topic, NULL) == ALDER_OK;
    if ((is_held && view.state.joined) != core_is_joined(engine->core, topic) ||
        (is_held && view.state.kept) != core_is_kept(engine->core, topic))
        return false;
    /* A topic that has been left has no replica to report that last commit. */
    mark(feeds, topic);
    feeds_progress(feeds, topic);
    if (is_held)
        tell_watchers(feeds, &view.state);
    return true;
}

void feeds_topics_changed(struct feeds *feeds)
{
    for (size_t i = feeds->unannounced.count; i-- > 0;)
        if (announce(feeds, &feeds->unannounced.items[i]))
            feeds->unannounced.items[i] = feeds->unannounced.items[--feeds->unannounced.count];
    mark(feeds, &control_marked_topics);
}

/* ---- Sending it ---- */

static void send_changes(struct audience *audience)
{
    if (audience->process->untaken > UNTAKEN_MAX)
        return;
    for (size_t i = 0; i < audience->changed.count; i++) {
        struct follow *follow = map_get(&audience->follows, &audience->changed.items[i]);
        if (!follow || !follow->has_changed)
            continue;
        follow->has_changed = false;
        send_about(audience->process, CONTROL_STORED, &audience->changed.items[i]);
    }
    audience->changed.count = 0;
}

/* The changes go first, or a flood of ephemeral events could keep the process too far behind to hear of them. */
void feeds_ephemeral(struct feeds *feeds, const struct cid *topic, struct slice packed)
{
    for (size_t i = 0; i < feeds->audiences.count; i++) {
        struct audience *audience = feeds->audiences.items[i];
        if (!map_get(&audience->follows, topic) || audience->process->untaken > UNTAKEN_MAX)
            continue;
        send_changes(audience);
        caller_send(audience->process,
                    (struct control_message){.type = CONTROL_EPHEMERAL, .topic = *topic, .bytes = packed});
    }
}

static bool has_caught_up(struct engine *engine, const struct cid *topic)
{
    const struct replica *replica = core_replica(engine->core, topic);
    if (!replica)
        return true;
    struct replica_status status = replica_status(replica, engine->now);
    return status.caught_up || (!status.searching && status.neighbours == 0);
}

/* A STORED goes first, since the one on conduit 0 may be taken later. */
static void send_if_caught_up(struct feeds *feeds, const struct cid *topic)
{
    struct awaiting *awaiting = map_get(&feeds->awaited, topic);
    if (!awaiting)
        return;
    awaiting->is_stirred = false;
    if (!has_caught_up(feeds->topics->engine, topic))
        return;
    for (size_t i = 0; i < awaiting->callers.count; i++) {
        send_about(awaiting->callers.items[i], CONTROL_STORED, topic);
        send_about(awaiting->callers.items[i], CONTROL_CAUGHT_UP, topic);
    }
    stop_awaiting(feeds, topic, NULL);
}

/* The topics that the look found count once their joining is on disk, where the reader looks for them. */
static bool has_searched(struct watch *watch, struct core *core)
{
    if (core_watch_searching(core, watch->pattern))
        return false;
    struct overlay *overlay = core_overlay(core);
    if (watch->serial == 0)
        watch->serial = overlay_written_serial(overlay);
    return overlay_is_empty(overlay) || overlay_committed_serial(overlay) >= watch->serial;
}

/* False if the watch has more to be told later. */
static bool serve_watch(struct watch *watch, struct core *core)
{
    if (watch->is_behind && watch->caller->untaken <= WATCHER_UNTAKEN_MAX) {
        watch->is_behind = false;
        send_about(watch->caller, CONTROL_STORED, &control_topic_set);
    }
    if (watch->is_searching && has_searched(watch, core)) {
        watch->is_searching = false;
        send_about(watch->caller, CONTROL_STORED, &control_topic_set);
        caller_send(watch->caller, (struct control_message){.type = CONTROL_CAUGHT_UP});
    }
    return !watch->is_behind && !watch->is_searching;
}

void feeds_send_news(struct feeds *feeds)
{
    for (size_t i = 0; i < feeds->audiences.count; i++) {
        send_changes(feeds->audiences.items[i]);
        if (feeds->has_lost_news)
            caller_cut_off(feeds->audiences.items[i]->process);
    }
    feeds->has_lost_news = false;
    for (size_t i = 0; i < feeds->stirred.count; i++)
        send_if_caught_up(feeds, &feeds->stirred.items[i]);
    feeds->stirred.count = 0;
    bool all_served = true;
    for (size_t i = 0; feeds->watches_have_work && i < feeds->watches.count; i++)
        all_served &= serve_watch(&feeds->watches.items[i], feeds->topics->engine->core);
    feeds->watches_have_work = !all_served;
}
