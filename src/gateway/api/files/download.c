/* Serving an event's file. A worker reads one piece ahead while the loop sends the last, and the answer begins only
 * with its first bytes, so that a file which nobody has gets a status of its own. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/api/files/labels.h"
#include "gateway/api/handlers.h"
#include "gateway/http/range.h"
#include "gateway/http/server.h"
#include "json/writer.h"

enum { DOWNLOADS_MAX = 256, PIECE_BYTES = 128 << 10, BLOCK_BYTES = 64 << 10, PATIENCE_SECONDS = 30 };

struct download {
    struct hub *hub;
    struct request *request; /* NULL once that is done with. */
    struct alder_cid cid;
    uint64_t patience_seconds;
    struct watch watch;
    bool is_busy, may_have_more, is_aborted;
    struct buffer piece;
    size_t sent; /* Of the piece. */
    struct alder_error waiting_for;

    /* The job's, while it is busy. */
    struct job job;
    char tag[ALDER_CID_TEXT_SIZE + 2];
    struct labels labels;
    uint64_t size;
    struct range range;
    unsigned status;
    struct alder_download *source; /* NULL if the answer has no body. */
    struct buffer ahead;
    struct alder_error outcome;
};

static void release(void *context)
{
    struct download *download = context;
    download->request = NULL;
    if (download->is_busy)
        return;
    alder_download_close(download->source);
    buffer_wipe_and_free(&download->piece);
    buffer_wipe_and_free(&download->ahead);
    download->hub->metrics[METRIC_DOWNLOADS]--;
    free(download);
}

static void fail(struct download *download, const struct alder_error *cause)
{
    request_fail(download->request, cause);
    release(download);
}

/* ---- Sending ---- */

static bool has_ended(const struct download *download)
{
    return download->outcome.status != ALDER_OK && download->outcome.status != ALDER_TIMEOUT;
}

static void read_ahead(struct download *download)
{
    if (download->is_busy || download->is_aborted || !download->may_have_more || download->ahead.len > 0 ||
        has_ended(download))
        return;
    download->is_busy = true;
    download->may_have_more = false;
    workers_submit(&download->hub->readers, &download->job);
}

static void on_hurry(struct request *request)
{
    struct download *download = request->holder;
    download->is_aborted = true;
    if (request->streams)
        request_unpark(request);
    else
        fail(download, &download->waiting_for);
}

static void await_bytes(struct download *download)
{
    request_park(download->request, on_hurry, download);
    request_hurry_in(download->request, download->patience_seconds * 1000);
}

static ssize_t on_writable(void *context, uint64_t position, char *out, size_t size)
{
    (void)position;
    struct download *download = context;
    if (download->is_aborted)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (download->sent == download->piece.len && !download->is_busy) {
        struct buffer spent = download->piece;
        download->piece = download->ahead;
        download->ahead = spent;
        download->ahead.len = download->sent = 0;
        if (download->piece.len == 0 && has_ended(download))
            return MHD_CONTENT_READER_END_WITH_ERROR;
        read_ahead(download);
    }
    size_t len = min_size(size, download->piece.len - download->sent);
    if (len == 0)
        await_bytes(download);
    else
        memcpy(out, download->piece.data + download->sent, len);
    download->sent += len;
    return (ssize_t)len;
}

static void add_headers(struct MHD_Response *response, const struct download *download)
{
    char range[80];
    if (download->status == MHD_HTTP_PARTIAL_CONTENT) {
        (void)snprintf(range, sizeof range, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, download->range.offset,
                       download->range.offset + download->range.length - 1, download->size);
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_RANGE, range);
    } else if (download->status == MHD_HTTP_RANGE_NOT_SATISFIABLE) {
        (void)snprintf(range, sizeof range, "bytes */%" PRIu64, download->size);
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_RANGE, range);
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_ACCEPT_RANGES, "bytes");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ETAG, download->tag);
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    MHD_add_response_header(response, "X-Accel-Buffering", "no");
    if (download->request->origin)
        MHD_add_response_header(response, "Access-Control-Expose-Headers",
                                "Accept-Ranges, Content-Disposition, Content-Range, ETag");
}

/* From here on, the response owns the download. */
static void answer(struct download *download)
{
    struct request *request = download->request;
    struct MHD_Response *response =
        MHD_create_response_from_callback(download->range.length, BLOCK_BYTES, on_writable, download, release);
    if (!response) {
        error_no_memory(&download->waiting_for);
        fail(download, &download->waiting_for);
        return;
    }
    add_headers(response, download);
    if (MHD_add_response_header(response, "Content-Security-Policy", "default-src 'none'; sandbox") != MHD_YES ||
        MHD_add_response_header(response, "Content-Disposition", download->labels.disposition) != MHD_YES) {
        MHD_destroy_response(response);
        request_respond(request, MHD_HTTP_SERVICE_UNAVAILABLE, NULL, NULL);
        return;
    }
    request->streams = download->source != NULL;
    request_respond(request, download->status, download->labels.type, response);
}

/* ---- Reading ---- */

static void read_piece(struct job *job)
{
    struct download *download = CONTAINER_OF(job, struct download, job);
    struct alder_error *err = &download->outcome;
    enum alder_status status = ALDER_OK;
    for (struct alder_bytes bytes; status == ALDER_OK && download->ahead.len < PIECE_BYTES;) {
        status = alder_download_next(download->source, &bytes, 0, err);
        if (status == ALDER_OK &&
            !buffer_reserve(&download->ahead, max_u64(bytes.len, PIECE_BYTES - download->ahead.len)))
            status = error_no_memory(err);
        if (status == ALDER_OK)
            buffer_append(&download->ahead, bytes.data, bytes.len);
    }
    err->status = status;
}

static void on_piece_read(struct job *job)
{
    struct download *download = CONTAINER_OF(job, struct download, job);
    download->is_busy = false;
    download->may_have_more |= download->outcome.status == ALDER_OK;
    if (download->outcome.status == ALDER_TIMEOUT)
        download->waiting_for = download->outcome;
    if (!download->request)
        release(download);
    else if (download->ahead.len == 0 && !has_ended(download))
        read_ahead(download);
    else if (download->request->streams)
        request_unpark(download->request);
    else if (download->ahead.len == 0)
        fail(download, &download->outcome);
    else
        answer(download);
}

static void on_ready(struct watch *watch)
{
    struct download *download = CONTAINER_OF(watch, struct download, watch);
    download->may_have_more = true;
    read_ahead(download);
}

/* ---- Opening ---- */

/* The access rules and the topic's readers decide, as they do for the event itself. */
static enum alder_status admit_event(struct request *request, const struct alder_object *object,
                                     struct alder_error *err)
{
    const struct admission *admission = &request->hub->admission;
    enum readership readership = READERSHIP_READER;
    enum alder_status status = admit_canonical(admission, &request->caller, ACCESS_READ, object->topic, err);
    if (status == ALDER_OK && request->caller.kind != CALLER_OWNER)
        status = admit_readership(admission, &request->caller, object->topic, &readership, err);
    if (status == ALDER_REJECTED || (status == ALDER_OK && readership != READERSHIP_READER))
        return error_set(err, ALDER_REJECTED, "access denied to read that event's topic");
    return status;
}

static enum alder_status describe(struct download *download, struct alder_error *err)
{
    struct request *request = download->request;
    struct alder_node *node = download->hub->options.node;
    bool saves = false;
    TRY(request_query_flag(&saves, request, "download", err));
    struct alder_object *object;
    TRY(alder_get(node, &download->cid, &object, err));
    enum alder_status status = admit_event(request, object, err);
    alder_free(object);
    TRY(status);
    TRY(alder_download_open(&download->source, node, &download->cid, caller_identity(&request->caller), 0, err));
    const struct alder_file *file = alder_download_file(download->source);
    labels_of(&download->labels, file, saves);
    download->size = file->size;
    return ALDER_OK;
}

/* A CID names one file for good, so it is a strong validator. */
static void choose_status(struct download *download)
{
    const struct request *request = download->request;
    char cid[ALDER_CID_TEXT_SIZE];
    alder_cid_text(cid, &download->cid);
    (void)snprintf(download->tag, sizeof download->tag, "\"%s\"", cid);
    const char *known = request_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    const char *begun = request_header(request, MHD_HTTP_HEADER_IF_RANGE);
    bool is_known = known && (strstr(known, download->tag) || strcmp(known, "*") == 0);
    bool takes_range = !is_known && (!begun || strcmp(begun, download->tag) == 0);
    download->range = range_parse(takes_range ? request_header(request, MHD_HTTP_HEADER_RANGE) : NULL, download->size);
    download->status = is_known                                ? MHD_HTTP_NOT_MODIFIED
                       : download->range.kind == RANGE_PART    ? MHD_HTTP_PARTIAL_CONTENT
                       : download->range.kind == RANGE_OUTSIDE ? MHD_HTTP_RANGE_NOT_SATISFIABLE
                                                               : MHD_HTTP_OK;
}

static void open_source(struct job *job)
{
    struct download *download = CONTAINER_OF(job, struct download, job);
    struct alder_error *err = &download->outcome;
    if ((err->status = describe(download, err)) != ALDER_OK)
        return;
    choose_status(download);
    if (download->range.length > 0 && download->status != MHD_HTTP_NOT_MODIFIED && !download->request->is_head) {
        err->status = alder_download_seek(download->source, download->range.offset, download->range.length, err);
        return;
    }
    alder_download_close(download->source);
    download->source = NULL;
}

static void on_opened(struct job *job)
{
    struct download *download = CONTAINER_OF(job, struct download, job);
    struct hub *hub = download->hub;
    /* The server passes over a request that is with a worker when it cuts those that must end. */
    if (hub->stopping)
        error_set(&download->outcome, ALDER_INTERRUPTED, "the node is stopping");
    else if (!tokens_still_admit(&hub->admission.tokens, &download->request->caller))
        error_set(&download->outcome, ALDER_REJECTED, "a valid token is needed now");
    if (download->outcome.status != ALDER_OK) {
        fail(download, &download->outcome);
    } else if (!download->source) {
        download->is_aborted = true;
        answer(download);
    } else {
        download->job = (struct job){.run = read_piece, .done = on_piece_read};
        await_bytes(download);
        alder_handle_watch(alder_download_handle(download->source), &download->watch);
    }
}

enum alder_status route_download(struct request *request, struct alder_error *err)
{
    struct hub *hub = request->hub;
    struct alder_cid cid;
    uint64_t patience_seconds = PATIENCE_SECONDS;
    TRY(alder_cid_parse(&cid, request->argument, err));
    TRY(request_query_count(&patience_seconds, request, "timeout", 1, hub->options.limits.wait_ms / 1000, err));
    if (hub->metrics[METRIC_DOWNLOADS] >= DOWNLOADS_MAX)
        return error_set(err, ALDER_BUSY, "%d downloads are under way already", DOWNLOADS_MAX);
    TRY(hub_check_memory(hub, err));
    struct download *download = malloc(sizeof *download);
    if (!download)
        return error_no_memory(err);
    *download = (struct download){.hub = hub,
                                  .request = request,
                                  .cid = cid,
                                  .patience_seconds = patience_seconds,
                                  .watch = {on_ready},
                                  .job = {.run = open_source, .done = on_opened}};
    error_set(&download->waiting_for, ALDER_TIMEOUT, "the file has not come");
    hub->metrics[METRIC_DOWNLOADS]++;
    request_park(request, NULL, NULL);
    workers_submit(&hub->readers, &download->job);
    return ALDER_OK;
}

enum alder_status route_download_link(struct request *request, struct alder_error *err)
{
    struct alder_cid cid;
    TRY(alder_cid_parse(&cid, request->argument, err));
    char text[ALDER_CID_TEXT_SIZE], url[192];
    alder_cid_text(text, &cid);
    bool is_owner = request->caller.kind == CALLER_OWNER;
    (void)snprintf(url, sizeof url, "/api/v1/files/%s%s%s", text, is_owner ? "?ticket=" : "",
                   is_owner ? server_ticket(request, text).text : "");
    json_put_lone_member(&request->answer, "url", url);
    TRY(buffer_status(&request->answer, err));
    request_answer(request, buffer_view(&request->answer));
    return ALDER_OK;
}
