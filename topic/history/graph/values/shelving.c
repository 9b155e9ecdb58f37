#include "topic/history/graph/values/shelving.h"

#include "topic/history/graph/file_books.h"
#include "topic/history/tables/index.h"

static struct index_hashes hashes_of(const struct listed_event *listed, struct cid ids[2])
{
    ids[0] = listed->cid;
    ids[1] = listed->request;
    return (struct index_hashes){ids[0].bytes, sizeof ids[0], cid_is_none(&listed->request) ? 1 : 2};
}

static void take_off(uint64_t *total, uint64_t amount)
{
    *total -= min_u64(amount, *total);
}

enum alder_status shelving_add_seal(struct history *h, const struct seal *seal, const struct cid *cid,
                                    uint64_t *arrival, struct alder_error *err)
{
    struct overlay *overlay = h->node->overlay;
    *arrival = ++h->node->last_arrival;
    writer_put_setting(overlay, SETTING_LAST_ARRIVAL, *arrival);
    struct key key = key_of_number(writer_number(h), SECTION_KEPT_SEALS, *arrival);
    struct buffer value = {0};
    buffer_append(&value, cid->bytes, CID_SIZE);
    buffer_append(&value, seal->encoded.data, seal->encoded.len);
    h->changed = true;
    h->view.state.values.kept_bytes += kept_writes_cost(seal->encoded.len);
    TRY(overlay_put_buffer(overlay, key.table, key_view(&key), &value, err));
    return index_add(overlay, (struct index_hashes){cid->bytes, CID_SIZE, 1}, *arrival, err);
}

static void unfile(struct history *h, const struct kept_write *write)
{
    struct value_totals *totals = &h->view.state.values;
    take_off(&totals->kept, 1);
    take_off(&totals->kept_bytes, kept_writes_cost(write->content.len));
    if (write->expires_ms != 0)
        writer_delete(h, kept_writes_expiry_key(writer_number(h), write));
}

static enum alder_status name_file(struct history *h, const struct kept_write *before, struct kept_write *after,
                                   struct alder_error *err)
{
    struct event event;
    struct file_entry file;
    after->has_file = after->fate == FATE_PRESENT && after->is_valid &&
                      event_decode(&event, after->content, NULL) == ALDER_OK && file_books_describe(&file, &event);
    if (!after->has_file && !(before && before->has_file))
        return ALDER_OK;
    return file_books_keep(h, after->arrival, after->index, after->has_file ? &file : NULL, after->counts, err);
}

enum alder_status shelving_save(struct history *h, const struct kept_write *before, struct kept_write *after,
                                struct alder_error *err)
{
    struct value_totals *totals = &h->view.state.values;
    struct cid ids[2];
    h->changed = true;
    TRY(name_file(h, before, after, err));
    if (before)
        unfile(h, before);
    else
        TRY(index_add(h->node->overlay, hashes_of(&after->listed, ids), after->arrival, err));
    if (before && before->fate == FATE_PRESENT && after->fate != FATE_PRESENT)
        writer_ask_scrub(h);
    totals->kept++;
    totals->kept_bytes += kept_writes_cost(after->content.len);
    if (after->expires_ms != 0) {
        writer_put(h, kept_writes_expiry_key(writer_number(h), after), NULL, 0);
        if (totals->expires_ms == 0 || after->expires_ms < totals->expires_ms)
            totals->expires_ms = after->expires_ms;
    }
    struct key key = kept_writes_key(writer_number(h), after->arrival, after->index);
    struct buffer value = {0};
    kept_writes_write_row(&value, after);
    return overlay_put_buffer(h->node->overlay, key.table, key_view(&key), &value, err);
}

/* Sets *seal_bytes to the size of the seal if that goes too. */
static enum alder_status delete_rows(struct overlay *overlay, const struct history_view *view,
                                     const struct kept_write *write, size_t *seal_bytes, struct alder_error *err)
{
    struct cid ids[2];
    struct key key = kept_writes_key(view->state.number, write->arrival, write->index);
    TRY(overlay_delete(overlay, key.table, key_view(&key), err));
    TRY(index_remove(overlay, hashes_of(&write->listed, ids), write->arrival, err));
    /* Writes mostly go in order, and a seek steps over the rows that were deleted since the last commit. */
    enum alder_status status =
        kept_writes_next_of_seal(view, &(struct kept_write){.arrival = write->arrival, .index = write->index}, err);
    if (status == ALDER_END)
        status =
            kept_writes_next_of_seal(view, &(struct kept_write){.arrival = write->arrival, .index = SIZE_MAX}, err);
    if (status != ALDER_END)
        return status;
    struct slice value;
    key = key_of_number(view->state.number, SECTION_KEPT_SEALS, write->arrival);
    status = section_read(view->store, key, &value, err);
    if (status != ALDER_OK || value.len < CID_SIZE)
        return end_is_ok(status);
    memcpy(ids[0].bytes, value.data, CID_SIZE);
    *seal_bytes = value.len - CID_SIZE;
    TRY(overlay_delete(overlay, key.table, key_view(&key), err));
    return index_remove(overlay, (struct index_hashes){ids[0].bytes, CID_SIZE, 1}, write->arrival, err);
}

enum alder_status shelving_remove(struct history *h, const struct kept_write *write, struct alder_error *err)
{
    size_t seal_bytes = 0;
    unfile(h, write);
    writer_ask_scrub(h);
    if (write->has_file)
        TRY(file_books_keep(h, write->arrival, write->index, NULL, false, err));
    TRY(delete_rows(h->node->overlay, &h->view, write, &seal_bytes, err));
    take_off(&h->view.state.values.kept_bytes, seal_bytes > 0 ? kept_writes_cost(seal_bytes) : 0);
    return ALDER_OK;
}

enum alder_status shelving_sweep(struct overlay *overlay, uint64_t topic_number, struct kept_write *last,
                                 struct alder_error *err)
{
    struct history_view view = {overlay_view(overlay), .state.number = topic_number};
    TRY(kept_writes_next(&view, last, err));
    return delete_rows(overlay, &view, last, &(size_t){0}, err);
}
