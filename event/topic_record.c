#include "event/topic_record.h"

#include <assert.h>
#include <sodium.h>

#include "event/limits.h"
#include "event/schema.h"

#define RECORD_PREFIX "alder/record/1"
#define REVOCATION_PREFIX "alder/revocation/1"

#define KIND_AND_PEER                                                                                                  \
    FIELD(struct topic_record, kind, "kind", FIELD_UINT), FIELD(struct topic_record, peer, "peer", FIELD_FIXED)

static const struct schema_field common_fields[] = {KIND_AND_PEER};
static const struct schema_field certificate_fields[] = {
    KIND_AND_PEER,
    FIELD(struct topic_record, certificate, "certificate", FIELD_FIXED),
};
static const struct schema_field revocation_fields[] = {
    KIND_AND_PEER,
    FIELD(struct topic_record, revoked, "revoked", FIELD_FIXED),
    FIELD(struct topic_record, signature, "signature", FIELD_FIXED),
};
static const struct schema_field other_fields[] = {
    KIND_AND_PEER,
    FIELD(struct topic_record, topic, "topic", FIELD_LINK),
    FIELD(struct topic_record, signature, "signature", FIELD_FIXED),
};
static const struct schema common_schema = SCHEMA(common_fields), other_schema = SCHEMA(other_fields);
static const struct schema fact_schemas[] = {
    [RECORD_CERTIFICATE] = SCHEMA(certificate_fields),
    [RECORD_REVOCATION] = SCHEMA(revocation_fields),
};

struct revoking {
    char prefix[sizeof REVOCATION_PREFIX - 1];
    struct peer_id peer, device;
};

static struct revoking revoking_of(const struct topic_record *record)
{
    struct revoking message = {.peer = record->peer, .device = record->revoked};
    memcpy(message.prefix, REVOCATION_PREFIX, sizeof message.prefix);
    return message;
}

void topic_record_write_certificate(struct buffer *out, const struct peer_id *peer,
                                    const struct certificate *certificate)
{
    struct topic_record record = {.kind = RECORD_CERTIFICATE, .peer = *peer, .certificate = *certificate};
    schema_write(out, &fact_schemas[RECORD_CERTIFICATE], &record);
}

void topic_record_write_revocation(struct buffer *out, const struct identity *root, const struct peer_id *device)
{
    assert(identity_is_root(root));
    struct topic_record record = {.kind = RECORD_REVOCATION, .peer = root->id, .revoked = *device};
    struct revoking message = revoking_of(&record);
    crypto_sign_detached(record.signature, NULL, (const uint8_t *)&message, sizeof message, root->secret);
    schema_write(out, &fact_schemas[RECORD_REVOCATION], &record);
}

/* Sets a key of the map in *map to *value, which it empties. */
static void add_field(struct buffer *map, const char *key, struct buffer *value)
{
    struct buffer with = {.failed = map->failed || value->failed};
    if (!with.failed)
        dag_write_map_with(&with, buffer_view(map), key, buffer_view(value));
    buffer_free(map);
    *map = with;
    buffer_clear(value);
}

enum alder_status topic_record_encode(struct buffer *out, uint64_t kind, const struct cid *topic, struct slice fields,
                                      const struct identity *signer, struct alder_error *err)
{
    assert(kind > RECORD_REVOCATION);
    SCOPED(buffer_free) struct buffer bare = {0}, value = {0};
    buffer_append(&bare, fields.data, fields.len);
    dag_write_uint(&value, kind);
    add_field(&bare, "kind", &value);
    dag_write_bytes(&value, (struct slice){signer->id.bytes, PEER_ID_SIZE});
    add_field(&bare, "peer", &value);
    dag_write_link(&value, topic);
    add_field(&bare, "topic", &value);
    TRY(buffer_status(&bare, err));
    return signature_write_object(out, RECORD_PREFIX, buffer_view(&bare), signer, err);
}

/* A fact's signature does not cover its encoding, so with any other field anyone could make more records of it. */
static enum alder_status decode_fact(struct topic_record *out, struct alder_error *err)
{
    const struct schema *schema = &fact_schemas[out->kind];
    TRY(schema_decode(out, schema, out->encoded, err));
    struct dag_reader reader = dag_reader_of(out->encoded, NULL);
    if (dag_read_map(&reader) != schema->count)
        return error_set(err, ALDER_MALFORMED, "it has a field that its kind lacks");
    const struct peer_id *device = out->kind == RECORD_REVOCATION ? &out->revoked : &out->certificate.device;
    if (peer_id_is_none(device) || peer_id_equal(device, &out->peer))
        return error_set(err, ALDER_MALFORMED, "it names no device");
    return ALDER_OK;
}

static enum alder_status decode_other(struct topic_record *out, struct alder_error *err)
{
    TRY(schema_decode(out, &other_schema, out->encoded, err));
    out->certificate = certificate_of_value(dag_map_get(out->encoded, "device"));
    out->device = out->certificate.device;
    if (out->kind == RECORD_CUT) {
        struct dag_reader reader = dag_reader_of(dag_map_get(out->encoded, "revoked"), NULL);
        struct slice revoked = dag_read_bytes(&reader);
        if (revoked.len == PEER_ID_SIZE)
            memcpy(out->revoked.bytes, revoked.data, PEER_ID_SIZE);
    }
    return ALDER_OK;
}

enum alder_status topic_record_decode(struct topic_record *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > TOPIC_RECORD_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "record: %zu bytes is over the limit of %d", encoded.len,
                         TOPIC_RECORD_SIZE_MAX);
    *out = (struct topic_record){.encoded = encoded};
    enum alder_status status = schema_decode(out, &common_schema, encoded, err);
    if (status == ALDER_OK)
        status = topic_record_is_fact(out) ? decode_fact(out, err) : decode_other(out, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "record");
}

void topic_record_add_check(struct signature_batch *batch, const struct topic_record *record)
{
    size_t start = batch->messages.len;
    if (record->kind == RECORD_CERTIFICATE) {
        certificate_write_message(&batch->messages, &record->peer, &record->certificate.device);
        signature_batch_add(batch, start, &record->peer, &(struct certificate){0}, record->certificate.signature);
    } else if (record->kind == RECORD_REVOCATION) {
        struct revoking message = revoking_of(record);
        buffer_append(&batch->messages, &message, sizeof message);
        signature_batch_add(batch, start, &record->peer, &(struct certificate){0}, record->signature);
    } else {
        signature_batch_add_object(batch, RECORD_PREFIX, record->encoded, &record->peer, record->signature);
    }
}

enum alder_status topic_record_decode_verified(struct topic_record *out, struct slice encoded,
                                               const struct verifier *verifier, struct alder_error *err)
{
    TRY(topic_record_decode(out, encoded, err));
    struct signature_batch batch = {0};
    topic_record_add_check(&batch, out);
    enum alder_status status = signature_batch_require(&batch, verifier, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "record");
}
