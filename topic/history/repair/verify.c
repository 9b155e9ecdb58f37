#include "topic/history/repair/verify.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "topic/history/graph/validity.h"
#include "topic/history/repair/audit_values.h"
#include "topic/history/tables/index.h"

enum { STEP_SEALS = 256, STEP_BYTES = 8 << 20, RECENT_EVENTS = 4096 };

struct step {
    const struct history_view *view;
    struct verify_run *run;
    uint64_t bytes;
    struct buffer storage;
    struct descriptor *named;
    struct descriptor *inherited;
    struct seal_record previous; /* Usually the next seal's parent. */
    /* The signatures of seals that passed all else, checked together at the end. */
    struct signature_batch signatures;
    struct seal_key signed_seals[STEP_SEALS];
    /* Events seen lately, by two bytes of their CID: most CUSTOM parents are found here, without the index. */
    struct cid recent[RECENT_EVENTS];
};

static void report(struct verify_run *run, const struct seal_key *seal, enum finding_kind kind, const char *cause)
{
    char finding[ALDER_ERROR_SIZE + 80];
    snprintf(finding, sizeof finding, "seal %s: %s", cid_format(&seal->cid).text, cause);
    run->counts.faults += kind != FINDING_REMARK;
    run->is_out_of_order |= kind == FINDING_BOOKKEEPING;
    run->report(run->context, kind, seal, strstr(cause, cid_format(&seal->cid).text) ? cause : finding);
}

/* Keeps *slot if it is that descriptor already. */
static enum alder_status load_descriptor(const struct step *step, const struct descriptor_ref *ref,
                                         struct descriptor **slot, struct alder_error *err)
{
    if (*slot && cid_equal(&(*slot)->cid, &ref->cid))
        return ALDER_OK;
    descriptor_release(*slot);
    TRY(history_load_descriptor(slot, step->view->store, ref, err));
    enum alder_status status = *slot ? descriptor_verify(slot, step->run->verifier, err) : ALDER_OK;
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "its descriptor");
}

/* ALDER_END if a parent cannot be relied on: retention has deleted it, or damage has taken it. */
static enum alder_status gather_parents(const struct step *step, const struct seal_record *record,
                                        const struct seal *seal, struct lineage *lineage, struct alder_error *err)
{
    if (record->parent_count < seal->after.count)
        return ALDER_END;
    if (record->parent_count > seal->after.count)
        return error_set(err, ALDER_CORRUPT, "its record names other ancestors than it does");
    lineage_start(lineage, &step->view->state);
    for (size_t i = 0; i < record->parent_count; i++) {
        struct seal_record parent = step->previous;
        if (record->parents[i] != parent.arrival)
            TRY(damage_is_end(record_read(step->view->store, record->parents[i], &parent, err)));
        if (record_has(&parent, SEAL_DAMAGED))
            return ALDER_END;
        if (dag_links_find(seal->after, &parent.key.cid) == seal->after.count)
            return error_set(err, ALDER_CORRUPT, "its record names other ancestors than it does");
        lineage_add(lineage, &parent);
    }
    return ALDER_OK;
}

static struct cid *recent_slot(struct step *step, const struct cid *event)
{
    return &step->recent[bytes_get_uint(event->bytes, 2) % RECENT_EVENTS];
}

static enum alder_status find_dangling(struct step *step, const struct seal_record *record, const struct bundle *bundle,
                                       struct alder_error *err)
{
    struct dag_list rest = bundle->bodies;
    struct slice body;
    for (size_t i = 0; bundle_next_body(&rest, &body); i++) {
        struct event event;
        struct cid cid = dag_link_at(bundle->seal.events, i);
        if (!record_event_is_valid(record, i) || event_decode(&event, body, NULL) != ALDER_OK)
            continue;
        bool held = cid_is_none(&event.parent) || cid_equal(recent_slot(step, &event.parent), &event.parent);
        if (!held)
            TRY(end_is_ok(damage_is_end(records_hold_event(step->view, &event.parent, &held, err))));
        *recent_slot(step, &cid) = cid;
        if (held)
            continue;
        char cause[200];
        snprintf(cause, sizeof cause, "event %s has the parent %s, which this node does not hold",
                 cid_format(&cid).text, cid_format(&event.parent).text);
        step->run->counts.dangling_parents++;
        report(step->run, &record->key, FINDING_REMARK, cause);
    }
    return ALDER_OK;
}

static enum alder_status check_rules(struct step *step, const struct seal_record *record, const struct bundle *bundle,
                                     struct alder_error *err)
{
    struct lineage lineage;
    enum alder_status status = gather_parents(step, record, &bundle->seal, &lineage, err);
    TRY(end_is_ok(status));
    if (status == ALDER_END) {
        lineage.last_seen = (struct last_seen){.unknown = true};
    } else {
        TRY(load_descriptor(step, &lineage.descriptor, &step->inherited, err));
        TRY(validity_check_seal(&bundle->seal, &lineage, step->named, step->inherited, err));
    }
    struct last_seen passed_on = lineage_last_seen(&lineage, &record->key, &bundle->seal);
    if (record_has(record, SEAL_ROOT) != (bundle->seal.after.count == 0) ||
        (record->event_count > 0 && !cid_equal(&record->last_seen.event, &passed_on.event)))
        return error_set(err, ALDER_CORRUPT, "its record is wrong about its place");
    if (bundle_lacks_bodies(bundle)) {
        if (bundle->seal.ttl_ms == 0 && !record_has(record, SEAL_TRIMMED))
            return error_set(err, ALDER_CORRUPT, "its events are missing");
        return ALDER_OK;
    }
    struct event_marks marks;
    TRY(validity_mark_events(bundle, step->named, &lineage.last_seen, step->run->verifier, NULL, &marks, NULL, err));
    /* If the last seen event is unknown now, trust the record on the first event: it may have been known then. */
    if (lineage.last_seen.unknown && !record_event_is_valid(record, 0))
        validity_mark_invalid(&marks, 0);
    if (memcmp(&marks.invalid, &record->invalid, sizeof marks.invalid) != 0)
        return error_set(err, ALDER_CORRUPT, "its record is wrong about which of its events are valid");
    step->run->counts.events += record_count_readable(record);
    step->run->counts.invalid_events += record->invalid_count;
    if (step->named->linking == LINKING_CUSTOM && record->kind == SEAL_STANDING)
        return find_dangling(step, record, bundle, err);
    return ALDER_OK;
}

static enum alder_status report_loss(struct step *step, const struct seal_record *record, struct alder_error *err)
{
    uint64_t lost;
    if (record->kind != SEAL_STANDING && !record_has(record, SEAL_STRANDED))
        return ALDER_OK;
    TRY(record_count_lost(step->view->store, record, &lost, err));
    step->run->counts.seals_lost++;
    step->run->counts.events_lost += lost;
    char cause[200];
    snprintf(cause, sizeof cause, "it is damaged, and no member has sent it again: %" PRIu64 " event%s lost%s", lost,
             lost == 1 ? " is" : "s are",
             record_has(record, SEAL_STRANDED) ? ", and what was sealed with it or on it stays on this node alone"
                                               : "");
    report(step->run, &record->key, FINDING_REMARK, cause);
    return ALDER_OK;
}

/* The index must lead from the seal's CID to its record, and in a thorough check from each event's too. */
static enum alder_status check_index(struct step *step, const struct seal_record *record, const struct seal *seal,
                                     struct alder_error *err)
{
    size_t events = step->run->depth == VERIFY_EVERYTHING && record->kind != SEAL_WITNESS ? seal->events.count : 0;
    for (size_t i = 0; i <= events; i++) {
        struct cid cid = i == 0 ? record->key.cid : dag_link_at(seal->events, i - 1);
        uint64_t arrival = 0;
        TRY(end_is_ok(index_find(step->view->store, cid.bytes, record->arrival, &arrival, err)));
        if (arrival != record->arrival)
            return error_set(err, ALDER_CORRUPT, "the index of CIDs has lost it");
    }
    return ALDER_OK;
}

/* Sets *kind to what a failure would be. */
static enum alder_status check_seal(struct step *step, const struct held_seal *held, enum finding_kind *kind,
                                    struct alder_error *err)
{
    struct seal_record record;
    struct bundle bundle;
    *kind = FINDING_BOOKKEEPING;
    TRY(record_read_shelved(step->view, held, &record, err));
    TRY(audit_seal(&step->run->audit, step->view, &record, err));
    if (step->run->depth != VERIFY_HASHES)
        TRY(audit_values_of_seal(step->view, &record, err));
    if (record_has(&record, SEAL_DAMAGED))
        return report_loss(step, &record, err);
    step->bytes += record.bytes;
    enum alder_status status = record_copy_bundle(step->view->store, &record, &step->storage, &bundle, err);
    if (status == ALDER_OK)
        status = bundle_check_tombstones(&bundle, &step->view->state.owner, step->run->verifier, err);
    if ((status == ALDER_CORRUPT || status == ALDER_MALFORMED) &&
        record_find_bundle_damage(step->view->store, &record, NULL) == ALDER_OK)
        *kind = FINDING_BUNDLE;
    TRY(status);
    TRY(load_descriptor(step, &record.descriptor, &step->named, err));
    if (step->named->rank != record.descriptor.rank)
        return error_set(err, ALDER_CORRUPT, "its record is wrong about its descriptor");
    if (record.kind != SEAL_WITNESS || record_has(&record, SEAL_STRANDED)) {
        TRY(check_rules(step, &record, &bundle, err));
        step->run->counts.seals++;
    }
    TRY(check_index(step, &record, &bundle.seal, err));
    step->signed_seals[step->signatures.checks.count] = record.key;
    if (step->run->depth != VERIFY_HASHES)
        seal_add_check(&step->signatures, &bundle.seal);
    step->previous = record;
    return ALDER_OK;
}

static enum alder_status check_seals(struct step *step, struct alder_error *err)
{
    struct verify_run *run = step->run;
    for (size_t seals = 0; seals < STEP_SEALS && step->bytes < STEP_BYTES; seals++) {
        struct held_seal held;
        struct alder_error cause;
        enum finding_kind kind;
        TRY(shelves_seek(step->view, SHELVES_ALL, STORE_AFTER, &run->position, &held, err));
        run->position = held.key;
        enum alder_status status = check_seal(step, &held, &kind, &cause);
        if (status == ALDER_IO || status == ALDER_NO_MEMORY || status == ALDER_BUSY)
            return error_set(err, status, "%s", cause.message);
        if (status != ALDER_OK)
            report(run, &held.key, kind, cause.message);
    }
    return ALDER_OK;
}

static enum alder_status check_signatures(struct step *step, struct alder_error *err)
{
    TRY(signature_batch_run(&step->signatures, step->run->verifier, err));
    for (size_t i = 0; i < step->signatures.checks.count; i++) {
        if (!step->signatures.checks.items[i].holds)
            report(step->run, &step->signed_seals[i], FINDING_BOOKKEEPING, "its signature does not hold");
    }
    return ALDER_OK;
}

static void watch_for_change(struct verify_run *run, const struct topic_state *state)
{
    if (!seal_key_is_zero(&run->position))
        run->has_changed |=
            run->last_arrival != state->last_arrival || run->bytes != state->bytes || run->damaged != state->damaged;
    run->last_arrival = state->last_arrival;
    run->bytes = state->bytes;
    run->damaged = state->damaged;
}

/* Passes on the outcome of check_seals, unless the topic's bookkeeping is at fault. */
static enum alder_status check_bookkeeping(const struct history_view *view, struct verify_run *run,
                                           enum alder_status status, struct alder_error *err)
{
    if (run->is_out_of_order)
        return status;
    TRY(audit_sums(&run->audit, view, &run->position, err));
    if (status == ALDER_END && !run->has_changed)
        TRY(audit_totals(&run->audit, &view->state, err));
    if (status == ALDER_END)
        TRY(audit_topic(view, run->depth == VERIFY_EVERYTHING, err));
    if (status == ALDER_END && run->depth != VERIFY_HASHES)
        TRY(audit_values(view, err));
    return status;
}

enum alder_status history_verify_step(const struct history_view *view, struct verify_run *run, struct alder_error *err)
{
    if (!run->records.is_done)
        TRY(audit_records_step(&run->records, view, run->depth != VERIFY_HASHES, run->verifier, err));
    if (!run->records.is_done)
        return ALDER_OK;
    watch_for_change(run, &view->state);
    struct step *step = calloc(1, sizeof *step);
    if (!step)
        return error_no_memory(err);
    step->view = view;
    step->run = run;
    enum alder_status status = check_seals(step, err);
    enum alder_status checked = end_is_ok(status) == ALDER_OK ? check_signatures(step, err) : status;
    buffer_free(&step->storage);
    descriptor_release(step->named);
    descriptor_release(step->inherited);
    signature_batch_free(&step->signatures);
    free(step);
    return checked == ALDER_OK ? check_bookkeeping(view, run, status, err) : checked;
}
