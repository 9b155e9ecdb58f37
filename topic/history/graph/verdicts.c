#include "topic/history/graph/verdicts.h"

#include "event/event.h"
#include "topic/history/graph/facts.h"
#include "topic/history/graph/filing.h"
#include "topic/history/graph/notices.h"
#include "topic/history/graph/standing.h"
#include "topic/history/graph/versions.h"

/* ---- Who has work in a seal ---- */

/* A request or a deletion that a device signed. */
struct guest {
    struct worker worker;
    size_t index; /* Of the event; SIZE_MAX for a deletion. */
};

struct guests {
    size_t count;
    struct guest items[SEAL_EVENTS_MAX + SEAL_DELETES_MAX];
};

static void list_guests(struct guests *out, const struct seal_record *record, const struct bundle *bundle)
{
    struct dag_list rest = record_has(record, SEAL_REQUESTS) ? bundle->bodies : (struct dag_list){0};
    struct slice body;
    struct event event;
    struct deletion deletion;
    out->count = 0;
    for (size_t i = 0; bundle_next_body(&rest, &body); i++) {
        if (!record_event_is_valid(record, i) || event_decode(&event, body, NULL) != ALDER_OK)
            continue;
        out->items[out->count] = (struct guest){{event.author, certificate_of_value(event.device).device}, i};
        out->count += event_is_request(&event) && !peer_id_is_none(&out->items[out->count].worker.device);
    }
    for (rest = bundle->seal.deletes; deletion_next(&rest, &deletion);)
        if (!peer_id_is_none(&deletion.device))
            out->items[out->count++] = (struct guest){{deletion.deleter, deletion.device}, SIZE_MAX};
}

static struct worker signer_of(const struct seal_record *record)
{
    return (struct worker){record->publisher, record->device};
}

enum alder_status verdicts_find_work(struct history *h, const struct seal_record *record, const struct worker *worker,
                                     struct alder_error *err)
{
    struct worker signer = signer_of(record);
    struct bundle bundle;
    struct guests guests;
    if (record->kind == SEAL_WITNESS && !record_has(record, SEAL_STRANDED))
        return ALDER_END;
    if (worker_equal(&signer, worker))
        return ALDER_OK;
    if (!record_has(record, SEAL_GUESTS))
        return ALDER_END;
    enum alder_status status = record_read_remains(h->view.store, record, NULL, &bundle, err);
    if (status != ALDER_OK || bundle_lacks_bodies(&bundle) || bundle.tombstones > 0)
        return end_is_ok(status);
    list_guests(&guests, record, &bundle);
    for (size_t i = 0; i < guests.count; i++)
        if (worker_equal(&guests.items[i].worker, worker))
            return ALDER_OK;
    return ALDER_END;
}

/* ---- From the verdicts to the record ---- */

static void mark_event(struct seal_record *record, size_t index, enum work_state state)
{
    event_set_put(&record->voided, index, state == WORK_VOID);
    event_set_put(&record->doubted, index, state == WORK_IN_DOUBT);
}

/* bundle is NULL if it is damaged. */
static enum alder_status mark_record(struct history *h, struct seal_record *record, const struct bundle *bundle,
                                     struct alder_error *err)
{
    struct worker signer = signer_of(record);
    struct guests guests = {0};
    enum work_state whole, part;
    TRY(work_find_state(&h->view, record, &signer, &whole, err));
    record->flags &= ~(uint64_t)(SEAL_VOID | SEAL_IN_DOUBT);
    record->flags |= whole == WORK_VOID ? SEAL_VOID : whole == WORK_IN_DOUBT ? SEAL_IN_DOUBT : 0;
    record->flags |= bundle && bundle->descriptor.len > 0 ? SEAL_BRINGS_RULES : 0;
    for (size_t i = 0; i < record->event_count; i++)
        mark_event(record, i, whole);
    if (bundle)
        list_guests(&guests, record, bundle);
    for (const struct guest *guest = guests.items; guest < guests.items + guests.count; guest++) {
        TRY(work_find_state(&h->view, record, &guest->worker, &part, err));
        if (guest->index != SIZE_MAX && part > whole)
            mark_event(record, guest->index, part);
    }
    return ALDER_OK;
}

static void put_verdict(struct history *h, struct seal_record *record, const struct worker *worker,
                        enum work_state state)
{
    writer_put_number(h, work_verdict_key(writer_number(h), record->arrival, worker), state);
    record->flags |= SEAL_JUDGED;
    versions_touch(h);
}

/* ---- New seals ---- */

/* A worker's row has the least clock among its seals, where a sweep can stop. */
enum alder_status verdicts_note_worker(struct history *h, const struct worker *worker, uint64_t clock,
                                       struct alder_error *err)
{
    struct key key = work_key(writer_number(h), SECTION_WORKERS, worker);
    if (!worker_equal(worker, &h->last_worker)) {
        h->last_worker = (struct worker){0};
        TRY(end_is_ok(section_get_number(h->view.store, key, &h->last_worker_clock, err)));
        h->last_worker = *worker;
    }
    if (h->last_worker_clock == 0)
        TRY(facts_note_worker(h, &worker->peer, err));
    if (h->last_worker_clock == 0 || clock < h->last_worker_clock) {
        h->last_worker_clock = clock;
        writer_put_number(h, key, clock);
    }
    return ALDER_OK;
}

static enum alder_status enter_worker(struct history *h, struct seal_record *record, const struct worker *worker,
                                      bool was_absent, struct alder_error *err)
{
    struct revoked_device device;
    TRY(verdicts_note_worker(h, worker, record->key.clock, err));
    if (!h->revoking.any || peer_id_is_none(&worker->device))
        return ALDER_OK;
    enum alder_status status = revoked_read(&h->view, worker, &device, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    /* What has been judged stays so, and a device of this node's own is cut when its first work comes. */
    if (was_absent || !device.is_listed || (!device.has_cut && device.synced != 0))
        revoked_list_for_sweep(h, worker);
    status = section_get(h->view.store, work_verdict_key(writer_number(h), record->arrival, worker), NULL, err);
    if (status != ALDER_END)
        return status;
    bool is_void = device.has_cut && !was_absent && seal_key_compare(&record->key, &device.doubt_through) > 0;
    put_verdict(h, record, worker, is_void ? WORK_VOID : WORK_IN_DOUBT);
    h->revoking.has_new_doubts |= !is_void;
    return ALDER_OK;
}

enum alder_status verdicts_enter(struct history *h, struct seal_record *record, const struct bundle *bundle,
                                 bool was_absent, struct alder_error *err)
{
    struct guests guests;
    list_guests(&guests, record, bundle);
    record->flags |= guests.count > 0 ? SEAL_GUESTS : 0;
    struct worker signer = signer_of(record);
    TRY(revoked_note_seal(h, &record->key, err));
    TRY(enter_worker(h, record, &signer, was_absent, err));
    for (size_t i = 0; i < guests.count; i++)
        TRY(enter_worker(h, record, &guests.items[i].worker, was_absent, err));
    return record_has(record, SEAL_JUDGED) ? mark_record(h, record, bundle, err) : ALDER_OK;
}

/* ---- Changing a verdict ---- */

static struct event_set difference(const struct event_set *a, const struct event_set *b)
{
    struct event_set only_a;
    for (size_t i = 0; i < sizeof only_a.bits; i++)
        only_a.bits[i] = a->bits[i] & (uint8_t)~b->bits[i];
    return only_a;
}

/* A change of one verdict only voids events, or only brings them back. */
static enum alder_status refile(struct history *h, const struct seal_record *before, struct seal_record *record,
                                struct alder_error *err)
{
    struct event_set gone = difference(&record->voided, &before->voided);
    struct event_set back = difference(&before->voided, &record->voided);
    struct seal_record as_given = *before;
    notices_add_for(h, &as_given, NOTICE_VOIDED, &gone);
    /* Whoever asked for one of its deletions must ask again. */
    if (as_given.notice == before->notice && before->kind == SEAL_STANDING && record_has(record, SEAL_DELETES) &&
        record_has(record, SEAL_VOID) && !record_has(before, SEAL_VOID))
        notices_add(h, &as_given, NOTICE_VOIDED, record->voided);
    record->notice = as_given.notice;
    if (record->kind == SEAL_STANDING && event_set_count(&back) > 0)
        TRY(notices_give_late(h, record, &back, err));
    TRY(filing_change(h, before, record, err));
    if (record->kind != SEAL_STANDING || event_set_count(&gone) == 0)
        return ALDER_OK;
    for (size_t i = 0; i < sizeof gone.bits; i++)
        as_given.understudies.bits[i] |= (uint8_t)~gone.bits[i];
    return standing_promote_understudies(h, &as_given, err);
}

enum alder_status verdicts_set(struct history *h, const struct seal_record *before, const struct worker *worker,
                               enum work_state state, struct alder_error *err)
{
    enum work_state was;
    TRY(work_find_state(&h->view, before, worker, &was, err));
    if (was == state)
        return ALDER_OK;
    struct seal_record record = *before;
    struct bundle bundle;
    enum alder_status status = record_read_remains(h->view.store, before, NULL, &bundle, err);
    TRY(end_is_ok(status));
    put_verdict(h, &record, worker, state);
    TRY(mark_record(h, &record, status == ALDER_OK ? &bundle : NULL, err));
    if (record_has(&record, SEAL_VOID) != record_has(before, SEAL_VOID))
        h->revoking.moves_standing = true;
    /* While a deletion is in doubt, what it erased stays as it is. */
    if (state != WORK_IN_DOUBT && record.kind == SEAL_STANDING)
        filing_list_for_review(h, &record);
    return refile(h, before, &record, err);
}
