#include "topic/history/graph/values/books.h"

#include "topic/history/graph/values/slot_cache.h"

enum { LOG_ROW_CHANGES = 256, LOG_CHANGES_MIN = 1024 };

static enum alder_status trim_log(struct history *h, struct alder_error *err)
{
    struct value_totals *totals = &h->view.state.values;
    while (totals->changes - totals->forgotten > LOG_CHANGES_MIN + totals->holders.count) {
        struct key key = key_of_number(writer_number(h), SECTION_VALUE_CHANGES, totals->forgotten + 1);
        struct slice slots;
        enum alder_status status = section_read(h->view.store, key, &slots, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END || slots.len < VALUE_SLOT_SIZE)
            return value_slots_damaged(err);
        totals->forgotten = min_u64(totals->forgotten + slots.len / VALUE_SLOT_SIZE, totals->changes);
        writer_delete(h, key);
    }
    return ALDER_OK;
}

enum alder_status value_books_flush(struct history *h, struct alder_error *err)
{
    struct buffer *slots = &h->valuing.changed_slots;
    TRY(buffer_status(slots, err));
    if (slots->len == 0)
        return ALDER_OK;
    uint64_t first = h->view.state.values.changes + 1 - slots->len / VALUE_SLOT_SIZE;
    writer_put(h, key_of_number(writer_number(h), SECTION_VALUE_CHANGES, first), slots->data, slots->len);
    buffer_clear(slots);
    return trim_log(h, err);
}

enum alder_status value_books_read(struct history *h, const struct value_slot *slot, struct slot_row *out,
                                   struct alder_error *err)
{
    struct slice row = {0};
    if (!slot_cache_find(h, slot, &row)) {
        TRY(end_is_ok(section_read(h->view.store, value_slots_key(writer_number(h), slot), &row, err)));
        slot_cache_put(h, slot, row);
    }
    return value_slots_read_row(out, *slot, row, err);
}

static void list_label(struct history *h, const struct slot_row *row, bool add)
{
    struct label_key key;
    if (row->label.len == 0)
        return;
    value_slots_label_key(&key, writer_number(h), &row->label, &row->slot);
    if (add)
        overlay_put(h->node->overlay, key.table, (struct slice){key.bytes, key.len}, (struct slice){0}, NULL);
    else
        overlay_delete(h->node->overlay, key.table, (struct slice){key.bytes, key.len}, NULL);
}

enum alder_status value_books_save(struct history *h, const struct slot_row *before, struct slot_row *after,
                                   struct alder_error *err)
{
    struct value_totals *totals = &h->view.state.values;
    struct buffer *changed = &h->valuing.changed_slots;
    if (write_rank_compare(&before->holder.rank, &after->holder.rank) != 0 || before->holding != after->holding ||
        slot_grade(before) != slot_grade(after)) {
        value_slots_count(totals, before, false);
        value_slots_count(totals, after, true);
        after->change = ++totals->changes;
        buffer_append(changed, after->slot.bytes, VALUE_SLOT_SIZE);
    }
    if (!slice_equal(label_view(&before->label), label_view(&after->label))) {
        list_label(h, before, false);
        list_label(h, after, true);
        if (before->label.len > 0 && after->label.len == 0)
            writer_ask_scrub(h);
    }
    value_slots_write_row(&h->scratch, after);
    enum alder_status status = buffer_status(&h->scratch, err);
    if (status == ALDER_OK) {
        writer_put(h, value_slots_key(writer_number(h), &after->slot), h->scratch.data, h->scratch.len);
        slot_cache_put(h, &after->slot, buffer_view(&h->scratch));
    }
    buffer_clear(&h->scratch);
    TRY(status);
    return changed->len >= (size_t)LOG_ROW_CHANGES * VALUE_SLOT_SIZE ? value_books_flush(h, err) : ALDER_OK;
}

void value_books_ask_rescan(struct history *h, enum value_rescan stage)
{
    struct value_totals *totals = &h->view.state.values;
    h->changed = true;
    if (totals->rescan > stage)
        return;
    totals->rescan = stage;
    totals->rescanned_to = (struct seal_key){0};
}

void value_books_forget(struct history *h)
{
    slot_cache_leave(h);
    buffer_free(&h->valuing.changed_slots);
    h->valuing = (struct valuing){0};
}
