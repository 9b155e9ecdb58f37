#include "topic/rules/privacy.h"

#include "event/file.h"
#include "event/schema.h"

static const struct schema_field content_fields[] = {
    FIELD_OPTIONAL(struct event, file, "file", FIELD_ANY),
    FIELD_OPTIONAL(struct event, write, "write", FIELD_ANY),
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

/* The payload is what storage holds already, and then the cipher text. `trailer` is kept after it, as event->wrapped.
 */
static enum alder_status append_encrypted(struct event *event, struct buffer *storage, const struct cipher_key *key,
                                          struct slice trailer, struct random *random, struct alder_error *err)
{
    TRY(event_check_content(event, err));
    struct file_description file;
    bool has_file = file_description_read(&file, event->file);
    if (has_file && file.key.len == 0)
        return error_set(err, ALDER_REJECTED,
                         "the topic is private, but the file was taken in unencrypted; publish it again");
    struct binding binding;
    size_t start = cipher_begin(storage, random);
    schema_write(storage, &content_schema, event);
    cipher_end(storage, start, key, binding_of(&binding, event));
    size_t len = storage->len;
    buffer_append(storage, key->id, KEY_ID_SIZE);
    if (trailer.len > 0)
        dag_write_bytes(storage, trailer);
    size_t file_start = storage->len;
    if (has_file) {
        file.name = file.type = file.key = (struct slice){0};
        file_description_write(storage, &file);
    }
    TRY(buffer_status(storage, err));

    event->payload = (struct slice){storage->data, len};
    event->key_id = (struct slice){storage->data + len, KEY_ID_SIZE};
    event->wrapped = (struct slice){storage->data + len + KEY_ID_SIZE, file_start - len - KEY_ID_SIZE};
    event->file = (struct slice){storage->data + file_start, storage->len - file_start};
    event->subject = event->headers = (struct slice){0};
    /* A publisher that lacks the key of such a request must know to wait for it. */
    event->write = slice_from_text(event->write.len > 0 ? "\xf5" : NULL);
    return ALDER_OK;
}

enum alder_status privacy_encrypt(struct event *event, struct buffer *storage, const struct cipher_key *key,
                                  struct random *random, struct alder_error *err)
{
    buffer_clear(storage);
    return append_encrypted(event, storage, key, (struct slice){0}, random, err);
}

/* Readers and keepers must mean the same blocks. */
static bool opens_file(struct slice in_content, struct slice in_metadata)
{
    struct file_description inner, outer;
    return file_description_read(&inner, in_content) && inner.key.len > 0 &&
           file_description_read(&outer, in_metadata) && file_description_matches(&inner, &outer);
}

static enum alder_status read_content(struct event *event, struct slice content, struct alder_error *err)
{
    struct event plain = *event;
    plain.key_id = (struct slice){0};
    if (schema_decode(&plain, &content_schema, content, err) != ALDER_OK ||
        event_check_content(&plain, err) != ALDER_OK)
        return error_wrap(err, ALDER_MALFORMED, "decrypted event");
    if (!opens_file(plain.file, event->file))
        plain.file = (struct slice){0};
    *event = plain;
    return ALDER_OK;
}

static enum alder_status decrypt_from(size_t offset, struct event *event, struct buffer *storage,
                                      const struct cipher_key *key, struct alder_error *err)
{
    struct binding binding;
    offset = min_size(offset, event->payload.len);
    struct slice encrypted = {event->payload.data + offset, event->payload.len - offset};
    buffer_clear(storage);
    enum alder_status status = cipher_decrypt(storage, encrypted, key, binding_of(&binding, event), err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "event");
    return read_content(event, buffer_view(storage), err);
}

enum alder_status privacy_decrypt(struct event *event, struct buffer *storage, const struct cipher_key *key,
                                  struct alder_error *err)
{
    return decrypt_from(0, event, storage, key, err);
}

/* ---- Inboxes ---- */

struct device_wrap {
    uint8_t device[8]; /* The start of its key. */
    uint8_t wrapped[CIPHER_WRAPPED_SIZE];
};

enum alder_status privacy_encrypt_for_inbox(struct event *event, struct buffer *storage, const struct peer_id *user,
                                            const struct peer_id *devices, size_t device_count, struct random *random,
                                            struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    SCOPED(buffer_free) struct buffer wraps = {0};
    struct device_wrap wrap;
    cipher_key_generate(&key, random);
    TRY(cipher_key_wrap(wrap.wrapped, &key, user, random, err));
    buffer_clear(storage);
    buffer_append(storage, wrap.wrapped, sizeof wrap.wrapped);
    for (size_t i = 0; i < device_count; i++) {
        memcpy(wrap.device, devices[i].bytes, sizeof wrap.device);
        if (cipher_key_wrap(wrap.wrapped, &key, &devices[i], random, NULL) == ALDER_OK)
            buffer_append(&wraps, &wrap, sizeof wrap);
    }
    TRY(buffer_status(&wraps, err));
    return append_encrypted(event, storage, &key, buffer_view(&wraps), random, err);
}

/* NULL if there is none. */
static const uint8_t *find_wrap(const struct event *event, const struct peer_id *device)
{
    struct dag_reader reader = dag_reader_of(event->wrapped, NULL);
    struct slice bytes = dag_read_bytes(&reader);
    const struct device_wrap *wraps = (const struct device_wrap *)bytes.data;
    for (size_t i = 0; i < bytes.len / sizeof *wraps; i++)
        if (memcmp(wraps[i].device, device->bytes, sizeof wraps[i].device) == 0)
            return wraps[i].wrapped;
    return NULL;
}

bool privacy_is_wrapped_for_device(const struct event *event, const struct peer_id *device)
{
    return find_wrap(event, device) != NULL;
}

bool privacy_unwrap_inbox_key(struct cipher_key *out, const struct event *event, const struct identity *reader)
{
    if (event->payload.len < CIPHER_WRAPPED_SIZE)
        return false;
    const uint8_t *wrapped = identity_is_root(reader) ? event->payload.data : find_wrap(event, identity_key(reader));
    return wrapped && cipher_key_unwrap(out, wrapped, reader, NULL) == ALDER_OK;
}

enum alder_status privacy_decrypt_in_inbox(struct event *event, struct buffer *storage, const struct cipher_key *key,
                                           struct alder_error *err)
{
    return decrypt_from(CIPHER_WRAPPED_SIZE, event, storage, key, err);
}
