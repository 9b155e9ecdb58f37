#include "topic/rules/mandate.h"

#include "base/scope.h"
#include "event/schema.h"

static const char prefix[] = "alder/mandate/1";

static const struct schema_field fields[] = {
    FIELD(struct mandate, topic, "topic", FIELD_LINK),
    FIELD(struct mandate, keeper, "keeper", FIELD_FIXED),
    FIELD(struct mandate, giver, "giver", FIELD_FIXED),
    FIELD_OPTIONAL(struct mandate, certificate, "device", FIELD_FIXED),
    FIELD(struct mandate, signature, "signature", FIELD_FIXED),
};
static const struct schema schema = SCHEMA(fields);
static const struct schema signed_schema = {fields, 4};

enum alder_status mandate_write(struct buffer *out, const struct cid *topic, const struct peer_id *keeper,
                                const struct identity *giver, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer bare = {0};
    schema_write(&bare, &signed_schema, &(struct mandate){.topic = *topic, .keeper = *keeper, .giver = giver->id});
    TRY(buffer_status(&bare, err));
    return signature_write_object(out, prefix, buffer_view(&bare), giver, err);
}

enum alder_status mandate_decode(struct mandate *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > MANDATE_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "mandate is %zu bytes, at most %d are allowed", encoded.len,
                         MANDATE_SIZE_MAX);
    return schema_decode(out, &schema, encoded, err);
}

void mandate_add_check(struct signature_batch *batch, const struct mandate *mandate)
{
    size_t start = batch->messages.len;
    buffer_append_text(&batch->messages, prefix);
    schema_write(&batch->messages, &signed_schema, mandate);
    signature_batch_add(batch, start, &mandate->giver, &mandate->certificate, mandate->signature);
}

enum alder_status mandate_decode_verified(struct mandate *out, struct slice encoded, const struct cid *topic,
                                          const struct peer_id *keeper, const struct verifier *verifier,
                                          struct alder_error *err)
{
    TRY(mandate_decode(out, encoded, err));
    if (!cid_equal(&out->topic, topic) || !peer_id_equal(&out->keeper, keeper))
        return error_set(err, ALDER_REJECTED, "the mandate is for another topic or keeper");
    struct signature_batch batch = {0};
    mandate_add_check(&batch, out);
    return signature_batch_require(&batch, verifier, err);
}
