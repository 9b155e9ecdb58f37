#include "chat/post/outbox.h"

#include "chat/post/rows.h"
#include "topic/history/tables/devices.h"

enum { RETRY_MS = 30000, STAY_MS = 5 * 60 * 1000 };

struct owed {
    struct peer_id sender;
    struct slice headers; /* Of the pointer that is yet to be sent; empty if there is none. */
    bool added;
    struct cid request; /* The last one sent, or none. */

    /* Of the last `added` that was sent: its headers, and a hash of the devices that were known then. */
    struct slice sent_added;
    struct cid devices;
};

static const struct schema_field owed_fields[] = {
    FIELD(struct owed, added, "added", FIELD_BOOL),
    FIELD(struct owed, sender, "sender", FIELD_FIXED),
    FIELD(struct owed, headers, "headers", FIELD_BYTES),
    FIELD_OPTIONAL(struct owed, request, "request", FIELD_LINK),
    FIELD_OPTIONAL(struct owed, devices, "devices", FIELD_LINK),
    FIELD_OPTIONAL(struct owed, sent_added, "sent", FIELD_BYTES),
};
static const struct schema owed_schema = SCHEMA(owed_fields);

/* A pointer that a replica has yet to put on disk. */
struct outgoing {
    struct cid inbox, conversation;
    bool added, ended, failed;
    struct cid request;
    struct cid devices;
};

/* A stay in an inbox that was joined only to send to it. */
struct visit {
    uint64_t used_ms;
};

static const struct schema_field visit_fields[] = {FIELD(struct visit, used_ms, "used", FIELD_UINT)};
static const struct schema visit_schema = SCHEMA(visit_fields);

static struct chat_key key_of(const struct cid *inbox, const struct cid *conversation)
{
    struct chat_key key = {.kind = CHAT_ROW_POINTER, .topic = *inbox};
    memcpy(key.rest, conversation->bytes, CID_SIZE);
    return key;
}

void outbox_init(struct outbox *outbox, const struct extension_host *host, struct chores *chores)
{
    *outbox = (struct outbox){.host = host, .chores = chores};
    map_init(&outbox->outgoing, sizeof(uint64_t), sizeof(struct outgoing), host->random);
}

/* ---- Visits ---- */

static enum alder_status begin_visit(const struct extension_host *host, const struct peer_id *user,
                                     const struct topic_ref *inbox, struct alder_error *err)
{
    struct chat_key key = {.kind = CHAT_ROW_VISIT, .topic = inbox->id};
    struct visit visit;
    bool visiting =
        !core_is_joined(host->core, &inbox->id) || chat_row_get(host, &key, &visit_schema, &visit, NULL) == ALDER_OK;
    if (visiting && !keyring_find(host->keyring, user))
        TRY(chat_row_put(host, &key, &visit_schema, &(struct visit){host->now->steady_ms}, err));
    return host->join(host->context, inbox, err);
}

static enum alder_status end_idle_visit(struct look *look, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct chat_key key = {.kind = CHAT_ROW_VISIT, .topic = look->topic.id};
    struct visit visit;
    enum alder_status found = chat_row_get(host, &key, &visit_schema, &visit, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    if (look->status.requests_own > 0)
        return ALDER_OK;
    if (host->now->steady_ms < visit.used_ms + STAY_MS) {
        chores_schedule(look->chores, &look->topic.id, visit.used_ms + STAY_MS);
        return ALDER_OK;
    }
    TRY(chat_row_delete(host, &key, err));
    struct peer_id user = peer_list_at(look->rules->readers.peers, 0);
    if (keyring_find(host->keyring, &user))
        return ALDER_OK;
    return core_leave(host->core, &look->topic.id, false, *host->now, err);
}

/* ---- Rows ---- */

enum alder_status outbox_add(struct outbox *outbox, const struct peer_id *sender, const struct peer_id *recipient,
                             const struct pointer *pointer, struct slice headers, struct alder_error *err)
{
    const struct extension_host *host = outbox->host;
    struct topic_ref inbox = topic_ref_of_user(NAME_INBOX, recipient);
    TRY(begin_visit(host, recipient, &inbox, err));
    chores_hold(outbox->chores, &inbox.id);
    struct chat_key key = key_of(&inbox.id, &pointer->conversation.id);
    struct owed owed = {0};
    TRY(end_is_ok(chat_row_get(host, &key, &owed_schema, &owed, err)));
    if (owed.added && !pointer->added)
        return ALDER_OK;
    owed = (struct owed){*sender, headers, pointer->added, owed.request, owed.sent_added, owed.devices};
    return chat_row_put(host, &key, &owed_schema, &owed, err);
}

void outbox_publish_ended(struct outbox *outbox, const struct replica_result *result)
{
    struct outgoing *outgoing = map_get(&outbox->outgoing, &result->ticket);
    if (!outgoing || outgoing->ended)
        return;
    outgoing->ended = true;
    outgoing->failed = result->kind == REPLICA_FAILED;
    if (result->kind == REPLICA_REQUESTED)
        outgoing->request = *result->cid;
    chores_schedule(outbox->chores, &outgoing->inbox, 0);
}

static enum alder_status note_sent(const struct extension_host *host, const struct outgoing *outgoing,
                                   struct alder_error *err)
{
    struct chat_key key = key_of(&outgoing->inbox, &outgoing->conversation);
    struct owed owed = {0};
    enum alder_status found = chat_row_get(host, &key, &owed_schema, &owed, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    if (outgoing->added)
        owed = (struct owed){owed.sender, .sent_added = owed.headers, .devices = outgoing->devices};
    else if (!owed.added)
        owed.headers = (struct slice){0};
    owed.request = outgoing->request;
    return chat_row_put(host, &key, &owed_schema, &owed, err);
}

/* ALDER_END if the rows are not to be acted on yet. */
static enum alder_status collect_outgoing(struct outbox *outbox, const struct cid *inbox, struct alder_error *err)
{
    struct map *all = &outbox->outgoing;
    enum alder_status status = ALDER_OK;
    for (size_t i = all->count; i-- > 0;) {
        struct outgoing outgoing = *(const struct outgoing *)map_value_at(all, i);
        uint64_t ticket;
        memcpy(&ticket, map_key_at(all, i), sizeof ticket);
        if (!cid_equal(&outgoing.inbox, inbox))
            continue;
        if (outgoing.ended)
            map_remove(all, &ticket);
        if (outgoing.failed)
            chores_schedule(outbox->chores, inbox, outbox->host->now->steady_ms + RETRY_MS);
        if (outgoing.ended && !outgoing.failed)
            TRY(note_sent(outbox->host, &outgoing, err));
        else
            status = ALDER_END;
    }
    return status;
}

static enum alder_status send_pointer(struct outbox *outbox, struct outgoing outgoing, const struct owed *owed,
                                      const struct identity *sender, struct alder_error *err)
{
    struct replica_publish publish = {
        .ticket = ++outbox->last_ticket, .author = sender, .draft = &(struct draft){.headers = owed->headers}};
    struct outgoing *kept = map_put(&outbox->outgoing, &publish.ticket);
    if (!kept)
        return error_no_memory(err);
    *kept = outgoing;
    enum alder_status status =
        replica_publish(core_replica(outbox->host->core, &outgoing.inbox), &publish, *outbox->host->now, err);
    if (status != ALDER_OK)
        map_remove(&outbox->outgoing, &publish.ticket);
    return status;
}

/* A recipient who is online joins on reading the pointer, and may have no other source for the message. */
static void expect_recipient(struct look *look, const struct cid *conversation)
{
    const struct extension_host *host = look->host;
    const struct post_chore *own = map_get(&look->chores->by_topic, &look->topic.id);
    const struct replica *replica = own->hold_ends_ms ? core_replica(host->core, conversation) : NULL;
    if (!replica || look->status.neighbours + look->status.depositing == 0 ||
        replica_status(replica, *host->now).neighbours > 0)
        return;
    struct post_chore *chore = chores_hold(look->chores, conversation);
    if (chore)
        chore->expects_member = true;
}

static enum alder_status hash_devices(const struct look *look, struct cid *out, struct alder_error *err)
{
    struct peer_id user = peer_list_at(look->rules->readers.peers, 0);
    struct device_keys devices;
    TRY(devices_list(devices_of_node(overlay_view(core_overlay(look->host->core))), &user, &devices, err));
    *out = cid_of((struct slice){devices.keys[0].bytes, devices.count * PEER_ID_SIZE});
    return ALDER_OK;
}

/* Sets *leaving if a pointer of this row has yet to leave the node. */
static enum alder_status advance(struct outbox *outbox, struct look *look, const struct chat_key *key,
                                 const struct owed *owed, bool *leaving, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    struct outgoing outgoing = {.inbox = key->topic, .added = owed->added};
    memcpy(outgoing.conversation.bytes, key->rest, CID_SIZE);
    const struct identity *sender = keyring_find(host->keyring, &owed->sender);
    enum replica_request state = replica_request_state(core_replica(host->core, &key->topic), &owed->request);
    TRY(hash_devices(look, &outgoing.devices, err));
    /* A device that cannot open a pointer cannot guess its group, and the root may be on no machine. */
    if (owed->sent_added.len > 0 && !owed->added && !cid_equal(&outgoing.devices, &owed->devices)) {
        *leaving = true;
        chores_schedule(look->chores, &key->topic, 0);
        struct owed again = {owed->sender, owed->sent_added, true, .request = owed->request};
        return chat_row_put(host, key, &owed_schema, &again, err);
    }
    bool unsent = owed->headers.len > 0 && sender;
    if (unsent && (owed->added || state == REPLICA_REQUEST_SETTLED)) {
        *leaving = true;
        return send_pointer(outbox, outgoing, owed, sender, err);
    }
    /* Until the inbox's holders have all been met, the earlier pointer may turn out to have been read already. */
    if (state == REPLICA_REQUEST_HERE || (unsent && look->status.searching)) {
        *leaving |= !look_is_alone(look);
        return ALDER_OK;
    }
    expect_recipient(look, &outgoing.conversation);
    if (state == REPLICA_REQUEST_SETTLED)
        return chat_row_delete(host, key, err);
    struct owed merged = *owed;
    merged.headers = (struct slice){0};
    merged.added = false;
    return unsent ? chat_row_put(host, key, &owed_schema, &merged, err) : ALDER_OK;
}

enum alder_status outbox_look(struct outbox *outbox, struct look *look, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    enum alder_status status = collect_outgoing(outbox, &look->topic.id, err);
    if (status != ALDER_OK || !replica_may_seal(core_replica(host->core, &look->topic.id)))
        return end_is_ok(status);
    struct chat_key key = {.kind = CHAT_ROW_POINTER, .topic = look->topic.id};
    bool leaving = false, idle = true;
    for (struct owed owed = {0};
         (status = chat_row_next(host, &key, CHAT_KEY_OF_TOPIC, &owed_schema, &owed, err)) == ALDER_OK;
         owed = (struct owed){0}) {
        TRY(advance(outbox, look, &key, &owed, &leaving, err));
        idle = false;
    }
    TRY(end_is_ok(status));
    if (!leaving && !look->awaits_records)
        chores_release(look->chores, &look->topic.id);
    return idle ? end_idle_visit(look, err) : ALDER_OK;
}
