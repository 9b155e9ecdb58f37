/* The calls that publish and delete: they check a message, and hand it to a pipeline. */

#include "node/client/publisher.h"

#include "event/event.h"
#include "node/client/calls.h"
#include "node/client/content.h"
#include "node/client/topics/resolve.h"
#include "node/options.h"

enum { ID_SIZE_MAX = 1024 };

enum alder_status alder_publisher_open(struct alder_publisher **out, struct alder_node *node, const char *topic,
                                       const struct alder_publisher_options *options, struct alder_error *err)
{
    struct alder_publisher_options chosen;
    struct topic_ref ref;
    TRY(OPTIONS_READ(&chosen, options, err));
    TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(alder_start(node, err));
    struct alder_publisher *publisher;
    TRY(pipeline_open(&publisher, node_uplink(node), &ref, chosen, err));
    publisher->node = node;
    enum alder_status status = pipeline_join(publisher, err);
    if (status == ALDER_OK)
        *out = publisher;
    else
        alder_publisher_close(publisher);
    return status;
}

static enum alder_status check_draft(const struct control_draft *draft, struct alder_error *err)
{
    if (draft->key.len > ID_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "id is %zu bytes, over the limit of %d", draft->key.len, ID_SIZE_MAX);
    if (draft->ttl_ms > OBJECT_NUMBER_MAX)
        return error_set(err, ALDER_LIMIT, "ttl is over the limit of 2^53 milliseconds");
    struct event content = {.payload = draft->payload, .subject = draft->subject, .headers = draft->headers};
    enum alder_status status = event_check_content(&content, err);
    return status == ALDER_MALFORMED ? error_wrap(err, ALDER_INVALID, "message") : status;
}

enum alder_status publisher_make_draft(struct control_draft *draft, struct alder_publisher *publisher,
                                       const struct alder_message *given, struct alder_error *err)
{
    struct alder_message message;
    const struct identity *author;
    TRY(OPTIONS_READ(&message, given, err));
    TRY(node_identity(publisher->node, message.as, &author, err));
    TRY(content_encode_headers(&publisher->headers, message.headers, message.header_count, err));
    *draft = (struct control_draft){
        .author = author->id,
        .subject = slice_from_text(message.subject),
        .headers = buffer_view(&publisher->headers),
        .key = slice_from_text(message.id),
        .ttl_ms = message.ttl_ms,
        .write = message.write == ALDER_SET     ? WRITE_SET
                 : message.write == ALDER_UNSET ? WRITE_UNSET
                                                : WRITE_NONE,
    };
    if (message.write > ALDER_UNSET)
        return error_set(err, ALDER_INVALID, "write is not an alder_write");
    if (message.parent)
        memcpy(draft->parent.bytes, message.parent->bytes, CID_SIZE);
    TRY(content_slice(&draft->payload, message.payload, err));
    return check_draft(draft, err);
}

enum alder_status alder_publisher_add(struct alder_publisher *publisher, const struct alder_message *message, bool more,
                                      struct alder_error *err)
{
    struct control_draft draft;
    TRY(publisher_make_draft(&draft, publisher, message, err));
    return pipeline_add(publisher, &draft, more, err);
}

enum alder_status alder_publisher_delete(struct alder_publisher *publisher, const struct alder_cid *cid, const char *as,
                                         bool more, struct alder_error *err)
{
    const struct identity *deleter;
    TRY(node_identity(publisher->node, as, &deleter, err));
    struct control_draft draft = {.author = deleter->id};
    if (cid)
        memcpy(draft.deletes.bytes, cid->bytes, CID_SIZE);
    if (cid_is_none(&draft.deletes)) /* The host would take it for an empty event. */
        return error_set(err, ALDER_INVALID, "no event to delete was named");
    return pipeline_add(publisher, &draft, more, err);
}

enum alder_status alder_publisher_next(struct alder_publisher *publisher, struct alder_cid *cid, int timeout_ms,
                                       struct alder_error *err)
{
    return pipeline_next(publisher, cid, node_deadline_ms(publisher->node, timeout_ms), err);
}

struct alder_handle *alder_publisher_handle(const struct alder_publisher *publisher)
{
    return publisher->conduit.outlet.handle;
}

int alder_publisher_fd(const struct alder_publisher *publisher)
{
    return handle_fd(publisher->conduit.outlet.handle);
}

/* A publisher for one call, which ends with end_call. */
static enum alder_status begin_call(struct alder_publisher **out, struct alder_node *node, const char *topic,
                                    uint64_t deadline_ms, struct alder_error *err)
{
    struct topic_ref ref;
    TRY(node_resolve_topic(node, topic, &ref, err));
    /* If the start takes longer than the caller waits, the message is queued for its end. */
    enum alder_status status = call_start(node, deadline_ms, err);
    TRY(status == ALDER_TIMEOUT ? ALDER_OK : status);
    if (!(*out = idle_publishers_take(node_idle_publishers(node), &ref.id)))
        TRY(pipeline_open(out, node_uplink(node), &ref, (struct alder_publisher_options){0}, err));
    (*out)->node = node;
    return ALDER_OK;
}

enum alder_status publisher_await_one(struct alder_publisher *publisher, struct alder_cid *cid, uint64_t deadline_ms,
                                      struct alder_error *err)
{
    enum alder_status status = pipeline_next(publisher, cid, deadline_ms, err);
    struct alder_cid request;
    if (status == ALDER_TIMEOUT && alder_publisher_request_id(publisher, 0, &request)) {
        char id[ALDER_CID_TEXT_SIZE];
        alder_cid_text(id, &request);
        error_set(err, status, "no publisher has answered yet; the request is kept as %s, and offered until one does",
                  id);
    }
    return status;
}

/* Waits for the result of the one message, if adding it has succeeded. */
static enum alder_status end_call(struct alder_publisher *publisher, enum alder_status added, struct alder_cid *cid,
                                  uint64_t deadline_ms, struct alder_error *err)
{
    enum alder_status status = added == ALDER_OK ? publisher_await_one(publisher, cid, deadline_ms, err) : added;
    if (status == ALDER_TIMEOUT || status == ALDER_INTERRUPTED)
        alder_publisher_close(publisher);
    else
        idle_publishers_keep(node_idle_publishers(publisher->node), publisher);
    return status;
}

enum alder_status alder_publish(struct alder_node *node, const char *topic, const struct alder_message *message,
                                int timeout_ms, struct alder_cid *cid, struct alder_error *err)
{
    uint64_t deadline_ms = node_deadline_ms(node, timeout_ms);
    struct alder_publisher *publisher;
    TRY(begin_call(&publisher, node, topic, deadline_ms, err));
    return end_call(publisher, alder_publisher_add(publisher, message, false, err), cid, deadline_ms, err);
}

enum alder_status alder_delete(struct alder_node *node, const char *topic, const struct alder_cid *cid, const char *as,
                               int timeout_ms, struct alder_error *err)
{
    uint64_t deadline_ms = node_deadline_ms(node, timeout_ms);
    struct alder_publisher *publisher;
    TRY(begin_call(&publisher, node, topic, deadline_ms, err));
    return end_call(publisher, alder_publisher_delete(publisher, cid, as, false, err), NULL, deadline_ms, err);
}
