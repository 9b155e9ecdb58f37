#include "topic/history/graph/insert.h"

#include "topic/history/graph/erasure.h"
#include "topic/history/graph/file_books.h"
#include "topic/history/graph/filing.h"
#include "topic/history/graph/lead.h"
#include "topic/history/graph/locks.h"
#include "topic/history/graph/notes.h"
#include "topic/history/graph/origins.h"
#include "topic/history/graph/standing.h"
#include "topic/history/graph/stranding.h"
#include "topic/history/graph/verdicts.h"
#include "topic/history/graph/versions.h"
#include "topic/history/tables/index.h"
#include "topic/rules/descriptor_keys.h"

enum alder_status insert_index(struct overlay *overlay, const struct cid *seal, struct dag_list events,
                               uint64_t arrival, bool add, struct alder_error *err)
{
    struct cid cids[1 + SEAL_EVENTS_MAX];
    struct index_hashes hashes = {cids[0].bytes, sizeof cids[0], 0};
    if (seal)
        cids[hashes.count++] = *seal;
    for (size_t i = 0; i < events.count; i++)
        cids[hashes.count++] = dag_link_at(events, i);
    if (hashes.count == 0)
        return ALDER_OK;
    return add ? index_add(overlay, hashes, arrival, err) : index_remove(overlay, hashes, arrival, err);
}

static void describe_seal(struct seal_record *record, const struct seal *seal, const struct seal_key *key,
                          const struct descriptor *named)
{
    record->key = *key;
    record->descriptor = (struct descriptor_ref){named->rank, named->cid};
    record->publisher = seal->publisher;
    record->device = seal->device;
    record->flags |= peer_id_is_none(&seal->device) ? 0 : SEAL_BY_DEVICE;
    record->event_count = seal->events.count;
}

struct seal_record witness_record(const struct seal *seal, const struct seal_key *key, const struct descriptor *named)
{
    struct seal_record record = {.kind = SEAL_WITNESS};
    struct lineage unseen = {0};
    if (seal->after.count > 0)
        unseen.last_seen = (struct last_seen){.source = *key, .unknown = true};
    describe_seal(&record, seal, key, named);
    record.last_seen = lineage_last_seen(&unseen, key, seal);
    return record;
}

enum alder_status insert_witness(struct history *h, struct seal_record *record, const struct seal *seal,
                                 struct alder_error *err)
{
    writer_append(h, record);
    writer_put_bundle(h, record, seal->encoded, (struct slice){0}, (struct dag_list){0});
    if (seal_key_compare(&record->key, &h->view.state.gap) > 0)
        h->view.state.gap = record->key;
    TRY(insert_index(h->node->overlay, &record->key.cid, (struct dag_list){0}, record->arrival, true, err));
    return filing_change(h, NULL, record, err);
}

static void fill_record(struct seal_record *record, const struct insertion *in, uint64_t now_ms)
{
    const struct seal *seal = in->seal;
    describe_seal(record, seal, &in->key, in->named);
    record->flags &= ~(uint64_t)(SEAL_DAMAGED | SEAL_TRIMMED | SEAL_STUB | SEAL_REBUILT | SEAL_STRANDED);
    record->flags |= (in->own ? SEAL_OWN : 0) | (seal->after.count == 0 ? SEAL_ROOT : 0);
    if ((seal->ttl_ms == 0 || in->ttl_left_ms > 0) && in->bodies.count < seal->events.count)
        record->flags |= SEAL_TRIMMED;
    record->born_ms = now_ms + SEAL_AGE_MAX_MS - min_u64(in->age_ms, SEAL_AGE_MAX_MS);
    record->expires_ms = seal->ttl_ms ? now_ms + min_u64(in->ttl_left_ms, seal->ttl_ms) : 0;
    record->invalid_count = in->marks.invalid_count;
    record->invalid = in->marks.invalid;
    record_take_tombstones(record, in->bodies);
    record->last_seen = lineage_last_seen(in->lineage, &in->key, seal);
    record->parent_count = in->lineage->count;
    memcpy(record->parents, in->lineage->arrivals, in->lineage->count * sizeof record->parents[0]);
}

/* Finishes mending a damaged seal. It never left the graph, so only its filing changes, and cursors that were let past
 * it are given its events now. */
static enum alder_status restore_damaged(struct history *h, const struct seal_record *before,
                                         struct seal_record *record, struct alder_error *err)
{
    if (record->kind == SEAL_STANDING && record_has(record, SEAL_PASSED))
        standing_announce(h, record);
    uint64_t events = h->view.state.events;
    TRY(filing_change(h, before, record, err));
    if (record_has(before, SEAL_REBUILT))
        h->view.state.events = events;
    return ALDER_OK;
}

/* A deletion must find a request that its seal lists, also where the event is absent or invalid. */
static enum alder_status note_claims(const struct insertion *in, const struct seal_record *record,
                                     struct alder_error *err)
{
    for (size_t i = 0; i < in->bodies.count && in->seal->requests.count > 0; i++) {
        struct cid id = seal_listed_event(in->seal, i).request;
        if (!cid_is_none(&id) && (event_set_has(&in->marks.invalid, i) || event_set_has(&record->erased, i)))
            TRY(ARRAY_APPEND(in->notes, ((struct note){SECTION_CLAIMS, i, .id = id}), err));
    }
    return ALDER_OK;
}

/* A seal whose events have expired on the way counts as one whose events expired here. Or its requests would wait on in
 * the pools, words and all, to be sealed again. */
static enum alder_status note_expired_requests(const struct insertion *in, struct alder_error *err)
{
    if (in->seal->ttl_ms == 0 || in->bodies.count > 0 || in->seal->requests.count == 0)
        return ALDER_OK;
    for (size_t i = 0; i < in->seal->events.count; i++) {
        struct cid id = seal_listed_event(in->seal, i).request;
        if (!cid_is_none(&id))
            TRY(ARRAY_APPEND(in->notes, ((struct note){SECTION_COPIES, i, .id = id}), err));
    }
    return ALDER_OK;
}

enum alder_status insert_notes(struct history *h, const struct insertion *in, struct seal_record *record,
                               struct alder_error *err)
{
    TRY(lead_note(h, in->marks.latest, record->key.clock, err));
    record->flags |= in->seal->deletes.count > 0 ? SEAL_DELETES : 0;
    record->flags |= in->seal->values.count > 0 && descriptor_takes_values(in->named) ? SEAL_VALUES : 0;
    TRY(file_books_add_names(h, record, in->bodies, &in->marks.files, in->own && cid_is_none(&in->seal->carried), err));
    if (record_has(record, SEAL_NOTES)) /* A damaged seal keeps the notes that it had. */
        return ALDER_OK;
    TRY(note_claims(in, record, err));
    TRY(note_expired_requests(in, err));
    TRY(notes_add_deletions(in->notes, in->seal, in->named, h->node->verifier, err));
    if (in->seal->ttl_ms != 0)
        TRY(twins_note(in->notes, h, in->named, in->bodies, &in->marks.invalid, err));
    return notes_write(h, record, in->notes, in->seal->events, err);
}

static enum alder_status place_seal(struct history *h, const struct insertion *in, uint64_t now_ms,
                                    struct seal_record *record, struct alder_error *err)
{
    struct seal_record before;
    if (in->replaces) {
        TRY(record_require(h->view.store, in->replaces, &before, err));
        *record = before;
    } else {
        *record = (struct seal_record){0};
        h->view.state.own_events += in->own ? own_seal_weight(in->seal->events.count, in->seal->deletes.count > 0) : 0;
        writer_append(h, record);
    }
    fill_record(record, in, now_ms);
    TRY(origins_file(h, in->seal, record, err));
    bool has_expired = record->expires_ms != 0 && record->expires_ms <= now_ms;

    bool brings_version = !cid_equal(&in->named->cid, &in->lineage->descriptor.cid);
    writer_put_bundle(h, record, in->seal->encoded, brings_version ? in->named->encoded : (struct slice){0},
                      has_expired ? (struct dag_list){0} : in->bodies);
    if (brings_version)
        TRY(versions_add(h, in->named, err));
    TRY(insert_notes(h, in, record, err));
    struct bundle bundle = {*in->seal, brings_version ? in->named->encoded : (struct slice){0}, .bodies = in->bodies};
    TRY(verdicts_enter(h, record, &bundle, in->replaces != 0, err));
    const struct cid *cid = in->replaces ? NULL : &record->key.cid;
    TRY(insert_index(h->node->overlay, cid, in->seal->events, record->arrival, true, err));
    if (in->replaces && before.kind != SEAL_WITNESS)
        return restore_damaged(h, &before, record, err);

    TRY(versions_inherit(h, record, brings_version ? in->named : NULL, err));
    h->node->recent[record->key.cid.bytes[0]] = record->arrival;
    if (!in->replaces)
        return standing_enter(h, NULL, record, !in->lineage->any_withdrawn, err);
    record->live_at = 0;
    TRY(standing_enter(h, &before, record, !in->lineage->any_withdrawn, err));
    return record_has(&before, SEAL_STRANDED) ? stranding_lift(h, record->arrival, err) : ALDER_OK;
}

static enum alder_status lock_unreadable(struct history *h, const struct insertion *in, struct seal_record *record,
                                         struct alder_error *err)
{
    bool changed = false;
    if (descriptor_has_keys(in->named) && !cid_equal(&in->named->cid, &in->lineage->descriptor.cid))
        locks_try_all_again(h);
    if (!descriptor_is_private(in->named) || in->bodies.count == 0 || (in->own && in->seal->requests.count == 0))
        return ALDER_OK;
    TRY(writer_read_record(h, record->arrival, record, err));
    TRY(locks_note(h, record, in->bodies, NULL, &changed, err));
    if (changed)
        writer_save_record(h, record);
    return ALDER_OK;
}

enum alder_status insert_seal(struct history *h, const struct insertion *in, uint64_t now_ms,
                              struct seal_record *record, struct alder_error *err)
{
    while (locks_are_due(h)) /* Or its events would overtake earlier ones whose key has just come. */
        TRY(locks_open(h, err));
    TRY(place_seal(h, in, now_ms, record, err));
    TRY(lock_unreadable(h, in, record, err));
    if (!h->has_deletions || in->bodies.count == 0)
        return ALDER_OK;
    TRY(writer_read_record(h, record->arrival, record, err));
    return erasure_enter(h, record, err);
}
