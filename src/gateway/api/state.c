/* The route that reads a topic's current values. Writes are events, and following is in events.c. */
#include "gateway/api/handlers.h"
#include "json/event.h"

enum { PAGE_DEFAULT = 1000, PAGE_MAX = 10000, PAGE_BYTES_MAX = 4 << 20 };

static enum alder_status put_page(struct buffer *out, struct alder_state *state, uint64_t limit,
                                  struct alder_error *err)
{
    struct json_event_cache cache = {0};
    const struct alder_event *value;
    enum alder_status status;
    json_put_open(out, NULL, '{');
    json_put_open(out, "values", '[');
    for (; (status = alder_state_next(state, &value, 0, err)) == ALDER_OK && limit > 0 && out->len < PAGE_BYTES_MAX;
         limit--)
        json_put_event(out, value, &cache);
    json_put_close(out, ']');
    json_put_bool(out, "more", status == ALDER_OK);
    json_put_close(out, '}');
    return status == ALDER_END ? ALDER_OK : status;
}

static enum alder_status put_one(struct buffer *out, struct alder_state *state, const char *subject,
                                 struct alder_error *err)
{
    const struct alder_event *value;
    TRY(alder_state_get(state, subject, &value, err));
    json_put_event(out, value, &(struct json_event_cache){0});
    return ALDER_OK;
}

enum alder_status route_state_read(struct request *request, struct alder_error *err)
{
    struct alder_principal principal = caller_principal(&request->caller);
    struct alder_state_options options =
        ALDER_OPTIONS(alder_state_options, .as = caller_identity(&request->caller), .principal = &principal,
                      .after = request_query(request, "after"));
    const char *subject = request_query(request, "subject");
    uint64_t limit = PAGE_DEFAULT;
    TRY(request_query_filter(&options.filter, request, err));
    TRY(request_query_count(&limit, request, "limit", 1, PAGE_MAX, err));
    if (subject && (options.filter || options.after))
        return error_set(err, ALDER_INVALID, "subject names one value, so it takes no filter or after");
    char *topic;
    TRY(admit_topic(&request->hub->admission, &request->caller, ACCESS_READ, request->argument, &topic, err));
    struct alder_state *state = NULL;
    enum alder_status status = alder_state_open(&state, request->hub->options.node, topic, &options, err);
    if (status == ALDER_OK)
        status =
            subject ? put_one(&request->answer, state, subject, err) : put_page(&request->answer, state, limit, err);
    alder_state_close(state);
    alder_free(topic);
    return status;
}
