#include "gateway/bridge/frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "json/writer.h"

/* An event's headers are text. Whatever else a client gives travels in this one, as JSON. */
static const char OTHER_HEADERS[] = "alder-json";

static void add_other_header(struct buffer *others, struct slice key, struct slice value)
{
    buffer_append_byte(others, others->len == 0 ? '{' : ',');
    buffer_append(others, key.data, key.len);
    buffer_append_byte(others, ':');
    buffer_append(others, value.data, value.len);
}

static enum alder_status read_header_members(struct frame *frame, struct slice headers, struct alder_error *err)
{
    for (struct slice key, value; json_next_member(&headers, &key, &value);) {
        const char *name = json_text(&frame->object, key);
        const char *text = json_text(&frame->object, value);
        if (name && strcasecmp(name, "authorization") == 0)
            frame->token = text ? text : "";
        else if (name && text && strcmp(name, OTHER_HEADERS) != 0)
            TRY(json_headers_set(&frame->headers, name, text, err));
        else
            add_other_header(&frame->other_headers, key, value);
    }
    if (frame->other_headers.len > 0)
        buffer_append_byte(&frame->other_headers, '}');
    return ALDER_OK;
}

static enum alder_status read_headers(struct frame *frame, struct slice headers, struct alder_error *err)
{
    struct buffer *others = &frame->other_headers;
    if (json_kind_of(headers) == JSON_KIND_OBJECT)
        TRY(read_header_members(frame, headers, err));
    else if (json_kind_of(headers) != JSON_KIND_NONE)
        buffer_append(others, headers.data, headers.len);
    if (others->len > 0)
        buffer_append_byte(others, '\0');
    TRY(buffer_status(others, err));
    return others->len > 0 ? json_headers_set(&frame->headers, OTHER_HEADERS, (const char *)others->data, err)
                           : ALDER_OK;
}

/* Vert.x's own clients send every header as text. */
static uint32_t read_timeout(struct frame *frame, struct slice value)
{
    const char *text = json_text(&frame->object, value);
    double ms = text ? strtod(text, NULL) : json_to_double(value);
    return ms >= UINT32_MAX ? UINT32_MAX : ms >= 1 ? (uint32_t)ms : 0;
}

/* The JavaScript clients can set nothing but the body, so a body of just the two members is a failure too. */
static bool is_failure(struct slice body)
{
    if (json_kind_of(body) != JSON_KIND_OBJECT)
        return false;
    for (struct slice rest = body, key, value; json_next_member(&rest, &key, &value);)
        if (!json_says(key, "failureCode") && !json_says(key, "message"))
            return false;
    return json_kind_of(json_member(body, "message")) == JSON_KIND_STRING;
}

static void read_failure(struct frame *frame, struct slice body)
{
    struct slice holder = frame->object.root;
    struct slice code = json_member(holder, "failureCode");
    if (json_kind_of(code) != JSON_KIND_NUMBER && is_failure(body))
        code = json_member(holder = body, "failureCode");
    if (json_kind_of(code) != JSON_KIND_NUMBER)
        return;
    double number = json_to_double(code);
    frame->failure_code = number >= INT32_MIN && number <= INT32_MAX ? (int32_t)number : -1;
    frame->failure = "";
    struct slice message = json_member(holder, "message");
    if (json_kind_of(message) == JSON_KIND_STRING) {
        char *text = json_room(&frame->object, message);
        json_decode(text, &(size_t){0}, message);
        frame->failure = text;
    }
}

static enum alder_status read_type(struct frame *frame, struct alder_error *err)
{
    static const char *const types[] = {[FRAME_SEND] = "send",
                                        [FRAME_PUBLISH] = "publish",
                                        [FRAME_REGISTER] = "register",
                                        [FRAME_UNREGISTER] = "unregister",
                                        [FRAME_PING] = "ping"};
    struct slice type = json_member(frame->object.root, "type");
    for (size_t i = 0; i < sizeof types / sizeof types[0]; i++) {
        if (json_says(type, types[i])) {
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
    if (out->type != FRAME_PING) {
        TRY(document_text(&out->reply_address, &out->object, "replyAddress", err));
        struct slice address = json_member(out->object.root, "address");
        if (json_kind_of(address) != JSON_KIND_STRING || json_says(address, ""))
            return error_set(err, ALDER_INVALID, "missing_address");
        out->address = json_room(&out->object, address); /* Even one that is refused, for the failure to name. */
        TRY(document_text(&out->address, &out->object, "address", err));
    }
    struct slice headers = json_member(out->object.root, "headers");
    TRY(read_headers(out, headers, err));
    if (out->type != FRAME_SEND && out->type != FRAME_PUBLISH)
        return ALDER_OK;
    struct slice body = json_member(out->object.root, "body");
    if (out->type == FRAME_SEND) {
        out->timeout_ms = read_timeout(out, json_member(headers, "timeout"));
        read_failure(out, body);
    }
    out->payload = document_to_payload(&out->object, body);
    return ALDER_OK;
}

void frame_free(struct frame *frame)
{
    json_document_free(&frame->object);
    buffer_free(&frame->other_headers);
    free(frame->headers.items);
}

static void put_headers(struct buffer *out, const struct alder_header *headers, size_t count)
{
    struct slice others = {0};
    for (size_t i = 0; i < count; i++)
        if (strcmp(headers[i].name, OTHER_HEADERS) == 0 && json_check(slice_from_text(headers[i].value), NULL))
            others = json_trim(slice_from_text(headers[i].value));
    bool merges = json_kind_of(others) == JSON_KIND_OBJECT;
    if (others.len > 0 && !merges && count == 1) {
        document_put(out, "headers", others);
        return;
    }
    json_put_open(out, "headers", '{');
    for (size_t i = 0; i < count; i++) {
        if (merges && strcmp(headers[i].name, OTHER_HEADERS) == 0)
            continue;
        json_put_text(out, NULL, headers[i].name);
        buffer_append_byte(out, ':');
        json_put_text(out, NULL, headers[i].value);
    }
    for (struct slice key, value; merges && json_next_member(&others, &key, &value);) {
        document_put(out, NULL, key);
        buffer_append_byte(out, ':');
        document_put(out, NULL, value);
    }
    json_put_close(out, '}');
}

size_t frame_put_delivery(struct buffer *out, bool to_browser, const struct delivery *delivery)
{
    json_put_open(out, NULL, '{');
    json_put_plain(out, "type", to_browser ? "rec" : "message");
    json_put_text(out, "address", delivery->address);
    if (delivery->reply_address)
        json_put_text(out, "replyAddress", delivery->reply_address);
    if (delivery->sender) {
        char sender[ALDER_PEER_TEXT_SIZE];
        alder_peer_text(sender, delivery->sender);
        json_put_plain(out, "sender", sender);
    }
    put_headers(out, delivery->headers, delivery->header_count);
    json_put_json(out, "body", "");
    size_t body_at = out->len;
    if (!delivery->bodiless)
        document_put_payload(out, NULL, delivery->payload);
    buffer_append_text(out, delivery->sent ? ",\"send\":true}" : ",\"send\":false}");
    return body_at;
}

void frame_put_error(struct buffer *out, bool to_browser, const char *message)
{
    json_put_open(out, NULL, '{');
    json_put_plain(out, "type", "err");
    json_put_text(out, to_browser ? "body" : "message", message);
    json_put_close(out, '}');
}

void frame_put_failure(struct buffer *out, const struct failure *failure)
{
    char number[16];
    (void)snprintf(number, sizeof number, "%" PRId32, failure->code);
    json_put_open(out, NULL, '{');
    json_put_plain(out, "type", "err");
    json_put_text(out, "address", failure->reply_address);
    json_put_text(out, "sourceAddress", failure->address);
    json_put_json(out, "failureCode", number);
    json_put_plain(out, "failureType", failure->type);
    json_put_string(out, "message", (struct slice){failure->cause.data, failure->cause.len});
    json_put_close(out, '}');
}
