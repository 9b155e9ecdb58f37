#include "core/links/wire.h"

static const bool has_id[WIRE_TYPE_COUNT] = {
    [WIRE_TOPIC] = true, [WIRE_KEEP] = true, [WIRE_NOT_KEPT] = true, [WIRE_MOVE] = true, [WIRE_WAYS] = true};

enum alder_status wire_unwrap(struct envelope *out, struct slice message)
{
    out->reader = dag_reader_of(message, NULL);
    size_t items = dag_read_array(&out->reader);
    out->type = dag_read_uint(&out->reader);
    if (out->reader.status != ALDER_OK || items == 0)
        return ALDER_MALFORMED;
    if (out->type >= WIRE_TYPE_COUNT)
        return ALDER_OK;
    if (has_id[out->type])
        dag_read_fixed(&out->reader, out->id.bytes, WIRE_ID_SIZE);
    return items == (has_id[out->type] ? 3 : 2) ? out->reader.status : ALDER_MALFORMED;
}
