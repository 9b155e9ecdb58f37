/* Publishing a request's body as a file. A worker stores one piece while the loop gathers the next, and the client is
 * held back while both are full. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "gateway/api/handlers.h"
#include "json/headers.h"

enum { UPLOADS_MAX = 64, PIECE_BYTES = 256 << 10, PATIENCE_MS = 10000 };

struct upload {
    struct hub *hub;
    struct request *request; /* NULL once that is done with. */
    struct body_sink sink;
    bool is_busy, body_has_ended;
    struct buffer gathered;
    uint64_t received;
    struct alder_error failure; /* The first. */

    /* The job's, while it is busy. */
    struct job job;
    const struct request *asker; /* Only to open the file, for which it stays parked. */
    struct alder_upload *file;
    struct buffer piece;
    bool is_last, is_published;
    struct alder_cid cid;
    struct alder_error outcome;
};

/* ---- On a worker ---- */

/* The message that a query describes, and what that points to. */
struct query {
    struct alder_message message;
    struct alder_cid parent;
    json_headers headers;
    struct alder_error failure; /* In adding a header. */
};

static enum MHD_Result add_header(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    static const char prefix[] = "header.";
    (void)kind;
    struct query *query = context;
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return MHD_YES;
    return json_headers_set(&query->headers, name + strlen(prefix), value ? value : "", &query->failure) == ALDER_OK
               ? MHD_YES
               : MHD_NO;
}

static enum alder_status read_query(struct query *out, const struct request *request, struct alder_error *err)
{
    const char *as = request_query(request, "as"), *own = caller_identity(&request->caller);
    if (!as || (own && strcmp(as, "me") == 0))
        as = own;
    if (request->caller.kind != CALLER_OWNER && as && strcmp(as, request->caller.identity) != 0)
        return error_set(err, ALDER_REJECTED, "only the signed-in owner may choose an identity with \"as\"");
    const char *text = request_query(request, "text"), *parent = request_query(request, "parent");
    uint64_t ttl_seconds = 0;
    TRY(request_query_count(&ttl_seconds, request, "ttl", 1, UINT32_MAX, err));
    if (parent && alder_cid_parse(&out->parent, parent, err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "parent");
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_header, out);
    if (out->failure.status != ALDER_OK)
        return error_set(err, out->failure.status, "%s", out->failure.message);
    out->message = (struct alder_message)ALDER_OPTIONS(
        alder_message, .payload = {text, text ? strlen(text) : 0}, .as = as,
        .subject = request_query(request, "subject"), .headers = out->headers.items, .header_count = out->headers.count,
        .parent = parent ? &out->parent : NULL, .ttl_ms = ttl_seconds * 1000, .id = request_query(request, "id"));
    return ALDER_OK;
}

static bool has_type(const char *header, const char *type)
{
    return header && strncasecmp(header, type, strlen(type)) == 0;
}

static enum alder_status open_file(struct upload *upload, struct alder_error *err)
{
    const struct request *request = upload->asker;
    const char *type = request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE);
    if (has_type(type, "multipart/form-data"))
        return error_set(err, ALDER_INVALID, "send the file itself as the body, and not a form");
    /* Clients send these two when they know nothing. */
    if (has_type(type, "application/octet-stream") || has_type(type, "application/x-www-form-urlencoded"))
        type = NULL;
    struct alder_upload_options options =
        ALDER_OPTIONS(alder_upload_options, .name = request_query(request, "name"),
                      .type = request_query(request, "type") ? request_query(request, "type") : type,
                      .expected_size = request_declared_len(request));
    struct query query = {0};
    char *topic = NULL;
    enum alder_status status = read_query(&query, request, err);
    if (status == ALDER_OK)
        status = admit_topic(&upload->hub->admission, &request->caller, ACCESS_WRITE, request->argument, &topic, err);
    if (status == ALDER_OK)
        status = alder_upload_open(&upload->file, upload->hub->options.node, topic, &query.message, &options,
                                   PATIENCE_MS, err);
    free(query.headers.items);
    alder_free(topic);
    return status;
}

static enum alder_status store_piece(struct upload *upload, struct alder_error *err)
{
    TRY(alder_upload_write(upload->file, (struct alder_bytes){upload->piece.data, upload->piece.len}, err));
    if (!upload->is_last)
        return ALDER_OK;
    TRY(alder_upload_finish(upload->file, err));
    enum alder_status status = alder_upload_publish(upload->file, PATIENCE_MS, &upload->cid, err);
    health_note(&upload->hub->health, status);
    upload->is_published = status == ALDER_OK;
    return status;
}

/* Removing a large file takes a while. */
static void close_file(struct job *job)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);
    alder_upload_close(upload->file);
    upload->file = NULL;
}

static void work(struct job *job)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);
    struct alder_error *err = &upload->outcome;
    err->status = upload->file ? store_piece(upload, err) : open_file(upload, err);
    if (err->status != ALDER_OK || upload->is_last)
        close_file(job);
}

/* ---- On the loop ---- */

static void release(struct upload *upload)
{
    alder_upload_close(upload->file);
    buffer_wipe_and_free(&upload->gathered);
    buffer_wipe_and_free(&upload->piece);
    upload->hub->metrics[METRIC_UPLOADS]--;
    free(upload);
}

static void submit(struct upload *upload, void (*run)(struct job *))
{
    upload->is_busy = true;
    upload->job.run = run;
    workers_submit(&upload->hub->writers, &upload->job);
}

static void answer_with_cid(struct request *request, const struct alder_cid *cid)
{
    char text[ALDER_CID_TEXT_SIZE], json[ALDER_CID_TEXT_SIZE + 16];
    alder_cid_text(text, cid);
    (void)snprintf(json, sizeof json, "{\"cid\":\"%s\"}", text);
    request_answer(request, slice_from_text(json));
}

static void pass_on_gathered(struct upload *upload)
{
    struct buffer spent = upload->piece;
    upload->piece = upload->gathered;
    upload->gathered = spent;
    upload->gathered.len = 0;
    upload->is_last = upload->body_has_ended;
    submit(upload, work);
}

/* Takes the next step, whatever has happened. */
static void advance(struct upload *upload)
{
    struct request *request = upload->request;
    if (upload->hub->stopping && upload->failure.status == ALDER_OK && !upload->is_last)
        error_set(&upload->failure, ALDER_INTERRUPTED, "the node is stopping");
    bool has_failed = upload->failure.status != ALDER_OK;
    if (upload->is_busy) {
        if (request && (upload->body_has_ended || upload->gathered.len >= PIECE_BYTES))
            request_park(request, NULL, NULL);
    } else if (upload->file && (!request || has_failed) && !upload->hub->stopping) {
        submit(upload, close_file);
        if (request && upload->body_has_ended)
            request_park(request, NULL, NULL);
    } else if (!request) {
        release(upload);
    } else if (upload->is_published) {
        answer_with_cid(request, &upload->cid);
    } else if (has_failed && (upload->body_has_ended || upload->received == 0)) {
        request_fail(request, &upload->failure);
    } else if (upload->body_has_ended) {
        request_park(request, NULL, NULL);
        pass_on_gathered(upload);
    } else {
        /* HTTP has no answer in the middle of a body, so after a failure the rest is read and dropped. */
        if (!has_failed && upload->gathered.len >= PIECE_BYTES)
            pass_on_gathered(upload);
        request_unpark(request);
    }
}

static void on_worked(struct job *job)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);
    upload->is_busy = false;
    if (upload->failure.status == ALDER_OK && upload->outcome.status != ALDER_OK)
        upload->failure = upload->outcome;
    advance(upload);
}

static enum alder_status check_size(const struct hub *hub, uint64_t size, struct alder_error *err)
{
    if (size <= hub->options.limits.file_bytes)
        return ALDER_OK;
    return error_set(err, ALDER_LIMIT, "the file is over the limit of %" PRIu64 " bytes (max-file)",
                     hub->options.limits.file_bytes);
}

static bool on_bytes(struct body_sink *sink, struct slice bytes)
{
    struct upload *upload = CONTAINER_OF(sink, struct upload, sink);
    struct hub *hub = upload->hub;
    upload->received += bytes.len;
    if (hub->stopping || !tokens_still_admit(&hub->admission.tokens, &upload->request->caller) ||
        upload->received - min_u64(upload->received, BODY_DISCARDED_MAX) > hub->options.limits.file_bytes)
        return false;
    if (upload->failure.status == ALDER_OK && check_size(hub, upload->received, &upload->failure) == ALDER_OK) {
        buffer_append(&upload->gathered, bytes.data, bytes.len);
        buffer_status(&upload->gathered, &upload->failure);
    }
    advance(upload);
    return true;
}

static void on_end(struct body_sink *sink)
{
    struct upload *upload = CONTAINER_OF(sink, struct upload, sink);
    if (!tokens_still_admit(&upload->hub->admission.tokens, &upload->request->caller))
        error_set(&upload->failure, ALDER_REJECTED, "a valid token is needed now");
    upload->body_has_ended = true;
    advance(upload);
}

static void on_gone(struct body_sink *sink)
{
    struct upload *upload = CONTAINER_OF(sink, struct upload, sink);
    upload->request = NULL;
    advance(upload);
}

enum alder_status route_upload(struct request *request, struct alder_error *err)
{
    struct hub *hub = request->hub;
    TRY(check_size(hub, request_declared_len(request), err));
    if (hub->metrics[METRIC_UPLOADS] >= UPLOADS_MAX)
        return error_set(err, ALDER_BUSY, "%d uploads are under way already", UPLOADS_MAX);
    TRY(hub_check_memory(hub, err));
    struct upload *upload = malloc(sizeof *upload);
    if (!upload)
        return error_no_memory(err);
    *upload = (struct upload){
        .hub = hub, .request = request, .asker = request, .sink = {on_bytes, on_end, on_gone}, .job.done = on_worked};
    hub->metrics[METRIC_UPLOADS]++;
    request->sink = &upload->sink;
    request_park(request, NULL, NULL);
    submit(upload, work);
    return ALDER_OK;
}
