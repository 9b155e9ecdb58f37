#include "tests/support/dag_items.h"

#include <cbor.h>

void dag_write(struct buffer *out, const struct dag_item *item)
{
    uint8_t head[9];
    double value;
    switch (item->type) {
    case DAG_UINT:
        dag_write_uint(out, item->number);
        break;
    case DAG_NEGATIVE:
        buffer_append(out, head, cbor_encode_negint(item->number, head, sizeof head));
        break;
    case DAG_BYTES:
        dag_write_bytes(out, item->bytes);
        break;
    case DAG_TEXT:
        dag_write_text(out, item->bytes);
        break;
    case DAG_ARRAY:
        dag_write_array(out, (size_t)item->number);
        break;
    case DAG_MAP:
        dag_write_map(out, (size_t)item->number);
        break;
    case DAG_LINK:
        buffer_append(out, head, cbor_encode_tag(DAG_LINK_TAG, head, sizeof head));
        buffer_append(out, head, cbor_encode_bytestring_start(1 + item->bytes.len, head, sizeof head));
        buffer_append_byte(out, 0);
        buffer_append(out, item->bytes.data, item->bytes.len);
        break;
    case DAG_BOOL:
        dag_write_bool(out, item->number != 0);
        break;
    case DAG_FLOAT:
        memcpy(&value, &item->number, sizeof value);
        buffer_append(out, head, cbor_encode_double(value, head, sizeof head));
        break;
    default:
        dag_write_null(out);
    }
}
