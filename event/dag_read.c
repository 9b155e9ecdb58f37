#include "event/dag.h"

#include <assert.h>
#include <cbor.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "event/limits.h"

#if CBOR_MAJOR_VERSION == 0 && CBOR_MINOR_VERSION < 10
typedef size_t length_t;
#else
typedef uint64_t length_t;
#endif

/* libcbor calls one of these for the head that it decodes. */
#define ON_NUMBER(name, number_type, item_type)                                                                        \
    static void name(void *item, number_type value)                                                                    \
    {                                                                                                                  \
        *(struct dag_item *)item = (struct dag_item){.type = (item_type), .number = value};                            \
    }
#define ON_STRING(name, item_type)                                                                                     \
    static void name(void *item, cbor_data data, length_t len)                                                         \
    {                                                                                                                  \
        *(struct dag_item *)item = (struct dag_item){(item_type), len, {data, (size_t)len}};                           \
    }

ON_NUMBER(on_uint8, uint8_t, DAG_UINT)
ON_NUMBER(on_uint16, uint16_t, DAG_UINT)
ON_NUMBER(on_uint32, uint32_t, DAG_UINT)
ON_NUMBER(on_uint64, uint64_t, DAG_UINT)
ON_NUMBER(on_negative8, uint8_t, DAG_NEGATIVE)
ON_NUMBER(on_negative16, uint16_t, DAG_NEGATIVE)
ON_NUMBER(on_negative32, uint32_t, DAG_NEGATIVE)
ON_NUMBER(on_negative64, uint64_t, DAG_NEGATIVE)
ON_NUMBER(on_array, length_t, DAG_ARRAY)
ON_NUMBER(on_map, length_t, DAG_MAP)
ON_NUMBER(on_tag, uint64_t, DAG_LINK)
ON_NUMBER(on_bool, bool, DAG_BOOL)
ON_STRING(on_bytes, DAG_BYTES)
ON_STRING(on_text, DAG_TEXT)

static void on_null(void *item)
{
    *(struct dag_item *)item = (struct dag_item){.type = DAG_NULL};
}

static void on_double(void *context, double value)
{
    struct dag_item *item = context;
    item->type = isfinite(value) ? DAG_FLOAT : DAG_NOTHING;
    memcpy(&item->number, &value, sizeof value);
}

/* What DAG-CBOR forbids goes to libcbor's empty callbacks, and so stays DAG_NOTHING. */
static const struct cbor_callbacks callbacks = {
    .uint8 = on_uint8,
    .uint16 = on_uint16,
    .uint32 = on_uint32,
    .uint64 = on_uint64,
    .negint8 = on_negative8,
    .negint16 = on_negative16,
    .negint32 = on_negative32,
    .negint64 = on_negative64,
    .byte_string = on_bytes,
    .string = on_text,
    .array_start = on_array,
    .map_start = on_map,
    .tag = on_tag,
    .boolean = on_bool,
    .null = on_null,
    .float8 = on_double,
    .byte_string_start = cbor_null_byte_string_start_callback,
    .string_start = cbor_null_string_start_callback,
    .indef_array_start = cbor_null_indef_array_start_callback,
    .indef_map_start = cbor_null_indef_map_start_callback,
    .indef_break = cbor_null_indef_break_callback,
    .float2 = cbor_null_float2_callback,
    .float4 = cbor_null_float4_callback,
    .undefined = cbor_null_undefined_callback,
};

static const char *const type_names[] = {
    [DAG_NOTHING] = "nothing",
    [DAG_UINT] = "an unsigned integer",
    [DAG_NEGATIVE] = "a negative integer",
    [DAG_BYTES] = "bytes",
    [DAG_TEXT] = "text",
    [DAG_ARRAY] = "an array",
    [DAG_MAP] = "a map",
    [DAG_LINK] = "a link",
    [DAG_BOOL] = "a boolean",
    [DAG_NULL] = "null",
    [DAG_FLOAT] = "a float",
};

void dag_fail(struct dag_reader *reader, const char *format, ...)
{
    if (reader->status != ALDER_OK)
        return;
    char cause[ALDER_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    reader->status = error_set(reader->err, ALDER_MALFORMED, "%s", cause);
}

enum alder_status dag_finish(struct dag_reader *reader)
{
    if (reader->rest.len > 0)
        dag_fail(reader, "%zu bytes are left over", reader->rest.len);
    return reader->status;
}

bool dag_descend(struct dag_reader *reader)
{
    if (reader->status == ALDER_OK && reader->depth >= NESTING_DEPTH_MAX)
        reader->status = error_set(reader->err, ALDER_LIMIT, "nested deeper than the limit of %d", NESTING_DEPTH_MAX);
    if (reader->status != ALDER_OK)
        return false;
    reader->depth++;
    return true;
}

static size_t shortest_head_size(uint64_t number)
{
    return number < 24 ? 1 : number <= UINT8_MAX ? 2 : number <= UINT16_MAX ? 3 : number <= UINT32_MAX ? 5 : 9;
}

/* Takes one head, with its string if it has one. Returns what is wrong with it, or NULL. */
static inline const char *take_head(struct slice *rest, struct dag_item *item)
{
    static const char cut_short[] = "the data ends in the middle of a value";
    *item = (struct dag_item){0};
    if (rest->len == 0)
        return cut_short;
    struct cbor_decoder_result result = cbor_stream_decode(rest->data, rest->len, &callbacks, item);
    if (result.status == CBOR_DECODER_NEDATA || item->bytes.len > rest->len)
        return cut_short;
    if (result.status != CBOR_DECODER_FINISHED || item->type == DAG_NOTHING)
        return "an indefinite length, tag, float or simple value that DAG-CBOR does not allow";
    if (item->type != DAG_FLOAT && result.read != shortest_head_size(item->number) + item->bytes.len)
        return "a number or length is not in its shortest form";
    *rest = (struct slice){rest->data + result.read, rest->len - result.read};
    if ((item->type == DAG_ARRAY || item->type == DAG_MAP) && item->number > rest->len)
        return cut_short;
    return NULL;
}

static const char *take_link(struct slice *rest, struct dag_item *tag)
{
    if (tag->number != DAG_LINK_TAG)
        return "a tag other than 42";
    struct dag_item content;
    const char *fault = take_head(rest, &content);
    if (fault != NULL)
        return fault;
    if (content.type != DAG_BYTES || content.bytes.len < 2 || content.bytes.data[0] != 0)
        return "a link is not a zero byte and a CID";
    tag->bytes = (struct slice){content.bytes.data + 1, content.bytes.len - 1};
    return cid_measure(tag->bytes) == tag->bytes.len ? NULL : "a link holds no well-formed CID";
}

static void read_item(struct dag_reader *reader, struct dag_item *item)
{
    if (reader->status == ALDER_OK) {
        const char *fault = take_head(&reader->rest, item);
        if (fault == NULL && item->type == DAG_LINK)
            fault = take_link(&reader->rest, item);
        else if (fault == NULL && item->type == DAG_TEXT && !text_is_utf8(item->bytes))
            fault = "text is not UTF-8";
        if (fault == NULL)
            return;
        dag_fail(reader, "%s", fault);
    }
    *item = (struct dag_item){0};
}

struct dag_item dag_read(struct dag_reader *reader)
{
    struct dag_item item;
    read_item(reader, &item);
    return item;
}

static inline struct dag_item read_typed(struct dag_reader *reader, enum dag_type type)
{
    struct dag_item item;
    read_item(reader, &item);
    if (item.type == type)
        return item;
    dag_fail(reader, "expected %s, found %s", type_names[type], type_names[item.type]);
    return (struct dag_item){0};
}

uint64_t dag_read_uint(struct dag_reader *reader)
{
    return read_typed(reader, DAG_UINT).number;
}

bool dag_read_bool(struct dag_reader *reader)
{
    return read_typed(reader, DAG_BOOL).number != 0;
}

/* Most items are byte strings of 24 bytes to 64 KiB, and a call through libcbor costs more than all else about one.
 * This takes those that are whole and in their shortest form, and leaves every fault to the general path. */
static inline bool take_short_bytes(struct dag_reader *reader, struct slice *out)
{
    enum { ONE_BYTE_LENGTH = 0x58, TWO_BYTE_LENGTH = 0x59, HEAD_SIZE_MAX = 3 };
    struct slice rest = reader->rest;
    if (reader->status != ALDER_OK || rest.len < HEAD_SIZE_MAX ||
        (rest.data[0] != ONE_BYTE_LENGTH && rest.data[0] != TWO_BYTE_LENGTH))
        return false;
    size_t head_size = rest.data[0] == ONE_BYTE_LENGTH ? 2 : 3;
    size_t len = (size_t)bytes_get_uint(rest.data + 1, head_size - 1);
    if (shortest_head_size(len) != head_size || len > rest.len - head_size)
        return false;
    *out = (struct slice){rest.data + head_size, len};
    reader->rest = (struct slice){rest.data + head_size + len, rest.len - head_size - len};
    return true;
}

struct slice dag_read_bytes(struct dag_reader *reader)
{
    struct slice bytes;
    return take_short_bytes(reader, &bytes) ? bytes : read_typed(reader, DAG_BYTES).bytes;
}

void dag_read_fixed(struct dag_reader *reader, void *out, size_t len)
{
    struct slice bytes = dag_read_bytes(reader);
    if (bytes.len != len)
        dag_fail(reader, "is %zu bytes, expected %zu", bytes.len, len);
    if (reader->status == ALDER_OK)
        memcpy(out, bytes.data, len);
    else
        memset(out, 0, len);
}

struct slice dag_read_text(struct dag_reader *reader)
{
    return read_typed(reader, DAG_TEXT).bytes;
}

struct cid dag_read_link(struct dag_reader *reader)
{
    /* Every link to an alder object starts the same way, so the general path is needed only to name a fault. */
    struct cid cid = {{0}};
    struct slice rest = reader->rest;
    if (reader->status == ALDER_OK && rest.len >= DAG_LINK_SIZE &&
        memcmp(rest.data, DAG_LINK_HEAD, DAG_LINK_HEAD_SIZE) == 0 &&
        cid_from_binary(&cid, (struct slice){rest.data + DAG_LINK_HEAD_SIZE, CID_BINARY_SIZE})) {
        reader->rest = (struct slice){rest.data + DAG_LINK_SIZE, rest.len - DAG_LINK_SIZE};
        return cid;
    }
    read_typed(reader, DAG_LINK);
    dag_fail(reader, "a link is not the CID of an alder object (version 1, dag-cbor, sha2-256)");
    return cid;
}

bool dag_read_null(struct dag_reader *reader)
{
    enum { ENCODED_NULL = 0xf6 };
    if (reader->rest.len == 0 || reader->rest.data[0] != ENCODED_NULL)
        return false;
    return dag_read(reader).type == DAG_NULL;
}

size_t dag_read_array(struct dag_reader *reader)
{
    return (size_t)read_typed(reader, DAG_ARRAY).number;
}

size_t dag_read_map(struct dag_reader *reader)
{
    /* An event's maps have a head of one byte, which is their count past EMPTY_MAP. */
    enum { EMPTY_MAP = 0xa0, ONE_BYTE_COUNTS = 24 };
    struct slice rest = reader->rest;
    size_t count = rest.len > 0 ? (size_t)rest.data[0] - EMPTY_MAP : SIZE_MAX;
    if (reader->status != ALDER_OK || count >= ONE_BYTE_COUNTS || count >= rest.len)
        return (size_t)read_typed(reader, DAG_MAP).number;
    reader->rest = (struct slice){rest.data + 1, rest.len - 1};
    return count;
}

int dag_key_compare(struct slice a, struct slice b)
{
    if (a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return slice_compare(a, b);
}

void dag_read_key(struct dag_reader *reader, struct slice *key)
{
    struct slice next = dag_read_text(reader);
    if (key->data != NULL && dag_key_compare(*key, next) >= 0)
        dag_fail(reader, "map key \"%.*s\" is %s", TEXT_QUOTE(next),
                 slice_equal(*key, next) ? "repeated" : "out of order");
    *key = next;
}

/* What has been read since `start` was left. */
static struct slice taken_since(const struct dag_reader *reader, struct slice start)
{
    return reader->status == ALDER_OK ? (struct slice){start.data, start.len - reader->rest.len} : (struct slice){0};
}

static void skip_members(struct dag_reader *reader, struct dag_item container)
{
    if (!dag_descend(reader))
        return;
    struct slice key = {0};
    for (uint64_t i = 0; i < container.number && reader->status == ALDER_OK; i++) {
        if (container.type == DAG_MAP)
            dag_read_key(reader, &key);
        dag_skip(reader);
    }
    reader->depth--;
}

struct slice dag_skip(struct dag_reader *reader)
{
    struct slice start = reader->rest;
    struct dag_item item;
    read_item(reader, &item);
    if (item.type == DAG_ARRAY || item.type == DAG_MAP)
        skip_members(reader, item);
    return taken_since(reader, start);
}

struct dag_list dag_read_list(struct dag_reader *reader)
{
    struct dag_item array = read_typed(reader, DAG_ARRAY);
    struct slice start = reader->rest;
    skip_members(reader, array);
    return (struct dag_list){reader->status == ALDER_OK ? (size_t)array.number : 0, taken_since(reader, start)};
}

struct dag_list dag_read_links(struct dag_reader *reader)
{
    size_t count = dag_read_array(reader);
    struct slice start = reader->rest;
    for (size_t i = 0; i < count && reader->status == ALDER_OK; i++)
        dag_read_link(reader);
    return (struct dag_list){reader->status == ALDER_OK ? count : 0, taken_since(reader, start)};
}

struct cid dag_link_at(struct dag_list links, size_t index)
{
    assert(index < links.count && links.items.len == links.count * DAG_LINK_SIZE);
    struct cid cid;
    memcpy(cid.bytes, links.items.data + (index + 1) * DAG_LINK_SIZE - CID_SIZE, CID_SIZE);
    return cid;
}

size_t dag_links_find(struct dag_list links, const struct cid *cid)
{
    size_t index = 0;
    while (index < links.count && memcmp(dag_link_at(links, index).bytes, cid->bytes, CID_SIZE) != 0)
        index++;
    return index;
}

struct slice dag_map_get(struct slice map, const char *key)
{
    struct dag_reader reader = dag_reader_of(map, NULL);
    struct slice wanted = slice_from_text(key);
    for (size_t left = dag_read_map(&reader); left > 0; left--) {
        bool found = slice_equal(dag_read_text(&reader), wanted);
        struct slice value = dag_skip(&reader);
        if (found)
            return value;
    }
    return (struct slice){0};
}
