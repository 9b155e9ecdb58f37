#include "topic/history/write/witnesses.h"

#include <stdlib.h>

#include "topic/history/graph/insert.h"
#include "topic/history/graph/versions.h"
#include "topic/rules/policy.h"

/* Past 2^52 each seal adds exactly one to the clock, and a witness's ancestors cannot be counted. So witnesses may
 * raise the clock only so fast, or one that is made up would use up what is left of it. */
enum { LEAP_BURST = 1 << 24, LEAP_PER_MS = 1 << 12 };

void witnesses_free(struct witnesses *witnesses)
{
    for (size_t i = 0; i < witnesses->list.count; i++)
        descriptor_release(witnesses->list.items[i].named);
    free(witnesses->list.items);
    *witnesses = (struct witnesses){0};
}

struct witness *witnesses_find(const struct witnesses *witnesses, const struct cid *seal)
{
    for (size_t i = 0; i < witnesses->list.count; i++)
        if (cid_equal(&witnesses->list.items[i].record.key.cid, seal))
            return &witnesses->list.items[i];
    return NULL;
}

struct descriptor *witnesses_descriptor(const struct witnesses *witnesses, const struct cid *descriptor)
{
    for (size_t i = 0; i < witnesses->list.count; i++) {
        struct descriptor *named = witnesses->list.items[i].named;
        if (named && cid_equal(&named->cid, descriptor))
            return named;
    }
    return NULL;
}

/* The caller releases *out. */
static enum alder_status find_named(struct history *h, const struct witnesses *earlier, const struct bundle *bundle,
                                    struct descriptor **out, struct alder_error *err)
{
    struct descriptor *known = witnesses_descriptor(earlier, &bundle->seal.descriptor);
    if (!known && bundle->descriptor.len > 0)
        return descriptor_decode_verified(out, bundle->descriptor, h->node->verifier, err);
    if (!known) {
        enum alder_status status = writer_descriptor(h, &bundle->seal.descriptor, &known, err);
        if (status == ALDER_CORRUPT)
            return error_set(err, ALDER_MALFORMED, "its descriptor is absent");
        TRY(status);
    }
    *out = descriptor_hold(known);
    return ALDER_OK;
}

enum alder_status witnesses_add(struct history *h, struct slice packed, struct witnesses *witnesses,
                                struct alder_error *err)
{
    struct bundle bundle;
    TRY(bundle_decode(&bundle, packed, err));
    TRY(bundle_check_hashes(&bundle, err));
    if (!cid_equal(&bundle.seal.topic, &h->view.state.id))
        return error_set(err, ALDER_REJECTED, "it is of another topic");
    struct witness *witness = ARRAY_PUSH(&witnesses->list);
    if (!witness)
        return error_no_memory(err);
    witness->seal = bundle.seal;
    TRY(find_named(h, witnesses, &bundle, &witness->named, err));
    TRY(policy_check_seal(witness->named, &bundle.seal, err));
    struct seal_key key = {bundle.seal.clock, cid_of(bundle.seal.encoded)};
    witness->record = witness_record(&bundle.seal, &key, witness->named);
    return ALDER_OK;
}

static bool is_retained(const struct history *h, const struct witnesses *witnesses)
{
    const struct topic_state *state = &h->view.state;
    bool retained = retention_is_set(history_retention(state, h->current)) || !seal_key_is_zero(&state->floor) ||
                    (h->current && retention_is_set(h->current->retain));
    for (size_t i = 0; i < witnesses->list.count; i++)
        retained |= retention_is_set(witnesses->list.items[i].named->retain);
    return retained;
}

/* ALDER_END if all that it builds on is here. */
static enum alder_status find_absent_parent(struct history *h, const struct seal *seal, struct alder_error *err)
{
    for (size_t i = 0; i < seal->after.count; i++) {
        struct cid cid = dag_link_at(seal->after, i);
        struct seal_record parent;
        enum alder_status status = writer_find_seal(h, &cid, &parent, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
    }
    return ALDER_END;
}

/* ALDER_END if they do not count. The ancestors of a pushed seal may be on their way. In an archive, a seal that lacks
 * nothing but its events has lost them there. */
static enum alder_status check_way(struct history *h, const struct witnesses *witnesses, enum parcel_way way,
                                   struct alder_error *err)
{
    if (way == PARCEL_FETCHED || is_retained(h, witnesses))
        return ALDER_OK;
    enum alder_status status = ALDER_END;
    for (size_t i = 0; way == PARCEL_IMPORTED && status == ALDER_END && i < witnesses->list.count; i++)
        status = find_absent_parent(h, &witnesses->list.items[i].seal, err);
    return status;
}

/* A leap that is refused is allowed later, so that nodes which took it in smaller steps do not stay apart for good. */
static bool allows_leap(struct history *h, const struct witnesses *witnesses, uint64_t now_ms)
{
    uint64_t reached = max_u64(SEAL_CLOCK_WALL_MAX, h->view.state.highest.clock), leap = 0;
    for (size_t i = 0; i < witnesses->list.count; i++)
        leap = max_u64(leap, max_u64(witnesses->list.items[i].seal.clock, reached) - reached);
    if (leap == 0)
        return true;
    if (h->leaps.since_ms == 0)
        h->leaps.since_ms = now_ms + 1;
    if (h->leaps.taken + leap > LEAP_BURST + (now_ms + 1 - h->leaps.since_ms) * LEAP_PER_MS)
        return false;
    h->leaps.taken += leap;
    return true;
}

enum alder_status witnesses_check(struct history *h, struct dag_list packed, enum parcel_way way, uint64_t now_ms,
                                  struct witnesses *out, struct alder_error *err)
{
    if (packed.count > WITNESSES_MAX)
        return error_set(err, ALDER_MALFORMED, "it has %zu witnesses, and the limit is %d", packed.count,
                         WITNESSES_MAX);
    struct dag_reader reader = dag_reader_of(packed.items, err);
    for (size_t i = 0; i < packed.count; i++) {
        struct slice bundle = dag_skip(&reader);
        enum alder_status status = reader.status == ALDER_OK ? witnesses_add(h, bundle, out, err) : reader.status;
        if (status != ALDER_OK)
            return error_wrap(err, status, "witness %zu", i + 1);
    }
    struct signature_batch signatures = {0};
    for (size_t i = 0; i < out->list.count; i++)
        seal_add_check(&signatures, &out->list.items[i].seal);
    TRY(signature_batch_require(&signatures, h->node->verifier, err));
    enum alder_status counts = check_way(h, out, way, err);
    if (counts != ALDER_OK || !allows_leap(h, out, now_ms))
        witnesses_free(out);
    return end_is_ok(counts);
}

enum alder_status witnesses_insert(struct history *h, struct witnesses *witnesses, struct alder_error *err)
{
    for (size_t i = 0; i < witnesses->list.count; i++) {
        struct witness *witness = &witnesses->list.items[i];
        if (!witness->used)
            continue;
        TRY(versions_add(h, witness->named, err));
        TRY(insert_witness(h, &witness->record, &witness->seal, err));
    }
    return ALDER_OK;
}
