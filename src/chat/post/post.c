#include "chat/post/post.h"

#include <stdlib.h>

#include "chat/post/state.h"

enum { RETRY_MS = 30000, NO_ROOM_MS = 100 };

/* ---- Chores ---- */

/* Without memory for one, the topic waits for its next change. */
static struct chore *chore_of(struct post *post, const struct cid *topic)
{
    struct chore *chore = map_get(&post->chores, topic);
    if (!chore && (chore = map_put(&post->chores, topic)))
        chore->due_ms = MOMENT_NEVER;
    return chore;
}

void post_schedule(struct post *post, const struct cid *topic, uint64_t due_ms)
{
    struct chore *chore = chore_of(post, topic);
    if (chore && due_ms < chore->due_ms)
        chore->due_ms = due_ms;
}

struct chore *post_hold(struct post *post, const struct cid *topic)
{
    struct chore *chore = chore_of(post, topic);
    if (chore) {
        chore->due_ms = 0;
        chore->hold_ends_ms = post->host.now->steady_ms + HOLD_MS;
    }
    return chore;
}

void post_release(struct post *post, const struct cid *topic)
{
    struct chore *chore = map_get(&post->chores, topic);
    if (chore)
        *chore = (struct chore){.due_ms = chore->due_ms};
}

enum alder_status post_join(struct post *post, const struct topic_ref *topic, struct alder_error *err)
{
    return post->host.join(post->host.context, topic, err);
}

static void turn(void *state);

/* ---- Inputs ---- */

/* NULL unless it is an open conversation or inbox. */
static struct post_topic *find_chat_topic(const struct post *post, const struct cid *topic)
{
    struct post_topic *known = map_get(&post->topics, topic);
    return known && (name_is_conversation(known->kind) || known->kind == NAME_INBOX) ? known : NULL;
}

static bool is_marked(const void *state, const struct cid *topic)
{
    const struct post *post = state;
    const struct post_topic *known = find_chat_topic(post, topic);
    return known && known->kind != NAME_INBOX;
}

static void topic_changed(void *state, const struct cid *topic)
{
    struct post *post = state;
    if (find_chat_topic(post, topic))
        post_schedule(post, topic, 0);
}

static void topic_joined(void *state, const struct cid *topic)
{
    struct post *post = state;
    struct replica *replica = core_replica(post->host.core, topic);
    struct post_topic *known = replica ? map_put(&post->topics, topic) : NULL;
    if (!known)
        return;
    *known = (struct post_topic){.kind = name_split(history_state(replica_history(replica))->name.text).kind};
    if (!find_chat_topic(post, topic))
        return;
    /* The default identity is made on first use, which can be after the host started. */
    post->host.read_keys(post->host.context);
    post_schedule(post, topic, 0);
}

static void topic_stirred(void *state, const struct cid *topic)
{
    struct post *post = state;
    if (!core_is_joined(post->host.core, topic) && !core_is_kept(post->host.core, topic))
        map_remove(&post->topics, topic);
    else if (!map_get(&post->topics, topic))
        topic_joined(post, topic);
}

static void lift_blocks(struct post *post, const struct peer_id *user)
{
    struct cid inbox = topic_ref_of_user(NAME_INBOX, user).id;
    struct post_topic *known = map_get(&post->topics, &inbox);
    struct replica *replica = known ? core_replica(post->host.core, &inbox) : NULL;
    if (!replica)
        return;
    for (size_t i = 0; i < post->blocked.count; i++)
        replica_block(replica, &post->blocked.items[i], false, NULL);
    known->prepared = false;
    post_schedule(post, &inbox, 0);
}

static void folder_changed(void *state)
{
    struct post *post = state;
    const struct keyring *keyring = post->host.keyring;
    for (size_t i = 0; i < keyring->identities.count; i++)
        lift_blocks(post, &keyring->identities.items[i]->id);
    struct alder_error err;
    if (blocked_read(&post->blocked, post->host.folder, &err) != ALDER_OK)
        post->host.report(post->host.context, NULL, &err);
    /* The blocks that remain must be back before the core next takes a request. */
    turn(post);
}

static void wait_began(void *state, const struct cid *topic)
{
    struct post *post = state;
    struct post_topic *known = find_chat_topic(post, topic);
    if (!known)
        return;
    known->pause_ends_ms = known->quiet_ms = 0;
    if (known->kind == NAME_INBOX)
        post_hold(post, topic);
    else
        post_schedule(post, topic, 0);
}

static bool holds_up(const void *state, const struct cid *topic)
{
    const struct post *post = state;
    if (!find_chat_topic(post, topic))
        return false;
    const struct chore *own = map_get(&post->chores, topic);
    if (own && own->due_ms == 0)
        return true;
    for (size_t i = 0; i < post->chores.count; i++)
        if (((const struct chore *)map_value_at(&post->chores, i))->hold_ends_ms > post->host.now->steady_ms)
            return true;
    return false;
}

/* ---- Looks ---- */

static enum alder_status look_by_kind(struct look *look, struct alder_error *err)
{
    if (look->memory.kind == NAME_INBOX) {
        TRY(inbox_look(look, err));
        return outbox_look(look, err);
    }
    if (look->memory.kind == NAME_GROUP)
        TRY(trial_look(look, err));
    return fanout_look(look, err);
}

static void take_look(struct post *post, const struct cid *id)
{
    struct post_topic *known = map_get(&post->topics, id);
    struct replica *replica = known ? core_replica(post->host.core, id) : NULL;
    if (!replica) {
        post_release(post, id);
        return;
    }
    const struct history *history = replica_history(replica);
    const struct topic_state *state = history_state(history);
    struct descriptor *rules = history_descriptor(history);
    struct look look = {.post = post,
                        .topic = {state->id, state->owner, state->name},
                        .rules = rules ? descriptor_hold(rules) : NULL,
                        .status = replica_status(replica, *post->host.now),
                        .memory = *known};
    struct alder_error err;
    if (look_by_kind(&look, &err) != ALDER_OK) {
        post->host.report(post->host.context, id, &err);
        post_schedule(post, id, post->host.now->steady_ms + RETRY_MS);
    }
    descriptor_release(look.rules);
    if ((known = map_get(&post->topics, id)))
        *known = look.memory;
}

static void turn(void *state)
{
    struct post *post = state;
    struct map *chores = &post->chores;
    uint64_t now_ms = post->host.now->steady_ms;
    /* Looks add chores at the end, and those wait for the next turn. */
    for (size_t i = chores->count; i-- > 0;) {
        struct cid id = *(const struct cid *)map_key_at(chores, i);
        struct chore *chore = map_value_at(chores, i);
        if (chore->hold_ends_ms <= now_ms)
            post_release(post, &id);
        if (chore->due_ms <= now_ms) {
            bool has_room = !overlay_is_full(core_overlay(post->host.core));
            chore->due_ms = has_room ? MOMENT_NEVER : now_ms + NO_ROOM_MS;
            if (has_room)
                take_look(post, &id);
        }
        chore = map_value_at(chores, i);
        if (chore->due_ms == MOMENT_NEVER && chore->hold_ends_ms == 0)
            map_remove(chores, &id);
    }
}

static uint64_t deadline_ms(const void *state)
{
    const struct post *post = state;
    uint64_t next_ms = MOMENT_NEVER;
    for (size_t i = 0; i < post->chores.count; i++) {
        const struct chore *chore = map_value_at(&post->chores, i);
        if (chore->due_ms < next_ms)
            next_ms = chore->due_ms;
        if (chore->hold_ends_ms != 0 && chore->hold_ends_ms < next_ms)
            next_ms = chore->hold_ends_ms;
    }
    return next_ms;
}

static void start(void *state, const struct extension_host *host)
{
    struct post *post = state;
    post->host = *host;
    map_init(&post->topics, sizeof(struct cid), sizeof(struct post_topic), host->random);
    map_init(&post->chores, sizeof(struct cid), sizeof(struct chore), host->random);
    map_init(&post->letters, sizeof(uint64_t), sizeof(struct letter), host->random);
    map_init(&post->senders, sizeof(struct peer_id), sizeof(struct sender), host->random);
    folder_changed(post);
}

static void stop(void *state)
{
    struct post *post = state;
    map_free(&post->topics);
    map_free(&post->chores);
    map_free(&post->letters);
    map_free(&post->senders);
    free(post->blocked.items);
}

const struct extension post_extension = {
    .check_content = pointer_check_record,
    .state_size = sizeof(struct post),
    .start = start,
    .stop = stop,
    .turn = turn,
    .deadline_ms = deadline_ms,
    .topic_changed = topic_changed,
    .topic_joined = topic_joined,
    .topic_stirred = topic_stirred,
    .folder_changed = folder_changed,
    .is_marked = is_marked,
    .wait_began = wait_began,
    .holds_up = holds_up,
    .publish_ended = outbox_publish_ended,
    .rules_written = fanout_rules_written,
};
