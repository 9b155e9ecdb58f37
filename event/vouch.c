#include "event/vouch.h"

#include "event/schema.h"

static const struct schema_field vouch_fields[] = {
    FIELD_OF("vouched", FIELD_BYTES, false, 0, sizeof(struct slice), NULL),
};
static const struct schema vouch_schema = SCHEMA(vouch_fields);

void vouch_write_fields(struct buffer *out, struct slice digests)
{
    schema_write(out, &vouch_schema, &digests);
}

struct slice vouch_read(const struct topic_record *record)
{
    struct slice digests;
    bool has_form = record->kind == RECORD_VOUCH &&
                    schema_decode(&digests, &vouch_schema, record->encoded, NULL) == ALDER_OK &&
                    digests.len % CID_SIZE == 0 && digests.len <= (size_t)VOUCH_DIGESTS_MAX * CID_SIZE;
    return has_form ? digests : (struct slice){0};
}
