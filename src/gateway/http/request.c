#include "gateway/http/request.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "platform/socket.h"
#include "json/writer.h"

static const char JSON_TYPE[] = "application/json";

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

uint64_t request_declared_len(const struct request *request)
{
    const char *declared = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return declared ? strtoull(declared, NULL, 10) : 0;
}

const char *request_query(const struct request *request, const char *name)
{
    const char *value = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return value && value[0] ? value : NULL;
}

static enum MHD_Result count_filter(void *count, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    *(size_t *)count += strcasecmp(name, "filter") == 0 && value && value[0];
    return MHD_YES;
}

enum alder_status request_query_filter(const char **out, const struct request *request, struct alder_error *err)
{
    size_t count = 0;
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, count_filter, &count);
    if (count > 1)
        return error_set(err, ALDER_INVALID, "filter is given twice; make one request for each");
    *out = request_query(request, "filter");
    /* MQTT's wildcard, once the query has been decoded. */
    for (const char *level = *out; level; level = strchr(level, '/') ? strchr(level, '/') + 1 : NULL)
        if (level[0] == ' ' && (level[1] == '/' || level[1] == '\0'))
            return error_set(err, ALDER_INVALID, "filter: for any one level write *, and for a plus sign %%2B");
    return ALDER_OK;
}

enum alder_status request_query_flag(bool *out, const struct request *request, const char *name,
                                     struct alder_error *err)
{
    static const char *const words[] = {"false", "true", "0", "1"};
    const char *text = request_query(request, name);
    for (size_t i = 0; text && i < sizeof words / sizeof words[0]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2;
            return ALDER_OK;
        }
    }
    return text ? error_set(err, ALDER_INVALID, "%s must be true or false", name) : ALDER_OK;
}

enum alder_status request_query_count(uint64_t *out, const struct request *request, const char *name, uint64_t min,
                                      uint64_t max, struct alder_error *err)
{
    const char *text = request_query(request, name);
    if (!text)
        return ALDER_OK;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (text[0] < '0' || text[0] > '9' || *end || number < min || number > max)
        return error_set(err, ALDER_INVALID, "%s must be a whole number from %" PRIu64 " to %" PRIu64, name, min, max);
    *out = number;
    return ALDER_OK;
}

static int socket_of(struct request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void stop_watching(struct request *request)
{
    if (request->open_handles == 2)
        uv_poll_stop(&request->hang_up);
}

static void on_hang_up(uv_poll_t *poll, int status, int events)
{
    static const struct refusal HUNG_UP = {MHD_HTTP_BAD_REQUEST, "the client closed its side of the connection"};
    (void)status, (void)events;
    uv_poll_stop(poll);
    request_cut(poll->data, &HUNG_UP);
}

/* libmicrohttpd does not look at a suspended socket. If the watch fails, request_is_wanted still tells. */
static void watch(struct request *request)
{
    if (request->open_handles == 0) {
        uv_timer_init(request->hub->loop, &request->timer);
        request->open_handles = 1 + (uv_poll_init(request->hub->loop, &request->hang_up, socket_of(request)) == 0);
        request->timer.data = request->hang_up.data = request;
    }
    if (request->open_handles == 2)
        uv_poll_start(&request->hang_up, UV_DISCONNECT, on_hang_up);
}

void request_park(struct request *request, void (*hurry)(struct request *), void *holder)
{
    request->hurry = hurry;
    request->holder = holder;
    if (hurry)
        watch(request);
    else
        stop_watching(request);
    if (request->parked)
        return;
    request->parked = true;
    request->hub->metrics[METRIC_PARKED]++;
    if (!request->held) {
        request->held = true;
        request->held_by->count++;
        TAILQ_INSERT_TAIL(&request->held_by->all, request, next);
    }
    MHD_suspend_connection(request->connection);
}

static void release(struct request *request)
{
    if (!request->held)
        return;
    request->held = false;
    request->held_by->count--;
    TAILQ_REMOVE(&request->held_by->all, request, next);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct request *request = handle->data;
    if (--request->open_handles == 0)
        free(request);
}

void request_free(struct request *request)
{
    release(request);
    buffer_free(&request->answer);
    if (request->open_handles == 2)
        uv_close((uv_handle_t *)&request->hang_up, on_handle_closed);
    if (request->open_handles > 0)
        uv_close((uv_handle_t *)&request->timer, on_handle_closed);
    else
        free(request);
}

void request_unpark(struct request *request)
{
    if (!request->parked)
        return;
    request->parked = false;
    request->hub->metrics[METRIC_PARKED]--;
    if (!request->streams)
        release(request);
    stop_watching(request);
    if (request->open_handles > 0)
        uv_timer_stop(&request->timer);
    MHD_resume_connection(request->connection);
    daemon_wake(request->daemon);
}

static void on_time_up(uv_timer_t *timer)
{
    struct request *request = CONTAINER_OF(timer, struct request, timer);
    request->hurry(request);
}

void request_hurry_in(struct request *request, uint64_t delay_ms)
{
    uv_update_time(request->hub->loop);
    uv_timer_start(&request->timer, on_time_up, delay_ms + 1, 0); /* The loop's clock is rounded down. */
}

bool request_is_wanted(struct request *request)
{
    return !request->cut && !socket_has_hung_up(socket_of(request));
}

void request_cut(struct request *request, const struct refusal *why)
{
    if (request->cut)
        return;
    request->cut = why;
    stop_watching(request);
    request->hurry(request);
}

void request_respond(struct request *request, unsigned status, const char *type, struct MHD_Response *response)
{
    if (response && type) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
        MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
        MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    }
    if (response && request->origin) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_ACCESS_CONTROL_ALLOW_ORIGIN, request->origin);
        /* SockJS asks with credentials. No cookie or other ambient credential means anything here. */
        MHD_add_response_header(response, "Access-Control-Allow-Credentials", "true");
    }
    if (response && status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (response && status == MHD_HTTP_UPGRADE_REQUIRED) { /* RFC 6455, section 4.4. */
        MHD_add_response_header(response, MHD_HTTP_HEADER_UPGRADE, "websocket");
        MHD_add_response_header(response, "Sec-WebSocket-Version", "13");
    }
    if (!response || MHD_queue_response(request->connection, status, response) != MHD_YES)
        request->streams = false;
    if (response)
        MHD_destroy_response(response);
    request->answered = true;
    request_unpark(request);
}

static struct MHD_Response *response_of(struct slice body)
{
    return MHD_create_response_from_buffer(body.len, (void *)body.data, MHD_RESPMEM_MUST_COPY);
}

void request_answer(struct request *request, struct slice json)
{
    request_respond(request, MHD_HTTP_OK, JSON_TYPE, response_of(json));
}

bool request_is_event_source(const struct request *request)
{
    const char *accept = request_header(request, MHD_HTTP_HEADER_ACCEPT);
    return request->route && request->route->gives_events && accept && strcasestr(accept, "text/event-stream");
}

void request_put_failure_event(struct buffer *out, const char *why)
{
    buffer_append_text(out, "event: failure\ndata: ");
    json_put_lone_member(out, "error", why);
    buffer_append_text(out, "\n\n");
}

static void ask_to_come_back(struct request *request, const char *why)
{
    request_put_failure_event(&request->answer, why);
    struct MHD_Response *response = request->answer.failed ? NULL : response_of(buffer_view(&request->answer));
    if (response)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    request_respond(request, MHD_HTTP_OK, "text/event-stream", response);
}

void request_refuse(struct request *request, unsigned status, const char *format, ...)
{
    char why[ALDER_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    if (status != MHD_HTTP_FAILED_DEPENDENCY)
        request->hub->metrics[METRIC_REFUSALS]++;
    const struct refusal refusal = request->cut ? *request->cut : (struct refusal){status, why};
    if (refusal.status >= MHD_HTTP_INTERNAL_SERVER_ERROR && request_is_event_source(request)) {
        ask_to_come_back(request, refusal.why);
        return;
    }
    struct buffer body = {0};
    json_put_lone_member(&body, "error", refusal.why);
    struct MHD_Response *response = body.failed ? NULL : response_of(buffer_view(&body));
    buffer_free(&body);
    if (response && request->allow)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, request->allow);
    request_respond(request, refusal.status, JSON_TYPE, response);
}

void request_fail(struct request *request, const struct alder_error *cause)
{
    static const unsigned statuses[] = {
        [ALDER_INVALID] = MHD_HTTP_BAD_REQUEST,      [ALDER_MALFORMED] = MHD_HTTP_BAD_REQUEST,
        [ALDER_REJECTED] = MHD_HTTP_FORBIDDEN,       [ALDER_LIMIT] = MHD_HTTP_CONTENT_TOO_LARGE,
        [ALDER_NOT_FOUND] = MHD_HTTP_NOT_FOUND,      [ALDER_EXISTS] = MHD_HTTP_CONFLICT,
        [ALDER_CONFLICT] = MHD_HTTP_CONFLICT,        [ALDER_TIMEOUT] = MHD_HTTP_GATEWAY_TIMEOUT,
        [ALDER_BUSY] = MHD_HTTP_SERVICE_UNAVAILABLE, [ALDER_INTERRUPTED] = MHD_HTTP_SERVICE_UNAVAILABLE,
        [ALDER_UNKNOWN] = MHD_HTTP_GATEWAY_TIMEOUT,  [ALDER_NO_MEMORY] = MHD_HTTP_SERVICE_UNAVAILABLE,
    };
    if (cause->status == ALDER_NO_MEMORY)
        hub_log_refusal(request->hub, cause->message);
    unsigned status = cause->status < sizeof statuses / sizeof statuses[0] ? statuses[cause->status] : 0;
    request_refuse(request, status ? status : MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", cause->message);
}

bool request_turn_away(struct request *request)
{
    struct alder_error cause;
    if (request->hub->stopping)
        error_set(&cause, ALDER_INTERRUPTED, "the node is stopping");
    else if (daemon_is_surplus(request->connection))
        hub_refuse_connection(request->hub, &cause);
    else
        return false;
    request_fail(request, &cause);
    return true;
}

static void run_work(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    enum alder_status status = request->work(request, &request->result);
    request->result.status = status == ALDER_OK ? buffer_status(&request->answer, &request->result) : status;
}

static void after_work(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    if (request->result.status != ALDER_OK) {
        request_fail(request, &request->result);
        return;
    }
    struct slice body = request->answer.len > 0 ? buffer_view(&request->answer) : slice_from_text("{}");
    request_respond(request, request->accepted ? MHD_HTTP_ACCEPTED : MHD_HTTP_OK,
                    request->route->type ? request->route->type : JSON_TYPE, response_of(body));
    buffer_free(&request->answer);
}

void request_offload(struct request *request, struct workers *workers, route_work *work)
{
    request_park(request, NULL, NULL);
    request->work = work;
    request->job = (struct job){.run = run_work, .done = after_work};
    workers_submit(workers, &request->job);
}
