#include "topic/history/write/stamping.h"

#include "base/nfc.h"
#include "topic/history/graph/values/books.h"
#include "topic/history/tables/value_slots.h"

/* Where a subject has more slots than this, its next write vacates the rest. */
enum { ENTRIES_OF_A_WRITE_MAX = 16 };

struct stamped_entry {
    struct value_entry entry;  /* Its stamp is still the one to beat. */
    struct value_slot subject; /* Its hash, which stays in memory. */
    uint64_t guest;            /* Tells apart the devices that signed requests; otherwise 0. */
};

struct write_entries {
    size_t count;
    struct value_entry items[ENTRIES_OF_A_WRITE_MAX];
};

void stamping_free(struct stamping *stamping)
{
    free(stamping->entries.items);
    buffer_free(&stamping->list);
}

/* The first entry's stamp becomes the greatest of them all. */
static enum alder_status add_slot(struct history *h, const struct value_slot *slot, struct write_entries *out,
                                  struct alder_error *err)
{
    struct slot_row row;
    for (size_t i = 0; i < out->count; i++)
        if (value_slot_equal(&out->items[i].slot, slot))
            return ALDER_OK;
    TRY(end_is_ok(value_books_read(h, slot, &row, err)));
    out->count = min_size(out->count, ENTRIES_OF_A_WRITE_MAX - 1);
    struct value_entry *entry = &out->items[out->count++];
    *entry = (struct value_entry){.slot = *slot, .stamp = row.holder.rank.stamp};
    if (slot_is_held(&row))
        replaced_writes_add(&entry->replaced, &row.holder.rank.cid);
    for (size_t i = 0; i < row.conflict_count; i++)
        replaced_writes_add(&entry->replaced, &row.conflicts[i].cid);
    out->items[0].stamp = max_u64(out->items[0].stamp, entry->stamp);
    return ALDER_OK;
}

/* The slots whose holders open to the subject, as far as they fit. */
static enum alder_status add_known_slots(struct history *h, struct slice subject, struct write_entries *out,
                                         struct alder_error *err)
{
    struct key_holder holder = writer_key_holder(h);
    struct label_place place = {0};
    TRY(value_slots_private_label(&holder, subject, &place.label, err));
    const struct label wanted = place.label;
    for (enum store_seek seek = STORE_AT_OR_AFTER;; seek = STORE_AFTER) {
        TRY(value_slots_seek_label(&h->view, seek, &place, err));
        if (!slice_equal(label_view(&place.label), label_view(&wanted)))
            return ALDER_END;
        TRY(add_slot(h, &place.slot, out, err));
    }
}

/* key_id is empty for a public event. A private one goes on in the subject's public slot if the topic once was public.
 */
static enum alder_status find_slots(struct history *h, struct slice key_id, struct slice subject,
                                    const struct value_slot *public_slot, struct write_entries *out,
                                    struct alder_error *err)
{
    enum alder_status status =
        key_id.len == 0
            ? ALDER_OK
            : section_read(h->view.store, value_slots_key(writer_number(h), public_slot), &(struct slice){0}, err);
    out->count = 0;
    TRY(status == ALDER_OK ? add_slot(h, public_slot, out, err) : end_is_ok(status));
    if (value_totals_have_label_key(&h->view.state.values))
        TRY(end_is_ok(add_known_slots(h, subject, out, err)));
    if (out->count > 0)
        return ALDER_OK;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct key_holder holder = writer_key_holder(h);
    struct key_id id = key_id_of(key_id.data);
    TRY(topic_keys_find(&holder, &id, NULL, &key, err));
    struct value_slot slot = value_slot_under_key(&key, subject);
    return add_slot(h, &slot, out, err);
}

/* Hands the entries of an earlier write to the subject on to this one. One that may become void on its own must not
 * take another's out of the list. Sets *is_done unless there is no such write. */
static enum alder_status supersede(struct stamping *stamping, const struct stamped_entry *like, bool *is_done)
{
    struct stamped_entry *items = stamping->entries.items, moved[ENTRIES_OF_A_WRITE_MAX];
    size_t total = stamping->entries.count, first = 0, count = 0;
    while (first < total && !value_slot_equal(&items[first].subject, &like->subject))
        first++;
    *is_done = first < total;
    if (!*is_done || items[first].guest != like->guest)
        return *is_done ? ALDER_END : ALDER_OK;
    for (; first + count < total && items[first + count].entry.index == items[first].entry.index; count++) {
        moved[count] = items[first + count];
        moved[count].entry.index = like->entry.index;
    }
    memmove(&items[first], &items[first + count], (total - first - count) * sizeof *items);
    memcpy(&items[total - count], moved, count * sizeof *items);
    return ALDER_OK;
}

static enum alder_status append(struct stamping *stamping, struct stamped_entry like, const struct write_entries *found,
                                size_t room, struct alder_error *err)
{
    size_t size = stamping->size, index = like.entry.index;
    for (size_t i = 0; i < found->count; i++)
        size += value_entry_size(&found->items[i]);
    if (size > room)
        return ALDER_END;
    for (size_t i = 0; i < found->count; i++) {
        like.entry = found->items[i];
        like.entry.index = index;
        like.entry.stamp = found->items[0].stamp;
        TRY(ARRAY_APPEND(&stamping->entries, like, err));
    }
    stamping->size = size;
    stamping->stamp_to_beat = max_u64(stamping->stamp_to_beat, found->items[0].stamp);
    return ALDER_OK;
}

/* One that will never decrypt is left as it is, and so is no write. */
static enum alder_status open_event(struct history *h, struct event *event, struct buffer *plain,
                                    struct alder_error *err)
{
    struct key_holder holder = writer_key_holder(h);
    struct alder_error cause;
    enum alder_status status = topic_keys_decrypt(&holder, NULL, event, plain, &cause);
    if (status == ALDER_REJECTED)
        return error_set(err, ALDER_NOT_FOUND, "the request is a write, and its key has not come to this node");
    return status == ALDER_OK || status == ALDER_MALFORMED ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

enum alder_status stamping_add(struct stamping *stamping, struct history *h, struct event event, size_t index,
                               size_t room, struct alder_error *err)
{
    if (event.write.len == 0 || !descriptor_takes_values(h->current))
        return stamping->size <= room ? ALDER_OK : ALDER_END;
    SCOPED(buffer_wipe_and_free) struct buffer plain = {0}, composed = {0};
    struct slice key_id = event.key_id;
    if (key_id.len > 0)
        TRY(open_event(h, &event, &plain, err));
    if (stamping->size > room || event_write_kind(&event) == WRITE_NONE)
        return stamping->size <= room ? ALDER_OK : ALDER_END;
    TRY(nfc_apply(&event.subject, &composed, err));
    struct stamped_entry like = {.entry.index = index, .subject = value_slot_of_subject(event.subject)};
    if (event_is_request(&event))
        like.guest = bytes_get_uint(certificate_of_value(event.device).device.bytes, 8);
    bool is_done;
    TRY(supersede(stamping, &like, &is_done));
    if (is_done)
        return ALDER_OK;
    struct write_entries found;
    TRY(find_slots(h, key_id, event.subject, &like.subject, &found, err));
    return append(stamping, like, &found, room, err);
}

enum alder_status stamping_finish(struct stamping *stamping, const struct history *h, uint64_t after_clock,
                                  struct moment *now, struct dag_list *out, struct alder_error *err)
{
    uint64_t wall_us = now->wall_us;
    /* The seal of a kept write is no ancestor that the clock would follow. */
    if (stamping->stamp_to_beat > after_clock)
        now->wall_us = max_u64(wall_us, stamping->stamp_to_beat + 1);
    uint64_t clock = seal_next_clock(after_clock, now->wall_us);
    /* During a rescan a slot may not know its greatest write, but the clock is past them all. */
    uint64_t least = h->view.state.values.rescan != RESCAN_NONE ? clock : wall_us;
    for (size_t i = 0; i < stamping->entries.count; i++) {
        struct value_entry entry = stamping->entries.items[i].entry;
        entry.stamp = min_u64(max_u64(least, entry.stamp + 1), clock);
        value_entry_write(&stamping->list, &entry);
    }
    *out = (struct dag_list){stamping->entries.count, buffer_view(&stamping->list)};
    return buffer_status(&stamping->list, err);
}
