#include "json/message.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static enum alder_status read_bytes(struct alder_bytes *out, struct json_document *document, struct slice value,
                                    struct alder_error *err)
{
    if (json_kind_of(value) != JSON_KIND_STRING)
        return error_set(err, ALDER_INVALID, "must be a string; put it in quotes");
    char *text = json_room(document, value);
    out->data = text;
    if (!json_decode(text, &out->len, value))
        return error_set(err, ALDER_INVALID, "holds a lone surrogate, which is half a character");
    return ALDER_OK;
}

static enum alder_status read_string(const char **out, struct json_document *document, struct slice value,
                                     struct alder_error *err)
{
    struct alder_bytes text = {"", 0};
    TRY(read_bytes(&text, document, value, err));
    if (strlen(text.data) != text.len)
        return error_set(err, ALDER_INVALID, "cannot hold U+0000");
    *out = text.data;
    return ALDER_OK;
}

static enum alder_status read_text(struct json_message *out, struct slice value, struct alder_error *err)
{
    return read_bytes(&out->message.payload, out->document, value, err);
}

static enum alder_status read_base64(struct json_message *out, struct slice value, struct alder_error *err)
{
    const char *text = "";
    TRY(read_string(&text, out->document, value, err));
    size_t text_len = strlen(text);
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

static enum alder_status read_as(struct json_message *out, struct slice value, struct alder_error *err)
{
    return read_string(&out->message.as, out->document, value, err);
}

static enum alder_status read_id(struct json_message *out, struct slice value, struct alder_error *err)
{
    if (json_kind_of(value) == JSON_KIND_NUMBER) {
        char *digits = json_room(out->document, value); /* At least the object's brace follows the value. */
        *(char *)mempcpy(digits, value.data, value.len) = '\0';
        out->message.id = digits;
        return ALDER_OK;
    }
    return read_string(&out->message.id, out->document, value, err);
}

static enum alder_status read_subject(struct json_message *out, struct slice value, struct alder_error *err)
{
    return read_string(&out->message.subject, out->document, value, err);
}

static enum alder_status read_parent(struct json_message *out, struct slice value, struct alder_error *err)
{
    const char *text = "";
    TRY(read_string(&text, out->document, value, err));
    if (alder_cid_parse(&out->parent, text, NULL) != ALDER_OK)
        return error_set(err, ALDER_INVALID, "is not a CID such as bafyrei...");
    out->message.parent = &out->parent;
    return ALDER_OK;
}

static enum alder_status read_cid(struct json_message *out, struct slice value, struct alder_error *err)
{
    const char *text = "";
    TRY(read_string(&text, out->document, value, err));
    out->is_copy = alder_cid_parse(&out->original, text, NULL) == ALDER_OK;
    return ALDER_OK;
}

static enum alder_status read_ttl(struct json_message *out, struct slice value, struct alder_error *err)
{
    double ms = json_to_double(value) * 1000;
    if (ms < 1 || ms > 1e15)
        return error_set(err, ALDER_INVALID, "must be a number of seconds, more than 0");
    out->message.ttl_ms = (uint64_t)(ms + 0.5);
    return ALDER_OK;
}

static enum alder_status read_headers(struct json_message *out, struct slice headers, struct alder_error *err)
{
    if (json_kind_of(headers) != JSON_KIND_OBJECT)
        return error_set(err, ALDER_INVALID, "must be an object of strings");
    out->headers.count = 0;
    for (size_t i = 0; i < out->message.header_count; i++)
        TRY(json_headers_set(&out->headers, out->message.headers[i].name, out->message.headers[i].value, err));
    for (struct slice key, value; json_next_member(&headers, &key, &value);) {
        struct alder_header header = {"", ""};
        if (read_string(&header.name, out->document, key, err) != ALDER_OK)
            return error_wrap(err, ALDER_INVALID, "a name");
        if (read_string(&header.value, out->document, value, err) != ALDER_OK)
            return error_wrap(err, ALDER_INVALID, "\"%.80s\"", header.name);
        TRY(json_headers_set(&out->headers, header.name, header.value, err));
    }
    out->message.headers = out->headers.items;
    out->message.header_count = out->headers.count;
    return ALDER_OK;
}

static enum alder_status read_write(struct json_message *out, struct slice value, enum alder_write write,
                                    struct alder_error *err)
{
    if (json_kind_of(value) != JSON_KIND_BOOLEAN)
        return error_set(err, ALDER_INVALID, "must be true or false");
    if (value.data[0] == 'f')
        return ALDER_OK;
    if (out->message.write != ALDER_NO_WRITE)
        return error_set(err, ALDER_INVALID, "cannot go with \"%s\"", write == ALDER_SET ? "unset" : "set");
    out->message.write = write;
    return ALDER_OK;
}

static enum alder_status read_set(struct json_message *out, struct slice value, struct alder_error *err)
{
    return read_write(out, value, ALDER_SET, err);
}

/* A follower of state prints the subject here. */
static enum alder_status read_unset(struct json_message *out, struct slice value, struct alder_error *err)
{
    if (json_kind_of(value) == JSON_KIND_STRING) {
        TRY(read_subject(out, value, err));
        value = slice_from_text("true");
    }
    return read_write(out, value, ALDER_UNSET, err);
}

/* A copy of the event would silently lack it. */
static enum alder_status refuse_file(struct json_message *out, struct slice value, struct alder_error *err)
{
    (void)out, (void)value;
    return error_set(err, ALDER_INVALID, "cannot be published from JSON; send the file by itself, or drop the member");
}

static const struct {
    const char *name;
    enum alder_status (*read)(struct json_message *out, struct slice value, struct alder_error *err);
} members[] = {
    {"text", read_text},
    {"base64", read_base64},
    {"as", read_as},
    {"id", read_id},
    {"parent", read_parent},
    {"subject", read_subject},
    {"headers", read_headers},
    {"ttl", read_ttl},
    {"set", read_set},
    {"unset", read_unset},
    /* What only a printed event has. */
    {"cid", read_cid},
    {"file", refuse_file},
    {"topic", NULL},
    {"author", NULL},
    {"publisher", NULL},
    {"created", NULL},
    {"seal", NULL},
    {"order", NULL},
    {"cursor", NULL},
    {"expires_in_ms", NULL},
    {"carried", NULL},
    {"device", NULL},
    {"revoked", NULL},
    {"conflicts", NULL},
};

/* The first two members are the payload's. */
enum { GIVEN_TEXT = 1, GIVEN_BASE64 = 2 };

/* *given has a bit for each of `members`. */
static enum alder_status read_member(struct json_message *out, unsigned *given, struct slice key, struct slice value,
                                     struct alder_error *err)
{
    for (size_t i = 0; i < sizeof members / sizeof members[0]; i++) {
        if (!json_says(key, members[i].name))
            continue;
        if (!members[i].read || json_kind_of(value) == JSON_KIND_NONE)
            return ALDER_OK;
        enum alder_status status =
            *given & 1U << i ? error_set(err, ALDER_INVALID, "is given twice") : members[i].read(out, value, err);
        *given |= 1U << i;
        return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "\"%s\"", members[i].name);
    }
    return error_set(
        err, ALDER_INVALID,
        "unknown member %.*s; there are text, base64, as, id, parent, subject, headers, ttl, set and unset",
        key.len < 80 ? (int)key.len : 80, (const char *)key.data);
}

enum alder_status json_message_read(struct json_message *out, struct json_document *document,
                                    const struct alder_message *defaults, struct alder_error *err)
{
    if (json_kind_of(document->root) != JSON_KIND_OBJECT)
        return error_set(err, ALDER_INVALID, "expected an object such as {\"text\":\"hello\"}");
    out->document = document;
    out->message = *defaults;
    out->is_copy = false;
    unsigned given = 0;
    for (struct slice rest = document->root, key, value; json_next_member(&rest, &key, &value);)
        TRY(read_member(out, &given, key, value, err));
    if (out->message.write == ALDER_UNSET && !(given & (GIVEN_TEXT | GIVEN_BASE64))) {
        out->message.payload = (struct alder_bytes){"", 0};
        return ALDER_OK;
    }
    bool has_text = given & GIVEN_TEXT;
    if (has_text == (bool)(given & GIVEN_BASE64))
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
