#include "gateway/shared/document.h"

#include <inttypes.h>

#include "json/writer.h"

enum alder_status document_object(struct json_document *out, struct slice text, struct alder_error *err)
{
    if (slice_starts_with(text, slice_from_text("\xef\xbb\xbf")))
        text = (struct slice){text.data + 3, text.len - 3};
    struct json_fault fault;
    if (!json_check(text, &fault))
        return error_set(err, ALDER_INVALID, "invalid JSON at line %zu, column %zu: %s", fault.line, fault.column,
                         fault.why);
    if (json_kind_of(json_trim(text)) != JSON_KIND_OBJECT)
        return error_set(err, ALDER_INVALID, "expected a JSON object");
    return json_document_open(out, text, err);
}

enum alder_status document_text(const char **out, struct json_document *object, const char *key,
                                struct alder_error *err)
{
    struct slice value = json_member(object->root, key);
    if (json_kind_of(value) == JSON_KIND_NONE)
        return ALDER_OK;
    const char *text = json_text(object, value);
    if (!text)
        return error_set(err, ALDER_INVALID, "%s must be a string, without U+0000 or a lone surrogate", key);
    *out = text;
    return ALDER_OK;
}

enum alder_status document_required(const char **out, struct json_document *object, const char *key,
                                    struct alder_error *err)
{
    *out = "";
    TRY(document_text(out, object, key, err));
    return **out ? ALDER_OK : error_set(err, ALDER_INVALID, "%s is required", key);
}

enum alder_status document_flag(bool *out, struct json_document *object, const char *key, struct alder_error *err)
{
    struct slice value = json_member(object->root, key);
    if (json_kind_of(value) == JSON_KIND_NONE)
        return ALDER_OK;
    if (json_kind_of(value) != JSON_KIND_BOOLEAN)
        return error_set(err, ALDER_INVALID, "%s must be true or false", key);
    *out = value.data[0] == 't';
    return ALDER_OK;
}

enum alder_status document_count(uint64_t *out, struct json_document *object, const char *key, uint64_t max,
                                 struct alder_error *err)
{
    struct slice value = json_member(object->root, key);
    if (json_kind_of(value) == JSON_KIND_NONE)
        return ALDER_OK;
    double number = json_to_double(value);
    if (json_kind_of(value) != JSON_KIND_NUMBER || number < 0 || number > (double)max ||
        number != (double)(uint64_t)number)
        return error_set(err, ALDER_INVALID, "%s must be a whole number from 0 to %" PRIu64, key, max);
    *out = (uint64_t)number;
    return ALDER_OK;
}

void document_put(struct buffer *out, const char *key, struct slice value)
{
    value = json_trim(value);
    json_put_json(out, key, "");
    buffer_append(out, value.data, value.len);
}

struct alder_bytes document_to_payload(struct json_document *document, struct slice value)
{
    if (json_kind_of(value) == JSON_KIND_STRING) {
        char *bare = json_room(document, value);
        size_t len;
        if (json_decode(bare, &len, value) && !json_check((struct slice){(const uint8_t *)bare, len}, NULL))
            return (struct alder_bytes){bare, len};
    }
    struct slice payload = value.len > 0 ? value : slice_from_text("null");
    return (struct alder_bytes){payload.data, payload.len};
}

void document_put_payload(struct buffer *out, const char *key, struct alder_bytes payload)
{
    struct slice bytes = {payload.data, payload.len};
    if (json_check(bytes, NULL))
        document_put(out, key, bytes);
    else
        json_put_bytes(out, key, bytes);
}
