#include "event/seal.h"

#include <stdlib.h>

#include "event/schema.h"
#include "event/value_entry.h"

#define SEAL_PREFIX "alder/seal/1"

/* An item of `requests` is a byte string of the event's index, the request's id and its author. */
enum { REQUEST_BYTES = 1 + CID_SIZE + PEER_ID_SIZE, REQUEST_HEAD_SIZE = 2 };

/* The fields that format 1 lacked are first read as any value. One that does not have its form is an unknown field, as
 * it was then, so that every seal of format 1 stays valid. */
struct seal_form {
    struct seal seal;
    struct slice device, requests, deletes, carried, unlinked, values;
};

static const struct slice encoded_true = {(const uint8_t *)"\xf5", 1};

static const struct schema_field seal_fields[] = {
    FIELD_OPTIONAL(struct seal_form, seal.ttl_ms, "ttl", FIELD_UINT),
    FIELD(struct seal_form, seal.after, "after", FIELD_LINKS),
    FIELD(struct seal_form, seal.clock, "clock", FIELD_UINT),
    FIELD(struct seal_form, seal.topic, "topic", FIELD_LINK),
    FIELD_OPTIONAL(struct seal_form, device, "device", FIELD_ANY),
    FIELD(struct seal_form, seal.events, "events", FIELD_LINKS),
    FIELD_OPTIONAL(struct seal_form, values, "values", FIELD_ANY),
    FIELD_OPTIONAL(struct seal_form, carried, "carried", FIELD_ANY),
    FIELD_OPTIONAL(struct seal_form, deletes, "deletes", FIELD_ANY),
    FIELD_OPTIONAL(struct seal_form, requests, "requests", FIELD_ANY),
    FIELD_OPTIONAL(struct seal_form, unlinked, "unlinked", FIELD_ANY),
    FIELD(struct seal_form, seal.publisher, "publisher", FIELD_FIXED),
    FIELD(struct seal_form, seal.descriptor, "descriptor", FIELD_LINK),
    FIELD(struct seal_form, seal.signature, "signature", FIELD_FIXED),
};
static const struct schema seal_schema = SCHEMA(seal_fields);
/* All but the last field. */
static const struct schema unsigned_schema = {seal_fields, sizeof seal_fields / sizeof seal_fields[0] - 1};

static enum alder_status check_counts(size_t after_count, size_t event_count, struct alder_error *err)
{
    if (after_count > SEAL_AFTER_MAX)
        return error_set(err, ALDER_LIMIT, "after: %zu seals is over the limit of %d", after_count, SEAL_AFTER_MAX);
    if (event_count > SEAL_EVENTS_MAX)
        return error_set(err, ALDER_LIMIT, "%zu events is over the limit of %d", event_count, SEAL_EVENTS_MAX);
    return ALDER_OK;
}

static enum alder_status check_fields(const struct seal *seal, struct alder_error *err)
{
    TRY(check_counts(seal->after.count, seal->events.count, err));
    if (seal->clock > OBJECT_NUMBER_MAX || seal->ttl_ms > OBJECT_NUMBER_MAX)
        return error_set(err, ALDER_LIMIT, "clock or ttl is over the limit of 2^53 - 1");
    for (size_t i = 1; i < seal->after.count; i++) {
        struct cid previous = dag_link_at(seal->after, i - 1), next = dag_link_at(seal->after, i);
        if (cid_compare(&previous, &next) >= 0)
            return error_set(err, ALDER_MALFORMED, "after is not in ascending order, or repeats a seal");
    }
    return ALDER_OK;
}

static int compare_cids(const void *a, const void *b)
{
    return cid_compare(a, b);
}

static struct dag_list write_links(struct buffer *storage, const struct cid *cids, size_t count)
{
    buffer_reserve(storage, count * DAG_LINK_SIZE);
    for (size_t i = 0; i < count; i++)
        dag_write_link(storage, &cids[i]);
    return (struct dag_list){count, buffer_view(storage)};
}

/* The list as one value, or nothing if it is empty. */
static struct slice write_optional_list(struct buffer *storage, struct dag_list list)
{
    if (list.count > 0)
        dag_write_list(storage, list);
    return buffer_view(storage);
}

void seal_write_request(struct buffer *out, size_t index, const struct cid *id, const struct peer_id *author)
{
    uint8_t bytes[REQUEST_BYTES] = {(uint8_t)index};
    memcpy(mempcpy(bytes + 1, id, CID_SIZE), author, PEER_ID_SIZE);
    dag_write_bytes(out, (struct slice){bytes, sizeof bytes});
}

enum alder_status seal_encode(struct buffer *out, const struct seal_draft *draft, const struct identity *publisher,
                              struct alder_error *err)
{
    TRY(check_counts(draft->after_count, draft->event_count, err));
    struct cid sorted[SEAL_AFTER_MAX];
    for (size_t i = 0; i < draft->after_count; i++)
        sorted[i] = draft->after[i];
    qsort(sorted, draft->after_count, sizeof sorted[0], compare_cids);

    SCOPED(buffer_free) struct buffer after = {0}, events = {0}, requests = {0}, deletes = {0}, carried = {0};
    SCOPED(buffer_free) struct buffer device = {0}, values = {0};
    signature_write_device(&device, publisher);
    if (!cid_is_none(&draft->carried))
        dag_write_link(&carried, &draft->carried);
    struct seal seal = {
        .topic = draft->topic,
        .descriptor = draft->descriptor,
        .publisher = publisher->id,
        .after = write_links(&after, sorted, draft->after_count),
        .events = write_links(&events, draft->events, draft->event_count),
        .clock = draft->clock,
        .ttl_ms = draft->ttl_ms,
    };
    struct seal_form form = {seal,
                             buffer_view(&device),
                             write_optional_list(&requests, draft->requests),
                             write_optional_list(&deletes, draft->deletes),
                             buffer_view(&carried),
                             draft->unlinked ? encoded_true : (struct slice){0},
                             write_optional_list(&values, draft->values)};
    SCOPED(buffer_free) struct buffer to_sign = {0};
    schema_write(&to_sign, &unsigned_schema, &form);
    if (after.failed || events.failed || requests.failed || deletes.failed || carried.failed || device.failed ||
        values.failed || to_sign.failed)
        return error_no_memory(err);
    enum alder_status status = check_fields(&seal, err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "seal");
    TRY(signature_make(form.seal.signature, SEAL_PREFIX, buffer_view(&to_sign), publisher, err));
    schema_write(out, &seal_schema, &form);
    return buffer_status(out, err);
}

/* Empty unless the value is an array. */
static struct dag_list list_of(struct slice value)
{
    struct dag_reader reader = dag_reader_of(value, NULL);
    size_t count = value.len > 0 ? dag_read_array(&reader) : 0;
    return (struct dag_list){count, reader.rest};
}

static struct dag_list read_requests(struct slice value, size_t event_count)
{
    struct dag_list list = list_of(value);
    struct dag_reader reader = dag_reader_of(list.items, NULL);
    for (size_t i = 0, least_index = 0; i < list.count; i++) {
        struct slice item = dag_read_bytes(&reader);
        if (item.len != REQUEST_BYTES || item.data[0] < least_index || item.data[0] >= event_count)
            return (struct dag_list){0};
        least_index = item.data[0] + 1U;
    }
    return list;
}

static struct dag_list read_values(struct slice value, size_t event_count)
{
    struct dag_list list = list_of(value);
    return value_entries_have_form(list, event_count) ? list : (struct dag_list){0};
}

static struct dag_list read_deletes(struct slice value, const struct cid *topic)
{
    struct dag_list list = list_of(value), rest = list;
    for (struct deletion deletion; rest.count > 0;)
        if (list.count > SEAL_DELETES_MAX || !deletion_next(&rest, &deletion) || !cid_equal(&deletion.topic, topic))
            return (struct dag_list){0};
    return list;
}

static struct cid read_carried(struct slice value)
{
    struct dag_reader reader = dag_reader_of(value, NULL);
    return value.len > 0 ? dag_read_link(&reader) : (struct cid){{0}};
}

enum alder_status seal_decode(struct seal *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > SEAL_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "seal: %zu bytes is over the limit of %d", encoded.len, SEAL_SIZE_MAX);
    struct seal_form form;
    enum alder_status status = schema_decode(&form, &seal_schema, encoded, err);
    if (status == ALDER_OK)
        status = check_fields(&form.seal, err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "seal");
    *out = form.seal;
    out->encoded = encoded;
    out->device = certificate_of_value(form.device).device;
    out->requests = read_requests(form.requests, out->events.count);
    out->values = read_values(form.values, out->events.count);
    out->deletes = read_deletes(form.deletes, &out->topic);
    out->carried = read_carried(form.carried);
    out->unlinked = slice_equal(form.unlinked, encoded_true);
    return ALDER_OK;
}

static int compare_with_request(const void *index, const void *item)
{
    return *(const uint8_t *)index - ((const uint8_t *)item)[REQUEST_HEAD_SIZE];
}

struct listed_event seal_listed_event(const struct seal *seal, size_t index)
{
    struct listed_event event = {.cid = dag_link_at(seal->events, index), .author = seal->publisher};
    const uint8_t *item = seal->requests.count == 0
                              ? NULL
                              : bsearch(&(uint8_t){(uint8_t)index}, seal->requests.items.data, seal->requests.count,
                                        REQUEST_HEAD_SIZE + REQUEST_BYTES, compare_with_request);
    if (item) {
        memcpy(&event.request, item + REQUEST_HEAD_SIZE + 1, CID_SIZE);
        memcpy(&event.author, item + REQUEST_HEAD_SIZE + 1 + CID_SIZE, PEER_ID_SIZE);
    }
    return event;
}

bool listed_event_is_covered(const struct listed_event *event, const struct deletion *deletion,
                             const struct peer_id *owner)
{
    return (cid_equal(&deletion->target, &event->cid) || cid_equal(&deletion->target, &event->request)) &&
           (peer_id_equal(&deletion->deleter, &event->author) ||
            (!peer_id_is_none(owner) && (peer_id_equal(&deletion->deleter, owner) || deletion_is_by_admin(deletion))));
}

void seal_add_check(struct signature_batch *batch, const struct seal *seal)
{
    signature_batch_add_object(batch, SEAL_PREFIX, seal->encoded, &seal->publisher, seal->signature);
}

uint64_t seal_next_clock(uint64_t after_clock, uint64_t wall_us)
{
    return max_u64(min_u64(wall_us, SEAL_CLOCK_WALL_MAX), after_clock + 1);
}

bool seal_clock_is_valid(uint64_t clock, uint64_t after_clock)
{
    return clock > after_clock && (clock <= SEAL_CLOCK_WALL_MAX || clock == after_clock + 1);
}
