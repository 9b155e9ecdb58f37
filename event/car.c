#include "event/car.h"

#include <inttypes.h>

#include "event/limits.h"
#include "event/schema.h"
#include "event/varint.h"

enum { CAR_VERSION = 1, SECTION_SIZE_MAX = CID_BINARY_SIZE + EVENT_SIZE_MAX };

struct car_header {
    struct dag_list roots;
    uint64_t version;
};

/* roots is optional here so that the opening bytes of a CARv2 file decode, and can be named for what they are. */
static const struct schema_field header_fields[] = {
    FIELD_OPTIONAL(struct car_header, roots, "roots", FIELD_LIST),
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

void car_write_block(struct buffer *out, const struct cid *cid, struct slice data)
{
    uint8_t binary[CID_BINARY_SIZE];
    cid_to_binary(binary, cid);
    varint_write(out, sizeof binary + data.len);
    buffer_append(out, binary, sizeof binary);
    buffer_append(out, data.data, data.len);
}

enum alder_status car_feed(struct car_reader *reader, struct slice bytes, struct alder_error *err)
{
    if (reader->used > 0)
        buffer_consume(&reader->pending, reader->used);
    reader->used = 0;
    buffer_append(&reader->pending, bytes.data, bytes.len);
    return buffer_status(&reader->pending, err);
}

static struct slice unread(const struct car_reader *reader)
{
    size_t len = reader->pending.len - reader->used;
    return (struct slice){len > 0 ? reader->pending.data + reader->used : NULL, len};
}

/* The header and each block are a length and that many bytes. */
static enum alder_status take_section(struct car_reader *reader, struct slice *out, struct alder_error *err)
{
    struct slice start = unread(reader), rest = start;
    uint64_t len;
    enum alder_status status = varint_take(&rest, &len);
    if (status == ALDER_MALFORMED)
        return error_set(err, status, "its length is not a varint");
    if (status == ALDER_OK && len > SECTION_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "%" PRIu64 " bytes is over the limit of %d", len, SECTION_SIZE_MAX);
    if (status == ALDER_END || len > rest.len)
        return ALDER_END;
    *out = (struct slice){rest.data, (size_t)len};
    size_t taken = start.len - rest.len + out->len;
    reader->used += taken;
    reader->offset += taken;
    return ALDER_OK;
}

static enum alder_status read_header(struct car_reader *reader, struct alder_error *err)
{
    struct slice section = {0};
    struct car_header header;
    TRY(take_section(reader, &section, err));
    TRY(schema_decode(&header, &header_schema, section, err));
    if (header.version != CAR_VERSION)
        return error_set(err, ALDER_MALFORMED, "its version is %" PRIu64, header.version);
    struct dag_reader roots = dag_reader_of(header.roots.items, NULL);
    reader->root = dag_read_link(&roots);
    reader->root_count = header.roots.count;
    reader->has_header = true;
    return ALDER_OK;
}

static enum alder_status read_block(struct car_reader *reader, struct car_block *out, struct alder_error *err)
{
    struct slice section = {0};
    TRY(take_section(reader, &section, err));
    size_t cid_len = cid_measure(section);
    if (cid_len == 0)
        return error_set(err, ALDER_MALFORMED, "it does not start with a CID");
    out->binary_cid = (struct slice){section.data, cid_len};
    out->data = (struct slice){section.data + cid_len, section.len - cid_len};
    if (!cid_from_binary(&out->cid, out->binary_cid))
        return ALDER_OK;
    struct cid actual = cid_of(out->data);
    if (!cid_equal(&actual, &out->cid))
        return error_set(err, ALDER_MALFORMED, "it does not hash to its CID, %s", cid_format(&out->cid).text);
    return ALDER_OK;
}

enum alder_status car_next(struct car_reader *reader, struct car_block *out, struct alder_error *err)
{
    enum alder_status status = reader->has_header ? ALDER_OK : read_header(reader, err);
    if (status != ALDER_OK)
        return status == ALDER_END ? status : error_wrap(err, ALDER_MALFORMED, "not a CARv1 archive: header");
    *out = (struct car_block){.offset = reader->offset};
    status = read_block(reader, out, err);
    if (status == ALDER_OK || status == ALDER_END)
        return status;
    return error_wrap(err, status, "the block at byte %" PRIu64, out->offset);
}

enum alder_status car_finish(const struct car_reader *reader, struct alder_error *err)
{
    struct slice rest = unread(reader);
    if (!reader->has_header)
        return error_set(err, ALDER_MALFORMED, "not a CARv1 archive: %s",
                         rest.len == 0 ? "it is empty" : "it has no complete header");
    if (rest.len == 0)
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
    *reader = (struct car_reader){0};
}
