#include "node/control/envelope.h"

#include "base/text.h"
#include "event/headers.h"
#include "event/limits.h"
#include "event/schema.h"

static const struct schema_field fields[] = {
    FIELD_OPTIONAL(struct envelope, body, "body", FIELD_BYTES),
    FIELD_OPTIONAL(struct envelope, headers, "headers", FIELD_ANY),
    FIELD_OPTIONAL(struct envelope, after, "after", FIELD_LINK),
    FIELD_OPTIONAL(struct envelope, from_bus, "from", FIELD_UINT),
    FIELD_OPTIONAL(struct envelope, id, "id", FIELD_UINT),
    FIELD_OPTIONAL(struct envelope, timeout_ms, "timeout", FIELD_UINT),
    FIELD_OPTIONAL(struct envelope, to_bus, "to", FIELD_UINT),
    FIELD_OPTIONAL(struct envelope, answers, "answers", FIELD_UINT),
    FIELD_OPTIONAL(struct envelope, failed, "failed", FIELD_BOOL),
    FIELD_OPTIONAL(struct envelope, code, "code", FIELD_UINT),
};
static const struct schema schema = SCHEMA(fields);

void envelope_write(struct buffer *out, const struct envelope *envelope)
{
    schema_write(out, &schema, envelope);
}

enum alder_status envelope_decode(struct envelope *out, struct slice encoded, struct alder_error *err)
{
    TRY(schema_decode(out, &schema, encoded, err));
    if (out->body.len > PAYLOAD_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "body is %zu bytes, over the limit of %d", out->body.len, PAYLOAD_SIZE_MAX);
    return headers_check(out->headers, err);
}

enum alder_status bus_address_check(struct slice address, struct alder_error *err)
{
    if (address.len > BUS_ADDRESS_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "address is %zu bytes, over the limit of %d", address.len,
                         BUS_ADDRESS_SIZE_MAX);
    if (address.len == 0 || !text_is_utf8(address) || text_has_nul(address))
        return error_set(err, ALDER_INVALID, "an address is UTF-8 text, and not empty");
    return ALDER_OK;
}

struct node_id bus_key_point(struct slice key)
{
    struct node_id point;
    memcpy(point.bytes, cid_of(key).bytes, NODE_ID_SIZE);
    return point;
}
