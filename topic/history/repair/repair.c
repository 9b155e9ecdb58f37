/* A seal with a damaged bundle keeps its record, and so its place in the graph, so that what was built on it stays. The
 * bundle stays too, for those of its events that are sound. */
#include "topic/history/repair/repair.h"

#include "topic/history/graph/filing.h"
#include "topic/history/graph/stranding.h"

static enum alder_status find_record(struct history *h, const struct seal_key *key, struct seal_record *out,
                                     struct alder_error *err)
{
    uint64_t arrival;
    enum shelf shelf;
    TRY(shelves_find(&h->view, key, &arrival, &shelf, err));
    return record_read_shelved(&h->view, &(struct held_seal){*key, arrival}, out, err);
}

static enum alder_status repair(struct history *h, const struct seal_key *key, struct repair *out,
                                struct alder_error *err)
{
    struct seal_record before;
    TRY(find_record(h, key, &before, err));
    if (record_has(&before, SEAL_DAMAGED))
        return ALDER_OK;
    TRY(record_find_bundle_damage(h->view.store, &before, err));
    struct seal_record record = before;
    record.flags = (record.flags | SEAL_DAMAGED) & ~(uint64_t)(SEAL_HAS_BODIES | SEAL_PASSED);
    /* Expiry does not visit a damaged seal, so events that are to expire go now. */
    uint8_t number[STORE_NUMBER_SIZE];
    if (record.expires_ms != 0)
        overlay_delete(h->node->overlay, STORE_BODIES, store_number(number, record.arrival), NULL);
    TRY(filing_change(h, &before, &record, err));
    out->is_new = true;
    out->is_only_copy = record.kind == SEAL_STANDING && stranding_is_due(h, &record);
    TRY(record_count_lost(h->view.store, &record, &out->events_lost, err));
    return out->is_only_copy ? stranding_begin(h, &record, err) : ALDER_OK;
}

enum alder_status repair_bundle(struct history *h, const struct seal_key *key, struct repair *out,
                                struct alder_error *err)
{
    *out = (struct repair){0};
    TRY(transaction_begin(h, err));
    return transaction_finish(h, repair(h, key, out, err), err);
}

enum alder_status repair_pass_over(struct history *h, const struct seal_key *key, struct alder_error *err)
{
    struct seal_record record;
    TRY(transaction_begin(h, err));
    TRY(find_record(h, key, &record, err));
    if (!record_has(&record, SEAL_DAMAGED) || record_has(&record, SEAL_PASSED))
        return ALDER_OK;
    record.flags |= SEAL_PASSED;
    writer_save_record(h, &record);
    return transaction_finish(h, ALDER_OK, err);
}

enum alder_status repair_find_missing(const struct history_view *view, struct seal_key *key, bool *is_stranded,
                                      struct alder_error *err)
{
    struct held_seal hole = {.key = view->state.floor};
    enum alder_status status = shelves_seek(view, 1 << SHELF_HOLES, STORE_AT_OR_AFTER, &hole.key, &hole, err);
    *is_stranded = false;
    for (; status == ALDER_OK; status = shelves_seek(view, 1 << SHELF_HOLES, STORE_AFTER, &hole.key, &hole, err)) {
        struct seal_record record;
        TRY(record_read_shelved(view, &hole, &record, err));
        if (!record_has(&record, SEAL_DAMAGED) || (record.kind == SEAL_WITNESS && !record_has(&record, SEAL_STRANDED)))
            continue;
        *key = hole.key;
        *is_stranded = record_has(&record, SEAL_STRANDED);
        if (!*is_stranded)
            return ALDER_OK;
    }
    return *is_stranded ? end_is_ok(status) : status;
}
