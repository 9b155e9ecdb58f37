#include "event/deletion.h"

#include "event/limits.h"
#include "event/schema.h"

#define DELETION_PREFIX "alder/deletion/1"

static const struct schema_field appointment_fields[] = {
    FIELD_OPTIONAL(struct appointment, certificate, "device", FIELD_FIXED),
    FIELD(struct appointment, signature, "signature", FIELD_FIXED),
};
static const struct schema appointment_schema = SCHEMA(appointment_fields);

static const struct schema_field deletion_fields[] = {
    FIELD(struct deletion, topic, "topic", FIELD_LINK),
    FIELD(struct deletion, target, "target", FIELD_LINK),
    FIELD(struct deletion, deleter, "deleter", FIELD_FIXED),
    FIELD_OPTIONAL_STRUCT(struct deletion, appointment, "appointment", &appointment_schema),
    FIELD(struct deletion, signature, "signature", FIELD_FIXED),
};
static const struct schema deletion_schema = SCHEMA(deletion_fields);
/* All but the last field. */
static const struct schema unsigned_schema = {deletion_fields, sizeof deletion_fields / sizeof deletion_fields[0] - 1};

enum alder_status deletion_encode(struct buffer *out, const struct cid *topic, const struct cid *target,
                                  const struct identity *deleter, struct alder_error *err)
{
    return deletion_encode_appointed(out, topic, target, deleter, &(struct appointment){0}, err);
}

enum alder_status deletion_encode_appointed(struct buffer *out, const struct cid *topic, const struct cid *target,
                                            const struct identity *deleter, const struct appointment *appointment,
                                            struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer bare = {0};
    schema_write(&bare, &unsigned_schema,
                 &(struct deletion){.topic = *topic, *target, deleter->id, .appointment = *appointment});
    TRY(buffer_status(&bare, err));
    return signature_write_object(out, DELETION_PREFIX, buffer_view(&bare), deleter, err);
}

enum alder_status deletion_decode(struct deletion *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > DELETION_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "deletion: %zu bytes is over the limit of %d", encoded.len,
                         DELETION_SIZE_MAX);
    out->encoded = encoded;
    enum alder_status status = schema_decode(out, &deletion_schema, encoded, err);
    if (status == ALDER_OK && dag_map_get(encoded, "metadata").len > 0)
        status = error_set(err, ALDER_MALFORMED, "it has metadata, as an event does");
    if (status != ALDER_OK)
        return error_wrap(err, status, "deletion");
    out->device = signature_device_of(encoded);
    return ALDER_OK;
}

void deletion_add_check(struct signature_batch *batch, const struct deletion *deletion)
{
    signature_batch_add_object(batch, DELETION_PREFIX, deletion->encoded, &deletion->deleter, deletion->signature);
}

void deletion_add_appointment_check(struct signature_batch *batch, const struct deletion *deletion,
                                    const struct peer_id *owner)
{
    if (deletion_is_by_admin(deletion))
        appointment_add_check(batch, &deletion->appointment, &deletion->topic, &deletion->deleter, owner);
}

bool deletion_next(struct dag_list *rest, struct deletion *out)
{
    if (rest->count == 0)
        return false;
    struct dag_reader reader = dag_reader_of(rest->items, NULL);
    struct slice encoded = dag_skip(&reader);
    *rest = (struct dag_list){rest->count - 1, reader.rest};
    return deletion_decode(out, encoded, NULL) == ALDER_OK;
}
