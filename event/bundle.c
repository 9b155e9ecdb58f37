#include "event/bundle.h"

enum { BUNDLE_PARTS = 3 };

void bundle_write(struct buffer *out, struct slice seal, struct slice descriptor, struct dag_list bodies)
{
    dag_write_array(out, BUNDLE_PARTS);
    dag_write_bytes(out, seal);
    dag_write_bytes(out, descriptor);
    dag_write_list(out, bodies);
}

static bool is_at_tombstone(const struct dag_reader *reader)
{
    enum { MAJOR_SHIFT = 5, MAJOR_MAP = 5 };
    return reader->rest.len > 0 && reader->rest.data[0] >> MAJOR_SHIFT == MAJOR_MAP;
}

/* The bodies come last, so they are all that is left. Returns the size of the events. */
static size_t read_bodies(struct dag_reader *reader, struct bundle *out)
{
    out->bodies.count = dag_read_array(reader);
    out->bodies.items = reader->rest;
    out->tombstones = 0;
    size_t size = 0;
    for (size_t i = 0; i < out->bodies.count && reader->status == ALDER_OK; i++) {
        if (!is_at_tombstone(reader)) {
            size += dag_read_bytes(reader).len;
            continue;
        }
        out->tombstones++;
        if (deletion_decode(&(struct deletion){0}, dag_skip(reader), NULL) != ALDER_OK)
            dag_fail(reader, "body %zu is neither an event nor a deletion", i + 1);
    }
    return size;
}

enum alder_status bundle_decode(struct bundle *out, struct slice encoded, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(encoded, err);
    size_t parts = dag_read_array(&reader);
    if (parts != BUNDLE_PARTS)
        dag_fail(&reader, "it has %zu parts, expected %d", parts, BUNDLE_PARTS);
    struct slice seal = dag_read_bytes(&reader);
    out->descriptor = dag_read_bytes(&reader);
    size_t size = read_bodies(&reader, out);
    if (dag_finish(&reader) != ALDER_OK)
        return error_wrap(err, reader.status, "bundle");
    TRY(seal_decode(&out->seal, seal, err));

    size_t count = out->bodies.count, size_max = count == 1 ? EVENT_SIZE_MAX : SEAL_BODIES_SIZE_MAX;
    if (count != 0 && count != out->seal.events.count)
        return error_set(err, ALDER_MALFORMED, "bundle: it has %zu events, but its seal lists %zu", count,
                         out->seal.events.count);
    if (size > size_max)
        return error_set(err, ALDER_LIMIT, "bundle: %zu bytes of events is over the limit of %zu", size, size_max);
    if (out->descriptor.len > DESCRIPTOR_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "bundle: a descriptor of %zu bytes is over the limit of %d",
                         out->descriptor.len, DESCRIPTOR_SIZE_MAX);
    return ALDER_OK;
}

static enum alder_status wrong_hash(const char *what, struct cid named, struct alder_error *err)
{
    return error_set(err, ALDER_MALFORMED, "%s %s does not hash to its CID", what, cid_format(&named).text);
}

enum alder_status bundle_check_hashes(const struct bundle *bundle, struct alder_error *err)
{
    if (bundle->descriptor.len > 0 && !cid_names(bundle->seal.descriptor, bundle->descriptor))
        return wrong_hash("descriptor", bundle->seal.descriptor, err);
    struct dag_list rest = bundle->bodies;
    struct slice body, tombstone;
    for (size_t i = 0; bundle_next_entry(&rest, &body, &tombstone); i++) {
        struct cid named = dag_link_at(bundle->seal.events, i);
        if (tombstone.len == 0 && !cid_names(named, body))
            return wrong_hash("event", named, err);
    }
    return ALDER_OK;
}

enum alder_status tombstone_add_checks(struct signature_batch *signatures, struct slice tombstone,
                                       const struct seal *seal, size_t index, const struct peer_id *owner,
                                       struct alder_error *err)
{
    struct deletion deletion;
    struct listed_event event = seal_listed_event(seal, index);
    TRY(deletion_decode(&deletion, tombstone, err));
    if (!cid_equal(&deletion.topic, &seal->topic) ||
        !listed_event_is_covered(&event, &deletion, owner ? owner : &deletion.deleter))
        return error_set(err, ALDER_MALFORMED,
                         "event %s is absent, and neither its author, the owner nor an admin deleted it",
                         cid_format(&event.cid).text);
    deletion_add_check(signatures, &deletion);
    if (owner)
        deletion_add_appointment_check(signatures, &deletion, owner);
    return ALDER_OK;
}

enum alder_status bundle_check_tombstones(const struct bundle *bundle, const struct peer_id *owner,
                                          const struct verifier *verifier, struct alder_error *err)
{
    if (bundle->tombstones == 0)
        return ALDER_OK;
    SCOPED(signature_batch_free) struct signature_batch signatures = {0};
    struct dag_list rest = bundle->bodies;
    struct slice body, tombstone;
    for (size_t i = 0; bundle_next_entry(&rest, &body, &tombstone); i++) {
        if (tombstone.len == 0)
            continue;
        TRY(tombstone_add_checks(&signatures, tombstone, &bundle->seal, i, owner, err));
    }
    enum alder_status status = signature_batch_require(&signatures, verifier, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "the deletion of an event that is absent");
}

bool bundle_bodies_are_sound(const struct bundle *bundle)
{
    struct bundle bodies_alone = *bundle;
    bodies_alone.descriptor = (struct slice){0};
    return bundle_check_hashes(&bodies_alone, NULL) == ALDER_OK &&
           bundle_check_tombstones(bundle, NULL, NULL, NULL) != ALDER_MALFORMED;
}

bool bundle_next_entry(struct dag_list *rest, struct slice *body, struct slice *tombstone)
{
    if (rest->count == 0)
        return false;
    struct dag_reader reader = dag_reader_of(rest->items, NULL);
    *body = *tombstone = (struct slice){0};
    if (is_at_tombstone(&reader))
        *tombstone = dag_skip(&reader);
    else
        *body = dag_read_bytes(&reader);
    *rest = (struct dag_list){rest->count - 1, reader.rest};
    return reader.status == ALDER_OK;
}

bool bundle_next_body(struct dag_list *rest, struct slice *body)
{
    return bundle_next_entry(rest, body, &(struct slice){0});
}
