#include "event/tally.h"

#include <sodium.h>

#include "event/schema.h"

#define TALLY_PREFIX "alder/tally/1"

static const struct schema_field tally_fields[] = {
    FIELD(struct tally, topic, "topic", FIELD_LINK),
    FIELD(struct tally, peer, "peer", FIELD_FIXED),
    FIELD(struct tally, era, "era", FIELD_UINT),
    FIELD(struct tally, marks, "marks", FIELD_BYTES),
    FIELD(struct tally, signature, "signature", FIELD_FIXED),
};
static const struct schema tally_schema = SCHEMA(tally_fields);
/* All but the last field. */
static const struct schema unsigned_schema = {tally_fields, sizeof tally_fields / sizeof tally_fields[0] - 1};

struct event_mark mark_make(const struct cipher_key *key, const struct cid *id, struct slice group)
{
    static const char prefix[] = "alder/group/1";
    crypto_auth_hmacsha256_state state;
    uint8_t digest[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_init(&state, key->secret, sizeof key->secret);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)prefix, sizeof prefix - 1);
    crypto_auth_hmacsha256_update(&state, id->bytes, CID_SIZE);
    crypto_auth_hmacsha256_update(&state, group.data, group.len);
    crypto_auth_hmacsha256_final(&state, digest);
    sodium_memzero(&state, sizeof state);
    struct event_mark mark;
    memcpy(mark.bytes, digest, MARK_SIZE);
    return mark;
}

enum alder_status tally_encode(struct buffer *out, const struct cid *topic, uint32_t era, struct slice marks,
                               const struct identity *signer, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer bare = {0};
    schema_write(&bare, &unsigned_schema, &(struct tally){*topic, signer->id, era, .marks = marks});
    TRY(buffer_status(&bare, err));
    return signature_write_object(out, TALLY_PREFIX, buffer_view(&bare), signer, err);
}

enum alder_status tally_decode(struct tally *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > TALLY_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "tally: %zu bytes is over the limit of %d", encoded.len, TALLY_SIZE_MAX);
    enum alder_status status = schema_decode(out, &tally_schema, encoded, err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "tally");
    if (out->marks.len == 0 || out->marks.len % MARK_SIZE != 0 || marks_count(out->marks) > TALLY_MARKS_MAX)
        return error_set(err, ALDER_MALFORMED, "tally: %zu bytes are not 1 to %d marks", out->marks.len,
                         TALLY_MARKS_MAX);
    out->encoded = encoded;
    out->device = signature_device_of(encoded);
    out->cid = cid_of(encoded);
    return ALDER_OK;
}

void tally_add_check(struct signature_batch *batch, const struct tally *tally)
{
    signature_batch_add_object(batch, TALLY_PREFIX, tally->encoded, &tally->peer, tally->signature);
}
