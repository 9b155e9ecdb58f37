#include "topic/history/rows.h"

#include <inttypes.h>

#include "topic/history/index.h"

enum alder_status row_read(struct store *store, uint64_t arrival, struct row *out, struct alder_error *err)
{
    uint8_t key[STORE_NUMBER_SIZE];
    struct slice value;
    TRY(store_get(store, STORE_SEALS, store_number(key, arrival), &value, err));
    return layout_read_row(out, arrival, value, err);
}

enum alder_status row_require(struct store *store, uint64_t arrival, struct row *out, struct alder_error *err)
{
    enum alder_status status = row_read(store, arrival, out, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "the record of arrival %" PRIu64 " is missing", arrival);
    return status;
}

enum alder_status row_next(struct store *store, uint64_t topic_number, uint64_t after, struct row *out,
                           struct alder_error *err)
{
    if (after >= INDEX_ARRIVAL_MAX)
        return ALDER_END;
    for (uint64_t arrival = after + 1;;) {
        enum alder_status status = row_read(store, arrival, out, err);
        if (status == ALDER_OK ? out->topic == topic_number : status != ALDER_END)
            return status;
        struct key key = key_of_number(topic_number, SECTION_RUNS, arrival);
        struct entry run;
        TRY(section_seek(store, STORE_AFTER, &key, 0, &run, err));
        arrival = bytes_get_uint(run.key, 8);
    }
}

enum alder_status shelves_seek(const struct history_view *view, unsigned shelves, enum store_seek seek,
                               const struct seal_key *key, struct held_seal *out, struct alder_error *err)
{
    struct held_seal best = {0};
    for (unsigned shelf = 0; shelf < SHELF_COUNT; shelf++) {
        if (!(shelves >> shelf & 1) || (shelf != SHELF_STANDING && view->state.shelved[shelf] == 0))
            continue;
        struct key from = key_of_seal(view->state.number, (enum section)shelf, key);
        struct entry entry;
        enum alder_status status = section_seek(view->store, seek, &from, 0, &entry, err);
        if (status == ALDER_END)
            continue;
        TRY(status);
        struct held_seal found = {seal_key_from_bytes(entry.key), bytes_get_uint(entry.value, 8)};
        if (best.arrival == 0 || (seal_key_compare(&found.key, &best.key) < 0) == store_seek_is_forward(seek))
            best = found;
    }
    if (best.arrival == 0)
        return ALDER_END;
    *out = best;
    return ALDER_OK;
}

enum alder_status shelves_find(const struct history_view *view, const struct seal_key *key, uint64_t *arrival,
                               enum shelf *shelf, struct alder_error *err)
{
    if (seal_key_compare(key, &view->state.highest) > 0)
        return ALDER_END;
    for (*shelf = 0; *shelf < SHELF_COUNT; ++*shelf) {
        if (view->state.shelved[*shelf] == 0)
            continue;
        struct key at = key_of_seal(view->state.number, (enum section) * shelf, key);
        struct entry entry;
        enum alder_status status = section_get(view->store, &at, &entry, err);
        if (status == ALDER_OK)
            *arrival = bytes_get_uint(entry.value, 8);
        if (status != ALDER_END)
            return status;
    }
    return ALDER_END;
}

enum alder_status row_read_packed(struct store *store, const struct row *row, struct slice *out,
                                  struct alder_error *err)
{
    uint8_t key[STORE_NUMBER_SIZE];
    enum alder_status status = store_get(store, STORE_BODIES, store_number(key, row->arrival), out, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "stored seal %s is missing", cid_format(&row->key.cid).text);
    return status;
}

static enum alder_status decode_bundle(const struct row *row, struct slice packed, struct bundle *out,
                                       struct alder_error *err)
{
    if (bundle_decode(out, packed, err) != ALDER_OK)
        return error_wrap(err, ALDER_CORRUPT, "stored seal %s is damaged", cid_format(&row->key.cid).text);
    if (out->seal.events.count != row->event_count ||
        out->bodies.count != (row_has(row, ROW_HAS_BODIES) ? row->event_count : 0))
        return error_set(err, ALDER_CORRUPT, "stored seal %s has lost events", cid_format(&row->key.cid).text);
    return ALDER_OK;
}

enum alder_status row_read_bundle(struct store *store, const struct row *row, struct bundle *out,
                                  struct alder_error *err)
{
    struct slice packed;
    TRY(row_read_packed(store, row, &packed, err));
    return decode_bundle(row, packed, out, err);
}

enum alder_status row_copy_bundle(struct store *store, const struct row *row, struct buffer *storage,
                                  struct bundle *out, struct alder_error *err)
{
    struct slice packed;
    TRY(row_read_packed(store, row, &packed, err));
    buffer_clear(storage);
    buffer_append(storage, packed.data, packed.len);
    TRY(buffer_status(storage, err));
    return decode_bundle(row, buffer_view(storage), out, err);
}

static enum alder_status find_in_row(struct store *store, const struct row *row, const struct cid *cid, size_t *index,
                                     struct alder_error *err)
{
    if (!row_is_seal(row) || row_has(row, ROW_DAMAGED))
        return ALDER_END;
    *index = SIZE_MAX;
    if (cid_equal(&row->key.cid, cid))
        return ALDER_OK;
    struct bundle bundle;
    TRY(row_read_bundle(store, row, &bundle, err));
    for (*index = 0; *index < bundle.seal.events.count; ++*index) {
        struct cid listed = dag_link_at(bundle.seal.events, *index);
        if (cid_equal(&listed, cid))
            return ALDER_OK;
    }
    return ALDER_END;
}

enum alder_status row_find_holder(struct store *store, const struct cid *cid, uint64_t from, struct row *out,
                                  size_t *index, struct alder_error *err)
{
    for (uint64_t arrival;; from = arrival + 1) {
        TRY(index_find(store, cid->bytes, from, &arrival, err));
        enum alder_status status = row_read(store, arrival, out, err);
        if (status == ALDER_OK)
            status = find_in_row(store, out, cid, index, err);
        if (status != ALDER_END)
            return status;
    }
}

enum alder_status row_find_in_index(struct store *store, const struct row *row, struct alder_error *err)
{
    uint64_t arrival;
    TRY(index_find(store, row->key.cid.bytes, row->arrival, &arrival, err));
    return arrival == row->arrival ? ALDER_OK : ALDER_END;
}

enum alder_status rows_hold_event(const struct history_view *view, const struct cid *cid, bool *held,
                                  struct alder_error *err)
{
    struct row row;
    row.arrival = 0;
    for (*held = false; !*held;) {
        size_t index;
        enum alder_status status = row_find_holder(view->store, cid, row.arrival + 1, &row, &index, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
        *held = row.topic == view->state.number && row.kind == ROW_STANDING && index != SIZE_MAX &&
                row_event_is_valid(&row, index);
    }
    return ALDER_OK;
}
