/* Any DAG-CBOR block as JSON. */
#include "event/dag.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

#include "base/characters.h"
#include "event/keys.h"
#include "event/multiformats.h"

static bool holds_peers(struct slice key)
{
    return slice_equal(key, slice_from_text("author")) || slice_equal(key, slice_from_text("publisher")) ||
           slice_equal(key, slice_from_text("peers")) || slice_equal(key, slice_from_text("admins")) ||
           slice_equal(key, slice_from_text("signer"));
}

static void append_bytes(struct buffer *out, struct slice bytes, struct slice key)
{
    if (bytes.len == PEER_ID_SIZE && holds_peers(key)) {
        struct peer_id peer;
        memcpy(peer.bytes, bytes.data, PEER_ID_SIZE);
        buffer_append_text(out, peer_id_format(&peer).text);
        return;
    }
    size_t size = sodium_base64_encoded_len(bytes.len, sodium_base64_VARIANT_ORIGINAL);
    char *text = (char *)buffer_extend(out, size);
    if (text == NULL)
        return;
    sodium_bin2base64(text, size, bytes.data, bytes.len, sodium_base64_VARIANT_ORIGINAL);
    out->len--; /* The terminator. */
}

static void append_link(struct buffer *out, struct slice cid)
{
    enum { VERSION_0_TEXT_LEN = 46 };
    bool is_version_1 = cid.data[0] == 1;
    if (is_version_1)
        buffer_append_byte(out, 'b');
    char *text = (char *)buffer_extend(out, is_version_1 ? (8 * cid.len + 4) / 5 : VERSION_0_TEXT_LEN);
    if (text != NULL && is_version_1)
        base32_encode(text, cid);
    else if (text != NULL)
        base58_encode(text, VERSION_0_TEXT_LEN, cid);
}

static void append_string(struct buffer *out, const struct dag_item *item, struct slice key)
{
    buffer_append_byte(out, '"');
    if (item->type == DAG_TEXT)
        characters_escape_json(out, item->bytes, false);
    else if (item->type == DAG_BYTES)
        append_bytes(out, item->bytes, key);
    else
        append_link(out, item->bytes);
    buffer_append_byte(out, '"');
}

static void append_number(struct buffer *out, const struct dag_item *item)
{
    char text[32] = "-18446744073709551616"; /* The one negative whose size does not fit 64 bits. */
    if (item->type == DAG_FLOAT) {
        double value;
        memcpy(&value, &item->number, sizeof value);
        snprintf(text, sizeof text, "%.17g", value);
        char *comma = strchr(text, ','); /* The application's locale can make that the decimal point. */
        if (comma != NULL)
            *comma = '.';
    } else if (item->type == DAG_UINT) {
        snprintf(text, sizeof text, "%" PRIu64, item->number);
    } else if (item->number < UINT64_MAX) {
        snprintf(text, sizeof text, "-%" PRIu64, item->number + 1);
    }
    buffer_append_text(out, text);
}

static void append_value(struct buffer *out, struct dag_reader *reader, struct slice key);

static void append_members(struct buffer *out, struct dag_reader *reader, const struct dag_item *container,
                           struct slice key)
{
    bool is_map = container->type == DAG_MAP;
    buffer_append_byte(out, is_map ? '{' : '[');
    for (uint64_t i = 0; i < container->number; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        if (is_map) {
            struct dag_item name = dag_read(reader);
            key = name.bytes;
            append_string(out, &name, key);
            buffer_append_byte(out, ':');
        }
        append_value(out, reader, key);
    }
    buffer_append_byte(out, is_map ? '}' : ']');
}

/* key is that of the nearest map around the value. */
static void append_value(struct buffer *out, struct dag_reader *reader, struct slice key)
{
    struct dag_item item = dag_read(reader);
    if (item.type == DAG_ARRAY || item.type == DAG_MAP)
        append_members(out, reader, &item, key);
    else if (item.type == DAG_TEXT || item.type == DAG_BYTES || item.type == DAG_LINK)
        append_string(out, &item, key);
    else if (item.type == DAG_BOOL)
        buffer_append_text(out, item.number ? "true" : "false");
    else if (item.type == DAG_NULL)
        buffer_append_text(out, "null");
    else
        append_number(out, &item);
}

enum alder_status dag_to_json(struct buffer *out, struct slice encoded, struct alder_error *err)
{
    /* Checking first bounds the recursion. */
    struct dag_reader reader = dag_reader_of(encoded, err);
    dag_skip(&reader);
    TRY(dag_finish(&reader));
    reader = dag_reader_of(encoded, err);
    append_value(out, &reader, (struct slice){0});
    return buffer_status(out, err);
}
