#include "core/topics/keep.h"

#include "core/links/sending.h"
#include "event/schema.h"
#include "topic/history/graph/signers.h"
#include "topic/rules/mandate.h"

static const struct schema_field fields[] = {
    FIELD(struct keep_request, name, "name", FIELD_TEXT),
    FIELD_OPTIONAL(struct keep_request, mandate, "mandate", FIELD_ANY),
    FIELD_OPTIONAL(struct keep_request, earlier_bytes, "size", FIELD_UINT),
    FIELD_OPTIONAL(struct keep_request, start_clock, "start", FIELD_UINT),
};
static const struct schema schema = SCHEMA(fields);

void keep_request_write(struct buffer *out, const struct keep_request *request)
{
    schema_write(out, &schema, request);
}

enum alder_status keep_request_read(struct keep_request *out, struct dag_reader *message)
{
    schema_read(message, &schema, out);
    return dag_finish(message);
}

struct peer_id keep_request_giver(const struct keep_request *request, const struct driver *driver,
                                  const struct history_node *histories, const struct cid *topic)
{
    const struct core_options *options = &driver->options;
    struct mandate mandate;
    if (!options->keeper ||
        mandate_decode_verified(&mandate, request->mandate, topic, &options->keeper->id, options->verifier, NULL) !=
            ALDER_OK ||
        signers_is_revoked(histories, &mandate.giver, &mandate.certificate.device))
        return (struct peer_id){{0}};
    return mandate.giver;
}

void keep_refuse(struct links *links, struct remote *to, const struct cid *topic, enum keep_refusal reason)
{
    uint8_t encoded = (uint8_t)reason; /* A small number is its own CBOR. */
    links_send_item(links, to, REPLICA_CONTROL, wire_head(WIRE_NOT_KEPT, topic->bytes), (struct slice){&encoded, 1});
}
