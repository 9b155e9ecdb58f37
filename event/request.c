#include "event/request.h"

#include <assert.h>

#include "event/dag.h"

#define REQUEST_PREFIX "alder/request/1"

/* What a publisher adds to a request: "publisher", and the head and bytes of a key; a link in place of null. */
enum { PUBLISHING_GROWTH_MAX = 10 + 2 + PEER_ID_SIZE + DAG_LINK_SIZE };

/* An encoded event, changed a field at a time. Unknown fields stay, since the author's signature covers them. */
struct edit {
    struct slice event;
    struct buffer held;
    bool failed;
};

static void set_field(struct edit *edit, const char *key, const struct buffer *value)
{
    struct buffer next = {0};
    dag_write_map_with(&next, edit->event, key, buffer_view(value));
    if (next.failed || value->failed) {
        edit->failed = true;
        buffer_free(&next);
        return;
    }
    buffer_free(&edit->held);
    edit->held = next;
    edit->event = buffer_view(&next);
}

/* Empty bytes remove the field. */
static void set_metadata(struct edit *edit, const char *key, struct slice bytes)
{
    struct buffer value = {0}, metadata = {0};
    if (bytes.len > 0)
        dag_write_bytes(&value, bytes);
    dag_write_map_with(&metadata, dag_map_get(edit->event, "metadata"), key, buffer_view(&value));
    edit->failed |= value.failed;
    set_field(edit, "metadata", &metadata);
    buffer_free(&value);
    buffer_free(&metadata);
}

static void set_parent(struct edit *edit, const struct cid *parent)
{
    struct buffer value = {0};
    dag_write_link(&value, parent);
    set_field(edit, "parent", &value);
    buffer_free(&value);
}

static void finish_into(struct buffer *out, struct edit *edit)
{
    out->failed |= edit->failed;
    buffer_append(out, edit->event.data, edit->event.len);
    buffer_free(&edit->held);
}

/* Takes out what the publisher filled in. */
static struct edit restore_request(struct slice encoded, enum linking linking)
{
    struct edit edit = {.event = encoded};
    set_metadata(&edit, "publisher", (struct slice){0});
    if (linking == LINKING_LAST_SEEN)
        set_parent(&edit, &(struct cid){{0}});
    return edit;
}

enum alder_status request_encode(struct buffer *out, const struct event *event, const struct identity *author,
                                 struct alder_error *err)
{
    struct event request = *event;
    request.author = author->id;
    request.publisher = (struct peer_id){{0}};
    request.author_signature = (struct slice){0};
    size_t start = out->len;
    TRY(event_encode(out, &request, err));

    struct slice to_sign = {out->data + start, out->len - start};
    out->len = start;
    uint8_t signature[SIGNATURE_SIZE];
    TRY(signature_make(signature, REQUEST_PREFIX, to_sign, author, err));
    request.author_signature = (struct slice){signature, sizeof signature};
    return event_encode(out, &request, err);
}

enum alder_status request_decode(struct event *out, struct slice encoded, struct alder_error *err)
{
    TRY(event_decode(out, encoded, err));
    if (encoded.len > EVENT_SIZE_MAX - PUBLISHING_GROWTH_MAX)
        return error_set(err, ALDER_LIMIT, "request: %zu bytes is over the limit of %d", encoded.len,
                         EVENT_SIZE_MAX - PUBLISHING_GROWTH_MAX);
    if (!event_is_request(out))
        return error_set(err, ALDER_MALFORMED, "request: authorSignature is missing");
    if (dag_map_get(dag_map_get(encoded, "metadata"), "publisher").len > 0)
        return error_set(err, ALDER_MALFORMED, "request: it has a publisher already");
    return ALDER_OK;
}

enum alder_status request_publish(struct buffer *out, struct slice request, const struct peer_id *publisher,
                                  const struct cid *parent, struct alder_error *err)
{
    struct edit edit = {.event = request};
    set_metadata(&edit, "publisher", (struct slice){publisher->bytes, PEER_ID_SIZE});
    set_parent(&edit, parent);
    finish_into(out, &edit);
    return buffer_status(out, err);
}

void request_add_check(struct signature_batch *batch, struct slice encoded, const struct event *event,
                       enum linking linking)
{
    assert(event_is_request(event));
    struct edit edit = restore_request(encoded, linking);
    set_metadata(&edit, "authorSignature", (struct slice){0});
    size_t start = batch->messages.len;
    buffer_append_text(&batch->messages, REQUEST_PREFIX);
    finish_into(&batch->messages, &edit);
    signature_batch_add(batch, start, &event->author, event->author_signature.data);
}

enum alder_status request_id(struct cid *out, struct slice encoded, enum linking linking, struct alder_error *err)
{
    struct edit edit = restore_request(encoded, linking);
    *out = cid_of(edit.event);
    buffer_free(&edit.held);
    return edit.failed ? error_no_memory(err) : ALDER_OK;
}
