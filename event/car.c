#include "event/car.h"

#include <endian.h>
#include <inttypes.h>

#include "event/limits.h"
#include "event/multiformats.h"
#include "event/schema.h"

enum { CAR_VERSION = 1, SECTION_SIZE_MAX = CID_BINARY_SIZE + CAR_BLOCK_SIZE_MAX };
enum { HEADER_SIZE_MAX = CAR_ROOTS_MAX * DAG_LINK_SIZE + 32 };
/* Version 2 opens with a header that has only that number, then: 16 bytes of flags, and the offset and size of its
 * data and the offset of an index, each in 8 bytes, little-endian. */
enum { V2_HEADER_SIZE = 40, V2_DATA_OFFSET_AT = 16, V2_DATA_SIZE_AT = 24 };

struct car_header {
    struct slice roots;
    uint64_t version;
};

static const struct schema_field header_fields[] = {
    FIELD_OPTIONAL(struct car_header, roots, "roots", FIELD_ANY),
    FIELD(struct car_header, version, "version", FIELD_UINT),
};
static const struct schema header_schema = SCHEMA(header_fields);

void car_write_header(struct buffer *out, const struct cid *roots, size_t root_count)
{
    struct buffer header = {0};
    dag_write_map(&header, 2);
    dag_write_text(&header, slice_from_text("roots"));
    dag_write_array(&header, root_count);
    for (size_t i = 0; i < root_count; i++)
        dag_write_link(&header, &roots[i]);
    dag_write_text(&header, slice_from_text("version"));
    dag_write_uint(&header, CAR_VERSION);

    out->failed |= header.failed;
    varint_write(out, header.len);
    buffer_append(out, header.data, header.len);
    buffer_free(&header);
}

void car_write_any_block(struct buffer *out, const uint8_t cid[CID_BINARY_SIZE], struct slice data)
{
    varint_write(out, CID_BINARY_SIZE + data.len);
    buffer_append(out, cid, CID_BINARY_SIZE);
    buffer_append(out, data.data, data.len);
}

void car_write_block(struct buffer *out, const struct cid *cid, struct slice data)
{
    uint8_t binary[CID_BINARY_SIZE];
    cid_to_binary(binary, cid);
    car_write_any_block(out, binary, data);
}

static const struct schema_field end_mark_fields[] = {FIELD_OF("end", FIELD_LINK, false, 0, sizeof(struct cid), NULL)};
static const struct schema end_mark_schema = SCHEMA(end_mark_fields);

void car_write_end_mark(struct buffer *out, const struct cid *topic)
{
    schema_write(out, &end_mark_schema, topic);
}

bool car_read_end_mark(struct cid *topic, struct slice block)
{
    struct dag_reader reader = dag_reader_of(block, NULL);
    return dag_read_map(&reader) == 1 && schema_decode(topic, &end_mark_schema, block, NULL) == ALDER_OK;
}

enum alder_status car_feed(struct car_reader *reader, struct slice bytes, struct alder_error *err)
{
    if (reader->used > 0)
        buffer_consume(&reader->pending, reader->used);
    reader->used = 0;
    if (reader->data_end == 0 || reader->offset < reader->data_end) /* An index may follow, which is of no use. */
        buffer_append(&reader->pending, bytes.data, bytes.len);
    return buffer_status(&reader->pending, err);
}

static struct slice unread(const struct car_reader *reader)
{
    size_t len = reader->pending.len - reader->used;
    if (reader->data_end != 0 && len > reader->data_end - reader->offset)
        len = (size_t)(reader->data_end - reader->offset);
    return (struct slice){len > 0 ? reader->pending.data + reader->used : NULL, len};
}

static void advance(struct car_reader *reader, size_t len)
{
    reader->used += len;
    reader->offset += len;
}

/* A header and each block are a length and that many bytes. *size counts both. */
static enum alder_status split_section(struct slice bytes, size_t len_max, struct slice *out, size_t *size,
                                       struct alder_error *err)
{
    struct slice rest = bytes;
    uint64_t len;
    enum alder_status status = varint_take(&rest, &len);
    if (status == ALDER_MALFORMED)
        return error_set(err, status, "its length is not a varint");
    if (status == ALDER_OK && len > len_max)
        return error_set(err, ALDER_LIMIT, "%" PRIu64 " bytes is over the limit of %zu", len, len_max);
    if (status == ALDER_END || len > rest.len)
        return ALDER_END;
    *out = (struct slice){rest.data, (size_t)len};
    *size = bytes.len - rest.len + out->len;
    return ALDER_OK;
}

static enum alder_status read_roots(struct car_reader *reader, struct slice encoded, struct alder_error *err)
{
    struct dag_reader list = dag_reader_of(encoded, err);
    if (encoded.len == 0 || dag_read_null(&list))
        return ALDER_OK;
    for (size_t count = dag_read_array(&list); count > 0; count--) {
        struct dag_reader item = dag_reader_of(dag_skip(&list), NULL);
        struct cid root = dag_read_link(&item);
        if (item.status == ALDER_OK)
            buffer_append(&reader->roots, &root, sizeof root);
    }
    TRY(list.status);
    return buffer_status(&reader->roots, err);
}

static enum alder_status read_header(struct car_reader *reader, struct alder_error *err)
{
    struct slice section = {0};
    size_t size = 0;
    struct car_header header;
    TRY(split_section(unread(reader), HEADER_SIZE_MAX, &section, &size, err));
    TRY(schema_decode(&header, &header_schema, section, err));
    bool wraps = header.version == 2 && reader->stage == CAR_AT_START;
    if (header.version != CAR_VERSION && !wraps)
        return error_set(err, ALDER_MALFORMED, "its version is %" PRIu64, header.version);
    advance(reader, size);
    reader->stage = wraps ? CAR_AT_V2_HEADER : CAR_AT_BLOCKS;
    return wraps ? ALDER_OK : read_roots(reader, header.roots, err);
}

static uint64_t little_endian_at(const uint8_t *bytes)
{
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return le64toh(number);
}

static enum alder_status read_v2_header(struct car_reader *reader, struct alder_error *err)
{
    struct slice bytes = unread(reader);
    if (bytes.len < V2_HEADER_SIZE)
        return ALDER_END;
    uint64_t start = little_endian_at(bytes.data + V2_DATA_OFFSET_AT),
             size = little_endian_at(bytes.data + V2_DATA_SIZE_AT);
    advance(reader, V2_HEADER_SIZE);
    if (start < reader->offset || size == 0 || size > UINT64_MAX - start)
        return error_set(err, ALDER_MALFORMED, "it puts %" PRIu64 " bytes of data at byte %" PRIu64, size, start);
    reader->data_start = start;
    reader->data_end = start + size;
    reader->stage = CAR_AT_INNER_HEADER;
    return ALDER_OK;
}

static enum alder_status read_headers(struct car_reader *reader, struct alder_error *err)
{
    while (reader->stage != CAR_AT_BLOCKS) {
        uint64_t padding = reader->offset < reader->data_start ? reader->data_start - reader->offset : 0;

        advance(reader, (size_t)min_u64(padding, unread(reader).len));
        TRY(reader->stage == CAR_AT_V2_HEADER ? read_v2_header(reader, err) : read_header(reader, err));
    }
    return ALDER_OK;
}

static enum alder_status split_block(struct slice bytes, struct car_block *out, struct alder_error *err)
{
    struct slice section = {0};
    TRY(split_section(bytes, SECTION_SIZE_MAX, &section, &out->size, err));
    size_t cid_len = cid_measure(section);
    if (cid_len == 0)
        return error_set(err, ALDER_MALFORMED, "it does not start with a CID");
    out->binary_cid = (struct slice){section.data, cid_len};
    out->data = (struct slice){section.data + cid_len, section.len - cid_len};
    cid_from_binary(&out->cid, out->binary_cid);
    return ALDER_OK;
}

enum alder_status car_take_block(struct slice *bytes, struct car_block *out, struct alder_error *err)
{
    *out = (struct car_block){0};
    if (split_block(*bytes, out, NULL) != ALDER_OK)
        return error_set(err, ALDER_IO, "the archive changed while it was being read");
    *bytes = (struct slice){bytes->data + out->size, bytes->len - out->size};
    return ALDER_OK;
}

static enum alder_status read_block(struct car_reader *reader, struct car_block *out, struct alder_error *err)
{
    TRY(split_block(unread(reader), out, err));
    advance(reader, out->size);
    if (!cid_is_none(&out->cid) && !cid_names(out->cid, out->data))
        return error_set(err, ALDER_MALFORMED, "it does not hash to its CID, %s", cid_format(&out->cid).text);
    return ALDER_OK;
}

enum alder_status car_next(struct car_reader *reader, struct car_block *out, struct alder_error *err)
{
    enum alder_status status = read_headers(reader, err);
    if (status == ALDER_END || status == ALDER_NO_MEMORY)
        return status;
    if (status != ALDER_OK)
        return error_wrap(err, ALDER_MALFORMED, "not a CAR archive: header");
    *out = (struct car_block){.offset = reader->offset};
    status = read_block(reader, out, err);
    if (status == ALDER_OK || status == ALDER_END)
        return status;
    return error_wrap(err, status, "the block at byte %" PRIu64, out->offset);
}

enum alder_status car_finish(const struct car_reader *reader, struct alder_error *err)
{
    struct slice rest = unread(reader);
    if (reader->stage != CAR_AT_BLOCKS)
        return error_set(err, ALDER_MALFORMED, "not a CAR archive: %s",
                         reader->offset + rest.len == 0 ? "it is empty" : "it has no complete header");
    if (rest.len == 0 && reader->offset >= reader->data_end)
        return ALDER_OK;
    uint64_t len;
    struct cid cid;
    if (varint_take(&rest, &len) == ALDER_OK && cid_from_binary(&cid, (struct slice){rest.data, cid_measure(rest)}))
        return error_set(err, ALDER_MALFORMED, "the archive is cut short in block %s, at byte %" PRIu64,
                         cid_format(&cid).text, reader->offset);
    return error_set(err, ALDER_MALFORMED, "the archive is cut short in the block at byte %" PRIu64, reader->offset);
}

void car_reader_free(struct car_reader *reader)
{
    buffer_free(&reader->pending);
    buffer_free(&reader->roots);
    *reader = (struct car_reader){0};
}
