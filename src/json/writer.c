#include "json/writer.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/characters.h"

static void put_comma(struct buffer *out)
{
    uint8_t last = out->len > 0 ? out->data[out->len - 1] : '\n';
    if (last != '{' && last != '[' && last != ':' && last != '\n' && last != ' ')
        buffer_append_byte(out, ',');
}

static void put_key(struct buffer *out, const char *key)
{
    put_comma(out);
    if (!key)
        return;
    size_t len = strlen(key);
    uint8_t *at = buffer_extend(out, len + 3);
    if (!at)
        return;
    *at++ = '"';
    at = mempcpy(at, key, len);
    at[0] = '"';
    at[1] = ':';
}

void json_put_string(struct buffer *out, const char *key, struct slice text)
{
    put_key(out, key);
    buffer_append_byte(out, '"');
    characters_escape_json(out, text, false);
    buffer_append_byte(out, '"');
}

void json_put_open(struct buffer *out, const char *key, char bracket)
{
    put_key(out, key);
    buffer_append_byte(out, (uint8_t)bracket);
}

void json_put_close(struct buffer *out, char bracket)
{
    buffer_append_byte(out, (uint8_t)bracket);
}

void json_put_json(struct buffer *out, const char *key, const char *json)
{
    put_key(out, key);
    characters_escape_json(out, slice_from_text(json), true);
}

void json_put_plain(struct buffer *out, const char *key, const char *text)
{
    put_key(out, key);
    size_t len = strlen(text);
    uint8_t *at = buffer_extend(out, len + 2);
    if (!at)
        return;
    *at++ = '"';
    *(uint8_t *)mempcpy(at, text, len) = '"';
}

void json_put_text(struct buffer *out, const char *key, const char *text)
{
    if (text)
        json_put_string(out, key, slice_from_text(text));
    else
        json_put_json(out, key, "null");
}

void json_put_uint(struct buffer *out, const char *key, uint64_t value)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, value);
    json_put_json(out, key, digits);
}

void json_put_bool(struct buffer *out, const char *key, bool value)
{
    json_put_json(out, key, value ? "true" : "false");
}

void json_put_cid(struct buffer *out, const char *key, const struct alder_cid *cid)
{
    char text[ALDER_CID_TEXT_SIZE];
    if (cid)
        alder_cid_text(text, cid);
    json_put_text(out, key, cid ? text : NULL);
}

void json_put_peer(struct buffer *out, const char *key, const struct alder_peer *peer)
{
    char text[ALDER_PEER_TEXT_SIZE];
    if (peer)
        alder_peer_text(text, peer);
    json_put_text(out, key, peer ? text : NULL);
}

void json_put_strings(struct buffer *out, const char *key, struct alder_strings strings)
{
    json_put_open(out, key, '[');
    for (size_t i = 0; i < strings.count; i++)
        json_put_text(out, NULL, strings.items[i]);
    json_put_close(out, ']');
}

void json_put_headers(struct buffer *out, const char *key, const struct alder_header *headers, size_t count)
{
    json_put_open(out, key, '{');
    for (size_t i = 0; i < count; i++) {
        json_put_text(out, NULL, headers[i].name);
        buffer_append_byte(out, ':');
        json_put_text(out, NULL, headers[i].value);
    }
    json_put_close(out, '}');
}

static bool is_utf8(struct slice text)
{
    for (size_t at = 0, len; at < text.len; at += len) {
        struct slice rest = {text.data + at, text.len - at};
        len = characters_plain_run(rest);
        if (len == 0 && characters_first(rest, &len) < 0)
            return false;
    }
    return true;
}

void json_put_base64(struct buffer *out, const char *key, struct slice bytes)
{
    put_key(out, key);
    size_t size = sodium_base64_encoded_len(bytes.len, sodium_base64_VARIANT_ORIGINAL);
    char *at = (char *)buffer_extend(out, size + 1);
    if (!at)
        return;
    at[0] = '"';
    sodium_bin2base64(at + 1, size, bytes.data, bytes.len, sodium_base64_VARIANT_ORIGINAL);
    at[size] = '"';
}

void json_put_payload(struct buffer *out, struct alder_bytes payload)
{
    struct slice bytes = {payload.data, payload.len};
    if (is_utf8(bytes))
        json_put_string(out, "text", bytes);
    else
        json_put_base64(out, "base64", bytes);
}

void json_put_bytes(struct buffer *out, const char *key, struct slice bytes)
{
    (is_utf8(bytes) ? json_put_string : json_put_base64)(out, key, bytes);
}

void json_put_lone_member(struct buffer *out, const char *key, const char *text)
{
    json_put_open(out, NULL, '{');
    json_put_text(out, key, text);
    json_put_close(out, '}');
}
