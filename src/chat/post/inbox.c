#include "chat/post/inbox.h"

#include <stdlib.h>

#include "base/rate.h"
#include "base/scope.h"
#include "chat/post/fanout.h"
#include "chat/post/rows.h"
#include "chat/post/trial.h"
#include "topic/history/read/replay.h"
#include "topic/history/tables/topic_keys.h"

enum {
    HELD_PER_SENDER = 32,
    /* A sender may have 60 records sealed at once, and one a second after that. */
    RECORD_COST_US = 1000000,
    BURST_MS = 60000,
    RECORDS_PER_LOOK = 64,
    TOPICS_MAX = 2000, /* A node with this many topics joins no more for pointers. */
    QUIET_MS = 300,
};

struct sender {
    struct rate rate;
    bool refused;
};

static const struct schema_field cursor_fields[] = {
    FIELD(struct live_position, index, "index", FIELD_UINT),
    FIELD(struct live_position, arrival, "arrival", FIELD_UINT),
};
static const struct schema cursor_schema = SCHEMA(cursor_fields);

void inboxes_init(struct inboxes *inboxes, const struct extension_host *host, const struct map *open_topics)
{
    *inboxes = (struct inboxes){.host = host, .open_topics = open_topics};
    map_init(&inboxes->senders, sizeof(struct peer_id), sizeof(struct sender), host->random);
}

void inboxes_free(struct inboxes *inboxes)
{
    map_free(&inboxes->senders);
    free(inboxes->blocked.items);
}

/* ---- Limits ---- */

static enum alder_status prepare(struct inboxes *inboxes, struct look *look, bool ours, struct alder_error *err)
{
    const blocked_list *blocked = &inboxes->blocked;
    struct replica *replica = core_replica(look->host->core, &look->topic.id);
    replica_limit_requests(replica, HELD_PER_SENDER);
    for (size_t i = 0; ours && i < blocked->count; i++)
        TRY(replica_block(replica, &blocked->items[i], true, err));
    look->memory.prepared = true;
    return ALDER_OK;
}

static enum alder_status refuse_in_own_inboxes(struct inboxes *inboxes, const struct peer_id *peer, bool refused,
                                               struct alder_error *err)
{
    const struct keyring *keyring = inboxes->host->keyring;
    for (size_t i = 0; i < keyring->identities.count; i++) {
        struct cid inbox = topic_ref_of_user(NAME_INBOX, &keyring->identities.items[i]->id).id;
        struct replica *replica = core_replica(inboxes->host->core, &inbox);
        if (replica)
            TRY(replica_block(replica, peer, refused || blocked_has(&inboxes->blocked, peer), err));
    }
    return ALDER_OK;
}

/* A sender past its allowance loses nothing: its node goes on offering what was not taken. */
static enum alder_status charge(struct inboxes *inboxes, const struct peer_id *peer, struct alder_error *err)
{
    struct sender *sender = map_put(&inboxes->senders, peer);
    if (!sender)
        return error_no_memory(err);
    uint64_t now_ms = inboxes->host->now->steady_ms;
    rate_spend(&sender->rate, now_ms, RECORD_COST_US);
    if (sender->refused || rate_ready_ms(&sender->rate, BURST_MS) <= now_ms)
        return ALDER_OK;
    sender->refused = true;
    return refuse_in_own_inboxes(inboxes, peer, true, err);
}

static enum alder_status forgive_senders(struct inboxes *inboxes, struct look *look, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct map *senders = &inboxes->senders;
    for (size_t i = senders->count; i-- > 0;) {
        struct peer_id peer = *(const struct peer_id *)map_key_at(senders, i);
        struct sender sender = *(const struct sender *)map_value_at(senders, i);
        uint64_t repaid_ms = rate_ready_ms(&sender.rate, 0);
        if (repaid_ms <= host->now->steady_ms)
            map_remove(senders, &peer);
        if (sender.refused && repaid_ms <= host->now->steady_ms)
            TRY(refuse_in_own_inboxes(inboxes, &peer, false, err));
        else if (sender.refused)
            chores_schedule(look->chores, &look->topic.id, repaid_ms);
    }
    return ALDER_OK;
}

/* ---- Records ---- */

static bool is_direct_between(const struct topic_ref *topic, const struct peer_id *recipient,
                              const struct peer_id *sender, const blocked_list *blocked)
{
    struct name_parts parts = name_split(topic->name.text);
    const struct peer_id *partner = &parts.users[peer_id_equal(&parts.users[0], recipient)];
    bool has_recipient = peer_id_equal(&parts.users[0], recipient) || peer_id_equal(&parts.users[1], recipient);
    return has_recipient && (peer_id_equal(sender, partner) || peer_id_equal(sender, recipient)) &&
           !blocked_has(blocked, partner);
}

static enum alder_status follow(struct inboxes *inboxes, struct look *look, const struct pointer *pointer,
                                const struct peer_id *sender, const struct peer_id *recipient, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    const struct topic_ref *topic = &pointer->conversation;
    const blocked_list *blocked = &inboxes->blocked;
    bool joined = core_is_joined(host->core, &topic->id);
    if (blocked_has(blocked, sender) || (!joined && inboxes->open_topics->count >= TOPICS_MAX))
        return ALDER_OK;
    if (!peer_id_is_none(&topic->owner))
        return blocked_has(blocked, &topic->owner) ? ALDER_OK : trial_start(look, pointer, sender, recipient, err);
    if (!is_direct_between(topic, recipient, sender, blocked))
        return ALDER_OK;
    TRY(host->join(host->context, topic, err));
    chores_hold(look->chores, &topic->id);
    return fanout_note_indexed(host, &topic->id, err);
}

static struct topic_ref topic_ref_of_direct(const struct peer_id *a, const struct peer_id *b)
{
    struct topic_name name = name_for_users(NAME_DIRECT, a, b);
    return topic_ref_of(&(struct peer_id){{0}}, &name);
}

static enum alder_status take_record(struct inboxes *inboxes, struct look *look, const struct peer_id *user,
                                     struct replay_item *item, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct event *record = &item->event;
    /* What a new device reads of the inbox's past is no flood. A fast clock raises later seals' clocks, but not their
     * ages. */
    bool recent = item->position.seal.clock + BURST_MS * UINT64_C(1000) > host->now->wall_us &&
                  item->sealed_ms + BURST_MS > (int64_t)host->now->steady_ms;
    if (recent && !peer_id_equal(&record->author, user))
        TRY(charge(inboxes, &record->author, err));
    SCOPED(buffer_wipe_and_free) struct buffer plain = {0};
    SCOPED(topic_keys_free) struct topic_keys keys = {0};
    struct pointer pointer;
    struct history_view view;
    TRY(history_view_open(&view, host->committed, &look->topic.id, err));
    enum alder_status status =
        topic_keys_decrypt(&(struct key_holder){&keys, &view, host->keyring}, NULL, record, &plain, NULL);
    /* The sender did not know of this device. The pointer comes again if another of the user's nodes grants its key. */
    if (status == ALDER_REJECTED && !identity_is_root(keyring_find(host->keyring, user)) &&
        !peer_id_equal(&record->author, user))
        pointer = (struct pointer){.conversation = topic_ref_of_direct(user, &record->author)};
    else if (status != ALDER_OK || pointer_decode(&pointer, record->headers, NULL) != ALDER_OK)
        return buffer_status(&plain, err);
    return follow(inboxes, look, &pointer, &record->author, user, err);
}

/* ALDER_END once all are read. */
static enum alder_status read_records(struct inboxes *inboxes, struct look *look, const struct peer_id *user,
                                      struct live_position *cursor, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct replay *replay;
    enum alder_status status = replay_open(&replay, host->committed, &look->topic.id,
                                           &(struct replay_options){.live = true, .cursor = *cursor}, err);
    if (status != ALDER_OK)
        return status == ALDER_NOT_FOUND ? ALDER_END : status;
    for (size_t i = 0; i < RECORDS_PER_LOOK && status == ALDER_OK; i++) {
        struct replay_item item;
        status = replay_next(replay, host->now->steady_ms, &item, err);
        if (status == ALDER_OK && item.kind == REPLAY_EVENT)
            status = take_record(inboxes, look, user, &item, err);
        if (status == ALDER_OK && item.kind != REPLAY_NOTHING)
            *cursor = item.cursor;
    }
    replay_close(replay);
    return status;
}

static enum alder_status read_on(struct inboxes *inboxes, struct look *look, const struct peer_id *user,
                                 struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct chat_key key = {.kind = CHAT_ROW_CURSOR, .topic = look->topic.id};
    struct live_position start = {0};
    TRY(end_is_ok(chat_row_get(host, &key, &cursor_schema, &start, err)));
    struct live_position cursor = start;
    enum alder_status status = read_records(inboxes, look, user, &cursor, err);
    TRY(end_is_ok(status));
    if (status == ALDER_OK) {
        chores_schedule(look->chores, &key.topic, 0);
        look->awaits_records = true;
    }
    bool moved = cursor.arrival != start.arrival || cursor.index != start.index;
    return moved ? chat_row_put(host, &key, &cursor_schema, &cursor, err) : ALDER_OK;
}

/* Members offer the requests that they hold just after a meeting, and say nothing if they hold none. */
static bool may_be_offered_more(struct look *look)
{
    const struct post_chore *chore = map_get(&look->chores->by_topic, &look->topic.id);
    uint64_t now_ms = look->host->now->steady_ms;
    if (chore->hold_ends_ms == 0 || look_is_alone(look))
        return false;
    bool is_meeting = look->status.searching || (look->status.neighbours > 0 && !look->status.caught_up);
    if (is_meeting || look->status.requests_held > 0) {
        look->memory.quiet_ms = 0;
        return true;
    }
    if (look->memory.quiet_ms == 0)
        look->memory.quiet_ms = now_ms + QUIET_MS;
    if (look->memory.quiet_ms > now_ms)
        chores_schedule(look->chores, &look->topic.id, look->memory.quiet_ms);
    return look->memory.quiet_ms > now_ms;
}

enum alder_status inbox_look(struct inboxes *inboxes, struct look *look, struct alder_error *err)
{
    struct peer_id user = peer_list_at(look->rules->readers.peers, 0);
    bool ours = keyring_find(look->host->keyring, &user) != NULL;
    if (!look->memory.prepared)
        TRY(prepare(inboxes, look, ours, err));
    if (!ours)
        return ALDER_OK;
    look->awaits_records = may_be_offered_more(look);
    TRY(read_on(inboxes, look, &user, err));
    return forgive_senders(inboxes, look, err);
}
