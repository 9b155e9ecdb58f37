#include "topic/history/stranding.h"

#include <stdlib.h>

#include "topic/history/notes.h"
#include "topic/history/standing.h"

typedef ARRAY_OF(uint64_t) arrivals; /* In ascending order. */

static int compare_arrivals(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static bool has_parent_among(const struct row *row, const arrivals *set)
{
    for (size_t i = 0; i < row->parent_count; i++)
        if (bsearch(&row->parents[i], set->items, set->count, sizeof *set->items, compare_arrivals))
            return true;
    return false;
}

/* ALDER_END unless a standing parent has the same rules. A seal that brought in rules has to stay in the graph. */
static enum alder_status find_same_rules(struct history *h, const struct row *row, struct alder_error *err)
{
    if (row->descriptor.version == 0)
        return ALDER_OK;
    for (size_t i = 0; i < row->parent_count; i++) {
        struct row parent;
        TRY(writer_read_row(h, row->parents[i], &parent, err));
        if (parent.kind == ROW_STANDING && cid_equal(&parent.descriptor.cid, &row->descriptor.cid))
            return ALDER_OK;
    }
    return ALDER_END;
}

/* Lists the damaged seal and its descendants. ALDER_END if one of them cannot be stranded. */
static enum alder_status list_descendants(struct history *h, const struct row *damaged, arrivals *out,
                                          struct alder_error *err)
{
    struct row row = *damaged;
    enum alder_status status = ALDER_OK;
    for (; status == ALDER_OK; status = row_next(h->view.store, writer_number(h), row.arrival, &row, err)) {
        if (out->count > 0 && (row.kind != ROW_STANDING || !has_parent_among(&row, out)))
            continue;
        if (!row_has(&row, ROW_OWN))
            return ALDER_END;
        TRY(find_same_rules(h, &row, err));
        uint64_t *slot = ARRAY_PUSH(out);
        if (!slot)
            return error_no_memory(err);
        *slot = row.arrival;
    }
    return end_is_ok(status);
}

static enum alder_status strand_head(struct history *h, uint64_t arrival, struct alder_error *err)
{
    struct row before;
    TRY(row_require(h->view.store, arrival, &before, err));
    TRY(standing_unlink(h, &before, err));
    struct row row = before;
    row.kind = ROW_WITNESS;
    row.flags |= ROW_STRANDED;
    /* The gap has sync ask each new neighbour for it. */
    if (seal_key_compare(&row.key, &h->view.state.gap) > 0)
        h->view.state.gap = row.key;
    if (!row_has(&row, ROW_DAMAGED))
        return writer_change(h, &before, &row, err);
    /* A retry under the id of an event that is lost has to store it again. */
    row.flags &= ~(uint64_t)(ROW_NOTES | ROW_REQUESTS);
    TRY(writer_change(h, &before, &row, err));
    return notes_delete(h, &before, err);
}

enum alder_status stranding_begin(struct history *h, const struct row *damaged, struct alder_error *err)
{
    arrivals stranded = {0};
    enum alder_status status = list_descendants(h, damaged, &stranded, err);
    while (status == ALDER_OK && stranded.count > 0)
        status = strand_head(h, stranded.items[--stranded.count], err);
    free(stranded.items);
    return end_is_ok(status);
}

static enum alder_status lift_unless_parent_stranded(struct history *h, const struct row *before,
                                                     struct alder_error *err)
{
    for (size_t i = 0; i < before->parent_count; i++) {
        struct row parent;
        enum alder_status status = writer_read_row(h, before->parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK && row_has(&parent, ROW_STRANDED))
            return ALDER_OK;
    }
    struct row row = *before;
    row.flags &= ~(uint64_t)ROW_STRANDED;
    row.live_at = 0;
    return standing_enter(h, before, &row, false, err);
}

enum alder_status stranding_lift(struct history *h, uint64_t filled_arrival, struct alder_error *err)
{
    struct row row = {.arrival = filled_arrival};
    enum alder_status status;
    while ((status = row_next(h->view.store, writer_number(h), row.arrival, &row, err)) == ALDER_OK)
        if (row_has(&row, ROW_STRANDED) && !row_has(&row, ROW_DAMAGED))
            TRY(lift_unless_parent_stranded(h, &row, err));
    return end_is_ok(status);
}
