#include "event/bundle.h"

enum {
    BUNDLE_PARTS = 3,
    SHARED_BYTES_MIN = 32 << 10, /* Less is hashed before another thread has woken. */
};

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

static bool hashes_to(struct slice bytes, struct cid named)
{
    struct cid actual = cid_of(bytes);
    return cid_equal(&actual, &named);
}

static enum alder_status wrong_hash(const char *what, struct cid named, struct alder_error *err)
{
    return error_set(err, ALDER_MALFORMED, "%s %s does not hash to its CID", what, cid_format(&named).text);
}

struct body_checks {
    struct dag_list cids;
    struct slice bodies[SEAL_EVENTS_MAX];
    bool holds[SEAL_EVENTS_MAX];
};

static void check_body(void *argument, size_t index)
{
    struct body_checks *checks = argument;
    checks->holds[index] = hashes_to(checks->bodies[index], dag_link_at(checks->cids, index));
}

enum alder_status bundle_check_hashes(const struct bundle *bundle, const struct verifier *verifier,
                                      struct alder_error *err)
{
    if (bundle->descriptor.len > 0 && !hashes_to(bundle->descriptor, bundle->seal.descriptor))
        return wrong_hash("descriptor", bundle->seal.descriptor, err);
    struct body_checks checks;
    checks.cids = bundle->seal.events;
    size_t count = 0;
    for (struct dag_list rest = bundle->bodies; bundle_next_body(&rest, &checks.bodies[count]);)
        count++;
    if (verifier != NULL && verifier->share != NULL && bundle->bodies.items.len >= SHARED_BYTES_MIN)
        verifier->share(verifier->context, check_body, &checks, count);
    else
        for (size_t i = 0; i < count; i++)
            check_body(&checks, i);
    for (size_t i = 0; i < count; i++)
        if (!checks.holds[i])
            return wrong_hash("event", dag_link_at(checks.cids, i), err);
    return ALDER_OK;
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
