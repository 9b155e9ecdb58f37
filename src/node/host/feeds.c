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
    struct caller *caller;
    struct audience *audience;
    ARRAY_OF(struct cid) topics;
    struct text_list watches;
    bool is_behind; /* See tell_watchers. */
};

struct awaiting {
    ARRAY_OF(struct caller *) callers;
    bool is_stirred;
};

struct search {
    struct caller *caller;
    const char *pattern;
    uint64_t serial; /* The batch that holds what the look found, once that has ended. */
};

void feeds_init(struct feeds *feeds, struct joined *topics)
{
    *feeds = (struct feeds){.topics = topics};
    map_init(&feeds->followers, sizeof(uint32_t), sizeof(struct follower), &topics->engine->random);
    map_init(&feeds->awaited, sizeof(struct cid), sizeof(struct awaiting), &topics->engine->random);
}

void feeds_free(struct feeds *feeds)
{
    map_free(&feeds->followers);
    map_free(&feeds->awaited);
    free(feeds->audiences.items);
    free(feeds->stirred.items);
    free(feeds->searches.items);
    free(feeds->unannounced.items);
    free(feeds->behind.items);
}

static void send_about(struct caller *caller, enum control_type type, const struct cid *topic)
{
    caller_send(caller, (struct control_message){.type = type, .topic = *topic});
}

/* ---- Following ---- */

/* Made if need be. NULL if memory runs out. */
static struct audience *audience_of(struct feeds *feeds, struct caller *process)
{
    for (size_t i = 0; i < feeds->audiences.count; i++)
        if (feeds->audiences.items[i]->process == process)
            return feeds->audiences.items[i];
    struct audience *audience = calloc(1, sizeof *audience);
    struct audience **slot = audience ? ARRAY_PUSH(&feeds->audiences) : NULL;
    if (!slot) {
        free(audience);
        return NULL;
    }
    audience->process = process;
    map_init(&audience->follows, sizeof(struct cid), sizeof(struct follow), &feeds->topics->engine->random);
    return *slot = audience;
}

/* The first STORED covers whatever was committed before. NULL if memory runs out. */
static struct follower *add_follow(struct feeds *feeds, struct caller *caller, const struct cid *topic)
{
    struct audience *audience = audience_of(feeds, caller->process);
    struct follower *follower = audience ? map_put(&feeds->followers, &caller->number) : NULL;
    struct cid *slot = follower ? ARRAY_PUSH(&follower->topics) : NULL;
    if (!slot)
        return NULL;
    struct follow *follow = map_put(&audience->follows, topic);
    if (!follow) {
        follower->topics.count--;
        return NULL;
    }
    follower->caller = caller;
    follower->audience = audience;
    *slot = *topic;
    follow->followers++;
    send_about(caller, CONTROL_STORED, topic);
    return follower;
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
        joined_answer_when_stored(caller, replica);
    }
    struct awaiting *awaiting = add_follow(feeds, caller, &topic.id) ? map_put(&feeds->awaited, &topic.id) : NULL;
    struct caller **slot = awaiting ? ARRAY_PUSH(&awaiting->callers) : NULL;
    if (!slot)
        return error_no_memory(err);
    *slot = caller;
    feeds_progress(feeds, &topic.id);
    return ALDER_OK;
}

enum alder_status feeds_watch(struct feeds *feeds, struct caller *caller, const struct control_message *message,
                              struct alder_error *err)
{
    struct engine *engine = feeds->topics->engine;
    struct follower *follower = add_follow(feeds, caller, &control_topic_set);
    if (!follower || !text_list_add(&follower->watches, message->text))
        return error_no_memory(err);
    char *pattern = follower->watches.items[follower->watches.count - 1];
    enum alder_status status = core_watch(engine->core, pattern, engine->now, err);
    if (status != ALDER_OK) {
        follower->watches.count--;
        free(pattern);
        return status;
    }
    struct search *search = ARRAY_PUSH(&feeds->searches);
    if (!search)
        return error_no_memory(err);
    *search = (struct search){.caller = caller, .pattern = pattern};
    return ALDER_OK;
}

enum alder_status feeds_hear_marked(struct feeds *feeds, struct caller *caller, struct alder_error *err)
{
    return add_follow(feeds, caller, &control_marked_topics) ? ALDER_OK : error_no_memory(err);
}

static void forget_follower(struct feeds *feeds, struct follower *follower, const struct caller *caller)
{
    for (size_t i = 0; i < follower->topics.count; i++) {
        const struct cid *topic = &follower->topics.items[i];
        struct follow *follow = map_get(&follower->audience->follows, topic);
        if (--follow->followers == 0)
            map_remove(&follower->audience->follows, topic);
        stop_awaiting(feeds, topic, caller);
    }
    for (size_t i = feeds->searches.count; i-- > 0;)
        if (feeds->searches.items[i].caller == caller)
            feeds->searches.items[i] = feeds->searches.items[--feeds->searches.count];
    for (size_t i = 0; i < follower->watches.count; i++)
        core_unwatch(feeds->topics->engine->core, follower->watches.items[i]);
    text_list_free(&follower->watches);
    free(follower->topics.items);
    map_remove(&feeds->followers, &caller->number);
}

/* A process is forgotten after its handles. */
void feeds_forget(struct feeds *feeds, const struct caller *caller)
{
    struct follower *follower = map_get(&feeds->followers, &caller->number);
    if (follower)
        forget_follower(feeds, follower, caller);
    for (size_t i = caller->channel == 0 ? feeds->audiences.count : 0; i-- > 0;) {
        struct audience *audience = feeds->audiences.items[i];
        if (audience->process != caller)
            continue;
        map_free(&audience->follows);
        free(audience->changed.items);
        free(audience);
        ARRAY_REMOVE(&feeds->audiences, i, 1);
    }
}

/* ---- Marking what is new ---- */

static void mark(struct audience *audience, const struct cid *topic)
{
    struct follow *follow = map_get(&audience->follows, topic);
    if (!follow || follow->has_changed)
        return;
    struct cid *listed = ARRAY_PUSH(&audience->changed);
    follow->has_changed = true;
    if (listed)
        *listed = *topic;
    else
        caller_cut_off(audience->process);
}

void feeds_progress(struct feeds *feeds, const struct cid *topic)
{
    struct awaiting *awaiting = map_get(&feeds->awaited, topic);
    if (!awaiting || awaiting->is_stirred)
        return;
    struct cid *listed = ARRAY_PUSH(&feeds->stirred);
    awaiting->is_stirred = listed != NULL;
    if (listed)
        *listed = *topic;
    for (size_t i = 0; !listed && i < awaiting->callers.count; i++)
        caller_cut_off(awaiting->callers.items[i]);
}

void feeds_stored(struct feeds *feeds, const struct cid *topic)
{
    struct engine *engine = feeds->topics->engine;
    bool is_marked = feeds->audiences.count > 0 && engine->extension->is_marked(engine->extension_state, topic);
    for (size_t i = 0; i < feeds->audiences.count; i++) {
        mark(feeds->audiences.items[i], topic);
        if (is_marked)
            mark(feeds->audiences.items[i], &control_marked_topics);
    }
    feeds_progress(feeds, topic);
}

void feeds_topic_stirred(struct feeds *feeds, const struct cid *topic)
{
    /* Whoever follows later starts by reading what is on disk. */
    if (feeds->followers.count == 0 && overlay_is_empty(core_overlay(feeds->topics->engine->core)))
        return;
    struct cid *listed = ARRAY_PUSH(&feeds->unannounced);
    if (listed)
        *listed = *topic;
    for (size_t i = 0; !listed && i < feeds->audiences.count; i++)
        caller_cut_off(feeds->audiences.items[i]->process);
}

static bool watches(const struct follower *follower, const char *name)
{
    for (size_t i = 0; i < follower->watches.count; i++)
        if (pattern_matches(slice_from_text(follower->watches.items[i]), PATTERN_TOPICS, slice_from_text(name)))
            return true;
    return false;
}

/* A watcher that does not read is told nothing more. Once it reads again, it is told to look at all topics. */
static void tell_watchers(struct feeds *feeds, const struct topic_state *topic)
{
    for (size_t i = 0; i < feeds->followers.count; i++) {
        struct follower *follower = map_value_at(&feeds->followers, i);
        if (follower->is_behind || !watches(follower, topic->name.text))
            continue;
        send_about(follower->caller, CONTROL_STORED, &topic->id);
        uint32_t *listed = follower->caller->untaken > WATCHER_UNTAKEN_MAX ? ARRAY_PUSH(&feeds->behind) : NULL;
        if (listed)
            *listed = follower->caller->number;
        follower->is_behind = listed != NULL;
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
    for (size_t i = 0; i < feeds->audiences.count; i++)
        mark(feeds->audiences.items[i], topic);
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
    for (size_t i = 0; i < feeds->audiences.count; i++)
        mark(feeds->audiences.items[i], &control_marked_topics);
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

/* A STORED goes first, since the one on channel 0 may be taken later. */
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
static bool has_ended(struct search *search, struct core *core)
{
    if (core_watch_searching(core, search->pattern))
        return false;
    struct overlay *overlay = core_overlay(core);
    if (search->serial == 0)
        search->serial = overlay_written_serial(overlay);
    return overlay_is_empty(overlay) || overlay_committed_serial(overlay) >= search->serial;
}

void feeds_send_news(struct feeds *feeds)
{
    for (size_t i = 0; i < feeds->audiences.count; i++)
        send_changes(feeds->audiences.items[i]);
    for (size_t i = 0; i < feeds->stirred.count; i++)
        send_if_caught_up(feeds, &feeds->stirred.items[i]);
    feeds->stirred.count = 0;
    for (size_t i = feeds->behind.count; i-- > 0;) {
        struct follower *follower = map_get(&feeds->followers, &feeds->behind.items[i]);
        if (follower && follower->caller->untaken > WATCHER_UNTAKEN_MAX)
            continue;
        if (follower && follower->is_behind) {
            send_about(follower->caller, CONTROL_STORED, &control_topic_set);
            follower->is_behind = false;
        }
        feeds->behind.items[i] = feeds->behind.items[--feeds->behind.count];
    }
    for (size_t i = feeds->searches.count; i-- > 0;) {
        struct search *search = &feeds->searches.items[i];
        if (!has_ended(search, feeds->topics->engine->core))
            continue;
        send_about(search->caller, CONTROL_STORED, &control_topic_set);
        caller_send(search->caller, (struct control_message){.type = CONTROL_CAUGHT_UP});
        *search = feeds->searches.items[--feeds->searches.count];
    }
}
