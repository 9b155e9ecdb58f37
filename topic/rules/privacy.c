#include "topic/rules/privacy.h"

#include <sodium.h>

#include "event/schema.h"

static const struct schema_field content_fields[] = {
    FIELD_OPTIONAL(struct event, headers, "headers", FIELD_ANY),
    FIELD(struct event, payload, "payload", FIELD_BYTES),
    FIELD_OPTIONAL(struct event, subject, "subject", FIELD_TEXT),
};
static const struct schema content_schema = SCHEMA(content_fields);

/* What the encryption is bound to, so that nobody can pass it off as another topic's, author's or event's. */
struct binding {
    uint8_t bytes[CID_SIZE + PEER_ID_SIZE + EVENT_NONCE_SIZE];
};

static struct slice binding_of(struct binding *binding, const struct event *event)
{
    memcpy(binding->bytes, event->topic.bytes, CID_SIZE);
    memcpy(binding->bytes + CID_SIZE, event->author.bytes, PEER_ID_SIZE);
    memcpy(binding->bytes + CID_SIZE + PEER_ID_SIZE, event->nonce, EVENT_NONCE_SIZE);
    return (struct slice){binding->bytes, sizeof binding->bytes};
}

static enum alder_status not_a_reader(const struct descriptor *descriptor, struct alder_error *err)
{
    return error_set(err, ALDER_REJECTED, "\"%s\" is private, and no identity here is among its readers",
                     descriptor->name.text);
}

static const struct identity *find_reader(const struct descriptor *descriptor, const struct keyring *keyring)
{
    for (size_t i = 0; i < keyring->identities.count; i++)
        if (peer_list_has(descriptor->readers.peers, &keyring->identities.items[i]->id))
            return keyring->identities.items[i];
    return NULL;
}

static enum alder_status current_key(struct cipher_key *out, struct topic_keys *keys,
                                     const struct descriptor *descriptor, const struct keyring *keyring,
                                     struct alder_error *err)
{
    const struct identity *reader = find_reader(descriptor, keyring);
    return reader ? topic_keys_open(keys, out, descriptor, reader, err) : not_a_reader(descriptor, err);
}

/* An inbox has no key of its own: each record starts with a fresh one, wrapped for the inbox's user. */
static enum alder_status begin_inbox_record(struct buffer *out, struct cipher_key *key, const struct descriptor *inbox,
                                            struct random *random, struct alder_error *err)
{
    struct peer_id user = peer_list_at(inbox->readers.peers, 0);
    cipher_key_generate(key, random);
    uint8_t *wrapped = buffer_extend(out, CIPHER_WRAPPED_SIZE);
    return wrapped ? cipher_key_wrap(wrapped, key, &user, random, err) : error_no_memory(err);
}

static enum alder_status open_inbox_record(struct cipher_key *out, struct slice *record, const struct descriptor *inbox,
                                           const struct keyring *keyring, struct alder_error *err)
{
    const struct identity *reader = find_reader(inbox, keyring);
    if (reader == NULL)
        return not_a_reader(inbox, err);
    if (record->len < CIPHER_WRAPPED_SIZE)
        return error_set(err, ALDER_MALFORMED, "the inbox record is too short to hold a key");
    TRY(cipher_key_unwrap(out, record->data, reader, err));
    *record = (struct slice){record->data + CIPHER_WRAPPED_SIZE, record->len - CIPHER_WRAPPED_SIZE};
    return ALDER_OK;
}

enum alder_status privacy_encrypt(struct event *event, struct buffer *storage, struct topic_keys *keys,
                                  const struct descriptor *descriptor, const struct keyring *keyring,
                                  struct random *random, struct alder_error *err)
{
    if (!descriptor_is_private(descriptor))
        return ALDER_OK;
    TRY(event_check_content(event, err));
    buffer_clear(storage);
    struct cipher_key key;
    TRY(descriptor->kind == NAME_INBOX ? begin_inbox_record(storage, &key, descriptor, random, err)
                                       : current_key(&key, keys, descriptor, keyring, err));
    struct binding binding;
    size_t start = cipher_begin(storage, random);
    schema_write(storage, &content_schema, event);
    cipher_end(storage, start, &key, binding_of(&binding, event));
    size_t len = storage->len;
    buffer_append(storage, key.id, KEY_ID_SIZE);
    sodium_memzero(&key, sizeof key);
    TRY(buffer_status(storage, err));

    event->payload = (struct slice){storage->data, len};
    event->key_id = (struct slice){storage->data + len, KEY_ID_SIZE};
    event->subject = event->headers = (struct slice){0};
    return ALDER_OK;
}

static enum alder_status named_key(struct cipher_key *out, const uint8_t id[KEY_ID_SIZE], struct topic_keys *keys,
                                   const struct descriptor *descriptor, const struct keyring *keyring,
                                   struct alder_error *err)
{
    const struct cipher_key *key = topic_keys_find(keys, id);
    if (key == NULL) {
        TRY(current_key(out, keys, descriptor, keyring, err));
        key = topic_keys_find(keys, id);
    }
    if (key == NULL)
        return error_set(err, ALDER_REJECTED,
                         "the event is encrypted under a key that \"%s\" has not given this reader",
                         descriptor->name.text);
    *out = *key;
    return ALDER_OK;
}

static enum alder_status read_content(struct event *event, struct slice content, struct alder_error *err)
{
    struct event plain = *event;
    plain.key_id = (struct slice){0};
    if (schema_decode(&plain, &content_schema, content, err) != ALDER_OK ||
        event_check_content(&plain, err) != ALDER_OK)
        return error_wrap(err, ALDER_MALFORMED, "decrypted event");
    *event = plain;
    return ALDER_OK;
}

enum alder_status privacy_decrypt(struct event *event, struct buffer *storage, struct topic_keys *keys,
                                  const struct descriptor *descriptor, const struct keyring *keyring,
                                  struct alder_error *err)
{
    if (!event_is_encrypted(event))
        return ALDER_OK;
    struct slice encrypted = event->payload;
    struct cipher_key key;
    TRY(descriptor->kind == NAME_INBOX ? open_inbox_record(&key, &encrypted, descriptor, keyring, err)
                                       : named_key(&key, event->key_id.data, keys, descriptor, keyring, err));
    struct binding binding;
    buffer_clear(storage);
    enum alder_status status = cipher_decrypt(storage, encrypted, &key, binding_of(&binding, event), err);
    sodium_memzero(&key, sizeof key);
    if (status != ALDER_OK)
        return error_wrap(err, status, "event");
    return read_content(event, buffer_view(storage), err);
}
