/* The routes that read stored events and objects, publish and delete. */
#include <stdlib.h>
#include <string.h>

#include "gateway/api/handlers.h"
#include "json/event.h"
#include "json/message.h"

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000, PAGE_BYTES_MAX = 4 << 20, PUBLISH_PATIENCE_MS = 10000, KEPT_POLL_MS = 20 };

/* Events in the order of reading, each as JSON and a newline. */
struct page {
    struct buffer text;
    size_t ends[PAGE_MAX];
    size_t count;
    bool more;
};

static enum alder_status fill_page(struct page *page, struct alder_reader *reader, uint64_t limit,
                                   struct alder_error *err)
{
    struct json_event_cache cache = {0};
    for (;;) {
        const struct alder_event *event;
        enum alder_status status = alder_reader_next(reader, &event, 0, err);
        if (status != ALDER_OK)
            return status == ALDER_END ? buffer_status(&page->text, err) : status;
        if (event->kind != ALDER_EVENT)
            continue;
        if ((page->more = page->count == limit || page->text.len >= PAGE_BYTES_MAX))
            return buffer_status(&page->text, err);
        json_put_event(&page->text, event, &cache);
        page->ends[page->count++] = page->text.len;
        buffer_append_byte(&page->text, '\n');
    }
}

static void put_page(struct buffer *out, const struct page *page, bool backward)
{
    json_put_open(out, NULL, '{');
    json_put_open(out, "events", '[');
    for (size_t i = 0; i < page->count; i++) {
        size_t index = backward ? page->count - 1 - i : i;
        size_t start = index > 0 ? page->ends[index - 1] + 1 : 0;
        document_put(out, NULL, (struct slice){page->text.data + start, page->ends[index] - start});
    }
    json_put_close(out, ']');
    json_put_bool(out, "more", page->more);
    json_put_close(out, '}');
}

enum alder_status route_history_page(struct request *request, struct alder_error *err)
{
    const char *after = request_query(request, "after");
    const char *before = request_query(request, "before");
    if (after && before)
        return error_set(err, ALDER_INVALID, "give after or before, not both");
    struct alder_principal principal = caller_principal(&request->caller);
    struct alder_read_options options = {
        .size = sizeof options,
        .as = caller_identity(&request->caller),
        .principal = &principal,
        .after = after && strcmp(after, "start") != 0 ? after : before,
        .backward = !after,
    };
    TRY(request_query_filter(&options.filter, request, err));
    uint64_t limit = PAGE_DEFAULT;
    TRY(request_query_count(&limit, request, "limit", 1, PAGE_MAX, err));
    TRY(request_query_flag(&options.withdrawn, request, "withdrawn", err));
    char *topic;
    TRY(admit_topic(&request->hub->admission, &request->caller, ACCESS_READ, request->argument, &topic, err));
    struct alder_reader *reader = NULL;
    struct page page = {0};
    enum alder_status status = alder_log(&reader, request->hub->options.node, topic, &options, err);
    if (status == ALDER_OK)
        status = fill_page(&page, reader, limit, err);
    if (status == ALDER_OK)
        put_page(&request->answer, &page, options.backward);
    buffer_free(&page.text);
    alder_reader_close(reader);
    alder_free(topic);
    return status;
}

/* What a caller asks for: a message, or else a deletion. */
struct change {
    const char *as;
    const struct alder_message *message;
    const struct alder_cid *deletes;
};

static enum alder_status change_and_wait(struct alder_node *node, const char *topic, const struct change *change,
                                         struct alder_cid *cid, struct alder_error *err)
{
    if (change->message)
        return alder_publish(node, topic, change->message, PUBLISH_PATIENCE_MS, cid, err);
    *cid = *change->deletes;
    return alder_delete(node, topic, cid, change->as, PUBLISH_PATIENCE_MS, err);
}

/* The same, but a request is done with once it is kept, which sets *kept, and *cid to its id. */
static enum alder_status change_or_keep(struct alder_node *node, const char *topic, const struct change *change,
                                        struct alder_cid *cid, bool *kept, struct alder_error *err)
{
    struct alder_publisher *publisher;
    TRY(alder_publisher_open(&publisher, node, topic, NULL, err));
    enum alder_status status = change->message
                                   ? alder_publisher_add(publisher, change->message, false, err)
                                   : alder_publisher_delete(publisher, change->deletes, change->as, false, err);
    for (int waited_ms = 0; status == ALDER_OK; waited_ms += KEPT_POLL_MS) {
        status = alder_publisher_next(publisher, cid, KEPT_POLL_MS, err);
        *kept = status == ALDER_TIMEOUT && alder_publisher_request_id(publisher, 0, cid);
        if (status != ALDER_TIMEOUT || *kept || waited_ms >= PUBLISH_PATIENCE_MS)
            break;
        status = ALDER_OK;
    }
    alder_publisher_close(publisher);
    return *kept ? ALDER_OK : status;
}

static enum alder_status answer_change(struct request *request, const char *typed, const struct change *change,
                                       struct alder_error *err)
{
    const struct caller *caller = &request->caller;
    if (caller->kind != CALLER_OWNER && change->as && strcmp(change->as, caller->identity) != 0)
        return error_set(err, ALDER_REJECTED, "only the signed-in owner may choose an identity with \"as\"");
    bool waits = true;
    TRY(request_query_flag(&waits, request, "wait", err));
    char *topic;
    TRY(admit_topic(&request->hub->admission, caller, ACCESS_WRITE, typed, &topic, err));
    struct alder_cid cid;
    struct alder_node *node = request->hub->options.node;
    enum alder_status status = waits ? change_and_wait(node, topic, change, &cid, err)
                                     : change_or_keep(node, topic, change, &cid, &request->accepted, err);
    health_note(&request->hub->health, status);
    alder_free(topic);
    TRY(status);
    char text[ALDER_CID_TEXT_SIZE];
    alder_cid_text(text, &cid);
    json_put_lone_member(&request->answer, request->accepted ? "request" : change->message ? "cid" : "deleted", text);
    return ALDER_OK;
}

enum alder_status route_history_store(struct request *request, const char *typed, const struct alder_message *message,
                                      struct alder_error *err)
{
    return answer_change(request, typed, &(struct change){message->as, .message = message}, err);
}

enum alder_status route_history_delete(struct request *request, struct alder_error *err)
{
    struct alder_cid cid;
    TRY(alder_cid_parse(&cid, request->item, err));
    const char *as = request_query(request, "as"), *own = caller_identity(&request->caller);
    if (!as || (own && strcmp(as, "me") == 0))
        as = own;
    return answer_change(request, request->argument, &(struct change){as, .deletes = &cid}, err);
}

enum alder_status route_history_publish(struct request *request, struct json_document *body, struct alder_error *err)
{
    struct alder_message defaults = ALDER_OPTIONS(alder_message, .as = caller_identity(&request->caller));
    struct json_message read = {0};
    enum alder_status status = json_message_read(&read, body, &defaults, err);
    if (status == ALDER_OK && defaults.as && strcmp(read.message.as, "me") == 0)
        read.message.as = defaults.as;
    if (status == ALDER_OK)
        status = route_history_store(request, request->argument, &read.message, err);
    json_message_free(&read);
    return status;
}

static enum alder_status put_object(struct request *request, const struct alder_object *object, struct alder_error *err)
{
    static const char *const kinds[] = {[ALDER_OBJECT_EVENT] = "event",
                                        [ALDER_OBJECT_SEAL] = "seal",
                                        [ALDER_OBJECT_DESCRIPTOR] = "descriptor",
                                        [ALDER_OBJECT_TOPIC_ID] = "topic"};
    enum alder_status status =
        admit_canonical(&request->hub->admission, &request->caller, ACCESS_READ, object->topic, err);
    if (status == ALDER_REJECTED)
        return error_set(err, status, "access denied to read that object's topic");
    TRY(status);
    /* alder_get decrypts with any identity of the node, which need not be the caller's. */
    enum readership readership = READERSHIP_READER;
    if (object->event && request->caller.kind != CALLER_OWNER)
        TRY(admit_readership(&request->hub->admission, &request->caller, object->topic, &readership, err));
    char *json;
    TRY(alder_object_json(object->encoded, &json, err));
    struct buffer *out = &request->answer;
    json_put_open(out, NULL, '{');
    json_put_text(out, "kind", kinds[object->kind]);
    json_put_text(out, "topic", object->topic);
    json_put_bool(out, "withdrawn", object->withdrawn);
    json_put_json(out, "object", json);
    alder_free(json);
    if (object->event && readership == READERSHIP_READER) {
        json_put_open(out, "event", '{');
        json_put_event_members(out, object->event, &(struct json_event_cache){0});
        json_put_close(out, '}');
    }
    json_put_close(out, '}');
    return ALDER_OK;
}

enum alder_status route_history_object(struct request *request, struct alder_error *err)
{
    struct alder_cid cid;
    TRY(alder_cid_parse(&cid, request->argument, err));
    struct alder_object *object;
    TRY(alder_get(request->hub->options.node, &cid, &object, err));
    enum alder_status status = put_object(request, object, err);
    alder_free(object);
    return status;
}
