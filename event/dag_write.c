#include "event/dag.h"

#include <assert.h>
#include <cbor.h>

enum { HEAD_SIZE_MAX = 9 };

static inline size_t encode_head(uint8_t *out, enum dag_type type, uint64_t number)
{
    switch (type) {
    case DAG_UINT:
        return cbor_encode_uint(number, out, HEAD_SIZE_MAX);
    case DAG_BYTES:
        return cbor_encode_bytestring_start((size_t)number, out, HEAD_SIZE_MAX);
    case DAG_TEXT:
        return cbor_encode_string_start((size_t)number, out, HEAD_SIZE_MAX);
    case DAG_ARRAY:
        return cbor_encode_array_start((size_t)number, out, HEAD_SIZE_MAX);
    case DAG_MAP:
        return cbor_encode_map_start((size_t)number, out, HEAD_SIZE_MAX);
    case DAG_BOOL:
        return cbor_encode_bool(number != 0, out, HEAD_SIZE_MAX);
    default:
        return cbor_encode_null(out, HEAD_SIZE_MAX);
    }
}

static inline void write_head_and(struct buffer *out, enum dag_type type, uint64_t number, struct slice bytes)
{
    size_t room = HEAD_SIZE_MAX + bytes.len;
    if (out->failed || (out->capacity - out->len < room && !buffer_reserve(out, room)))
        return;
    out->len += encode_head(out->data + out->len, type, number);
    if (bytes.len > 0)
        memcpy(out->data + out->len, bytes.data, bytes.len);
    out->len += bytes.len;
}

void dag_write_uint(struct buffer *out, uint64_t value)
{
    write_head_and(out, DAG_UINT, value, (struct slice){0});
}

void dag_write_bool(struct buffer *out, bool value)
{
    write_head_and(out, DAG_BOOL, value, (struct slice){0});
}

void dag_write_null(struct buffer *out)
{
    write_head_and(out, DAG_NULL, 0, (struct slice){0});
}

void dag_write_bytes(struct buffer *out, struct slice bytes)
{
    write_head_and(out, DAG_BYTES, bytes.len, bytes);
}

void dag_write_text(struct buffer *out, struct slice text)
{
    write_head_and(out, DAG_TEXT, text.len, text);
}

void dag_write_link(struct buffer *out, const struct cid *cid)
{
    if (cid_is_none(cid)) {
        dag_write_null(out);
        return;
    }
    uint8_t link[DAG_LINK_SIZE] = DAG_LINK_HEAD;
    cid_to_binary(link + DAG_LINK_HEAD_SIZE, cid);
    buffer_append(out, link, sizeof link);
}

void dag_write_array(struct buffer *out, size_t count)
{
    write_head_and(out, DAG_ARRAY, count, (struct slice){0});
}

void dag_write_map(struct buffer *out, size_t count)
{
    write_head_and(out, DAG_MAP, count, (struct slice){0});
}

void dag_write_list(struct buffer *out, struct dag_list list)
{
    write_head_and(out, DAG_ARRAY, list.count, list.items);
}

void dag_write_map_with(struct buffer *out, struct slice map, const char *key, struct slice value)
{
    struct slice name = slice_from_text(key);
    struct dag_reader reader = dag_reader_of(map, NULL);
    size_t count = dag_read_map(&reader);
    struct slice before = {reader.rest.data, 0}, after = reader.rest;
    for (size_t left = count; left > 0; left--) {
        int order = dag_key_compare(dag_read_text(&reader), name);
        if (order > 0)
            break;
        dag_skip(&reader);
        after = reader.rest;
        if (order == 0)
            count--;
        else
            before.len = (size_t)(after.data - before.data);
    }
    assert(reader.status == ALDER_OK);

    write_head_and(out, DAG_MAP, count + (value.len > 0), before);
    if (value.len > 0) {
        dag_write_text(out, name);
        buffer_append(out, value.data, value.len);
    }
    buffer_append(out, after.data, after.len);
}
