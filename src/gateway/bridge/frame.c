#include "gateway/bridge/frame.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "json/writer.h"

/* An event's headers are text. Whatever else a client gives travels in this one, as JSON. */
static const char OTHER_HEADERS[] = "alder-json";

static bool is_plain(const json_t *string)
{
    return json_is_string(string) && strlen(json_string_value(string)) == json_string_length(string);
}

static enum alder_status add_header(struct frame *frame, const char *name, const char *value, struct alder_error *err)
{
    struct alder_header *header = ARRAY_PUSH(&frame->headers);
    if (!header)
        return error_no_memory(err);
    *header = (struct alder_header){name, value};
    return ALDER_OK;
}

static bool travels_plain(const char *name, const json_t *value)
{
    return is_plain(value) && strcmp(name, OTHER_HEADERS) != 0;
}

static bool is_token(const char *name)
{
    return strcasecmp(name, "authorization") == 0;
}

/* Copies the members that cannot travel as text, keeping their spelling. */
static void collect_other_headers(struct buffer *out, const json_t *headers, struct slice text)
{
    for (struct slice key, value; document_next_member(&text, &key, &value);) {
        json_t *decoded = document_value(key);
        const char *name = json_string_value(decoded);
        out->failed |= !name;
        if (name && !is_token(name) && !travels_plain(name, json_object_get(headers, name))) {
            buffer_append_byte(out, out->len == 0 ? '{' : ',');
            buffer_append(out, key.data, key.len);
            buffer_append_byte(out, ':');
            buffer_append(out, value.data, value.len);
        }
        json_decref(decoded);
    }
    if (out->len > 0)
        buffer_append_byte(out, '}');
}

static enum alder_status read_headers(struct frame *frame, struct slice json, struct alder_error *err)
{
    json_t *headers = json_object_get(frame->object, "headers");
    bool has_others = headers && !json_is_object(headers) && !json_is_null(headers);
    for (void *member = json_object_iter(headers); member; member = json_object_iter_next(headers, member)) {
        const char *name = json_object_iter_key(member);
        const json_t *value = json_object_iter_value(member);
        if (is_token(name))
            frame->token = is_plain(value) ? json_string_value(value) : "";
        else if (travels_plain(name, value))
            TRY(add_header(frame, name, json_string_value(value), err));
        else
            has_others = true;
    }
    if (!has_others)
        return ALDER_OK;
    struct slice text = document_member(json, "headers");
    if (json_is_object(headers))
        collect_other_headers(&frame->other_headers, headers, text);
    else
        buffer_append(&frame->other_headers, text.data, text.len);
    buffer_append_byte(&frame->other_headers, '\0');
    TRY(buffer_status(&frame->other_headers, err));
    return add_header(frame, OTHER_HEADERS, (const char *)frame->other_headers.data, err);
}

/* Vert.x's own clients send every header as text. */
static uint32_t read_timeout(const json_t *value)
{
    double ms = json_is_string(value) ? strtod(json_string_value(value), NULL) : json_number_value(value);
    return ms >= UINT32_MAX ? UINT32_MAX : ms >= 1 ? (uint32_t)ms : 0;
}

/* The JavaScript clients can set nothing but the body, so a body of just the two members is a failure too. */
static void read_failure(struct frame *frame)
{
    const json_t *holder = frame->object;
    if (!json_is_number(json_object_get(holder, "failureCode"))) {
        holder = json_object_get(holder, "body");
        if (json_object_size(holder) != 2 || !json_is_string(json_object_get(holder, "message")))
            return;
    }
    const json_t *code = json_object_get(holder, "failureCode");
    if (!json_is_number(code))
        return;
    double number = json_number_value(code);
    const char *message = json_string_value(json_object_get(holder, "message"));
    frame->failure_code = number >= INT32_MIN && number <= INT32_MAX ? (int32_t)number : -1;
    frame->failure = message ? message : "";
}

static enum alder_status read_type(struct frame *frame, struct alder_error *err)
{
    static const char *const types[] = {[FRAME_SEND] = "send",
                                        [FRAME_PUBLISH] = "publish",
                                        [FRAME_REGISTER] = "register",
                                        [FRAME_UNREGISTER] = "unregister",
                                        [FRAME_PING] = "ping"};
    const json_t *type = json_object_get(frame->object, "type");
    for (size_t i = 0; is_plain(type) && i < sizeof types / sizeof types[0]; i++) {
        if (strcmp(json_string_value(type), types[i]) == 0) {
            frame->type = (enum frame_type)i;
            return ALDER_OK;
        }
    }
    return error_set(err, ALDER_INVALID, "unknown_type");
}

enum alder_status frame_read(struct frame *out, struct slice json, struct alder_error *err)
{
    *out = (struct frame){0};
    if (document_object(&out->object, json, NULL) != ALDER_OK)
        return error_set(err, ALDER_INVALID, "invalid_json");
    TRY(read_type(out, err));
    TRY(read_headers(out, json, err));
    if (out->type == FRAME_PING)
        return ALDER_OK;
    if (document_required(&out->address, out->object, "address", NULL) != ALDER_OK)
        return error_set(err, ALDER_INVALID, "missing_address");
    TRY(document_text(&out->reply_address, out->object, "replyAddress", err));
    out->timeout_ms = read_timeout(json_object_get(json_object_get(out->object, "headers"), "timeout"));
    read_failure(out);
    document_to_payload(&out->payload, document_member(json, "body"));
    return buffer_status(&out->payload, err);
}

void frame_free(struct frame *frame)
{
    json_decref(frame->object);
    buffer_free(&frame->payload);
    buffer_free(&frame->other_headers);
    free(frame->headers.items);
}

static void put_headers(struct buffer *out, const struct alder_header *headers, size_t count)
{
    json_t *others = NULL;
    struct slice text = {0};
    for (size_t i = 0; !others && i < count; i++)
        if (strcmp(headers[i].name, OTHER_HEADERS) == 0)
            others = document_value(text = slice_from_text(headers[i].value));
    if (others && !json_is_object(others) && count == 1) {
        document_put(out, "headers", text);
        json_decref(others);
        return;
    }
    json_put_open(out, "headers", '{');
    for (size_t i = 0; i < count; i++) {
        if (json_is_object(others) && strcmp(headers[i].name, OTHER_HEADERS) == 0)
            continue;
        json_put_text(out, NULL, headers[i].name);
        buffer_append_byte(out, ':');
        json_put_text(out, NULL, headers[i].value);
    }
    for (struct slice key, value; json_is_object(others) && document_next_member(&text, &key, &value);) {
        document_put(out, NULL, key);
        buffer_append_byte(out, ':');
        document_put(out, NULL, value);
    }
    json_put_close(out, '}');
    json_decref(others);
}

void frame_put_delivery(struct buffer *out, bool to_browser, const struct delivery *delivery)
{
    json_put_open(out, NULL, '{');
    json_put_plain(out, "type", to_browser ? "rec" : "message");
    json_put_text(out, "address", delivery->address);
    if (delivery->reply_address)
        json_put_text(out, "replyAddress", delivery->reply_address);
    put_headers(out, delivery->headers, delivery->header_count);
    document_put_payload(out, "body", delivery->payload);
    json_put_bool(out, "send", delivery->sent);
    json_put_close(out, '}');
}

void frame_put_error(struct buffer *out, bool to_browser, const char *message)
{
    json_put_open(out, NULL, '{');
    json_put_plain(out, "type", "err");
    json_put_text(out, to_browser ? "body" : "message", message);
    json_put_close(out, '}');
}

void frame_put_failure(struct buffer *out, const char *reply_address, enum alder_bus_failure failure, int32_t code,
                       struct alder_bytes cause)
{
    static const char *const types[] = {[ALDER_BUS_NO_HANDLERS] = "NO_HANDLERS",
                                        [ALDER_BUS_TIMEOUT] = "TIMEOUT",
                                        [ALDER_BUS_RECIPIENT_FAILURE] = "RECIPIENT_FAILURE"};
    char number[16];
    (void)snprintf(number, sizeof number, "%" PRId32, code);
    char *message = strndup(cause.len > 0 ? cause.data : "", cause.len);
    json_put_open(out, NULL, '{');
    json_put_plain(out, "type", "err");
    json_put_text(out, "address", reply_address);
    json_put_json(out, "failureCode", number);
    json_put_plain(out, "failureType", types[failure]);
    json_put_text(out, "message", message);
    json_put_close(out, '}');
    free(message);
}
