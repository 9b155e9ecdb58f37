#include "topic/history/read/kept_parcel.h"

#include "topic/history/graph/values/write_source.h"

/* ---- The form ---- */

struct kept_parcel kept_parcel_read(struct dag_reader *reader)
{
    struct kept_parcel parcel;
    if (dag_read_array(reader) != 2)
        dag_fail(reader, "a kept parcel does not have two items");
    parcel.witness = dag_skip(reader);
    parcel.writes = dag_read_list(reader);
    return parcel;
}

struct parcelled_write kept_parcel_read_write(struct dag_reader *reader)
{
    struct parcelled_write write = {0};
    if (dag_read_array(reader) != 3)
        dag_fail(reader, "a kept write does not have three items");
    write.index = (size_t)min_u64(dag_read_uint(reader), SEAL_EVENTS_MAX);
    write.ttl_left_ms = dag_read_uint(reader);
    struct dag_reader ahead = *reader;
    struct dag_item item = dag_read(&ahead);
    struct slice content = dag_skip(reader);
    if (item.type == DAG_MAP)
        write.tombstone = content;
    else if (item.type == DAG_BYTES && item.bytes.len > 0)
        write.event = item.bytes;
    else if (item.type != DAG_NULL)
        dag_fail(reader, "a kept write has neither an event, a deletion nor null");
    return write;
}

void kept_parcel_append(struct buffer *out, const struct kept_parcel *parcel)
{
    dag_write_array(out, 2);
    buffer_append(out, parcel->witness.data, parcel->witness.len);
    dag_write_list(out, parcel->writes);
}

void kept_parcel_append_write(struct buffer *out, const struct parcelled_write *write)
{
    dag_write_array(out, 3);
    dag_write_uint(out, write->index);
    dag_write_uint(out, write->ttl_left_ms);
    if (write->event.len > 0)
        dag_write_bytes(out, write->event);
    else if (write->tombstone.len > 0)
        buffer_append(out, write->tombstone.data, write->tombstone.len);
    else
        dag_write_null(out);
}

enum alder_status kept_parcel_carry(carried_descriptors *carried, const struct history_view *view,
                                    const struct seal *seal, struct descriptor **out, struct alder_error *err)
{
    *out = NULL;
    if (peer_id_is_none(&view->state.owner))
        return ALDER_OK;
    for (size_t i = 0; i < carried->count; i++)
        if (cid_equal(&carried->items[i], &seal->descriptor))
            return ALDER_OK;
    TRY(ARRAY_APPEND(carried, seal->descriptor, err));
    return history_load_descriptor(out, view->store, &(struct descriptor_ref){.cid = seal->descriptor}, err);
}

enum alder_status kept_parcel_write_witness(struct buffer *out, carried_descriptors *carried,
                                            const struct history_view *view, const struct seal *seal,
                                            struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *named = NULL;
    TRY(kept_parcel_carry(carried, view, seal, &named, err));
    bundle_write(out, seal->encoded, named ? named->encoded : (struct slice){0}, (struct dag_list){0});
    return buffer_status(out, err);
}

/* ---- A seal's holders ---- */

void holder_set_free(struct holder_set *set)
{
    kept_seal_free(&set->kept);
    buffer_free(&set->bundle);
    buffer_free(&set->items);
}

static enum alder_status find_holders(const struct holder_set *set, const struct history_view *view, uint64_t arrival,
                                      struct event_set *out, struct alder_error *err)
{
    struct value_entries entries = {.rest = set->seal.values, .clock = set->seal.clock};
    for (struct value_entry entry; value_entries_next(&entries, &entry);) {
        struct slot_row row;
        TRY(end_is_ok(value_slots_read(view, &entry.slot, &row, err)));
        if (slot_is_held(&row) && row.holder.arrival == arrival && row.holder.index == entry.index &&
            (!set->is_wanted || set->is_wanted(set->context, &row)))
            event_set_put(out, entry.index, true);
    }
    return ALDER_OK;
}

static void add_write(struct holder_set *set, const struct write_source *source, size_t index, uint64_t now_ms)
{
    struct parcelled_write write = {index, .ttl_left_ms = source->expires_ms - min_u64(source->expires_ms, now_ms)};
    bool has_expired = set->seal.ttl_ms != 0 && write.ttl_left_ms == 0;
    if (!has_expired && source->fate == FATE_PRESENT)
        write.event = source->content;
    else if (!has_expired && source->fate == FATE_DELETED)
        write.tombstone = source->content;
    kept_parcel_append_write(&set->items, &write);
    set->writes.count++;
}

static enum alder_status read_kept(struct holder_set *set, const struct history_view *view, uint64_t arrival,
                                   uint64_t now_ms, struct alder_error *err)
{
    struct event_set holders = {0};
    TRY(kept_seal_load(view, arrival, &set->kept, err));
    set->seal = set->kept.seal;
    TRY(find_holders(set, view, arrival, &holders, err));
    for (size_t i = 0; i < set->seal.events.count; i++) {
        struct kept_write write;
        if (!event_set_has(&holders, i))
            continue;
        enum alder_status status = kept_writes_read(view, arrival, i, &write, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END || !kept_writes_content_is_sound(&set->seal, &write, &view->state.owner))
            return value_slots_damaged(err);
        struct write_source source = write_source_of_kept(&set->seal, &write);
        add_write(set, &source, i, now_ms);
    }
    return ALDER_OK;
}

static enum alder_status read_sealed(struct holder_set *set, const struct history_view *view, uint64_t arrival,
                                     uint64_t now_ms, struct alder_error *err)
{
    struct seal_record record;
    struct bundle bundle;
    struct event_set holders = {0};
    TRY(record_read(view->store, arrival, &record, err));
    if ((record.flags & (SEAL_VALUES | SEAL_DAMAGED)) != SEAL_VALUES)
        return ALDER_END;
    TRY(record_read_remains(view->store, &record, &set->bundle, &bundle, err));
    set->seal = bundle.seal;
    TRY(find_holders(set, view, arrival, &holders, err));
    if (event_set_count(&holders) == 0 || !bundle_bodies_are_sound(&bundle))
        return ALDER_END;
    struct seal_writes writes = write_source_start(&record, &bundle);
    struct value_entry entry;
    struct write_source source;
    for (bool counts; write_source_next(&writes, &entry, &source, &counts);) {
        if (event_set_has(&holders, entry.index))
            add_write(set, &source, entry.index, now_ms);
        event_set_put(&holders, entry.index, false);
    }
    return ALDER_OK;
}

enum alder_status holder_set_read(struct holder_set *set, const struct history_view *view, uint64_t arrival,
                                  bool is_kept, uint64_t now_ms, struct alder_error *err)
{
    buffer_clear(&set->items);
    set->writes.count = 0;
    TRY((is_kept ? read_kept : read_sealed)(set, view, arrival, now_ms, err));
    TRY(buffer_status(&set->items, err));
    set->writes.items = buffer_view(&set->items);
    return set->writes.count > 0 ? ALDER_OK : ALDER_END;
}
