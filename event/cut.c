#include "event/cut.h"

#include "event/schema.h"

/* A two-byte head, then the key. */
enum { HEAD_ITEM_SIZE = 2 + CUT_HEAD_SIZE };

static const struct schema_field cut_fields[] = {
    FIELD(struct cut, heads, "heads", FIELD_LIST),
    FIELD_OPTIONAL(struct cut, rules, "rules", FIELD_BYTES),
    FIELD(struct cut, revoked, "revoked", FIELD_FIXED),
    FIELD_OPTIONAL(struct cut, provisional, "provisional", FIELD_BOOL),
};
static const struct schema cut_schema = SCHEMA(cut_fields);

void cut_write_fields(struct buffer *out, const struct cut *cut)
{
    schema_write(out, &cut_schema, cut);
}

bool cut_read(struct cut *out, const struct topic_record *record)
{
    if (record->kind != RECORD_CUT || schema_decode(out, &cut_schema, record->encoded, NULL) != ALDER_OK)
        return false;
    if (out->rules.len != 0 && out->rules.len != CUT_HEAD_SIZE)
        return false;
    struct dag_reader reader = dag_reader_of(out->heads.items, NULL);
    for (size_t i = 0; i < out->heads.count; i++)
        if (dag_read_bytes(&reader).len != CUT_HEAD_SIZE)
            return false;
    return true;
}

const uint8_t *cut_head_at(const struct cut *cut, size_t index)
{
    return cut->heads.items.data + (index + 1) * HEAD_ITEM_SIZE - CUT_HEAD_SIZE;
}
