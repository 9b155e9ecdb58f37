#include "topic/history/graph/stranding.h"

#include <stdlib.h>

#include "topic/history/graph/filing.h"
#include "topic/history/graph/notes.h"
#include "topic/history/graph/standing.h"

typedef ARRAY_OF(uint64_t) arrivals; /* In ascending order. */

static int compare_arrivals(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static bool has_parent_among(const struct seal_record *record, const arrivals *set)
{
    for (size_t i = 0; i < record->parent_count; i++)
        if (bsearch(&record->parents[i], set->items, set->count, sizeof *set->items, compare_arrivals))
            return true;
    return false;
}

/* ALDER_END unless a standing parent has the same rules. A seal that brought in rules has to stay in the graph. */
static enum alder_status find_same_rules(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    if (record->descriptor.rank == 0)
        return ALDER_OK;
    for (size_t i = 0; i < record->parent_count; i++) {
        struct seal_record parent;
        TRY(writer_read_record(h, record->parents[i], &parent, err));
        if (parent.kind == SEAL_STANDING && cid_equal(&parent.descriptor.cid, &record->descriptor.cid))
            return ALDER_OK;
    }
    return ALDER_END;
}

/* Lists the damaged seal and its descendants. ALDER_END if one of them cannot be stranded. */
static enum alder_status list_descendants(struct history *h, const struct seal_record *damaged, arrivals *out,
                                          struct alder_error *err)
{
    struct seal_record record = *damaged;
    enum alder_status status = ALDER_OK;
    for (; status == ALDER_OK; status = record_next(h->view.store, writer_number(h), record.arrival, &record, err)) {
        if (out->count > 0 && (record.kind != SEAL_STANDING || !has_parent_among(&record, out)))
            continue;
        if (!record_has(&record, SEAL_OWN))
            return ALDER_END;
        TRY(find_same_rules(h, &record, err));
        TRY(ARRAY_APPEND(out, record.arrival, err));
    }
    return end_is_ok(status);
}

static enum alder_status strand_head(struct history *h, uint64_t arrival, struct alder_error *err)
{
    struct seal_record before;
    TRY(record_require(h->view.store, arrival, &before, err));
    TRY(standing_unlink(h, &before, err));
    struct seal_record record = before;
    record.kind = SEAL_WITNESS;
    record.flags |= SEAL_STRANDED;
    /* Raising state.gap makes sync ask each new neighbour for the seal. */
    if (seal_key_compare(&record.key, &h->view.state.gap) > 0)
        h->view.state.gap = record.key;
    if (!record_has(&record, SEAL_DAMAGED))
        return filing_change(h, &before, &record, err);
    /* The damaged seal loses its notes, so that a retry under a lost event's key stores the event again. */
    record.flags &= ~(uint64_t)(SEAL_NOTES | SEAL_REQUESTS);
    TRY(filing_change(h, &before, &record, err));
    return notes_delete(h, &before, err);
}

enum alder_status stranding_begin(struct history *h, const struct seal_record *damaged, struct alder_error *err)
{
    SCOPED_ARRAY arrivals stranded = {0};
    enum alder_status status = list_descendants(h, damaged, &stranded, err);
    while (status == ALDER_OK && stranded.count > 0)
        status = strand_head(h, stranded.items[--stranded.count], err);
    return end_is_ok(status);
}

static enum alder_status lift_unless_parent_stranded(struct history *h, const struct seal_record *before,
                                                     struct alder_error *err)
{
    for (size_t i = 0; i < before->parent_count; i++) {
        struct seal_record parent;
        enum alder_status status = writer_read_record(h, before->parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK && record_has(&parent, SEAL_STRANDED))
            return ALDER_OK;
    }
    struct seal_record record = *before;
    record.flags &= ~(uint64_t)SEAL_STRANDED;
    record.live_at = 0;
    return standing_enter(h, before, &record, false, err);
}

enum alder_status stranding_lift(struct history *h, uint64_t filled_arrival, struct alder_error *err)
{
    struct seal_record record = {.arrival = filled_arrival};
    enum alder_status status;
    while ((status = record_next(h->view.store, writer_number(h), record.arrival, &record, err)) == ALDER_OK)
        if (record_has(&record, SEAL_STRANDED) && !record_has(&record, SEAL_DAMAGED))
            TRY(lift_unless_parent_stranded(h, &record, err));
    return end_is_ok(status);
}
