#include "topic/history/verify.h"

#include <stdio.h>
#include <stdlib.h>

#include "topic/history/validity.h"

enum { STEP_SEALS = 256, STEP_BYTES = 8 << 20, RECENT_EVENTS = 4096 };

struct step {
    const struct history_view *view;
    struct verify_run *run;
    uint64_t bytes;
    struct buffer storage;
    struct descriptor *named;
    struct descriptor *inherited;
    struct row previous; /* Usually the next seal's parent. */
    /* The signatures of seals that passed all else, checked together at the end. */
    struct signature_batch signatures;
    struct seal_key signed_seals[STEP_SEALS];
    /* Events seen lately, by two bytes of their CID: most CUSTOM parents are found here, without the index. */
    struct cid recent[RECENT_EVENTS];
};

static void report(struct verify_run *run, const struct seal_key *seal, bool repairable, const char *cause)
{
    char finding[ALDER_ERROR_SIZE + 80];
    snprintf(finding, sizeof finding, "seal %s: %s", cid_format(&seal->cid).text, cause);
    run->report(run->context, repairable ? seal : NULL, finding);
}

/* Keeps *slot if it is that descriptor already. */
static enum alder_status load_descriptor(const struct step *step, const struct descriptor_ref *ref,
                                         struct descriptor **slot, struct alder_error *err)
{
    if (*slot && cid_equal(&(*slot)->cid, &ref->cid))
        return ALDER_OK;
    descriptor_release(*slot);
    TRY(history_load_descriptor(slot, step->view->store, ref, err));
    if (!*slot || descriptor_is_derived(*slot))
        return ALDER_OK;
    struct signature_batch signature = {0};
    descriptor_add_check(&signature, *slot);
    enum alder_status status = signature_batch_require(&signature, step->run->verifier, err);
    if (status == ALDER_OK)
        return ALDER_OK;
    descriptor_release(*slot);
    *slot = NULL;
    return error_wrap(err, status, "its descriptor");
}

static bool names(struct dag_list links, const struct cid *cid)
{
    for (size_t i = 0; i < links.count; i++) {
        struct cid link = dag_link_at(links, i);
        if (cid_equal(&link, cid))
            return true;
    }
    return false;
}

/* ALDER_END if a parent cannot be relied on: retention has deleted it, or it is damaged and has a finding of its own.
 */
static enum alder_status gather_parents(const struct step *step, const struct row *row, const struct seal *seal,
                                        struct lineage *lineage, struct alder_error *err)
{
    if (row->parent_count != seal->after.count)
        return error_set(err, ALDER_CORRUPT, "its record names other ancestors than it does");
    lineage_start(lineage, &step->view->state);
    for (size_t i = 0; i < row->parent_count; i++) {
        struct row parent = step->previous;
        if (row->parents[i] != parent.arrival) {
            enum alder_status status = row_read(step->view->store, row->parents[i], &parent, err);
            TRY(status == ALDER_CORRUPT ? ALDER_END : status);
        }
        if (row_has(&parent, ROW_DAMAGED))
            return ALDER_END;
        if (!names(seal->after, &parent.key.cid))
            return error_set(err, ALDER_CORRUPT, "its record names other ancestors than it does");
        lineage_add(lineage, &parent);
    }
    return ALDER_OK;
}

static struct cid *recent_slot(struct step *step, const struct cid *event)
{
    return &step->recent[bytes_get_uint(event->bytes, 2) % RECENT_EVENTS];
}

static enum alder_status find_dangling(struct step *step, const struct row *row, const struct bundle *bundle,
                                       struct alder_error *err)
{
    struct dag_list rest = bundle->bodies;
    struct slice body;
    for (size_t i = 0; bundle_next_body(&rest, &body); i++) {
        struct event event;
        struct cid cid = dag_link_at(bundle->seal.events, i);
        if (!row_event_is_valid(row, i) || event_decode(&event, body, NULL) != ALDER_OK)
            continue;
        bool held = cid_is_none(&event.parent) || cid_equal(recent_slot(step, &event.parent), &event.parent);
        if (!held) {
            enum alder_status status = rows_hold_event(step->view, &event.parent, &held, err);
            TRY(status == ALDER_CORRUPT ? ALDER_OK : status);
        }
        *recent_slot(step, &cid) = cid;
        if (held)
            continue;
        char cause[200];
        snprintf(cause, sizeof cause, "event %s has the parent %s, which this node does not hold",
                 cid_format(&cid).text, cid_format(&event.parent).text);
        step->run->counts.dangling_parents++;
        report(step->run, &row->key, false, cause);
    }
    return ALDER_OK;
}

static enum alder_status check_rules(struct step *step, const struct row *row, const struct bundle *bundle,
                                     struct alder_error *err)
{
    struct lineage lineage;
    enum alder_status status = gather_parents(step, row, &bundle->seal, &lineage, err);
    TRY(end_is_ok(status));
    if (status == ALDER_END) {
        lineage.last_seen = (struct last_seen){.unknown = true};
    } else {
        TRY(load_descriptor(step, &lineage.descriptor, &step->inherited, err));
        TRY(validity_check_seal(&bundle->seal, &lineage, step->named, step->inherited, err));
    }
    if (bundle_lacks_bodies(bundle)) {
        if (bundle->seal.ttl_ms == 0 && !row_has(row, ROW_TRIMMED))
            return error_set(err, ALDER_CORRUPT, "its events are missing");
        return ALDER_OK;
    }
    struct event_marks marks;
    TRY(validity_mark_events(bundle, step->named, &lineage.last_seen, step->run->verifier, NULL, &marks, NULL, err));
    /* Where the last seen event is unknown now, it may have been known when the first event was judged. */
    if (lineage.last_seen.unknown && !row_event_is_valid(row, 0))
        event_set_put(&marks.invalid, 0, true);
    if (memcmp(&marks.invalid, &row->invalid, sizeof marks.invalid) != 0)
        return error_set(err, ALDER_CORRUPT, "its record is wrong about which of its events are valid");
    step->run->counts.events += row->event_count - row->invalid_count;
    step->run->counts.invalid_events += row->invalid_count;
    if (step->named->linking == LINKING_CUSTOM && row->kind == ROW_STANDING)
        return find_dangling(step, row, bundle, err);
    return ALDER_OK;
}

static enum alder_status check_seal(struct step *step, const struct held_seal *held, struct alder_error *err)
{
    struct row row;
    struct bundle bundle;
    TRY(row_require(step->view->store, held->arrival, &row, err));
    if (!row_is_seal(&row) || row.topic != step->view->state.number || seal_key_compare(&row.key, &held->key) != 0)
        return error_set(err, ALDER_CORRUPT, "its record is that of another seal");
    if (row_has(&row, ROW_DAMAGED)) {
        if (row.kind == ROW_STANDING)
            report(step->run, &held->key, false, "a repair dropped it, and no member has sent it again yet");
        return ALDER_OK;
    }
    step->bytes += row.bytes;
    TRY(row_copy_bundle(step->view->store, &row, &step->storage, &bundle, err));
    const struct seal *seal = &bundle.seal;
    struct seal_key key = {seal->clock, cid_of(seal->encoded)};
    if (seal_key_compare(&key, &row.key) != 0)
        return error_set(err, ALDER_CORRUPT, "it does not hash to its CID");
    if (!cid_equal(&seal->descriptor, &row.descriptor.cid) || !peer_id_equal(&seal->publisher, &row.publisher))
        return error_set(err, ALDER_CORRUPT, "its record names another publisher or descriptor than it does");
    TRY(bundle_check_hashes(&bundle, err));
    TRY(load_descriptor(step, &row.descriptor, &step->named, err));
    if (row.kind != ROW_WITNESS) {
        TRY(check_rules(step, &row, &bundle, err));
        step->run->counts.seals++;
    }
    enum alder_status indexed = row_find_in_index(step->view->store, &row, err);
    if (indexed == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "the index of CIDs has lost it");
    TRY(indexed);
    step->signed_seals[step->signatures.checks.count] = row.key;
    seal_add_check(&step->signatures, seal);
    step->previous = row;
    return ALDER_OK;
}

static enum alder_status check_seals(struct step *step, struct alder_error *err)
{
    struct verify_run *run = step->run;
    for (size_t seals = 0; seals < STEP_SEALS && step->bytes < STEP_BYTES; seals++) {
        struct held_seal held;
        struct alder_error cause;
        TRY(shelves_seek(step->view, SHELVES_ALL, STORE_AFTER, &run->position, &held, err));
        run->position = held.key;
        enum alder_status status = check_seal(step, &held, &cause);
        if (status == ALDER_IO || status == ALDER_NO_MEMORY || status == ALDER_BUSY)
            return error_set(err, status, "%s", cause.message);
        if (status != ALDER_OK) {
            run->counts.faults++;
            report(run, &held.key, true, cause.message);
        }
    }
    return ALDER_OK;
}

static enum alder_status check_signatures(struct step *step, struct alder_error *err)
{
    TRY(signature_batch_run(&step->signatures, step->run->verifier, err));
    for (size_t i = 0; i < step->signatures.checks.count; i++) {
        if (!step->signatures.checks.items[i].holds) {
            step->run->counts.faults++;
            report(step->run, &step->signed_seals[i], true, "its signature does not hold");
        }
    }
    return ALDER_OK;
}

enum alder_status history_verify_step(const struct history_view *view, struct verify_run *run, struct alder_error *err)
{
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
    return checked == ALDER_OK ? status : checked;
}
