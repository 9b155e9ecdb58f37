#include "topic/history/graph/values/contest.h"

#include "topic/history/graph/values/books.h"
#include "topic/history/graph/values/shelving.h"

static bool is_same_listing(const struct held_write *a, const struct held_write *b)
{
    return a->arrival == b->arrival && a->index == b->index;
}

static bool row_needs(const struct slot_row *row, const struct held_write *write)
{
    for (size_t i = 0; i < row->reserve_count; i++)
        if (is_same_listing(&row->reserves[i], write))
            return true;
    return is_same_listing(&row->holder, write);
}

/* ---- Releasing kept writes ---- */

enum alder_status contest_release(struct history *h, const struct seal *seal, uint64_t arrival, size_t index,
                                  struct alder_error *err)
{
    struct value_entries entries = {.rest = seal->values, .clock = seal->clock};
    struct value_entry entry;
    bool is_needed = false;
    while (value_entries_next(&entries, &entry) && entry.index <= index) {
        struct slot_row row;
        if (entry.index < index)
            continue;
        TRY(end_is_ok(value_books_read(h, &entry.slot, &row, err)));
        bool needs = row_needs(&row, &(struct held_write){.arrival = arrival, .index = index});
        if (needs && !entry.vacates)
            return ALDER_OK;
        is_needed |= needs;
    }
    struct kept_write before;
    enum alder_status status = kept_writes_read(&h->view, arrival, index, &before, err);
    if (status != ALDER_OK || !before.counts)
        return end_is_ok(status);
    if (!is_needed)
        return shelving_remove(h, &before, err);
    struct kept_write after = before;
    after.fate = FATE_LACKING;
    after.content = (struct slice){0};
    return before.fate == FATE_PRESENT ? shelving_save(h, &before, &after, err) : ALDER_OK;
}

static enum alder_status release_if_left(struct history *h, const struct slot_row *after,
                                         const struct held_write *write, struct alder_error *err)
{
    if (!write->is_kept || row_needs(after, write))
        return ALDER_OK;
    SCOPED(kept_seal_free) struct kept_seal seal = {0};
    struct kept_write kept;
    enum alder_status status = kept_writes_read(&h->view, write->arrival, write->index, &kept, err);
    if (status != ALDER_OK || !kept.counts)
        return end_is_ok(status);
    if (!kept.has_many_entries)
        return shelving_remove(h, &kept, err);
    TRY(kept_seal_load(&h->view, write->arrival, &seal, err));
    return contest_release(h, &seal.seal, write->arrival, write->index, err);
}

/* Saves the row, and releases the kept writes that have left it. */
static enum alder_status save(struct history *h, const struct slot_row *before, struct slot_row *after,
                              struct alder_error *err)
{
    TRY(value_books_save(h, before, after, err));
    for (size_t i = 0; i < before->reserve_count; i++)
        TRY(release_if_left(h, after, &before->reserves[i], err));
    return release_if_left(h, after, &before->holder, err);
}

/* ---- Reserves ---- */

static void remove_reserve(struct slot_row *row, size_t at)
{
    array_remove(row->reserves, &row->reserve_count, sizeof row->reserves[0], at, 1);
}

/* Takes out the reserves that can never count where this greater write does not. Returns whether there were any. */
static bool outdate_reserves(struct slot_row *row, const struct held_write *write)
{
    size_t count = row->reserve_count;
    for (size_t i = count; i-- > 0;)
        if ((write->signer == 0 || write->signer == row->reserves[i].signer) &&
            write_rank_compare(&row->reserves[i].rank, &write->rank) <= 0)
            remove_reserve(row, i);
    return row->reserve_count < count;
}

/* Puts a write that has lost among the reserves, if it is worth a place. */
static bool add_reserve(struct slot_row *row, const struct held_write *write)
{
    size_t at = 0;
    if (row->holder.signer == 0 || (row->holder.is_kept && row->holder.signer == write->signer))
        return false;
    for (; at < row->reserve_count && write_rank_compare(&row->reserves[at].rank, &write->rank) >= 0; at++)
        if (row->reserves[at].signer == 0 || row->reserves[at].signer == write->signer)
            return false;
    if (at == SLOT_RESERVES_MAX)
        return false;
    outdate_reserves(row, write);
    row->reserve_count = min_size(row->reserve_count + 1, SLOT_RESERVES_MAX);
    memmove(&row->reserves[at + 1], &row->reserves[at], (row->reserve_count - 1 - at) * sizeof *write);
    row->reserves[at] = *write;
    return true;
}

/* ---- Conflicts ---- */

static bool clear_conflicts(struct slot_row *row, const struct replaced_writes *replaced)
{
    size_t count = row->conflict_count;
    for (size_t i = count; i-- > 0;)
        if (replaced_writes_have(replaced, &row->conflicts[i].cid))
            array_remove(row->conflicts, &row->conflict_count, sizeof row->conflicts[0], i, 1);
    return row->conflict_count < count;
}

static bool clear_conflict(struct slot_row *row, const struct cid *write)
{
    struct replaced_writes one = {0};
    replaced_writes_add(&one, write);
    return clear_conflicts(row, &one);
}

/* Where this node has missed seals, a write that it never had may have replaced the holder. */
static bool holder_loses_unseen(const struct history *h, const struct slot_row *row, const struct value_entry *entry)
{
    return slot_is_held(row) && row->holding != HOLDING_VACATED &&
           !replaced_writes_have(&entry->replaced, &row->holder.rank.cid) &&
           (entry->replaced.count == 0 || row->holder.rank.stamp > h->view.state.gap.clock);
}

/* ---- Offers ---- */

/* Between two listings of one write, the one that is further on its way to being gone wins. So no copy brings back
 * what was deleted or has expired, and nodes agree whichever they had first. */
static bool supersedes(const struct slot_row *offered, const struct slot_row *held)
{
    static const uint8_t progress[HOLDING_COUNT] = {
        [HOLDING_LACKING] = 0, [HOLDING_SET] = 1,     [HOLDING_UNSET] = 1,
        [HOLDING_LOCKED] = 1,  [HOLDING_GARBLED] = 1, [HOLDING_INVALID] = 2,
        [HOLDING_VACATED] = 2, [HOLDING_DELETED] = 3, [HOLDING_EXPIRED] = 4};
    if (progress[offered->holding] != progress[held->holding])
        return progress[offered->holding] > progress[held->holding];
    return offered->expires_ms != 0 && (held->expires_ms == 0 || offered->expires_ms < held->expires_ms);
}

static bool is_described_alike(const struct slot_row *a, const struct slot_row *b)
{
    return a->holding == b->holding && a->expires_ms == b->expires_ms &&
           slice_equal(label_view(&a->label), label_view(&b->label));
}

static void take_slot(struct slot_row *row, const struct held_write *write, const struct value_entry *entry)
{
    struct held_write beaten = row->holder;
    row->holder = *write;
    row->replaced = entry->replaced;
    clear_conflict(row, &write->rank.cid);
    if (write->signer == 0 || write->is_kept)
        outdate_reserves(row, write);
    if (beaten.is_kept)
        add_reserve(row, &beaten);
}

enum alder_status contest_offer(struct history *h, const struct write_source *source, const struct value_entry *entry,
                                bool is_news, struct alder_error *err)
{
    struct slot_row before, row;
    TRY(end_is_ok(value_books_read(h, &entry->slot, &before, err)));
    slot_row_copy(&row, &before);
    struct held_write write = write_source_held(h, source, entry);
    int order = write_rank_compare(&write.rank, &before.holder.rank);
    bool changed = clear_conflicts(&row, &entry->replaced);
    if (order >= 0)
        TRY(write_source_describe(h, source, entry, &row, err));
    if (order == 0 && is_same_listing(&write, &before.holder))
        return changed || !is_described_alike(&before, &row) ? save(h, &before, &row, err) : ALDER_OK;
    if (order > 0 || (order == 0 && supersedes(&row, &before))) {
        take_slot(&row, &write, entry);
        if (order > 0 && is_news && holder_loses_unseen(h, &before, entry) &&
            !cid_equal(&before.holder.rank.cid, &write.rank.cid))
            value_slots_add_conflict(&row, &before.holder.rank);
        return save(h, &before, &row, err);
    }
    row.holding = before.holding;
    row.expires_ms = before.expires_ms;
    row.label = before.label;
    if (is_news && !entry->vacates && !cid_equal(&write.rank.cid, &row.holder.rank.cid) &&
        !replaced_writes_have(&row.replaced, &write.rank.cid)) {
        value_slots_add_conflict(&row, &write.rank);
        changed = true;
    }
    changed |= write.is_kept && add_reserve(&row, &write);
    return changed ? save(h, &before, &row, err) : ALDER_OK;
}

enum alder_status contest_retract(struct history *h, const struct value_slot *slot, const struct held_write *write,
                                  struct alder_error *err)
{
    struct slot_row before, row;
    enum alder_status status = value_books_read(h, slot, &before, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    slot_row_copy(&row, &before);
    if (!clear_conflict(&row, &write->rank.cid) && !row_needs(&row, write))
        return ALDER_OK;
    for (size_t i = row.reserve_count; i-- > 0;)
        if (is_same_listing(&row.reserves[i], write))
            remove_reserve(&row, i);
    if (is_same_listing(&row.holder, write)) {
        row.holder = (struct held_write){0};
        row.holding = HOLDING_VACATED;
        row.expires_ms = row.label.len = row.replaced.count = 0;
        value_books_ask_rescan(h, RESCAN_SEALS);
    }
    return value_books_save(h, &before, &row, err);
}

/* A write that has lost to its own signer is not kept, or a flood would keep each of its writes in turn. */
enum alder_status contest_drop(struct history *h, const struct write_source *source, const struct value_entry *entry,
                               struct keeper_of_writes keeper, struct alder_error *err)
{
    struct slot_row before, row;
    enum alder_status status = value_books_read(h, &entry->slot, &before, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    slot_row_copy(&row, &before);
    struct held_write write = write_source_held(h, source, entry), *kept = NULL;
    bool changed = false;
    if (is_same_listing(&row.holder, &write)) {
        outdate_reserves(&row, &write);
        kept = &row.holder;
    } else if (write.signer == row.holder.signer) {
        changed = outdate_reserves(&row, &write);
    } else if (add_reserve(&row, &write)) {
        for (kept = row.reserves; !is_same_listing(kept, &write);)
            kept++;
    }
    if (kept) {
        TRY(keeper.keep(keeper.context, &kept->arrival, err));
        kept->is_kept = true;
    }
    return kept || changed ? save(h, &before, &row, err) : ALDER_OK;
}
