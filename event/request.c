#include "event/request.h"

#include <assert.h>

#include "event/dag.h"

#define REQUEST_PREFIX "alder/request/1"

/* What a publisher adds to a request: "publisher", and the head and bytes of a key; a link in place of null. */
enum { PUBLISHING_GROWTH_MAX = 10 + 2 + PEER_ID_SIZE + DAG_LINK_SIZE };

/* Appends an encoded map with one key set to an encoded value, or left out if that is empty. */
static void write_map_with(struct buffer *out, const struct buffer *map, const char *key, const struct buffer *value)
{
    out->failed |= map->failed || value->failed;
    if (!out->failed)
        dag_write_map_with(out, buffer_view(map), key, buffer_view(value));
}

/* What to change in an encoded event. */
struct edit {
    const struct peer_id *publisher; /* NULL takes it out. */
    const struct cid *parent;        /* NULL leaves it as it is. */
    bool drops_signature;
};

/* Appends the edited event. Unknown fields stay, since the author's signature covers them. */
static void write_edited(struct buffer *out, struct slice event, struct edit edit)
{
    SCOPED(buffer_free)
    struct buffer publisher = {0}, parent = {0}, metadata = {0}, unsigned_metadata = {0}, edited = {0};
    if (edit.publisher)
        dag_write_bytes(&publisher, (struct slice){edit.publisher->bytes, PEER_ID_SIZE});
    dag_write_map_with(&metadata, dag_map_get(event, "metadata"), "publisher", buffer_view(&publisher));
    if (edit.drops_signature)
        write_map_with(&unsigned_metadata, &metadata, "authorSignature", &(struct buffer){0});
    const struct buffer *final = edit.drops_signature ? &unsigned_metadata : &metadata;
    out->failed |= publisher.failed || final->failed;
    dag_write_map_with(edit.parent ? &edited : out, event, "metadata", buffer_view(final));
    if (edit.parent) {
        dag_write_link(&parent, edit.parent);
        write_map_with(out, &edited, "parent", &parent);
    }
}

/* The edit that takes out what the publisher filled in. */
static struct edit back_to_request(enum linking linking, bool drops_signature)
{
    static const struct cid none;
    return (struct edit){.parent = linking == LINKING_LAST_SEEN ? &none : NULL, .drops_signature = drops_signature};
}

enum alder_status request_encode(struct buffer *out, const struct event *event, const struct identity *author,
                                 struct alder_error *err)
{
    struct event request = *event;
    request.author = author->id;
    request.publisher = (struct peer_id){{0}};
    request.author_signature = (struct slice){0};
    SCOPED(buffer_free) struct buffer device = {0};
    signature_write_device(&device, author);
    TRY(buffer_status(&device, err));
    request.device = buffer_view(&device);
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
    write_edited(out, request, (struct edit){publisher, .parent = parent});
    return buffer_status(out, err);
}

void request_add_check(struct signature_batch *batch, struct slice encoded, const struct event *event,
                       enum linking linking)
{
    assert(event_is_request(event));
    size_t start = batch->messages.len;
    buffer_append_text(&batch->messages, REQUEST_PREFIX);
    write_edited(&batch->messages, encoded, back_to_request(linking, true));
    struct certificate certificate = certificate_of_value(event->device);
    signature_batch_add(batch, start, &event->author, &certificate, event->author_signature.data);
}

enum alder_status request_id(struct cid *out, struct slice encoded, enum linking linking, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer request = {0};
    write_edited(&request, encoded, back_to_request(linking, false));
    *out = cid_of(buffer_view(&request));
    return buffer_status(&request, err);
}
