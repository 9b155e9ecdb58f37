#include "event/event.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "event/headers.h"
#include "event/schema.h"

/* Both tables are in canonical order, which is the fastest to read and write. */
static const struct schema_field metadata_fields[] = {
    FIELD_OPTIONAL(struct event, key_id, "key", FIELD_BYTES),
    FIELD_OPTIONAL(struct event, file, "file", FIELD_ANY),
    FIELD(struct event, nonce, "nonce", FIELD_FIXED),
    FIELD(struct event, author, "author", FIELD_FIXED),
    FIELD_OPTIONAL(struct event, device, "device", FIELD_ANY),
    FIELD(struct event, created, "created", FIELD_TEXT),
    FIELD_OPTIONAL(struct event, wrapped, "wrapped", FIELD_ANY),
    FIELD_OPTIONAL(struct event, publisher, "publisher", FIELD_FIXED),
    FIELD_OPTIONAL(struct event, author_signature, "authorSignature", FIELD_BYTES),
};
static const struct schema metadata_schema = SCHEMA(metadata_fields);

static const struct schema_field event_fields[] = {
    FIELD(struct event, topic, "topic", FIELD_LINK),
    FIELD_OPTIONAL(struct event, write, "write", FIELD_ANY),
    FIELD(struct event, parent, "parent", FIELD_LINK_OR_NULL),
    FIELD_OPTIONAL(struct event, headers, "headers", FIELD_ANY),
    FIELD(struct event, payload, "payload", FIELD_BYTES),
    FIELD_OPTIONAL(struct event, subject, "subject", FIELD_TEXT),
    FIELD_GROUP("metadata", &metadata_schema),
};
static const struct schema event_schema = SCHEMA(event_fields);

struct slice write_kind_encoded(enum write_kind kind)
{
    return slice_from_text(kind == WRITE_SET ? "\x63set" : kind == WRITE_UNSET ? "\x65unset" : NULL);
}

enum write_kind event_write_kind(const struct event *event)
{
    if (event->write.len == 0 || event->subject.len == 0)
        return WRITE_NONE;
    if (slice_equal(event->write, write_kind_encoded(WRITE_SET)))
        return WRITE_SET;
    return slice_equal(event->write, write_kind_encoded(WRITE_UNSET)) ? WRITE_UNSET : WRITE_NONE;
}

enum alder_status event_check_content(const struct event *event, struct alder_error *err)
{
    if (event->payload.len > (event_is_encrypted(event) ? ENCRYPTED_SIZE_MAX : PAYLOAD_SIZE_MAX))
        return error_set(err, ALDER_LIMIT, "payload: %zu bytes is over the limit of %d (8 MiB)", event->payload.len,
                         PAYLOAD_SIZE_MAX);
    if (event->subject.len > SUBJECT_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "subject: %zu bytes is over the limit of %d (1 KiB)", event->subject.len,
                         SUBJECT_SIZE_MAX);
    if (!text_is_utf8(event->subject) || text_has_nul(event->subject))
        return error_set(err, ALDER_MALFORMED, "subject: it must be UTF-8 without a NUL character");
    enum alder_status status = headers_check(event->headers, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "headers");
}

static enum alder_status check_fields(const struct event *event, struct alder_error *err)
{
    if (!timestamp_is_canonical(event->created))
        return error_set(err, ALDER_MALFORMED, "created is not of the form 2026-12-25T08:00:00.000Z");
    if (event_is_encrypted(event) && event->key_id.len != KEY_ID_SIZE)
        return error_set(err, ALDER_MALFORMED, "key is %zu bytes, expected %d", event->key_id.len, KEY_ID_SIZE);
    if (event_is_encrypted(event) && (event->subject.len > 0 || event->headers.len > 0))
        return error_set(err, ALDER_MALFORMED, "it is encrypted, but has a subject or headers in the clear");
    if (event_is_request(event) && event->author_signature.len != SIGNATURE_SIZE)
        return error_set(err, ALDER_MALFORMED, "authorSignature is %zu bytes, expected %d", event->author_signature.len,
                         SIGNATURE_SIZE);
    return event_check_content(event, err);
}

enum alder_status event_encode(struct buffer *out, const struct event *event, struct alder_error *err)
{
    TRY(check_fields(event, err));
    schema_write(out, &event_schema, event);
    return buffer_status(out, err);
}

enum alder_status event_decode(struct event *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > EVENT_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "event: %zu bytes is over the limit of %d", encoded.len, EVENT_SIZE_MAX);
    enum alder_status status = schema_decode(out, &event_schema, encoded, err);
    if (status == ALDER_OK)
        status = check_fields(out, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "event");
}
