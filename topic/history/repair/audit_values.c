#include "topic/history/repair/audit_values.h"

#include "topic/history/graph/values/write_source.h"

static enum alder_status require(bool holds, struct alder_error *err)
{
    return holds ? ALDER_OK : value_slots_damaged(err);
}

static enum alder_status require_found(enum alder_status status, struct alder_error *err)
{
    return status == ALDER_END ? value_slots_damaged(err) : status;
}

static bool is_filed_as(const struct slot_row *row, enum write_fate fate)
{
    return fate == FATE_PRESENT   ? row->holding != HOLDING_LACKING && row->holding < HOLDING_DELETED
           : fate == FATE_DELETED ? row->holding == HOLDING_DELETED
           : fate == FATE_EXPIRED ? row->holding == HOLDING_EXPIRED
                                  : row->holding == HOLDING_LACKING;
}

static enum alder_status audit_entry(const struct history_view *view, const struct write_source *source,
                                     const struct value_entry *entry, struct alder_error *err)
{
    struct slot_row row;
    struct write_rank rank = {entry->stamp, dag_link_at(source->seal->events, entry->index)};
    TRY(require_found(value_slots_read(view, &entry->slot, &row, err), err));
    int order = write_rank_compare(&rank, &row.holder.rank);
    if (order != 0 || row.holder.arrival != source->arrival || row.holder.index != entry->index)
        return require(order <= 0, err);
    return require(row.holding == HOLDING_VACATED ||
                       (is_filed_as(&row, source->fate) && row.expires_ms == source->expires_ms),
                   err);
}

enum alder_status audit_values_of_seal(const struct history_view *view, const struct seal_record *record,
                                       struct alder_error *err)
{
    struct bundle bundle;
    if ((record->flags & (SEAL_VALUES | SEAL_DAMAGED)) != SEAL_VALUES || view->state.values.rescan != RESCAN_NONE)
        return ALDER_OK;
    /* A damaged bundle is a finding of its own, which a peer can mend. */
    enum alder_status status = damage_is_end(record_read_bundle(view->store, record, &bundle, err));
    if (status != ALDER_OK)
        return end_is_ok(status);
    struct seal_writes writes = write_source_start(record, &bundle);
    struct value_entry entry;
    struct write_source source;
    for (bool counts; write_source_next(&writes, &entry, &source, &counts);)
        TRY(counts ? audit_entry(view, &source, &entry, err) : ALDER_OK);
    return ALDER_OK;
}

static enum alder_status audit_held(const struct history_view *view, const struct held_write *write,
                                    struct alder_error *err)
{
    struct kept_write kept;
    struct seal_record record;
    if (write->is_kept) {
        TRY(require_found(kept_writes_read(view, write->arrival, write->index, &kept, err), err));
        return require(kept.counts && cid_equal(&kept.listed.cid, &write->rank.cid), err);
    }
    if (view->state.values.rescan == RESCAN_SLOTS)
        return ALDER_OK;
    TRY(record_require(view->store, write->arrival, &record, err));
    return require(record.topic == view->state.number && record.kind == SEAL_STANDING &&
                       record_has(&record, SEAL_VALUES) && write->index < record.event_count &&
                       write->rank.stamp <= record.key.clock,
                   err);
}

static enum alder_status audit_slots(const struct history_view *view, struct value_totals *totals, uint64_t *labels,
                                     struct alder_error *err)
{
    struct slot_row row;
    enum alder_status status = value_slots_seek(view, STORE_AT_OR_AFTER, (struct value_slot){{0}}, &row, err);
    for (; status == ALDER_OK; status = value_slots_seek(view, STORE_AFTER, row.slot, &row, err)) {
        value_slots_count(totals, &row, true);
        *labels += row.label.len > 0;
        TRY(require(row.change <= view->state.values.changes && (row.label.len > 0) == (row.holding < HOLDING_LACKING),
                    err));
        TRY(slot_is_held(&row) ? audit_held(view, &row.holder, err) : ALDER_OK);
        for (size_t i = 0; i < row.reserve_count; i++)
            TRY(audit_held(view, &row.reserves[i], err));
    }
    return end_is_ok(status);
}

static enum alder_status audit_labels(const struct history_view *view, uint64_t count, struct alder_error *err)
{
    struct label_place place = {0};
    enum alder_status status;
    for (; (status = value_slots_seek_label(view, STORE_AFTER, &place, err)) == ALDER_OK; count--) {
        struct slot_row row;
        TRY(require_found(value_slots_read(view, &place.slot, &row, err), err));
        TRY(require(slice_equal(label_view(&row.label), label_view(&place.label)), err));
    }
    TRY(end_is_ok(status));
    return require(count == 0, err);
}

static enum alder_status audit_kept(const struct history_view *view, struct value_totals *totals,
                                    struct alder_error *err)
{
    SCOPED(kept_seal_free) struct kept_seal seal = {0};
    struct kept_write kept = {0};
    enum alder_status status;
    while ((status = kept_writes_next(view, &kept, err)) == ALDER_OK) {
        if (kept.arrival != seal.arrival) {
            TRY(kept_seal_load(view, kept.arrival, &seal, err));
            totals->kept_bytes += kept_writes_cost(seal.seal.encoded.len);
            TRY(require_found(kept_writes_read(view, kept.arrival, kept.index, &kept, err), err));
        }
        totals->kept++;
        totals->kept_bytes += kept_writes_cost(kept.content.len);
        TRY(require(kept_writes_content_is_sound(&seal.seal, &kept, &view->state.owner), err));
        if (kept.expires_ms != 0)
            TRY(require_found(section_get(view->store, kept_writes_expiry_key(view->state.number, &kept), NULL, err),
                              err));
        struct write_source source = write_source_of_kept(&seal.seal, &kept);
        struct value_entries entries = {.rest = seal.seal.values, .clock = seal.seal.clock};
        for (struct value_entry entry;
             kept.counts && totals->rescan == RESCAN_NONE && value_entries_next(&entries, &entry);)
            TRY(entry.index == kept.index ? audit_entry(view, &source, &entry, err) : ALDER_OK);
    }
    return end_is_ok(status);
}

static enum alder_status audit_log(const struct history_view *view, struct alder_error *err)
{
    const struct value_totals *totals = &view->state.values;
    uint64_t logged = totals->forgotten;
    while (logged < totals->changes) {
        struct slice slots;
        struct key key = key_of_number(view->state.number, SECTION_VALUE_CHANGES, logged + 1);
        TRY(require_found(section_read(view->store, key, &slots, err), err));
        TRY(require(slots.len > 0 && slots.len % VALUE_SLOT_SIZE == 0, err));
        logged += slots.len / VALUE_SLOT_SIZE;
    }
    return require(logged == totals->changes, err);
}

enum alder_status audit_values(const struct history_view *view, struct alder_error *err)
{
    struct value_totals totals = view->state.values;
    uint64_t labels = 0;
    totals.holders = (struct seal_sum){0};
    totals.set = totals.locked = totals.lacking = totals.kept = totals.kept_bytes = 0;
    TRY(audit_slots(view, &totals, &labels, err));
    TRY(audit_labels(view, labels, err));
    TRY(audit_kept(view, &totals, err));
    TRY(audit_log(view, err));
    const struct value_totals *stored = &view->state.values;
    return require(memcmp(&totals.holders, &stored->holders, sizeof totals.holders) == 0 && totals.set == stored->set &&
                       totals.locked == stored->locked && totals.lacking == stored->lacking &&
                       totals.kept == stored->kept && totals.kept_bytes == stored->kept_bytes,
                   err);
}
