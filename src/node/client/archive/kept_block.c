#include "node/client/archive/kept_block.h"

#include "event/schema.h"

static const struct schema_field kept_fields[] = {
    FIELD(struct kept_block, seal, "kept", FIELD_BYTES),
    FIELD(struct kept_block, writes, "writes", FIELD_LIST),
};
static const struct schema kept_schema = SCHEMA(kept_fields);

void kept_block_write(struct buffer *out, const struct kept_block *block)
{
    schema_write(out, &kept_schema, block);
}

/* A seal or a record can have those fields among its own. */
bool kept_block_read(struct kept_block *out, struct slice encoded)
{
    struct dag_reader reader = dag_reader_of(encoded, NULL);
    return dag_read_map(&reader) == 2 && schema_decode(out, &kept_schema, encoded, NULL) == ALDER_OK;
}
