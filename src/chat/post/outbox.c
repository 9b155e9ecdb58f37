/* Getting pointers into inboxes. One row stands for all that a recipient is owed about one conversation, and stays
 * until the recipient has sealed the request, so someone who is away finds one pointer however much was written. */
#include "chat/post/rows.h"
#include "chat/post/state.h"

enum { RETRY_MS = 30000, STAY_MS = 5 * 60 * 1000 };

struct owed {
    struct peer_id sender;
    struct slice headers; /* Of the pointer that is yet to be sent; empty if there is none. */
    bool added;
    struct cid request; /* The last one sent, or none. */
};

static const struct schema_field owed_fields[] = {
    FIELD(struct owed, added, "added", FIELD_BOOL),
    FIELD(struct owed, sender, "sender", FIELD_FIXED),
    FIELD(struct owed, headers, "headers", FIELD_BYTES),
    FIELD_OPTIONAL(struct owed, request, "request", FIELD_LINK),
};
static const struct schema owed_schema = SCHEMA(owed_fields);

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

/* ---- Visits ---- */

static enum alder_status begin_visit(struct post *post, const struct peer_id *user, const struct topic_ref *inbox,
                                     struct alder_error *err)
{
    struct chat_key key = {.kind = CHAT_ROW_VISIT, .topic = inbox->id};
    struct visit visit;
    bool visiting = !core_is_joined(post->host.core, &inbox->id) ||
                    chat_row_get(post, &key, &visit_schema, &visit, NULL) == ALDER_OK;
    if (visiting && !keyring_find(post->host.keyring, user))
        TRY(chat_row_put(post, &key, &visit_schema, &(struct visit){post->host.now->steady_ms}, err));
    return post_join(post, inbox, err);
}

static enum alder_status end_idle_visit(struct look *look, struct alder_error *err)
{
    struct post *post = look->post;
    struct chat_key key = {.kind = CHAT_ROW_VISIT, .topic = look->topic.id};
    struct visit visit;
    enum alder_status status = chat_row_get(post, &key, &visit_schema, &visit, err);
    if (status != ALDER_OK || look->status.requests_own > 0)
        return end_is_ok(status);
    if (post->host.now->steady_ms < visit.used_ms + STAY_MS) {
        post_schedule(post, &look->topic.id, visit.used_ms + STAY_MS);
        return ALDER_OK;
    }
    TRY(chat_row_delete(post, &key, err));
    struct peer_id user = peer_list_at(look->rules->readers.peers, 0);
    if (keyring_find(post->host.keyring, &user))
        return ALDER_OK;
    return core_leave(post->host.core, &look->topic.id, false, *post->host.now, err);
}

/* ---- Rows ---- */

enum alder_status outbox_add(struct post *post, const struct peer_id *sender, const struct peer_id *recipient,
                             const struct pointer *pointer, struct slice headers, struct alder_error *err)
{
    struct topic_ref inbox = topic_ref_of_user(NAME_INBOX, recipient);
    TRY(begin_visit(post, recipient, &inbox, err));
    post_hold(post, &inbox.id);
    struct chat_key key = key_of(&inbox.id, &pointer->conversation.id);
    struct owed owed = {0};
    enum alder_status status = chat_row_get(post, &key, &owed_schema, &owed, err);
    if (status != ALDER_END && (status != ALDER_OK || (owed.added && !pointer->added)))
        return status;
    owed = (struct owed){*sender, headers, pointer->added, owed.request};
    return chat_row_put(post, &key, &owed_schema, &owed, err);
}

void outbox_publish_ended(void *state, const struct replica_result *result)
{
    struct post *post = state;
    struct letter *letter = map_get(&post->letters, &result->ticket);
    if (!letter || letter->ended)
        return;
    letter->ended = true;
    letter->failed = result->kind == REPLICA_FAILED;
    if (result->kind == REPLICA_REQUESTED)
        letter->request = *result->cid;
    post_schedule(post, &letter->inbox, 0);
}

static enum alder_status note_sent(struct post *post, const struct letter *letter, struct alder_error *err)
{
    struct chat_key key = key_of(&letter->inbox, &letter->conversation);
    struct owed owed = {0};
    enum alder_status status = chat_row_get(post, &key, &owed_schema, &owed, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    if (letter->added || !owed.added)
        owed = (struct owed){.sender = owed.sender};
    owed.request = letter->request;
    return chat_row_put(post, &key, &owed_schema, &owed, err);
}

/* ALDER_END if the rows are not to be acted on yet. */
static enum alder_status collect_letters(struct post *post, const struct cid *inbox, struct alder_error *err)
{
    struct map *letters = &post->letters;
    enum alder_status status = ALDER_OK;
    for (size_t i = letters->count; i-- > 0;) {
        struct letter letter = *(const struct letter *)map_value_at(letters, i);
        uint64_t ticket;
        memcpy(&ticket, map_key_at(letters, i), sizeof ticket);
        if (!cid_equal(&letter.inbox, inbox))
            continue;
        if (letter.ended)
            map_remove(letters, &ticket);
        if (letter.failed)
            post_schedule(post, inbox, post->host.now->steady_ms + RETRY_MS);
        if (letter.ended && !letter.failed)
            TRY(note_sent(post, &letter, err));
        else
            status = ALDER_END;
    }
    return status;
}

static enum alder_status send_letter(struct post *post, struct letter letter, const struct owed *owed,
                                     const struct identity *sender, struct alder_error *err)
{
    struct replica_publish publish = {
        .ticket = ++post->last_ticket, .author = sender, .draft = &(struct draft){.headers = owed->headers}};
    struct letter *kept = map_put(&post->letters, &publish.ticket);
    if (!kept)
        return error_no_memory(err);
    *kept = letter;
    enum alder_status status =
        replica_publish(core_replica(post->host.core, &letter.inbox), &publish, *post->host.now, err);
    if (status != ALDER_OK)
        map_remove(&post->letters, &publish.ticket);
    return status;
}

/* A recipient who is online joins on reading the pointer, and may have no other source for the message. */
static void expect_recipient(struct look *look, const struct cid *conversation)
{
    struct post *post = look->post;
    const struct chore *own = map_get(&post->chores, &look->topic.id);
    const struct replica *replica = own->hold_ends_ms ? core_replica(post->host.core, conversation) : NULL;
    if (!replica || look->status.neighbours == 0 || replica_status(replica, *post->host.now).neighbours > 0)
        return;
    struct chore *chore = post_hold(post, conversation);
    if (chore)
        chore->expects_member = true;
}

/* Sets *leaving if a pointer of this row has yet to leave the node. */
static enum alder_status advance(struct look *look, const struct chat_key *key, const struct owed *owed, bool *leaving,
                                 struct alder_error *err)
{
    struct post *post = look->post;
    struct letter letter = {.inbox = key->topic, .added = owed->added};
    memcpy(letter.conversation.bytes, key->rest, CID_SIZE);
    const struct identity *sender = keyring_find(post->host.keyring, &owed->sender);
    enum replica_request state = replica_request_state(core_replica(post->host.core, &key->topic), &owed->request);
    bool unsent = owed->headers.len > 0 && sender;
    if (unsent && (owed->added || state == REPLICA_REQUEST_SETTLED)) {
        *leaving = true;
        return send_letter(post, letter, owed, sender, err);
    }
    /* Until the inbox has caught up, the earlier pointer may turn out to have been read already. */
    if (state == REPLICA_REQUEST_HERE || (unsent && !look->status.caught_up)) {
        *leaving |= !status_is_alone(&look->status);
        return ALDER_OK;
    }
    expect_recipient(look, &letter.conversation);
    if (state == REPLICA_REQUEST_SETTLED)
        return chat_row_delete(post, key, err);
    struct owed merged = {.sender = owed->sender, .request = owed->request};
    return unsent ? chat_row_put(post, key, &owed_schema, &merged, err) : ALDER_OK;
}

enum alder_status outbox_look(struct look *look, struct alder_error *err)
{
    struct post *post = look->post;
    enum alder_status status = collect_letters(post, &look->topic.id, err);
    if (status != ALDER_OK || !replica_may_seal(core_replica(post->host.core, &look->topic.id)))
        return end_is_ok(status);
    struct chat_key key = {.kind = CHAT_ROW_POINTER, .topic = look->topic.id};
    bool leaving = false, idle = true;
    for (struct owed owed = {0};
         (status = chat_row_next(post, &key, CHAT_KEY_OF_TOPIC, &owed_schema, &owed, err)) == ALDER_OK;
         owed = (struct owed){0}) {
        TRY(advance(look, &key, &owed, &leaving, err));
        idle = false;
    }
    if (status != ALDER_END)
        return status;
    if (!leaving && !look->awaits_records)
        post_release(post, &look->topic.id);
    return idle ? end_idle_visit(look, err) : ALDER_OK;
}
