#include "json/message.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static enum alder_status read_string(const char **out, const json_t *value, struct alder_error *err)
{
    if (!json_is_string(value))
        return error_set(err, ALDER_INVALID, "must be a string; put it in quotes");
    if (strlen(json_string_value(value)) != json_string_length(value))
        return error_set(err, ALDER_INVALID, "cannot hold U+0000");
    *out = json_string_value(value);
    return ALDER_OK;
}

static enum alder_status read_text(struct json_message *out, json_t *value, struct alder_error *err)
{
    if (!json_is_string(value))
        return error_set(err, ALDER_INVALID, "must be a string; put it in quotes");
    out->message.payload = (struct alder_bytes){json_string_value(value), json_string_length(value)};
    return ALDER_OK;
}

static enum alder_status read_base64(struct json_message *out, json_t *value, struct alder_error *err)
{
    const char *text = "";
    TRY(read_string(&text, value, err));
    size_t text_len = json_string_length(value);
    buffer_clear(&out->decoded);
    if (!buffer_reserve(&out->decoded, text_len + 1))
        return error_no_memory(err);
    size_t len;
    int variant = strchr(text, '=') ? sodium_base64_VARIANT_ORIGINAL : sodium_base64_VARIANT_ORIGINAL_NO_PADDING;
    if (sodium_base642bin(out->decoded.data, text_len, text, text_len, "\r\n", &len, NULL, variant) != 0)
        return error_set(err, ALDER_INVALID, "is not base64 (the standard alphabet, with + and /)");
    out->message.payload = (struct alder_bytes){out->decoded.data, len};
    return ALDER_OK;
}

static enum alder_status read_as(struct json_message *out, json_t *value, struct alder_error *err)
{
    return read_string(&out->message.as, value, err);
}

static enum alder_status read_id(struct json_message *out, json_t *value, struct alder_error *err)
{
    return read_string(&out->message.id, value, err);
}

static enum alder_status read_subject(struct json_message *out, json_t *value, struct alder_error *err)
{
    return read_string(&out->message.subject, value, err);
}

static enum alder_status read_parent(struct json_message *out, json_t *value, struct alder_error *err)
{
    const char *text = "";
    TRY(read_string(&text, value, err));
    if (alder_cid_parse(&out->parent, text, NULL) != ALDER_OK)
        return error_set(err, ALDER_INVALID, "is not a CID such as bafyrei...");
    out->message.parent = &out->parent;
    return ALDER_OK;
}

static enum alder_status read_ttl(struct json_message *out, json_t *value, struct alder_error *err)
{
    double ms = json_number_value(value) * 1000;
    if (ms < 1 || ms > 1e15)
        return error_set(err, ALDER_INVALID, "must be a number of seconds, more than 0");
    out->message.ttl_ms = (uint64_t)(ms + 0.5);
    return ALDER_OK;
}

static enum alder_status add_header(struct json_message *out, struct alder_header header, struct alder_error *err)
{
    struct alder_header *added = ARRAY_PUSH(&out->headers);
    if (!added)
        return error_no_memory(err);
    *added = header;
    return ALDER_OK;
}

static enum alder_status read_headers(struct json_message *out, json_t *headers, struct alder_error *err)
{
    if (!json_is_object(headers))
        return error_set(err, ALDER_INVALID, "must be an object of strings");
    out->headers.count = 0;
    for (size_t i = 0; i < out->message.header_count; i++)
        if (!json_object_get(headers, out->message.headers[i].name))
            TRY(add_header(out, out->message.headers[i], err));
    for (void *at = json_object_iter(headers); at; at = json_object_iter_next(headers, at)) {
        struct alder_header header = {json_object_iter_key(at), NULL};
        if (read_string(&header.value, json_object_iter_value(at), err) != ALDER_OK)
            return error_wrap(err, ALDER_INVALID, "\"%.80s\"", header.name);
        TRY(add_header(out, header, err));
    }
    out->message.headers = out->headers.items;
    out->message.header_count = out->headers.count;
    return ALDER_OK;
}

static const struct {
    const char *name;
    enum alder_status (*read)(struct json_message *out, json_t *value, struct alder_error *err);
} members[] = {
    {"text", read_text},
    {"base64", read_base64},
    {"as", read_as},
    {"id", read_id},
    {"parent", read_parent},
    {"subject", read_subject},
    {"headers", read_headers},
    {"ttl", read_ttl},
    /* What only a printed event has. */
    {"cid", NULL},
    {"topic", NULL},
    {"author", NULL},
    {"publisher", NULL},
    {"created", NULL},
    {"seal", NULL},
    {"order", NULL},
    {"cursor", NULL},
};

static enum alder_status read_member(struct json_message *out, const char *name, json_t *value, struct alder_error *err)
{
    for (size_t i = 0; i < sizeof members / sizeof members[0]; i++) {
        if (strcmp(name, members[i].name) != 0)
            continue;
        enum alder_status status =
            members[i].read && !json_is_null(value) ? members[i].read(out, value, err) : ALDER_OK;
        return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "\"%s\"", name);
    }
    return error_set(err, ALDER_INVALID,
                     "unknown member \"%.80s\"; there are text, base64, as, id, parent, subject, headers and ttl",
                     name);
}

enum alder_status json_message_read(struct json_message *out, json_t *object, const struct alder_message *defaults,
                                    struct alder_error *err)
{
    if (!json_is_object(object))
        return error_set(err, ALDER_INVALID, "expected an object such as {\"text\":\"hello\"}");
    out->message = *defaults;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        TRY(read_member(out, json_object_iter_key(at), json_object_iter_value(at), err));
    bool has_text = json_is_string(json_object_get(object, "text"));
    if (has_text == json_is_string(json_object_get(object, "base64")))
        return error_set(err, ALDER_INVALID, "%s",
                         has_text ? "has both \"text\" and \"base64\"; give one" : "needs \"text\" or \"base64\"");
    return ALDER_OK;
}

void json_message_free(struct json_message *message)
{
    buffer_free(&message->decoded);
    free(message->headers.items);
    *message = (struct json_message){0};
}
