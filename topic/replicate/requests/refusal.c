#include "topic/replicate/requests/refusal.h"

#include "base/scope.h"
#include "base/text.h"
#include "event/schema.h"

static const char prefix[] = "alder/refusal/1";

static const struct schema_field fields[] = {
    FIELD(struct refusal, topic, "topic", FIELD_LINK),
    FIELD(struct refusal, request, "request", FIELD_LINK),
    FIELD(struct refusal, publisher, "publisher", FIELD_FIXED),
    FIELD(struct refusal, reason, "reason", FIELD_TEXT),
    FIELD_OPTIONAL(struct refusal, signature, "signature", FIELD_FIXED),
};
static const struct schema schema = SCHEMA(fields);

enum alder_status refusal_encode(struct buffer *out, const struct cid *topic, const struct cid *request,
                                 const char *reason, const struct identity *publisher, struct alder_error *err)
{
    struct refusal refusal = {*topic, *request, publisher->id, slice_from_text(reason), {0}};
    while (refusal.reason.len > REFUSAL_REASON_MAX || !text_is_utf8(refusal.reason))
        refusal.reason.len = refusal.reason.len > REFUSAL_REASON_MAX ? REFUSAL_REASON_MAX : refusal.reason.len - 1;
    SCOPED(buffer_free) struct buffer bare = {0};
    schema_write(&bare, &schema, &refusal);
    TRY(buffer_status(&bare, err));
    return signature_write_object(out, prefix, buffer_view(&bare), publisher, err);
}

enum alder_status refusal_decode(struct refusal *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > REFUSAL_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "refusal is %zu bytes, at most %d are allowed", encoded.len,
                         REFUSAL_SIZE_MAX);
    TRY(schema_decode(out, &schema, encoded, err));
    if (out->reason.len > REFUSAL_REASON_MAX)
        return error_set(err, ALDER_LIMIT, "reason for a refusal is %zu bytes, at most %d are allowed", out->reason.len,
                         REFUSAL_REASON_MAX);
    return ALDER_OK;
}

enum alder_status refusal_verify(const struct refusal *refusal, struct slice encoded, const struct verifier *verifier,
                                 struct alder_error *err)
{
    struct signature_batch batch = {0};
    signature_batch_add_object(&batch, prefix, encoded, &refusal->publisher, refusal->signature);
    return signature_batch_require(&batch, verifier, err);
}

enum alder_status refusal_explain(const struct refusal *refusal, struct alder_error *err)
{
    return error_set(err, ALDER_REJECTED, "publisher %s refused the request%s%.*s",
                     peer_id_format(&refusal->publisher).text, refusal->reason.len > 0 ? ": " : "",
                     (int)refusal->reason.len, (const char *)refusal->reason.data);
}
