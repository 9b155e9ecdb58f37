#include "topic/history/tables/topic_keys.h"

#include "topic/history/tables/fresh_keys.h"
#include "topic/history/tables/grants.h"
#include "topic/rules/descriptor_keys.h"
#include "topic/rules/privacy.h"

enum { OPENED_MAX = 2048 };

void topic_keys_free(struct topic_keys *keys)
{
    key_set_free(&keys->boxed);
    key_set_free(&keys->opened);
    key_set_free(&keys->of_descriptors);
    map_free(&keys->misses);
    *keys = (struct topic_keys){0};
}

const struct cipher_key *topic_keys_at_hand(const struct topic_keys *keys, const uint8_t id[KEY_ID_SIZE])
{
    const struct cipher_key *key = key_set_find(&keys->boxed, id);
    key = key ? key : key_set_find(&keys->opened, id);
    return key ? key : key_set_find(&keys->of_descriptors, id);
}

static enum alder_status take(const struct key_set *set, const struct key_id *id, struct cipher_key *out)
{
    const struct cipher_key *key = key_set_find(set, id->bytes);
    if (key)
        *out = *key;
    return key ? ALDER_OK : ALDER_END;
}

static void begin_search(const struct key_holder *holder)
{
    struct topic_keys *keys = holder->keys;
    if (keys->keyring_changes != holder->keyring->changes) {
        topic_keys_free(keys);
        keys->keyring_changes = holder->keyring->changes;
    }
    if (keys->missed_record != holder->view->state.last_record)
        map_free(&keys->misses);
    if (keys->boxed.count >= OPENED_MAX)
        key_set_free(&keys->boxed);
    if (keys->opened.count >= OPENED_MAX)
        key_set_free(&keys->opened);
}

/* ---- Grants ---- */

static enum alder_status open_boxes(const struct key_holder *holder, const struct grant_entry *entry,
                                    struct key_set *out, struct alder_error *err)
{
    struct grant grant;
    TRY(grants_read(holder->view, entry->serial, &grant, err));
    enum alder_status status = ALDER_END;
    for (size_t i = 0; i < holder->keyring->identities.count && status == ALDER_END; i++)
        status = grant_open_box(out, &grant, holder->keyring->identities.items[i], err);
    return end_is_ok(status);
}

/* Grants can be large and many, and a reader may meet thousands of events, or of other grants, that lead to a key which
 * it was not given. Failing to note one only costs time. */
static void note_miss(const struct key_holder *holder, const struct key_id *id)
{
    struct topic_keys *keys = holder->keys;
    if (keys->misses.count == 0) {
        struct random random; /* Peers choose the ids, and do not know the store's. */
        random_init_number(&random, bytes_get_uint(holder->view->store->id, STORE_ID_SIZE));
        map_free(&keys->misses);
        map_init(&keys->misses, sizeof *id, 0, &random);
    }
    keys->missed_record = holder->view->state.last_record;
    map_put(&keys->misses, id);
}

static enum alder_status search_boxes(const struct key_holder *holder, const struct key_id *id, struct key_set *out,
                                      struct alder_error *err)
{
    for (struct grant_entry entry = {.key = *id}; !key_set_find(out, id->bytes);) {
        enum alder_status status = grants_next_of_key(holder->view, &entry, err);
        if (status == ALDER_END && entry.serial != 0)
            note_miss(holder, id);
        TRY(status);
        if (!peer_id_is_none(&entry.is.boxed_by))
            TRY(open_boxes(holder, &entry, out, err));
    }
    return ALDER_OK;
}

enum alder_status topic_keys_find_boxed(const struct key_holder *holder, const struct key_id *id,
                                        struct cipher_key *out, struct alder_error *err)
{
    struct topic_keys *keys = holder->keys;
    begin_search(holder);
    if (take(&keys->boxed, id, out) == ALDER_OK)
        return ALDER_OK;
    if (map_get(&keys->misses, id))
        return ALDER_END;
    TRY(search_boxes(holder, id, &keys->boxed, err));
    return take(&keys->boxed, id, out);
}

static enum alder_status find_under(const struct key_holder *holder, const struct key_id *id, struct cipher_key *out,
                                    struct alder_error *err)
{
    for (struct grant_entry entry = {.key = *id}; take(&holder->keys->opened, id, out) == ALDER_END;) {
        SCOPED_CIPHER_KEY struct cipher_key under = {0};
        struct grant grant;
        TRY(grants_next_of_key(holder->view, &entry, err));
        enum alder_status status =
            entry.is.has_under ? topic_keys_find_boxed(holder, &entry.is.under, &under, err) : ALDER_END;
        if (status == ALDER_OK && (status = grants_read(holder->view, entry.serial, &grant, err)) == ALDER_OK)
            status = grant_open_under(&holder->keys->opened, &grant, &under, err);
        TRY(end_is_ok(status));
    }
    return ALDER_OK;
}

/* ---- Format 1 ---- */

/* ALDER_END for a private version that has no keys. */
static enum alder_status open_version(const struct key_holder *holder, const struct descriptor_ref *ref,
                                      struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *version = NULL;
    TRY(history_load_descriptor(&version, holder->view->store, ref, err));
    if (!descriptor_has_keys(version))
        return descriptor_is_private(version) ? ALDER_END : ALDER_OK;
    holder->keys->met_descriptor_keys = true;
    for (size_t i = 0; i < holder->keyring->identities.count; i++)
        TRY(descriptor_open_keys(&holder->keys->of_descriptors, version, holder->keyring->identities.items[i], err));
    return ALDER_OK;
}

/* A topic that was first made private without keys never gets any, so its later versions need not be read. */
enum alder_status topic_keys_open_descriptors(const struct key_holder *holder, struct alder_error *err)
{
    struct topic_keys *keys = holder->keys;
    begin_search(holder);
    for (struct descriptor_ref ref = keys->searched; !keys->lacks_descriptor_keys; keys->searched = ref) {
        enum alder_status status = history_next_version(holder->view, &ref, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
        TRY(end_is_ok(status = open_version(holder, &ref, err)));
        keys->lacks_descriptor_keys = status == ALDER_END && !keys->met_descriptor_keys;
    }
    return ALDER_OK;
}

static enum alder_status find_in_descriptors(const struct key_holder *holder, const struct key_id *id,
                                             const struct descriptor_ref *named, struct cipher_key *out,
                                             struct alder_error *err)
{
    struct topic_keys *keys = holder->keys;
    TRY(topic_keys_open_descriptors(holder, err));
    /* The search does not go back for a version that came late. */
    if (!key_set_find(&keys->of_descriptors, id->bytes) && named && !cid_is_none(&named->cid) &&
        !cid_equal(&named->cid, &keys->named)) {
        TRY(end_is_ok(open_version(holder, named, err)));
        keys->named = named->cid;
    }
    return take(&keys->of_descriptors, id, out);
}

/* ---- Any key ---- */

enum alder_status topic_keys_find(const struct key_holder *holder, const struct key_id *id,
                                  const struct descriptor_ref *named, struct cipher_key *out, struct alder_error *err)
{
    const struct cipher_key *at_hand = topic_keys_at_hand(holder->keys, id->bytes);
    if (at_hand) {
        *out = *at_hand;
        return ALDER_OK;
    }
    begin_search(holder);
    enum alder_status status = fresh_keys_unwrap(holder->view, id, holder->keyring, out, err);
    if (status == ALDER_OK)
        return key_set_add(&holder->keys->opened, out, err);
    if (status == ALDER_END)
        status = topic_keys_find_boxed(holder, id, out, err);
    if (status == ALDER_END)
        status = find_under(holder, id, out, err);
    return status == ALDER_END ? find_in_descriptors(holder, id, named, out, err) : status;
}

enum alder_status topic_keys_decrypt(const struct key_holder *holder, const struct descriptor_ref *named,
                                     struct event *event, struct buffer *plain, struct alder_error *err)
{
    if (!event_is_encrypted(event))
        return ALDER_OK;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct key_id id = key_id_of(event->key_id.data);
    const struct topic_state *state = &holder->view->state;
    struct name_parts name = peer_id_is_none(&state->owner) ? name_split(state->name.text) : (struct name_parts){0};
    const struct identity *user = name.kind == NAME_INBOX ? keyring_find(holder->keyring, &name.users[0]) : NULL;
    enum alder_status status =
        user && privacy_unwrap_inbox_key(&key, event, user) ? ALDER_OK : topic_keys_find(holder, &id, named, &key, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_REJECTED, "the event is encrypted under a key that this reader has not been given");
    TRY(status);
    return (name.kind == NAME_INBOX ? privacy_decrypt_in_inbox : privacy_decrypt)(event, plain, &key, err);
}
