#include "topic/replicate/values/ranges.h"

bool value_slot_advance(struct value_slot *slot)
{
    for (size_t i = VALUE_SLOT_SIZE; i-- > 0;)
        if (++slot->bytes[i] != 0)
            return true;
    return false;
}

void slot_range_write(struct message_list *list, const struct slot_range *range, struct slice bytes)
{
    dag_write_array(&list->items, 3);
    dag_write_bytes(&list->items, (struct slice){range->first.bytes, VALUE_SLOT_SIZE});
    dag_write_bytes(&list->items, (struct slice){range->last.bytes, VALUE_SLOT_SIZE});
    dag_write_bytes(&list->items, bytes);
    list->count++;
}

struct slot_range slot_range_read(struct dag_reader *reader, struct slice *bytes)
{
    struct slot_range range = {0};
    message_read_tuple(reader, 3);
    dag_read_fixed(reader, range.first.bytes, VALUE_SLOT_SIZE);
    dag_read_fixed(reader, range.last.bytes, VALUE_SLOT_SIZE);
    *bytes = dag_read_bytes(reader);
    return range;
}

enum alder_status slot_range_next(const struct history_view *view, const struct slot_range *range, size_t *count,
                                  struct slot_row *row, struct alder_error *err)
{
    TRY(*count == 0 ? value_slots_seek(view, STORE_AT_OR_AFTER, range->first, row, err)
                    : value_slots_seek(view, STORE_AFTER, row->slot, row, err));
    if (value_slot_compare(&row->slot, &range->last) > 0)
        return ALDER_END;
    ++*count;
    return ALDER_OK;
}

enum alder_status slot_range_sum(const struct history_view *view, struct slot_range *range, size_t limit,
                                 uint8_t fingerprint[FINGERPRINT_SIZE], struct alder_error *err)
{
    struct value_totals totals = {0};
    struct slot_row row;
    enum alder_status status = ALDER_OK;
    size_t count = 0;
    while (count < limit && (status = slot_range_next(view, range, &count, &row, err)) == ALDER_OK)
        value_slots_count(&totals, &row, true);
    if (status == ALDER_OK)
        range->last = row.slot;
    seal_sum_fingerprint(fingerprint, &totals.holders);
    return end_is_ok(status);
}
