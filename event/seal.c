#include "event/seal.h"

#include <stdlib.h>

#include "event/schema.h"

#define SEAL_PREFIX "alder/seal/1"

static const struct schema_field seal_fields[] = {
    FIELD_OPTIONAL(struct seal, ttl_ms, "ttl", FIELD_UINT),   FIELD(struct seal, after, "after", FIELD_LINKS),
    FIELD(struct seal, clock, "clock", FIELD_UINT),           FIELD(struct seal, topic, "topic", FIELD_LINK),
    FIELD(struct seal, events, "events", FIELD_LINKS),        FIELD(struct seal, publisher, "publisher", FIELD_FIXED),
    FIELD(struct seal, descriptor, "descriptor", FIELD_LINK), FIELD(struct seal, signature, "signature", FIELD_FIXED),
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

enum alder_status seal_encode(struct buffer *out, const struct seal_draft *draft, const struct identity *publisher,
                              struct alder_error *err)
{
    TRY(check_counts(draft->after_count, draft->event_count, err));
    struct cid sorted[SEAL_AFTER_MAX];
    for (size_t i = 0; i < draft->after_count; i++)
        sorted[i] = draft->after[i];
    qsort(sorted, draft->after_count, sizeof sorted[0], compare_cids);

    SCOPED(buffer_free) struct buffer after = {0}, events = {0}, to_sign = {0};
    struct seal seal = {
        .topic = draft->topic,
        .descriptor = draft->descriptor,
        .publisher = publisher->id,
        .after = write_links(&after, sorted, draft->after_count),
        .events = write_links(&events, draft->events, draft->event_count),
        .clock = draft->clock,
        .ttl_ms = draft->ttl_ms,
    };
    schema_write(&to_sign, &unsigned_schema, &seal);
    if (after.failed || events.failed || to_sign.failed)
        return error_no_memory(err);
    enum alder_status status = check_fields(&seal, err);
    if (status != ALDER_OK)
        return error_wrap(err, status, "seal");
    TRY(signature_make(seal.signature, SEAL_PREFIX, buffer_view(&to_sign), publisher, err));
    schema_write(out, &seal_schema, &seal);
    return buffer_status(out, err);
}

enum alder_status seal_decode(struct seal *out, struct slice encoded, struct alder_error *err)
{
    if (encoded.len > SEAL_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "seal: %zu bytes is over the limit of %d", encoded.len, SEAL_SIZE_MAX);
    out->encoded = encoded;
    enum alder_status status = schema_decode(out, &seal_schema, encoded, err);
    if (status == ALDER_OK)
        status = check_fields(out, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "seal");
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
