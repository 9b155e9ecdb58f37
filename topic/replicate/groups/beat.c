#include "topic/replicate/groups/beat.h"

#include "event/schema.h"

#define BEAT_PREFIX "alder/beat/1"

static const struct schema_field beat_fields[] = {
    FIELD(struct beat, topic, "topic", FIELD_LINK),
    FIELD(struct beat, peer, "peer", FIELD_FIXED),
    FIELD(struct beat, nonce, "nonce", FIELD_UINT),
    FIELD(struct beat, serial, "serial", FIELD_UINT),
    FIELD(struct beat, asks, "asks", FIELD_UINT),
    FIELD(struct beat, tags, "tags", FIELD_BYTES),
    FIELD_OPTIONAL(struct beat, leaves, "leaves", FIELD_BOOL),
    FIELD_OPTIONAL(struct beat, echoes, "echoes", FIELD_BYTES),
    FIELD_OPTIONAL(struct beat, busy, "busy", FIELD_BYTES),
    FIELD_OPTIONAL(struct beat, claims, "claims", FIELD_BYTES),
    FIELD_OPTIONAL(struct beat, era, "era", FIELD_UINT),
    FIELD_OPTIONAL(struct beat, tally, "tally", FIELD_LINK),
    FIELD(struct beat, signature, "signature", FIELD_FIXED),
};
static const struct schema beat_schema = SCHEMA(beat_fields);
/* All but the last field. */
static const struct schema unsigned_schema = {beat_fields, sizeof beat_fields / sizeof beat_fields[0] - 1};

uint64_t beat_worker_of(const struct peer_id *peer, const struct peer_id *device, uint64_t nonce)
{
    uint8_t input[2 * PEER_ID_SIZE + 8];
    memcpy(input, peer, PEER_ID_SIZE);
    memcpy(input + PEER_ID_SIZE, device, PEER_ID_SIZE);
    bytes_put_uint(input + sizeof input - 8, 8, nonce);
    return bytes_get_uint(cid_of((struct slice){input, sizeof input}).bytes, 8);
}

enum alder_status beat_encode(struct buffer *out, const struct beat *beat, const struct identity *signer,
                              struct alder_error *err)
{
    struct beat own = *beat;
    own.peer = signer->id;
    SCOPED(buffer_free) struct buffer bare = {0};
    schema_write(&bare, &unsigned_schema, &own);
    TRY(buffer_status(&bare, err));
    return signature_write_object(out, BEAT_PREFIX, buffer_view(&bare), signer, err);
}

static bool has_items(struct slice bytes, size_t size, size_t count_max)
{
    return bytes.len % size == 0 && bytes.len / size <= count_max;
}

enum alder_status beat_decode(struct beat *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > BEAT_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "beat: %zu bytes is over the limit of %d", encoded.len, BEAT_SIZE_MAX);
    enum alder_status status = schema_decode(out, &beat_schema, encoded, err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "beat");
    if (!has_items(out->tags, sizeof(struct group_tag), BEAT_TAGS_MAX) ||
        !has_items(out->echoes, sizeof(struct echo), BEAT_ECHOES_MAX) ||
        !has_items(out->busy, MARK_SIZE, BEAT_BUSY_MAX) || !has_items(out->claims, MARK_SIZE, BEAT_CLAIMS_MAX))
        return error_set(err, ALDER_MALFORMED, "beat: one of its lists is cut short, or too long");
    out->encoded = encoded;
    out->device = signature_device_of(encoded);
    out->worker = beat_worker_of(&out->peer, &out->device, out->nonce);
    return ALDER_OK;
}

void beat_add_check(struct signature_batch *batch, const struct beat *beat)
{
    signature_batch_add_object(batch, BEAT_PREFIX, beat->encoded, &beat->peer, beat->signature);
}
