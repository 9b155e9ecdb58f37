#include "event/bundle.h"

enum { BUNDLE_PARTS = 3 };

void bundle_write(struct buffer *out, struct slice seal, struct slice descriptor, struct dag_list bodies)
{
    dag_write_array(out, BUNDLE_PARTS);
    dag_write_bytes(out, seal);
    dag_write_bytes(out, descriptor);
    dag_write_list(out, bodies);
}

/* The bodies come last, so they are all that is left. Returns their size. */
static size_t read_bodies(struct dag_reader *reader, struct dag_list *out)
{
    out->count = dag_read_array(reader);
    out->items = reader->rest;
    size_t size = 0;
    for (size_t i = 0; i < out->count && reader->status == ALDER_OK; i++)
        size += dag_read_bytes(reader).len;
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
    size_t size = read_bodies(&reader, &out->bodies);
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
    struct slice body;
    for (size_t i = 0; bundle_next_body(&rest, &body); i++) {
        struct cid named = dag_link_at(bundle->seal.events, i);
        if (!cid_names(named, body))
            return wrong_hash("event", named, err);
    }
    return ALDER_OK;
}

bool bundle_bodies_are_sound(const struct bundle *bundle)
{
    struct bundle bodies_alone = *bundle;
    bodies_alone.descriptor = (struct slice){0};
    return bundle_check_hashes(&bodies_alone, NULL) == ALDER_OK;
}

bool bundle_next_body(struct dag_list *rest, struct slice *body)
{
    if (rest->count == 0)
        return false;
    struct dag_reader reader = dag_reader_of(rest->items, NULL);
    *body = dag_read_bytes(&reader);
    *rest = (struct dag_list){rest->count - 1, reader.rest};
    return reader.status == ALDER_OK;
}
