/* The calls that publish: they check a message, and hand it to a pipeline. */
#include <stdlib.h>

#include "event/event.h"
#include "node/client/calls.h"
#include "node/client/content.h"
#include "node/client/topics/resolve.h"
#include "node/options.h"

enum { ID_SIZE_MAX = 1024 };

struct alder_publisher {
    struct alder_node *node;
    struct pipeline *pipeline;
};

enum alder_status alder_publisher_open(struct alder_publisher **out, struct alder_node *node, const char *topic,
                                       const struct alder_publisher_options *options, struct alder_error *err)
{
    struct alder_publisher_options chosen;
    struct topic_ref ref;
    TRY(OPTIONS_READ(&chosen, options, err));
    TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(alder_start(node, err));
    struct alder_publisher *publisher = calloc(1, sizeof *publisher);
    if (!publisher)
        return error_no_memory(err);
    publisher->node = node;
    enum alder_status status = pipeline_open(&publisher->pipeline, node_uplink(node), &ref, chosen, err);
    if (status == ALDER_OK)
        status = pipeline_join(publisher->pipeline, err);
    if (status == ALDER_OK)
        *out = publisher;
    else
        alder_publisher_close(publisher);
    return status;
}

void alder_publisher_close(struct alder_publisher *publisher)
{
    if (publisher)
        pipeline_close(publisher->pipeline);
    free(publisher);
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

static enum alder_status make_draft(struct control_draft *draft, struct alder_publisher *publisher,
                                    const struct alder_message *given, struct alder_error *err)
{
    struct alder_message message;
    const struct identity *author;
    TRY(OPTIONS_READ(&message, given, err));
    TRY(node_identity(publisher->node, message.as, &author, err));
    TRY(content_encode_headers(&publisher->pipeline->headers, message.headers, message.header_count, err));
    *draft = (struct control_draft){
        .author = author->id,
        .subject = slice_from_text(message.subject),
        .headers = buffer_view(&publisher->pipeline->headers),
        .key = slice_from_text(message.id),
        .ttl_ms = message.ttl_ms,
    };
    if (message.parent)
        memcpy(draft->parent.bytes, message.parent->bytes, CID_SIZE);
    TRY(content_slice(&draft->payload, message.payload, err));
    return check_draft(draft, err);
}

enum alder_status alder_publisher_add(struct alder_publisher *publisher, const struct alder_message *message, bool more,
                                      struct alder_error *err)
{
    struct control_draft draft;
    TRY(make_draft(&draft, publisher, message, err));
    return pipeline_add(publisher->pipeline, &draft, more, err);
}

enum alder_status alder_publisher_flush(struct alder_publisher *publisher, struct alder_error *err)
{
    (void)err;
    pipeline_flush(publisher->pipeline);
    return ALDER_OK;
}

enum alder_status alder_publisher_next(struct alder_publisher *publisher, struct alder_cid *cid, int timeout_ms,
                                       struct alder_error *err)
{
    return pipeline_next(publisher->pipeline, cid, node_deadline_ms(publisher->node, timeout_ms), err);
}

size_t alder_publisher_requests_kept(struct alder_publisher *publisher)
{
    return pipeline_requests_kept(publisher->pipeline);
}

struct alder_handle *alder_publisher_handle(const struct alder_publisher *publisher)
{
    return publisher->pipeline->handle;
}

int alder_publisher_fd(const struct alder_publisher *publisher)
{
    return handle_fd(publisher->pipeline->handle);
}

enum alder_status alder_publish(struct alder_node *node, const char *topic, const struct alder_message *message,
                                int timeout_ms, struct alder_cid *cid, struct alder_error *err)
{
    uint64_t deadline_ms = node_deadline_ms(node, timeout_ms);
    struct topic_ref ref;
    TRY(node_resolve_topic(node, topic, &ref, err));
    /* If the start takes longer than the caller waits, the message is queued for its end. */
    enum alder_status status = call_start(node, deadline_ms, err);
    TRY(status == ALDER_TIMEOUT ? ALDER_OK : status);
    struct alder_publisher publisher = {node, idle_pipelines_take(node_idle_pipelines(node), &ref.id)};
    if (!publisher.pipeline)
        TRY(pipeline_open(&publisher.pipeline, node_uplink(node), &ref, (struct alder_publisher_options){0}, err));
    status = alder_publisher_add(&publisher, message, false, err);
    if (status == ALDER_OK)
        status = pipeline_next(publisher.pipeline, cid, deadline_ms, err);
    if (status == ALDER_TIMEOUT && pipeline_requests_kept(publisher.pipeline) > 0)
        error_set(err, status, "no publisher has answered yet; the request is kept, and offered until one does");
    if (status == ALDER_TIMEOUT || status == ALDER_INTERRUPTED)
        pipeline_close(publisher.pipeline);
    else
        idle_pipelines_keep(node_idle_pipelines(node), publisher.pipeline);
    return status;
}
