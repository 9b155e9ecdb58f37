/* The two routes of the streams API: their arguments, and which half serves them. */
#include <string.h>
#include <time.h>

#include "gateway/api/handlers.h"
#include "gateway/streams/replays.h"
#include "gateway/streams/streams.h"
#include "json/writer.h"

enum {
    SIZE_DEFAULT = 100,
    RECEIVE_SECONDS_DEFAULT = 30,
    TTL_SECONDS_DEFAULT = 24 * 60 * 60,
    UUID_MAX = 256,
    /* Between nodes it travels as one bus message, with its stream's id, its uuid and its time. */
    MESSAGE_MAX = ALDER_PAYLOAD_MAX - (4 << 10),
};

struct send_request {
    const char *stream, *uuid;
    struct slice message;
    uint64_t size, wait_seconds, ttl_seconds;
    bool to_database;
};

static const struct api_parts *parts_of(const struct request *request)
{
    return request->context;
}

static uint64_t wait_seconds_max(const struct request *request)
{
    return request->hub->options.limits.wait_ms / 1000;
}

static enum alder_status check_length(const char *text, const char *name, size_t max, struct alder_error *err)
{
    if (strlen(text) > max)
        return error_set(err, ALDER_INVALID, "%s is %zu bytes, over the limit of %zu", name, strlen(text), max);
    return ALDER_OK;
}

static enum alder_status read_send(struct send_request *out, const struct request *request, struct json_document *body,
                                   struct alder_error *err)
{
    *out = (struct send_request){.size = SIZE_DEFAULT};
    TRY(document_required(&out->stream, body, "streamId", err));
    TRY(check_length(out->stream, "streamId", STREAM_ID_MAX, err));
    TRY(document_required(&out->uuid, body, "messageUuid", err));
    TRY(check_length(out->uuid, "messageUuid", UUID_MAX, err));
    out->message = json_member(body->root, "message");
    if (out->message.len == 0)
        return error_set(err, ALDER_INVALID, "message is required");
    TRY(document_count(&out->size, body, "inMemoryStreamSize", INT32_MAX, err));
    TRY(document_count(&out->wait_seconds, body, "blockingSendTimeoutSeconds", wait_seconds_max(request), err));
    TRY(document_count(&out->ttl_seconds, body, "dbTTLSeconds", INT32_MAX, err));
    return document_flag(&out->to_database, body, "writeToDB", err);
}

static enum alder_status publish(struct request *request, struct json_document *body, const struct send_request *send,
                                 struct alder_error *err)
{
    struct alder_message message = {
        .size = sizeof message,
        .payload = document_to_payload(body, send->message),
        .as = caller_identity(&request->caller),
        .headers = &(struct alder_header){ALDER_MESSAGE_UUID, send->uuid},
        .header_count = 1,
        .ttl_ms = (send->ttl_seconds ? send->ttl_seconds : TTL_SECONDS_DEFAULT) * 1000,
        .id = send->uuid,
    };
    return route_history_store(request, send->stream, &message, err);
}

/* On a worker, which reads the body again: that is cheaper than the disk write, and leaves it nothing to share. */
static enum alder_status write_to_database(struct request *request, struct alder_error *err)
{
    struct json_document body = {0};
    TRY(document_object(&body, buffer_view(&request->body), err));
    struct send_request send;
    enum alder_status status = read_send(&send, request, &body, err);
    if (status == ALDER_OK)
        status = publish(request, &body, &send, err);
    json_document_free(&body);
    return status;
}

static void put_received(struct buffer *out, const struct send_request *send)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char timestamp[ALDER_TIME_TEXT_SIZE];
    alder_time_text(timestamp, (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000);
    json_put_open(out, NULL, '{');
    json_put_text(out, "messageUuid", send->uuid);
    document_put(out, "message", send->message);
    json_put_plain(out, "timestamp", timestamp);
    json_put_close(out, '}');
}

static enum alder_status send_in_memory(struct request *request, const struct send_request *send,
                                        struct alder_error *err)
{
    TRY(admit_name(&request->hub->admission, &request->caller, ACCESS_WRITE, send->stream, err));
    if (send->size == 0 && send->wait_seconds == 0)
        return error_set(err, ALDER_INVALID, "inMemoryStreamSize 0 needs blockingSendTimeoutSeconds");
    if (send->message.len > MESSAGE_MAX)
        return error_set(err, ALDER_LIMIT, "message is %zu bytes of JSON, over the limit of %d", send->message.len,
                         MESSAGE_MAX);
    struct buffer *kept = &request->answer; /* The letter's bytes must last as long as the request. */
    put_received(kept, send);
    size_t text_len = kept->len;
    buffer_append_text(kept, send->stream);
    TRY(buffer_status(kept, err));
    struct letter letter = {
        .kind = send->wait_seconds > 0 ? LETTER_BLOCKING_SEND : LETTER_SEND,
        .size = (uint32_t)send->size,
        .wait_ms = (uint32_t)send->wait_seconds * 1000,
        .id = {kept->data + text_len, kept->len - text_len},
        .text = {kept->data, text_len},
    };
    return errand_start(&parts_of(request)->streams->errands, request, &letter, err);
}

enum alder_status route_streams_send(struct request *request, struct alder_error *err)
{
    struct json_document body = {0};
    TRY(document_object(&body, buffer_view(&request->body), err));
    struct send_request send;
    enum alder_status status = read_send(&send, request, &body, err);
    if (status == ALDER_OK && send.to_database)
        request_offload(request, &request->hub->writers, write_to_database);
    else if (status == ALDER_OK)
        status = send_in_memory(request, &send, err);
    json_document_free(&body);
    return status;
}

enum alder_status route_streams_receive(struct request *request, struct alder_error *err)
{
    const char *stream = request_query(request, "streamId");
    if (!stream)
        return error_set(err, ALDER_INVALID, "streamId is required");
    TRY(check_length(stream, "streamId", STREAM_ID_MAX, err));
    uint64_t max = wait_seconds_max(request);
    uint64_t seconds = RECEIVE_SECONDS_DEFAULT < max ? RECEIVE_SECONDS_DEFAULT : max;
    TRY(request_query_count(&seconds, request, "timeoutSeconds", 0, max, err));
    bool from_database = false;
    TRY(request_query_flag(&from_database, request, "readFromDB", err));
    const char *token = request_query(request, "dbResumeToken");
    if (from_database)
        return replays_receive(parts_of(request)->replays, request, stream, token, seconds * 1000, err);
    if (token)
        return error_set(err, ALDER_INVALID, "dbResumeToken needs readFromDB=true");
    TRY(admit_name(&request->hub->admission, &request->caller, ACCESS_READ, stream, err));
    struct letter letter = {LETTER_RECEIVE, .wait_ms = (uint32_t)seconds * 1000, .id = slice_from_text(stream)};
    return errand_start(&parts_of(request)->streams->errands, request, &letter, err);
}
