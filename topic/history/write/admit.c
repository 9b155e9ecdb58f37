#include "topic/history/write/admit.h"

#include <stdlib.h>

#include "topic/history/graph/erasure.h"
#include "topic/history/graph/insert.h"
#include "topic/history/graph/standing.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/retention/backlog.h"
#include "topic/history/write/newer.h"
#include "topic/history/write/witnesses.h"
#include "topic/rules/policy.h"

/* How many parcels are decoded, and their signatures checked, at a time. */
enum { CHUNK_MAX = 256 };

/* One parcel as it is judged. Until `decided`, its verdict is what a failure of the step in hand would mean. */
struct arriving_seal {
    struct admission *admission;
    struct bundle bundle;
    bool decided;
    size_t signature; /* Its place in the batch. */
};

/* What judging one seal gathers, and has to release. */
struct trial {
    struct lineage lineage;
    struct witnesses witnesses;
    bool witnesses_checked;
    struct descriptor *named;
    struct descriptor *inherited;
    note_list notes;
};

static void trial_free(struct trial *trial)
{
    witnesses_free(&trial->witnesses);
    descriptor_release(trial->named);
    descriptor_release(trial->inherited);
    free(trial->notes.items);
}

static enum alder_status decide(struct arriving_seal *arriving, enum admit_verdict verdict)
{
    arriving->admission->verdict = verdict;
    arriving->decided = true;
    return ALDER_OK;
}

/* Decides a seal that is known or below the floor. *replaces is the arrival of a hole that it would fill, or 0. */
static enum alder_status look_up(struct history *h, struct arriving_seal *arriving, uint64_t *replaces,
                                 struct alder_error *err)
{
    struct admission *admission = arriving->admission;
    *replaces = 0;
    if (seal_key_compare(&admission->key, &h->view.state.floor) < 0)
        return decide(arriving, ADMIT_BELOW_FLOOR);
    enum shelf shelf;
    uint64_t arrival;
    enum alder_status found = shelves_find(&h->view, &admission->key, &arrival, &shelf, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    bool lacking = shelf == SHELF_HOLES;
    if (shelf == SHELF_WITHDRAWN) {
        struct seal_record record;
        TRY(record_require(h->view.store, arrival, &record, err));
        lacking = record_has(&record, SEAL_DAMAGED);
    }
    if (lacking) {
        *replaces = arrival;
        return ALDER_OK;
    }
    admission->arrival = arrival;
    admission->stands = shelf == SHELF_STANDING;
    return decide(arriving, ADMIT_KNOWN);
}

/* A seal that is held can still bring events that it lacks. */
static enum alder_status fill_known(struct history *h, struct arriving_seal *arriving, uint64_t now_ms,
                                    struct alder_error *err)
{
    struct admission *admission = arriving->admission;
    struct seal_record record;
    TRY(record_require(h->view.store, admission->arrival, &record, err));
    if (record_count_lacking(&record) == 0)
        return ALDER_OK;
    admission->verdict = ADMIT_MISSING_BODIES;
    TRY(bundle_check_hashes(&arriving->bundle, err));
    admission->verdict = ADMIT_OVER_QUOTA;
    TRY(erasure_fill(h, admission->arrival, &arriving->bundle, now_ms, &admission->filled, err));
    return decide(arriving, ADMIT_KNOWN);
}

static enum alder_status open_parcel(struct history *h, struct arriving_seal *arriving,
                                     struct signature_batch *signatures, struct alder_error *err)
{
    struct admission *admission = arriving->admission;
    const struct seal *seal = &arriving->bundle.seal;
    *admission = (struct admission){.parcel = admission->parcel, .way = admission->way, .verdict = ADMIT_REFUSED};
    TRY(bundle_decode(&arriving->bundle, admission->parcel.bundle, err));
    admission->key = (struct seal_key){seal->clock, cid_of(seal->encoded)};
    admission->events = seal->events.count;
    if (!cid_equal(&seal->topic, &h->view.state.id))
        return error_set(err, ALDER_REJECTED, "it is of another topic");
    uint64_t replaces;
    TRY(look_up(h, arriving, &replaces, err));
    if (!arriving->decided) {
        arriving->signature = signatures->checks.count;
        seal_add_check(signatures, seal);
    }
    return ALDER_OK;
}

static enum alder_status gather_parents(struct history *h, struct arriving_seal *arriving, struct trial *trial,
                                        uint64_t now_ms, struct alder_error *err)
{
    struct dag_list after = arriving->bundle.seal.after;
    struct dag_list witnesses = arriving->admission->parcel.witnesses;
    lineage_start(&trial->lineage, &h->view.state);
    for (size_t i = 0; i < after.count; i++) {
        struct cid cid = dag_link_at(after, i);
        struct seal_record parent;
        enum alder_status status = writer_find_seal(h, &cid, &parent, err);
        if (status == ALDER_OK) {
            lineage_add(&trial->lineage, &parent);
            continue;
        }
        TRY(end_is_ok(status));
        if (witnesses.count > 0 && !trial->witnesses_checked)
            TRY(witnesses_check(h, witnesses, arriving->admission->way, now_ms, &trial->witnesses, err));
        trial->witnesses_checked = true;
        struct witness *witness = witnesses_find(&trial->witnesses, &cid);
        if (!witness) {
            arriving->admission->missing = cid;
            return decide(arriving, ADMIT_MISSING_ANCESTORS);
        }
        witness->used = true;
        lineage_add(&trial->lineage, &witness->record);
    }
    return ALDER_OK;
}

static enum alder_status find_descriptors(struct history *h, const struct bundle *bundle, struct trial *trial,
                                          struct alder_error *err)
{
    const struct cid *cid = &trial->lineage.descriptor.cid;
    struct descriptor *inherited = witnesses_descriptor(&trial->witnesses, cid);
    if (!inherited)
        TRY(writer_descriptor(h, cid, &inherited, err));
    trial->inherited = inherited ? descriptor_hold(inherited) : NULL;
    if (inherited && cid_equal(cid, &bundle->seal.descriptor)) {
        trial->named = descriptor_hold(inherited);
        return ALDER_OK;
    }
    if (bundle->descriptor.len == 0)
        return error_set(err, ALDER_REJECTED, "it names other rules than its ancestors do, and does not bring them");
    return descriptor_decode_verified(&trial->named, bundle->descriptor, h->node->verifier, err);
}

/* A damaged seal that is sent again gets no more time than it had left here. */
static enum alder_status limit_time_left(struct history *h, struct insertion *insertion, uint64_t now_ms,
                                         struct alder_error *err)
{
    struct seal_record held = {0};
    if (insertion->replaces && insertion->seal->ttl_ms != 0)
        TRY(record_require(h->view.store, insertion->replaces, &held, err));
    if (held.expires_ms != 0)
        insertion->ttl_left_ms = min_u64(insertion->ttl_left_ms, held.expires_ms - min_u64(held.expires_ms, now_ms));
    if (insertion->seal->ttl_ms != 0 && insertion->ttl_left_ms == 0)
        insertion->bodies = (struct dag_list){0};
    return ALDER_OK;
}

/* The bodies to keep: none if their time is up. */
static enum alder_status choose_bodies(const struct arriving_seal *arriving, const struct descriptor *named,
                                       struct dag_list *out, struct alder_error *err)
{
    const struct bundle *bundle = &arriving->bundle;
    const struct parcel *parcel = &arriving->admission->parcel;
    bool expired = bundle->seal.ttl_ms != 0 && parcel->ttl_left_ms == 0;
    bool aged = named->retain.age_ms != 0 && parcel->age_ms >= named->retain.age_ms;
    *out = expired ? (struct dag_list){0} : bundle->bodies;
    if (bundle_lacks_bodies(bundle) && !expired && !aged)
        return error_set(err, ALDER_MALFORMED, "its events are absent");
    return ALDER_OK;
}

static enum alder_status store_arriving(struct history *h, struct admission *admission, struct trial *trial,
                                        const struct insertion *insertion, uint64_t now_ms, struct alder_error *err)
{
    struct lineage *lineage = &trial->lineage;
    TRY(witnesses_insert(h, &trial->witnesses, err));
    for (size_t i = 0; i < lineage->count; i++)
        if (lineage->arrivals[i] == 0)
            lineage->arrivals[i] = witnesses_find(&trial->witnesses, &lineage->cids[i])->record.arrival;
    struct seal_record record;
    TRY(insert_seal(h, insertion, now_ms, &record, err));
    if (record.kind == SEAL_WITHDRAWN && h->view.state.wanted > 0) {
        TRY(standing_raise(h, err));
        TRY(record_require(h->view.store, record.arrival, &record, err));
    }
    backlog_note(h, &record, admission->way == PARCEL_PUSHED, now_ms);
    admission->arrival = record.arrival;
    admission->stands = record.kind == SEAL_STANDING;
    admission->invalid = insertion->marks.invalid_count;
    return ALDER_OK;
}

bool history_keeper_takes(const struct history *h, uint64_t bytes, bool has_events)
{
    const struct keeper_room *room = &h->node->keeper_room;
    return !room->takes || !topic_state_is_for_others(&h->view.state) ||
           room->takes(room->context, &h->view.state.id, bytes, has_events);
}

uint64_t history_keeper_room(const struct history *h)
{
    const struct keeper_room *room = &h->node->keeper_room;
    bool applies = room->left_bytes && topic_state_is_for_others(&h->view.state);
    return applies ? room->left_bytes(room->context, &h->view.state.id) : UINT64_MAX;
}

static enum alder_status judge(struct history *h, struct arriving_seal *arriving,
                               const struct signature_batch *signatures, uint64_t now_ms, struct alder_error *err)
{
    if (!signature_batch_holds(signatures, h->node->verifier, arriving->signature))
        return error_set(err, ALDER_MALFORMED, "its signature does not hold");
    SCOPED(trial_free) struct trial trial = {0};
    struct admission *admission = arriving->admission;
    const struct bundle *bundle = &arriving->bundle;
    struct insertion insertion = {
        .seal = &bundle->seal,
        .key = admission->key,
        .lineage = &trial.lineage,
        .notes = &trial.notes,
        .ttl_left_ms = admission->parcel.ttl_left_ms,
        .age_ms = admission->parcel.age_ms,
    };
    TRY(look_up(h, arriving, &insertion.replaces, err));
    if (!arriving->decided)
        TRY(gather_parents(h, arriving, &trial, now_ms, err));
    if (arriving->decided)
        return ALDER_OK;

    admission->verdict = ADMIT_MISSING_BODIES;
    TRY(bundle_check_hashes(bundle, err));
    TRY(bundle_check_tombstones(bundle, &h->view.state.owner, h->node->verifier, err));
    admission->verdict = ADMIT_REFUSED;
    TRY(find_descriptors(h, bundle, &trial, err));
    insertion.named = trial.named;
    TRY(validity_check_seal(&bundle->seal, &trial.lineage, trial.named, trial.inherited, err));
    admission->verdict = ADMIT_MISSING_BODIES;
    TRY(choose_bodies(arriving, trial.named, &insertion.bodies, err));
    TRY(limit_time_left(h, &insertion, now_ms, err));
    admission->verdict = ADMIT_OVER_QUOTA;
    /* The owner can still change the rules of a full topic. */
    if (admission->events > 0 || !peer_id_equal(&bundle->seal.publisher, &h->view.state.owner))
        TRY(writer_check_quota(h, writer_cost(admission->parcel.bundle.len, admission->events), err));
    admission->bytes =
        writer_cost(admission->parcel.bundle.len + admission->parcel.witnesses.items.len, admission->events);
    if (!history_keeper_takes(h, admission->bytes, admission->events > 0))
        return decide(arriving, ADMIT_KEEPER_FULL);

    TRY(validity_mark_events(bundle, trial.named, &trial.lineage.last_seen, h->node->verifier, &h->verified_requests,
                             &insertion.marks, &trial.notes, err));
    TRY(store_arriving(h, admission, &trial, &insertion, now_ms, err));
    return decide(arriving, ADMIT_NEW);
}

static void count_verdict(struct history_counters *counters, const struct admission *admission)
{
    counters->seals_missing_bodies += admission->verdict == ADMIT_MISSING_BODIES;
    counters->seals_over_quota += admission->verdict == ADMIT_OVER_QUOTA;
    if (admission->verdict == ADMIT_NEW) {
        counters->seals_admitted++;
        counters->events_admitted += admission->events - admission->invalid;
        counters->events_invalid += admission->invalid;
    }
}

/* The first parcel that was turned away, and why. */
struct first_refusal {
    const struct admission *admission;
    struct alder_error *cause;
};

/* Takes the outcome of one step of judging. A fault in the parcel decides its verdict, and the call goes on. A fault of
 * this node's, such as a failed read, ends the call. */
static enum alder_status settle_step(struct arriving_seal *arriving, enum alder_status status,
                                     const struct alder_error *step, struct first_refusal *first,
                                     struct alder_error *err)
{
    if (status == ALDER_OK)
        return ALDER_OK;
    if (status == ALDER_IO || status == ALDER_CORRUPT || status == ALDER_NO_MEMORY || status == ALDER_BUSY)
        return error_set(err, status, "%s", step->message);
    const struct admission *admission = arriving->admission;
    arriving->decided = true;
    if (first->admission && first->admission < admission)
        return ALDER_OK;
    first->admission = admission;
    if (seal_key_is_zero(&admission->key))
        error_set(first->cause, status, "%s", step->message);
    else
        error_set(first->cause, status, "seal %s: %s", cid_format(&admission->key.cid).text, step->message);
    return ALDER_OK;
}

static enum alder_status admit_chunk(struct history *h, struct arriving_seal *seals, size_t count,
                                     struct signature_batch *signatures, uint64_t now_ms, struct first_refusal *first,
                                     struct alder_error *err)
{
    struct alder_error step;
    signature_batch_clear(signatures);
    for (struct arriving_seal *c = seals; c < seals + count; c++)
        TRY(settle_step(c, open_parcel(h, c, signatures, &step), &step, first, err));
    TRY(signature_batch_start(signatures, h->node->verifier, err));
    enum alder_status status = ALDER_OK;
    for (struct arriving_seal *c = seals; status == ALDER_OK && c < seals + count; c++) {
        if (!c->decided)
            status = settle_step(c, judge(h, c, signatures, now_ms, &step), &step, first, err);
        else if (c->admission->verdict == ADMIT_KNOWN && h->view.state.lacking > 0)
            status = settle_step(c, fill_known(h, c, now_ms, &step), &step, first, err);
        if (status == ALDER_OK)
            count_verdict(&h->node->counters, c->admission);
    }
    signature_batch_finish(signatures, h->node->verifier);
    return status;
}

static enum alder_status admit_all(struct history *h, struct admission *admissions, size_t count, struct moment now,
                                   struct alder_error *cause, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    if (count == 0)
        return ALDER_OK;
    SCOPED_MEMORY struct arriving_seal *seals = malloc(min_size(count, CHUNK_MAX) * sizeof *seals);
    if (!seals)
        return error_no_memory(err);
    SCOPED(signature_batch_free) struct signature_batch signatures = {0};
    struct first_refusal first = {.cause = cause};
    enum alder_status status = ALDER_OK;
    for (size_t done = 0; status == ALDER_OK && done < count; done += CHUNK_MAX) {
        size_t chunk = min_size(count - done, CHUNK_MAX);
        for (size_t i = 0; i < chunk; i++)
            seals[i] = (struct arriving_seal){.admission = &admissions[done + i]};
        status = admit_chunk(h, seals, chunk, &signatures, now.steady_ms, &first, err);
    }
    return transaction_finish(h, status == ALDER_OK ? erasure_review(h, err) : status, err);
}

enum alder_status history_admit(struct history *h, struct admission *admissions, size_t count, struct moment now,
                                struct alder_error *cause, struct alder_error *err)
{
    struct alder_error why;
    enum alder_status screening = ALDER_OK;
    size_t passed = 0;
    while (passed < count && (screening = history_screen_parcel(h, &admissions[passed].parcel, &why)) == ALDER_OK)
        passed++;
    /* Screening ends at a forgery, so that a call spends one signature check on those at most. */
    if (screening == ALDER_OK || screening == ALDER_MALFORMED)
        return admit_all(h, admissions, count, now, cause, err);
    TRY(admit_all(h, admissions, passed, now, cause, err));
    return error_set(err, screening, "%s", why.message);
}

void history_set_verified_requests(struct history *h, struct verified_requests requests)
{
    h->verified_requests = requests;
}

enum alder_status history_holds(struct history *h, const struct seal_key *key, bool *held, struct alder_error *err)
{
    struct arriving_seal arriving = {.admission = &(struct admission){.key = *key}};
    uint64_t replaces;
    TRY(look_up(h, &arriving, &replaces, err));
    *held = arriving.decided;
    return ALDER_OK;
}

enum alder_status history_check_ephemeral(struct history *h, struct slice packed, struct alder_error *err)
{
    if (!h->current)
        return error_set(err, ALDER_NOT_FOUND, "the topic's rules are not on this node");
    if (!h->current->ephemeral)
        return error_set(err, ALDER_REJECTED, "the topic is not ephemeral");
    struct bundle bundle;
    TRY(bundle_decode(&bundle, packed, err));
    if (bundle.seal.after.count > 0 || bundle.bodies.count == 0 || bundle.tombstones > 0 || bundle.descriptor.len > 0)
        return error_set(err, ALDER_REJECTED, "an ephemeral seal brings events and nothing else, and has no `after`");
    /* It may name another version, if one of the two nodes has not heard of an update. */
    struct seal as_if_current = bundle.seal;
    as_if_current.descriptor = h->current->cid;
    TRY(policy_check_seal(h->current, &as_if_current, err));
    struct signature_batch signature = {0};
    seal_add_check(&signature, &bundle.seal);
    TRY(signature_batch_require(&signature, h->node->verifier, err));
    TRY(bundle_check_hashes(&bundle, err));
    struct event_marks marks;
    TRY(validity_mark_events(&bundle, h->current, &(struct last_seen){0}, h->node->verifier, NULL, &marks, NULL, err));
    h->node->counters.events_invalid += marks.invalid_count;
    if (marks.invalid_count > 0)
        return error_set(err, ALDER_REJECTED, "%zu of its events are invalid", marks.invalid_count);
    return ALDER_OK;
}
