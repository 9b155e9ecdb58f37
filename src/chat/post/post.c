#include "chat/post/post.h"

#include "chat/post/fanout.h"
#include "chat/post/inbox.h"
#include "chat/post/trial.h"
#include "core/departure.h"

enum { RETRY_MS = 30000, NO_ROOM_MS = 100, DEPARTING_MS = 2000 };

struct post {
    struct extension_host host;
    struct map topics; /* Each open topic's id to its struct look_memory. */
    struct chores chores;
    struct inboxes inboxes;
    struct outbox outbox;
};

/* ---- Looks ---- */

static enum alder_status pass_leaving_on(struct look *look, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct replica *replica = core_replica(host->core, &look->topic.id);
    chores_release(look->chores, &look->topic.id);
    if (departure_is_due(replica, *host->now))
        return departure_finish(host->core, &look->topic.id, *host->now, err);
    if (look->memory.asks_again_ms <= host->now->steady_ms) {
        look->memory.asks_again_ms = host->now->steady_ms + RETRY_MS;
        replica_seek_agreement(replica, 1, *host->now);
    }
    chores_schedule(look->chores, &look->topic.id, host->now->steady_ms + DEPARTING_MS);
    return ALDER_OK;
}

static enum alder_status look_by_kind(struct post *post, struct look *look, struct alder_error *err)
{
    if (look->memory.kind == NAME_INBOX) {
        TRY(inbox_look(&post->inboxes, look, err));
        return outbox_look(&post->outbox, look, err);
    }
    if (history_state(replica_history(core_replica(post->host.core, &look->topic.id)))->departing)
        return pass_leaving_on(look, err);
    if (look->memory.kind == NAME_GROUP)
        TRY(trial_look(look, err));
    return fanout_look(&post->outbox, look, err);
}

static void take_look(struct post *post, const struct cid *id)
{
    struct look_memory *known = map_get(&post->topics, id);
    struct replica *replica = known ? core_replica(post->host.core, id) : NULL;
    if (!replica) {
        chores_release(&post->chores, id);
        return;
    }
    const struct history *history = replica_history(replica);
    const struct topic_state *state = history_state(history);
    struct descriptor *rules = history_descriptor(history);
    struct look look = {.host = &post->host,
                        .chores = &post->chores,
                        .topic = {state->id, state->owner, state->name},
                        .rules = rules ? descriptor_hold(rules) : NULL,
                        .status = replica_status(replica, *post->host.now),
                        .memory = *known};
    struct alder_error err;
    if (look_by_kind(post, &look, &err) != ALDER_OK) {
        post->host.report(post->host.context, id, &err);
        chores_schedule(&post->chores, id, post->host.now->steady_ms + RETRY_MS);
    }
    descriptor_release(look.rules);
    if ((known = map_get(&post->topics, id)))
        *known = look.memory;
}

static void turn(void *state)
{
    struct post *post = state;
    struct map *chores = &post->chores.by_topic;
    uint64_t now_ms = post->host.now->steady_ms;
    /* Looks add chores at the end, and those wait for the next turn. */
    for (size_t i = chores->count; i-- > 0;) {
        struct cid id = *(const struct cid *)map_key_at(chores, i);
        struct post_chore *chore = map_value_at(chores, i);
        if (chore->hold_ends_ms <= now_ms)
            chores_release(&post->chores, &id);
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

/* ---- Inputs ---- */

/* NULL unless the topic is an open conversation or inbox. */
static struct look_memory *find_chat_topic(const struct post *post, const struct cid *topic)
{
    struct look_memory *known = map_get(&post->topics, topic);
    return known && (name_is_conversation(known->kind) || known->kind == NAME_INBOX) ? known : NULL;
}

static bool is_marked(const void *state, const struct cid *topic)
{
    const struct post *post = state;
    const struct look_memory *known = find_chat_topic(post, topic);
    return known && known->kind != NAME_INBOX;
}

static void topic_changed(void *state, const struct cid *topic)
{
    struct post *post = state;
    if (find_chat_topic(post, topic))
        chores_schedule(&post->chores, topic, 0);
}

static void topic_joined(void *state, const struct cid *topic)
{
    struct post *post = state;
    struct replica *replica = core_replica(post->host.core, topic);
    struct look_memory *known = replica ? map_put(&post->topics, topic) : NULL;
    if (!known)
        return;
    *known = (struct look_memory){.kind = name_split(history_state(replica_history(replica))->name.text).kind};
    if (!find_chat_topic(post, topic))
        return;
    /* The default identity is made on first use, which can be after the host started. */
    post->host.read_keys(post->host.context);
    chores_schedule(&post->chores, topic, 0);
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
    struct look_memory *known = map_get(&post->topics, &inbox);
    struct replica *replica = known ? core_replica(post->host.core, &inbox) : NULL;
    if (!replica)
        return;
    for (size_t i = 0; i < post->inboxes.blocked.count; i++)
        replica_block(replica, &post->inboxes.blocked.items[i], false, NULL);
    known->prepared = false;
    chores_schedule(&post->chores, &inbox, 0);
}

static void folder_changed(void *state)
{
    struct post *post = state;
    const struct keyring *keyring = post->host.keyring;
    for (size_t i = 0; i < keyring->identities.count; i++)
        lift_blocks(post, &keyring->identities.items[i]->id);
    struct alder_error err;
    if (blocked_read(&post->inboxes.blocked, post->host.folder, &err) != ALDER_OK)
        post->host.report(post->host.context, NULL, &err);
    /* The blocks that remain must be back before the core next takes a request. */
    turn(post);
}

static void wait_began(void *state, const struct cid *topic)
{
    struct post *post = state;
    struct look_memory *known = find_chat_topic(post, topic);
    if (!known)
        return;
    known->pause_ends_ms = known->quiet_ms = 0;
    if (known->kind == NAME_INBOX)
        chores_hold(&post->chores, topic);
    else
        chores_schedule(&post->chores, topic, 0);
}

static bool holds_up(const void *state, const struct cid *topic)
{
    const struct post *post = state;
    return find_chat_topic(post, topic) && chores_hold_up(&post->chores, topic);
}

static uint64_t deadline_ms(const void *state)
{
    const struct post *post = state;
    return chores_deadline_ms(&post->chores);
}

static void publish_ended(void *state, const struct replica_result *result)
{
    struct post *post = state;
    outbox_publish_ended(&post->outbox, result);
}

static enum alder_status rules_written(void *state, const struct descriptor *before, const struct descriptor *after,
                                       struct alder_error *err)
{
    struct post *post = state;
    return fanout_rules_written(&post->outbox, &post->host, before, after, err);
}

static void start(void *state, const struct extension_host *host)
{
    struct post *post = state;
    post->host = *host;
    map_init(&post->topics, sizeof(struct cid), sizeof(struct look_memory), host->random);
    map_init(&post->chores.by_topic, sizeof(struct cid), sizeof(struct post_chore), host->random);
    post->chores.now = host->now;
    inboxes_init(&post->inboxes, &post->host, &post->topics);
    outbox_init(&post->outbox, &post->host, &post->chores);
    folder_changed(post);
}

static void stop(void *state)
{
    struct post *post = state;
    map_free(&post->topics);
    map_free(&post->chores.by_topic);
    map_free(&post->outbox.outgoing);
    inboxes_free(&post->inboxes);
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
    .publish_ended = publish_ended,
    .rules_written = rules_written,
};
