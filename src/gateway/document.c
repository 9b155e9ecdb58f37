#include "gateway/document.h"

#include <inttypes.h>
#include <string.h>

#include "json/writer.h"

enum { LOAD_FLAGS = JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL };

static json_t *load(struct slice text, json_error_t *fault)
{
    /* jansson takes a NUL byte after a number or a literal for nothing at all. */
    if (text.len > 0 && memchr(text.data, '\0', text.len)) {
        *fault = (json_error_t){.text = "it holds a NUL byte; send UTF-8", .line = 1};
        return NULL;
    }
    return json_loadb(text.len > 0 ? (const char *)text.data : "", text.len, LOAD_FLAGS, fault);
}

json_t *document_value(struct slice text)
{
    json_error_t fault;
    return load(text, &fault);
}

static struct slice from(struct slice text, size_t start)
{
    return (struct slice){text.data + start, text.len - start};
}

enum alder_status document_object(json_t **out, struct slice text, struct alder_error *err)
{
    json_error_t fault;
    json_t *value = load(slice_starts_with(text, slice_from_text("\xef\xbb\xbf")) ? from(text, 3) : text, &fault);
    if (!value)
        return error_set(err, ALDER_INVALID, "invalid JSON at line %d, column %d: %s", fault.line, fault.column,
                         fault.text);
    if (!json_is_object(value)) {
        json_decref(value);
        return error_set(err, ALDER_INVALID, "expected a JSON object");
    }
    *out = value;
    return ALDER_OK;
}

static const json_t *present(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

enum alder_status document_text(const char **out, const json_t *object, const char *key, struct alder_error *err)
{
    const json_t *value = present(object, key);
    if (!value)
        return ALDER_OK;
    if (!json_is_string(value) || strlen(json_string_value(value)) != json_string_length(value))
        return error_set(err, ALDER_INVALID, "%s must be a string, without U+0000", key);
    *out = json_string_value(value);
    return ALDER_OK;
}

enum alder_status document_required(const char **out, const json_t *object, const char *key, struct alder_error *err)
{
    *out = "";
    TRY(document_text(out, object, key, err));
    return **out ? ALDER_OK : error_set(err, ALDER_INVALID, "%s is required", key);
}

enum alder_status document_flag(bool *out, const json_t *object, const char *key, struct alder_error *err)
{
    const json_t *value = present(object, key);
    if (value && !json_is_boolean(value))
        return error_set(err, ALDER_INVALID, "%s must be true or false", key);
    if (value)
        *out = json_is_true(value);
    return ALDER_OK;
}

enum alder_status document_count(uint64_t *out, const json_t *object, const char *key, uint64_t max,
                                 struct alder_error *err)
{
    const json_t *value = present(object, key);
    if (!value)
        return ALDER_OK;
    double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number > (double)max || number != (double)(uint64_t)number)
        return error_set(err, ALDER_INVALID, "%s must be a whole number from 0 to %" PRIu64, key, max);
    *out = (uint64_t)number;
    return ALDER_OK;
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static struct slice trim(struct slice text)
{
    while (text.len > 0 && is_blank(text.data[0]))
        text = from(text, 1);
    while (text.len > 0 && is_blank(text.data[text.len - 1]))
        text.len--;
    return text;
}

/* Takes what precedes the next ':', ',' or '}' that is outside strings and brackets, and passes over that byte. */
static struct slice take_part(struct slice *rest)
{
    size_t at = 0;
    size_t depth = 0;
    for (bool in_string = false; at < rest->len; at++) {
        uint8_t byte = rest->data[at];
        if (byte == '\\')
            at++;
        else if (byte == '"')
            in_string = !in_string;
        else if (in_string)
            continue;
        else if (depth == 0 && (byte == ':' || byte == ',' || byte == '}'))
            break;
        else if (byte == '{' || byte == '[')
            depth++;
        else if (byte == '}' || byte == ']')
            depth--;
    }
    struct slice part = {rest->data, at};
    *rest = from(*rest, at < rest->len ? at + 1 : rest->len);
    return trim(part);
}

bool document_next_member(struct slice *rest, struct slice *key, struct slice *value)
{
    const uint8_t *quote = rest->len > 0 ? memchr(rest->data, '"', rest->len) : NULL;
    if (!quote)
        return false;
    *rest = from(*rest, (size_t)(quote - rest->data));
    *key = take_part(rest);
    *value = take_part(rest);
    return true;
}

static bool key_is(struct slice quoted, const char *key)
{
    if (!memchr(quoted.data, '\\', quoted.len))
        return slice_equal((struct slice){quoted.data + 1, quoted.len - 2}, slice_from_text(key));
    json_t *decoded = document_value(quoted);
    bool equal = decoded && strcmp(json_string_value(decoded), key) == 0;
    json_decref(decoded);
    return equal;
}

struct slice document_member(struct slice object, const char *key)
{
    struct slice found = {0};
    for (struct slice name, value; document_next_member(&object, &name, &value);)
        if (key_is(name, key))
            found = value; /* Of repeated keys the last counts, as in the parsed object. */
    return found;
}

void document_put(struct buffer *out, const char *key, struct slice value)
{
    value = trim(value);
    json_put_json(out, key, "");
    buffer_append(out, value.data, value.len);
}

static bool is_json(struct slice text)
{
    json_t *value = document_value(text);
    bool valid = value != NULL;
    json_decref(value);
    return valid;
}

void document_to_payload(struct buffer *out, struct slice value)
{
    json_t *string = value.len > 0 && value.data[0] == '"' ? document_value(value) : NULL;
    struct slice bare = {(const uint8_t *)json_string_value(string), json_string_length(string)};
    struct slice payload = value.len == 0 ? slice_from_text("null") : string && !is_json(bare) ? bare : value;
    buffer_append(out, payload.data, payload.len);
    json_decref(string);
}

static int append_dumped(const char *text, size_t len, void *out)
{
    buffer_append(out, text, len);
    return 0;
}

void document_put_payload(struct buffer *out, const char *key, struct alder_bytes payload)
{
    struct slice bytes = {payload.len > 0 ? payload.data : "", payload.len};
    if (is_json(bytes)) {
        document_put(out, key, bytes);
        return;
    }
    json_t *string = json_stringn((const char *)bytes.data, bytes.len);
    if (!string) {
        json_put_base64(out, key, bytes);
        return;
    }
    json_put_json(out, key, "");
    if (json_dump_callback(string, append_dumped, out, JSON_ENCODE_ANY) != 0)
        out->failed = true;
    json_decref(string);
}
