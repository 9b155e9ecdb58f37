#include "chat/post/fanout.h"

#include "base/scope.h"
#include "chat/post/rows.h"
#include "topic/history/read/replay.h"
#include "topic/history/tables/devices.h"
#include "topic/history/tables/leavings.h"
#include "topic/rules/peer_set.h"

enum { PAUSE_MS = 5000, SEARCHED_MAX = 10000 };

struct conversation {
    uint64_t pointed_events;
    bool indexed;     /* Our own inbox names it, so the user's other devices know of it. */
    uint64_t revoked; /* How many revoked devices of the identities here have been allowed for. */
};

static const struct schema_field conversation_fields[] = {
    FIELD(struct conversation, pointed_events, "events", FIELD_UINT),
    FIELD(struct conversation, indexed, "indexed", FIELD_BOOL),
    FIELD_OPTIONAL(struct conversation, revoked, "revoked", FIELD_UINT),
};
static const struct schema conversation_schema = SCHEMA(conversation_fields);

static struct chat_key key_of(const struct cid *conversation)
{
    return (struct chat_key){.kind = CHAT_ROW_CONVERSATION, .topic = *conversation};
}

bool fanout_knows(const struct extension_host *host, const struct cid *conversation)
{
    struct chat_key key = key_of(conversation);
    struct conversation row;
    return chat_row_get(host, &key, &conversation_schema, &row, NULL) == ALDER_OK;
}

enum alder_status fanout_note_indexed(const struct extension_host *host, const struct cid *conversation,
                                      struct alder_error *err)
{
    struct chat_key key = key_of(conversation);
    struct conversation row = {0};
    TRY(end_is_ok(chat_row_get(host, &key, &conversation_schema, &row, err)));
    if (row.indexed)
        return ALDER_OK;
    row.indexed = true;
    return chat_row_put(host, &key, &conversation_schema, &row, err);
}

/* Joins the inboxes of the members whose identities are here. ALDER_END if there is none. */
static enum alder_status follow_inboxes(const struct extension_host *host, const struct descriptor *rules,
                                        struct alder_error *err)
{
    const struct keyring *keyring = host->keyring;
    enum alder_status status = ALDER_END;
    for (size_t i = 0; i < keyring->identities.count; i++) {
        const struct peer_id *user = &keyring->identities.items[i]->id;
        if (!peer_list_has(rules->readers.peers, user))
            continue;
        struct topic_ref inbox = topic_ref_of_user(NAME_INBOX, user);
        TRY(status = host->join(host->context, &inbox, err));
    }
    return status;
}

struct round {
    struct peer_id sender;
    struct pointer pointer;
    char position[ALDER_ORDER_TEXT_SIZE];
    bool to_others, to_sender;
    struct dag_list except;
};

static struct round round_of(const struct descriptor *rules)
{
    return (struct round){
        .pointer = {.conversation = {rules->topic, rules->owner, rules->name}, .rules = {rules->rank, rules->cid}}};
}

static enum alder_status send_round(struct outbox *outbox, const struct round *round, struct dag_list members,
                                    struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer headers = {0};
    TRY(pointer_encode(&headers, &round->pointer, round->position, err));
    for (size_t i = 0; i < members.count; i++) {
        struct peer_id member = peer_list_at(members, i);
        bool wanted = peer_id_equal(&member, &round->sender) ? round->to_sender : round->to_others;
        if (wanted && !peer_list_has(round->except, &member))
            TRY(outbox_add(outbox, &round->sender, &member, &round->pointer, buffer_view(&headers), err));
    }
    return ALDER_OK;
}

/* Takes those that had left, and are added again, out of the readers who need no pointer. */
static enum alder_status subtract_returning(const struct extension_host *host, const struct descriptor *before,
                                            const struct descriptor *after, struct peer_set *staying,
                                            struct alder_error *err)
{
    SCOPED_ARRAY leaving_list leavings = {0};
    SCOPED(peer_set_free) struct peer_set returning = {0};
    struct history_view view;
    if (before->readers.back.count == after->readers.back.count)
        return ALDER_OK;
    TRY(history_view_open(&view, overlay_view(core_overlay(host->core)), &after->topic, err));
    TRY(leavings_list(&view, before, NULL, &leavings, err));
    for (size_t i = 0; i < leavings.count; i++)
        if (dag_links_find(after->readers.back, &leavings.items[i].cid) < after->readers.back.count)
            peer_set_add(&returning, &leavings.items[i].peer, 1);
    peer_set_subtract(staying, &returning);
    return ALDER_OK;
}

enum alder_status fanout_rules_written(struct outbox *outbox, const struct extension_host *host,
                                       const struct descriptor *before, const struct descriptor *after,
                                       struct alder_error *err)
{
    if (!after || after->kind != NAME_GROUP)
        return ALDER_OK;
    struct round round = round_of(after);
    round.sender = after->signer;
    round.pointer.added = round.to_others = round.to_sender = true;
    SCOPED(peer_set_free) struct peer_set staying = {0};
    SCOPED(buffer_free) struct buffer storage = {0};
    if (before) {
        peer_set_add_list(&staying, before->readers.peers);
        TRY(subtract_returning(host, before, after, &staying, err));
    }
    round.except = form_write_peers(&storage, staying.peers.items, staying.peers.count);
    if (staying.failed || storage.failed)
        return error_no_memory(err);
    return send_round(outbox, &round, after->readers.peers, err);
}

/* The last message that an identity here published gives the sender and the position. ALDER_END if there is none. */
static enum alder_status find_last_own(const struct extension_host *host, struct round *round, struct alder_error *err)
{
    struct replay *replay;
    TRY(replay_open(&replay, host->committed, &round->pointer.conversation.id,
                    &(struct replay_options){.backward = true}, err));
    struct replay_item item;
    enum alder_status status = ALDER_OK;
    bool found = false;
    for (size_t i = 0; i < SEARCHED_MAX && status == ALDER_OK && !found; i++) {
        status = replay_next(replay, host->now->steady_ms, &item, err);
        found = status == ALDER_OK && item.kind == REPLAY_EVENT && keyring_find(host->keyring, &item.event.publisher);
    }
    if (found) {
        struct alder_event event = {.clock_us = item.position.seal.clock, .index = item.position.index};
        memcpy(event.seal.bytes, item.position.seal.cid.bytes, CID_SIZE);
        alder_event_order(round->position, &event);
        round->sender = item.event.publisher;
    }
    replay_close(replay);
    return status == ALDER_OK && !found ? ALDER_END : status;
}

static enum alder_status point_to_news(struct outbox *outbox, struct look *look, struct conversation *row,
                                       struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct round round = round_of(look->rules);
    round.to_others = look->rules->readers.peers.count <= host->fanout_on_write_limit;
    round.to_sender = !row->indexed;
    if (!round.to_others && !round.to_sender)
        return ALDER_OK;
    enum alder_status found = find_last_own(host, &round, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    row->indexed = true;
    return send_round(outbox, &round, look->rules->readers.peers, err);
}

/* The revoked devices of the identities here. ALDER_END if this folder is one of them. */
static enum alder_status count_revoked(const struct keyring *keyring, const struct history_view *view, uint64_t *count,
                                       struct alder_error *err)
{
    *count = 0;
    for (size_t i = 0; i < keyring->identities.count; i++) {
        const struct identity *user = keyring->identities.items[i];
        struct known_device device = {0};
        enum alder_status status;
        while ((status = devices_next(devices_of_topic(view), &user->id, &device, err)) == ALDER_OK) {
            if (device.revocation && peer_id_equal(&device.key, identity_key(user)))
                return ALDER_END;
            *count += device.revocation != 0;
        }
        TRY(end_is_ok(status));
    }
    return ALDER_OK;
}

/* ALDER_END unless a revoked device of an identity here published the conversation's last message. */
static enum alder_status check_last_is_orphan(const struct extension_host *host, const struct history_view *view,
                                              struct alder_error *err)
{
    struct replay *replay;
    TRY(replay_open(&replay, host->committed, &view->state.id, &(struct replay_options){.backward = true}, err));
    struct replay_item item;
    bool is_revoked = false;
    enum alder_status status = replay_next(replay, host->now->steady_ms, &item, err);
    if (status == ALDER_OK && item.kind == REPLAY_EVENT && keyring_find(host->keyring, &item.event.publisher))
        status = devices_is_revoked(devices_of_topic(view), &item.event.publisher, &item.seal_device, &is_revoked, err);
    replay_close(replay);
    return status == ALDER_OK && !is_revoked ? ALDER_END : status;
}

/* A device's pointers that still wait are refused once it is revoked, though its messages stay. */
static enum alder_status point_for_revoked(struct outbox *outbox, struct look *look, const struct history_view *view,
                                           struct conversation *row, struct alder_error *err)
{
    uint64_t revoked;
    TRY(count_revoked(look->host->keyring, view, &revoked, err));
    if (revoked == row->revoked)
        return ALDER_OK;
    enum alder_status status = check_last_is_orphan(look->host, view, err);
    TRY(status == ALDER_OK ? point_to_news(outbox, look, row, err) : end_is_ok(status));
    if (status == ALDER_END && !look->status.caught_up)
        return ALDER_OK;
    row->revoked = revoked;
    struct chat_key key = key_of(&look->topic.id);
    return chat_row_put(look->host, &key, &conversation_schema, row, err);
}

static enum alder_status fan_out(struct outbox *outbox, struct look *look, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct chat_key key = key_of(&look->topic.id);
    struct conversation row = {0};
    enum alder_status status = chat_row_get(host, &key, &conversation_schema, &row, err);
    if (status == ALDER_END && (status = follow_inboxes(host, look->rules, err)) == ALDER_OK)
        status = chat_row_put(host, &key, &conversation_schema, &row, err);
    TRY(status);
    struct history_view view;
    status = history_view_open(&view, host->committed, &look->topic.id, err);
    if (status == ALDER_OK)
        TRY(end_is_ok(point_for_revoked(outbox, look, &view, &row, err)));
    if (status != ALDER_OK || view.state.own_events == row.pointed_events)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    if (host->now->steady_ms < look->memory.pause_ends_ms) {
        chores_schedule(look->chores, &look->topic.id, look->memory.pause_ends_ms);
        return ALDER_OK;
    }
    /* The count starts again after a purge. */
    if (view.state.own_events > 0) {
        TRY(point_to_news(outbox, look, &row, err));
        look->memory.pause_ends_ms = host->now->steady_ms + PAUSE_MS;
    }
    row.pointed_events = view.state.own_events;
    return chat_row_put(host, &key, &conversation_schema, &row, err);
}

enum alder_status fanout_look(struct outbox *outbox, struct look *look, struct alder_error *err)
{
    const struct post_chore *chore = map_get(&look->chores->by_topic, &look->topic.id);
    if (look->status.caught_up || (look_is_alone(look) && !chore->expects_member))
        chores_release(look->chores, &look->topic.id);
    if (!look->rules || !core_is_joined(look->host->core, &look->topic.id))
        return ALDER_OK;
    return end_is_ok(fan_out(outbox, look, err));
}
