#include "topic/history/read/values.h"

#include "base/nfc.h"
#include "topic/history/tables/kept_writes.h"
#include "topic/history/tables/seal_records.h"

static enum alder_status require_row(const struct history_view *view, const struct value_slot *slot,
                                     struct slot_row *out, struct alder_error *err)
{
    enum alder_status status = value_slots_read(view, slot, out, err);
    return status == ALDER_END ? value_slots_damaged(err) : status;
}

/* Reads the slot at *place, and with a private label those that follow under it. Leaves *place at the last. */
static enum alder_status read_subject(const struct history_view *view, struct label_place *place, struct slot_row *out,
                                      struct alder_error *err)
{
    TRY(require_row(view, &place->slot, out, err));
    for (struct label_place next = *place; place->label.bytes[0] == LABEL_PRIVATE; place->slot = next.slot) {
        struct slot_row other;
        enum alder_status status = value_slots_seek_label(view, STORE_AFTER, &next, err);
        if (status != ALDER_OK || !slice_equal(label_view(&next.label), label_view(&place->label)))
            return end_is_ok(status);
        TRY(require_row(view, &next.slot, &other, err));
        if (write_rank_compare(&other.holder.rank, &out->holder.rank) > 0) {
            struct slot_row lesser = *out;
            *out = other;
            other = lesser;
        }
        value_slots_add_conflict(out, &other.holder.rank);
        for (size_t i = 0; i < other.conflict_count; i++)
            value_slots_add_conflict(out, &other.conflicts[i]);
    }
    return ALDER_OK;
}

enum alder_status values_find(const struct key_holder *holder, struct slice subject, struct slot_row *out,
                              struct alder_error *err)
{
    const struct history_view *view = holder->view;
    SCOPED(buffer_wipe_and_free) struct buffer composed = {0};
    TRY(nfc_apply(&subject, &composed, err));
    if (!value_totals_have_label_key(&view->state.values)) {
        struct value_slot slot = value_slot_of_subject(subject);
        TRY(value_slots_read(view, &slot, out, err));
        return slot_is_held(out) ? ALDER_OK : ALDER_END;
    }
    struct label_place place = {0};
    TRY(value_slots_private_label(holder, subject, &place.label, err));
    struct label wanted = place.label;
    TRY(value_slots_seek_label(view, STORE_AT_OR_AFTER, &place, err));
    return slice_equal(label_view(&place.label), label_view(&wanted)) ? read_subject(view, &place, out, err)
                                                                      : ALDER_END;
}

void values_list_start(struct values_listing *out, struct slice prefix)
{
    *out = (struct values_listing){0};
    value_slots_public_label(prefix, &out->prefix);
    out->place.label = out->prefix;
}

enum alder_status values_list_next(const struct history_view *view, struct values_listing *listing,
                                   struct slot_row *out, struct alder_error *err)
{
    struct label_place place = listing->place;
    TRY(value_slots_seek_label(view, listing->has_begun ? STORE_AFTER : STORE_AT_OR_AFTER, &place, err));
    if (place.label.bytes[0] != LABEL_PRIVATE &&
        (place.label.bytes[0] == LABEL_LOCKED ||
         !slice_starts_with(label_view(&place.label), label_view(&listing->prefix))))
        return ALDER_END;
    TRY(read_subject(view, &place, out, err));
    listing->place = place;
    listing->has_begun = true;
    return ALDER_OK;
}

/* ---- Following ---- */

/* ALDER_END once the pass is over. */
static enum alder_status next_of_pass(const struct history_view *view, struct values_cursor *cursor,
                                      struct slot_row *out, struct alder_error *err)
{
    enum store_seek seek = cursor->pass_began == 0 ? STORE_AT_OR_AFTER : STORE_AFTER;
    if (cursor->pass_began == 0)
        cursor->pass_began = view->state.values.changes;
    enum alder_status status;
    for (; (status = value_slots_seek(view, seek, cursor->passed, out, err)) == ALDER_OK; seek = STORE_AFTER) {
        cursor->passed = out->slot;
        if (out->change > cursor->after && out->change <= cursor->pass_began)
            return ALDER_OK;
    }
    if (status == ALDER_END)
        *cursor = (struct values_cursor){.topic_number = cursor->topic_number, .after = cursor->pass_began};
    return status;
}

/* ALDER_END if that slot has changed again since. */
static enum alder_status next_of_log(const struct history_view *view, struct values_cursor *cursor,
                                     struct slot_row *out, struct alder_error *err)
{
    uint64_t change = cursor->after + 1;
    struct key key = key_of_number(view->state.number, SECTION_VALUE_CHANGES, change);
    struct store_row row;
    struct value_slot slot;
    enum alder_status status =
        store_seek(view->store, key.table, STORE_AT_OR_BEFORE, key_view(&key), SECTION_PREFIX_SIZE, &row, err);
    TRY(end_is_ok(status));
    if (status == ALDER_END || row.key.len != key.len)
        return value_slots_damaged(err);
    uint64_t place = change - bytes_get_uint(row.key.data + SECTION_PREFIX_SIZE, STORE_NUMBER_SIZE);
    if (place >= row.value.len / VALUE_SLOT_SIZE)
        return value_slots_damaged(err);
    memcpy(slot.bytes, row.value.data + place * VALUE_SLOT_SIZE, VALUE_SLOT_SIZE);
    TRY(require_row(view, &slot, out, err));
    cursor->after = change;
    return out->change == change ? ALDER_OK : ALDER_END;
}

enum alder_status values_next_change(const struct history_view *view, struct values_cursor *cursor,
                                     struct slot_row *out, struct alder_error *err)
{
    const struct value_totals *totals = &view->state.values;
    if (cursor->topic_number != view->state.number)
        return error_set(err, ALDER_NOT_FOUND, "the topic has been rebuilt or purged since its values were listed");
    enum alder_status status = ALDER_END;
    while (status == ALDER_END && values_are_settled(&view->state) && cursor->after < totals->changes)
        status = cursor->pass_began != 0 || cursor->after < totals->forgotten ? next_of_pass(view, cursor, out, err)
                                                                              : next_of_log(view, cursor, out, err);
    return status;
}

/* ---- Events ---- */

/* Goes straight to one body, and decodes neither the seal nor the others: the event's own hash is checked. */
static struct slice body_in_bundle(struct slice bundle, size_t index)
{
    struct dag_reader reader = dag_reader_of(bundle, NULL);
    struct slice body = {0};
    dag_read_array(&reader);
    dag_read_bytes(&reader);
    dag_read_bytes(&reader);
    size_t count = dag_read_array(&reader);
    struct dag_list rest = {count, reader.rest};
    for (size_t i = 0; i <= index; i++)
        if (!bundle_next_body(&rest, &body))
            return (struct slice){0};
    return body;
}

static enum alder_status read_sealed(const struct history_view *view, const struct held_write *write,
                                     struct replay_item *out, struct alder_error *err)
{
    struct seal_record record;
    struct slice bundle;
    uint8_t number[STORE_NUMBER_SIZE];
    TRY(record_require(view->store, write->arrival, &record, err));
    out->in_doubt = event_set_has(&record.doubted, write->index);
    out->carried = record_has(&record, SEAL_CARRIED);
    out->seal_device = record.device;
    out->position.seal = record.key;
    out->cursor = (struct live_position){record.live_at, (uint32_t)write->index};
    out->descriptor = record.descriptor;
    TRY(store_get(view->store, STORE_BODIES, store_number(number, write->arrival), &bundle, err));
    out->encoded = body_in_bundle(bundle, write->index);
    return ALDER_OK;
}

static enum alder_status read_kept(const struct history_view *view, const struct held_write *write,
                                   struct replay_item *out, struct alder_error *err)
{
    struct kept_write kept;
    TRY(kept_writes_read(view, write->arrival, write->index, &kept, err));
    out->descriptor = view->state.descriptor;
    out->encoded = kept.content;
    return ALDER_OK;
}

enum alder_status values_read(const struct history_view *view, const struct slot_row *row, struct buffer *storage,
                              struct replay_item *out, struct seal_key *damaged, struct alder_error *err)
{
    const struct held_write *write = &row->holder;
    *out = (struct replay_item){.kind = REPLAY_EVENT,
                                .position.index = (uint32_t)write->index,
                                .expires_ms = row->expires_ms,
                                .cid = write->rank.cid};
    if (damaged)
        *damaged = (struct seal_key){0};
    TRY(end_is_ok((write->is_kept ? read_kept : read_sealed)(view, write, out, err)));
    buffer_clear(storage);
    buffer_append(storage, out->encoded.data, out->encoded.len);
    TRY(buffer_status(storage, err));
    out->encoded = buffer_view(storage);
    if (cid_names(out->cid, out->encoded) && event_decode(&out->event, out->encoded, NULL) == ALDER_OK)
        return ALDER_OK;
    if (damaged)
        *damaged = out->position.seal;
    return error_set(err, ALDER_CORRUPT, "stored event %s is damaged", cid_format(&out->cid).text);
}
