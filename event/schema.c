#include "event/schema.h"

#include <assert.h>
#include <inttypes.h>

static uint64_t load_uint(const void *member, size_t size)
{
    return size == 1   ? *(const uint8_t *)member
           : size == 2 ? *(const uint16_t *)member
           : size == 4 ? *(const uint32_t *)member
                       : *(const uint64_t *)member;
}

static void read_uint(struct dag_reader *reader, void *member, size_t size)
{
    uint64_t value = dag_read_uint(reader);
    if (size < 8 && value >> (8 * size) != 0)
        dag_fail(reader, "%" PRIu64 " is too great", value);
    if (size == 1)
        *(uint8_t *)member = (uint8_t)value;
    else if (size == 2)
        *(uint16_t *)member = (uint16_t)value;
    else if (size == 4)
        *(uint32_t *)member = (uint32_t)value;
    else
        *(uint64_t *)member = value;
}

static void read_field(struct dag_reader *reader, const struct schema_field *field, void *member)
{
    switch (field->kind) {
    case FIELD_UINT:
        read_uint(reader, member, field->size);
        break;
    case FIELD_BOOL:
        *(bool *)member = dag_read_bool(reader);
        break;
    case FIELD_BYTES:
        *(struct slice *)member = dag_read_bytes(reader);
        break;
    case FIELD_TEXT:
        *(struct slice *)member = dag_read_text(reader);
        break;
    case FIELD_FIXED:
        dag_read_fixed(reader, member, field->size);
        break;
    case FIELD_LINK:
        *(struct cid *)member = dag_read_link(reader);
        break;
    case FIELD_LINK_OR_NULL:
        *(struct cid *)member = dag_read_null(reader) ? (struct cid){{0}} : dag_read_link(reader);
        break;
    case FIELD_LIST:
        *(struct dag_list *)member = dag_read_list(reader);
        break;
    case FIELD_LINKS:
        *(struct dag_list *)member = dag_read_links(reader);
        break;
    case FIELD_ANY:
        *(struct slice *)member = dag_skip(reader);
        break;
    case FIELD_MAP:
        schema_read(reader, field->inner, member);
        break;
    }
}

static void clear_field(const struct schema_field *field, uint8_t *base)
{
    if (field->kind != FIELD_MAP) {
        memset(base + field->offset, 0, field->size);
        return;
    }
    for (size_t i = 0; i < field->inner->count; i++)
        clear_field(&field->inner->fields[i], base + field->offset);
}

/* As dag_key_compare, for a known key that is not empty. Its length or first letter mostly decides. */
static bool follows(struct slice key, struct slice previous)
{
    if (key.len != previous.len)
        return key.len > previous.len;
    return key.data[0] != previous.data[0] ? key.data[0] > previous.data[0] : slice_compare(key, previous) > 0;
}

/* Takes the next key if it is this one, which is short enough for a head of one byte and is known to be UTF-8. */
static bool take_known_key(struct dag_reader *reader, struct slice key, struct slice previous)
{
    enum { TEXT_HEAD = 0x60, SHORT_LEN_MAX = 23 };
    struct slice rest = reader->rest;
    if (key.len > SHORT_LEN_MAX || rest.len <= key.len || rest.data[0] != TEXT_HEAD + key.len ||
        rest.data[1] != key.data[0] || memcmp(rest.data + 1, key.data, key.len) != 0 || !follows(key, previous))
        return false;
    reader->rest = (struct slice){rest.data + 1 + key.len, rest.len - 1 - key.len};
    return true;
}

/* Reads the key after *key, and returns the index of its field, or the count of fields if it has none. Keys are half
 * of the items in an event, so the fields from `from` on are tried by comparison before anything is decoded. */
static size_t read_key(struct dag_reader *reader, const struct schema *schema, struct slice *key, size_t from)
{
    for (size_t index = from; index < schema->count; index++) {
        struct slice known = schema->fields[index].key;
        if (take_known_key(reader, known, *key)) {
            *key = known;
            return index;
        }
    }
    dag_read_key(reader, key);
    size_t index = reader->status == ALDER_OK ? 0 : schema->count;
    while (index < schema->count && !slice_equal(schema->fields[index].key, *key))
        index++;
    return index;
}

/* Returns the fields that it met, as bits. */
static uint32_t read_pairs(struct dag_reader *reader, const struct schema *schema, uint8_t *base)
{
    size_t left = dag_read_map(reader);
    if (!dag_descend(reader))
        return 0;
    uint32_t met = 0;
    struct slice key = {0};
    for (size_t from = 0; left > 0 && reader->status == ALDER_OK; left--) {
        size_t index = read_key(reader, schema, &key, from);
        if (index == schema->count) {
            dag_skip(reader);
            continue;
        }
        const struct schema_field *field = &schema->fields[index];
        read_field(reader, field, base + field->offset);
        if (reader->status != ALDER_OK)
            error_wrap(reader->err, reader->status, "%s", (const char *)field->key.data);
        met |= 1U << index;
        from = index + 1;
    }
    reader->depth--;
    return met;
}

void schema_read(struct dag_reader *reader, const struct schema *schema, void *out)
{
    assert(schema->count <= SCHEMA_FIELDS_MAX);
    uint32_t met = read_pairs(reader, schema, out);
    for (uint64_t absent = ((UINT64_C(1) << schema->count) - 1) & ~(uint64_t)met; absent != 0; absent &= absent - 1) {
        const struct schema_field *field = &schema->fields[__builtin_ctzll(absent)];
        if (field->kind == FIELD_BYTES || field->kind == FIELD_TEXT || field->kind == FIELD_ANY)
            *(struct slice *)(void *)((uint8_t *)out + field->offset) = (struct slice){0};
        else
            clear_field(field, out);
        if (!field->optional)
            dag_fail(reader, "%s is missing", (const char *)field->key.data);
    }
}

enum alder_status schema_decode(void *out, const struct schema *schema, struct slice encoded, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(encoded, err);
    schema_read(&reader, schema, out);
    return dag_finish(&reader);
}

static bool is_empty(const struct schema_field *field, const uint8_t *base)
{
    const void *member = base + field->offset;
    switch (field->kind) {
    case FIELD_BYTES:
    case FIELD_TEXT:
    case FIELD_ANY:
        return ((const struct slice *)member)->len == 0;
    case FIELD_LIST:
    case FIELD_LINKS:
        return ((const struct dag_list *)member)->count == 0;
    case FIELD_MAP:
        for (size_t i = 0; i < field->inner->count; i++)
            if (!is_empty(&field->inner->fields[i], member))
                return false;
        return true;
    default: /* The first byte is zero, and each equals the next. */
        return base[field->offset] == 0 && memcmp(member, base + field->offset + 1, field->size - 1) == 0;
    }
}

static void write_encoded(struct buffer *out, struct slice value)
{
    if (value.len > 0)
        buffer_append(out, value.data, value.len);
    else
        dag_write_null(out);
}

static void write_field(struct buffer *out, const struct schema_field *field, const void *member)
{
    switch (field->kind) {
    case FIELD_UINT:
        dag_write_uint(out, load_uint(member, field->size));
        break;
    case FIELD_BOOL:
        dag_write_bool(out, *(const bool *)member);
        break;
    case FIELD_BYTES:
        dag_write_bytes(out, *(const struct slice *)member);
        break;
    case FIELD_TEXT:
        dag_write_text(out, *(const struct slice *)member);
        break;
    case FIELD_FIXED:
        dag_write_bytes(out, (struct slice){member, field->size});
        break;
    case FIELD_LINK:
    case FIELD_LINK_OR_NULL:
        dag_write_link(out, member);
        break;
    case FIELD_LIST:
    case FIELD_LINKS:
        dag_write_list(out, *(const struct dag_list *)member);
        break;
    case FIELD_ANY:
        write_encoded(out, *(const struct slice *)member);
        break;
    case FIELD_MAP:
        schema_write(out, field->inner, member);
        break;
    }
}

void schema_write(struct buffer *out, const struct schema *schema, const void *value)
{
    assert(schema->count <= SCHEMA_FIELDS_MAX);
    const struct schema_field *sorted[SCHEMA_FIELDS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < schema->count; i++) {
        const struct schema_field *field = &schema->fields[i];
        if (field->optional && is_empty(field, value))
            continue;
        size_t place = count++;
        for (; place > 0 && dag_key_compare(sorted[place - 1]->key, field->key) > 0; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = field;
    }
    dag_write_map(out, count);
    for (size_t i = 0; i < count; i++) {
        dag_write_text(out, sorted[i]->key);
        write_field(out, sorted[i], (const uint8_t *)value + sorted[i]->offset);
    }
}
