#include "node/chat/post/post.h"

#include <stdlib.h>

#include "node/chat/post/state.h"
#include "node/host/notices.h"
#include "node/host/topics.h"

enum { RETRY_MS = 30000, NO_ROOM_MS = 100 };

/* ---- Chores ---- */

/* Without memory for one, the topic waits for its next change. */
static struct chore *chore_of(struct host *host, const struct cid *topic)
{
    struct chore *chore = map_get(&host->post.chores, topic);
    if (!chore && (chore = map_put(&host->post.chores, topic)))
        chore->due_ms = MOMENT_NEVER;
    return chore;
}

void post_schedule(struct host *host, const struct cid *topic, uint64_t due_ms)
{
    struct chore *chore = chore_of(host, topic);
    if (chore && due_ms < chore->due_ms)
        chore->due_ms = due_ms;
}

struct chore *post_hold(struct host *host, const struct cid *topic)
{
    struct chore *chore = chore_of(host, topic);
    if (chore) {
        chore->due_ms = 0;
        chore->hold_ends_ms = host->now.steady_ms + HOLD_MS;
    }
    return chore;
}

void post_release(struct host *host, const struct cid *topic)
{
    struct chore *chore = map_get(&host->post.chores, topic);
    if (chore)
        *chore = (struct chore){.due_ms = chore->due_ms};
}

enum alder_status post_join(struct host *host, const struct topic_ref *topic, struct alder_error *err)
{
    struct replica *replica;
    return topics_enter(host, topic, &replica, err);
}

/* ---- Inputs ---- */

/* NULL unless it is an open conversation or inbox. */
static struct post_topic *find_chat_topic(const struct host *host, const struct cid *topic)
{
    struct post_topic *known = map_get(&host->post.topics, topic);
    return known && (name_is_conversation(known->kind) || known->kind == NAME_INBOX) ? known : NULL;
}

bool post_is_conversation(const struct host *host, const struct cid *topic)
{
    const struct post_topic *known = find_chat_topic(host, topic);
    return known && known->kind != NAME_INBOX;
}

void post_topic_changed(struct host *host, const struct cid *topic)
{
    if (find_chat_topic(host, topic))
        post_schedule(host, topic, 0);
}

void post_topic_joined(struct host *host, const struct cid *topic)
{
    struct replica *replica = core_replica(host->core, topic);
    struct post_topic *known = replica ? map_put(&host->post.topics, topic) : NULL;
    if (!known)
        return;
    const struct topic_state *state = history_state(replica_history(replica));
    *known = (struct post_topic){.kind = name_split(state->name.text).kind};
    if (!find_chat_topic(host, topic))
        return;
    /* The default identity is made on first use, which can be after the host started. */
    host_read_keys(host);
    post_schedule(host, topic, 0);
}

void post_topics_changed(struct host *host)
{
    struct map *topics = &host->post.topics;
    for (struct cid id; core_take_stirred_topic(host->core, &id);) {
        if (!core_is_joined(host->core, &id) && !core_is_kept(host->core, &id))
            map_remove(topics, &id);
        else if (!map_get(topics, &id))
            post_topic_joined(host, &id);
    }
}

static void lift_blocks(struct host *host, const struct peer_id *user)
{
    struct cid inbox = topic_ref_of_user(NAME_INBOX, user).id;
    struct post_topic *known = map_get(&host->post.topics, &inbox);
    struct replica *replica = known ? core_replica(host->core, &inbox) : NULL;
    if (!replica)
        return;
    for (size_t i = 0; i < host->post.blocked.count; i++)
        replica_block(replica, &host->post.blocked.items[i], false, NULL);
    known->prepared = false;
    post_schedule(host, &inbox, 0);
}

void post_read_folder(struct host *host)
{
    const struct keyring *keyring = &host->identities.keyring;
    for (size_t i = 0; i < keyring->identities.count; i++)
        lift_blocks(host, &keyring->identities.items[i]->id);
    struct alder_error err;
    if (blocked_read(&host->post.blocked, host->folder, &err) != ALDER_OK)
        notices_add(host, CORE_NOTICE_STORE, NULL, err.message);
    /* The blocks that remain must be back before the core next takes a request. */
    post_turn(host);
}

void post_hurry(struct host *host, const struct cid *topic)
{
    struct post_topic *known = find_chat_topic(host, topic);
    if (!known)
        return;
    known->pause_ends_ms = known->quiet_ms = 0;
    if (known->kind == NAME_INBOX)
        post_hold(host, topic);
    else
        post_schedule(host, topic, 0);
}

bool post_holds_up(const struct host *host, const struct cid *topic)
{
    if (!find_chat_topic(host, topic))
        return false;
    const struct chore *own = map_get(&host->post.chores, topic);
    if (own && own->due_ms == 0)
        return true;
    for (size_t i = 0; i < host->post.chores.count; i++)
        if (((const struct chore *)map_value_at(&host->post.chores, i))->hold_ends_ms > host->now.steady_ms)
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

static void take_look(struct host *host, const struct cid *id)
{
    struct post_topic *known = map_get(&host->post.topics, id);
    struct replica *replica = known ? core_replica(host->core, id) : NULL;
    if (!replica) {
        post_release(host, id);
        return;
    }
    const struct history *history = replica_history(replica);
    const struct topic_state *state = history_state(history);
    struct descriptor *rules = history_descriptor(history);
    struct look look = {.host = host,
                        .topic = {state->id, state->owner, state->name},
                        .rules = rules ? descriptor_hold(rules) : NULL,
                        .status = replica_status(replica, host->now),
                        .memory = *known};
    struct alder_error err;
    if (look_by_kind(&look, &err) != ALDER_OK) {
        notices_add(host, CORE_NOTICE_STORE, id, err.message);
        mending_note_failure(host, err.status);
        post_schedule(host, id, host->now.steady_ms + RETRY_MS);
    }
    descriptor_release(look.rules);
    if ((known = map_get(&host->post.topics, id)))
        *known = look.memory;
}

void post_turn(struct host *host)
{
    struct map *chores = &host->post.chores;
    uint64_t now_ms = host->now.steady_ms;
    /* Looks add chores at the end, and those wait for the next turn. */
    for (size_t i = chores->count; i-- > 0;) {
        struct cid id = *(const struct cid *)map_key_at(chores, i);
        struct chore *chore = map_value_at(chores, i);
        if (chore->hold_ends_ms <= now_ms)
            post_release(host, &id);
        if (chore->due_ms <= now_ms) {
            bool has_room = !overlay_is_full(core_overlay(host->core));
            chore->due_ms = has_room ? MOMENT_NEVER : now_ms + NO_ROOM_MS;
            if (has_room)
                take_look(host, &id);
        }
        chore = map_value_at(chores, i);
        if (chore->due_ms == MOMENT_NEVER && chore->hold_ends_ms == 0)
            map_remove(chores, &id);
    }
}

uint64_t post_deadline_ms(const struct host *host)
{
    uint64_t deadline_ms = MOMENT_NEVER;
    for (size_t i = 0; i < host->post.chores.count; i++) {
        const struct chore *chore = map_value_at(&host->post.chores, i);
        if (chore->due_ms < deadline_ms)
            deadline_ms = chore->due_ms;
        if (chore->hold_ends_ms != 0 && chore->hold_ends_ms < deadline_ms)
            deadline_ms = chore->hold_ends_ms;
    }
    return deadline_ms;
}

void post_open(struct host *host)
{
    struct post *post = &host->post;
    map_init(&post->topics, sizeof(struct cid), sizeof(struct post_topic), &host->random);
    map_init(&post->chores, sizeof(struct cid), sizeof(struct chore), &host->random);
    map_init(&post->letters, sizeof(uint64_t), sizeof(struct letter), &host->random);
    map_init(&post->senders, sizeof(struct peer_id), sizeof(struct sender), &host->random);
    post_read_folder(host);
    post_topics_changed(host);
}

void post_close(struct host *host)
{
    struct post *post = &host->post;
    map_free(&post->topics);
    map_free(&post->chores);
    map_free(&post->letters);
    map_free(&post->senders);
    free(post->blocked.items);
}
