#include "topic/history/rows.h"

#include <inttypes.h>

#include "topic/history/index.h"

/* A record has no hash. These are the contradictions in one that would have a reader pass over its events. */
static bool is_consistent(const struct row *row)
{
    if (row->previous >= row->arrival || (row_has(row, ROW_HAS_BODIES) && (row->flags & (ROW_DAMAGED | ROW_TRIMMED))))
        return false;
    if (row->kind == ROW_STANDING)
        return row->live_at == row->arrival || (row->live_at > row->arrival && row->live_at <= row->notice);
    if (row->kind == ROW_ASIDE)
        return row->live_at == 0 || row->notice != 0;
    return row->kind != ROW_WITNESS || row->live_at == 0 || row_has(row, ROW_STRANDED);
}

enum alder_status row_read(struct store *store, uint64_t arrival, struct row *out, struct alder_error *err)
{
    uint8_t key[STORE_NUMBER_SIZE];
    struct slice value;
    TRY(store_get(store, STORE_SEALS, store_number(key, arrival), &value, err));
    TRY(layout_read_row(out, arrival, value, err));
    if (!is_consistent(out))
        return error_set(err, ALDER_CORRUPT, "the record of arrival %" PRIu64 " is damaged", arrival);
    return ALDER_OK;
}

enum alder_status row_require(struct store *store, uint64_t arrival, struct row *out, struct alder_error *err)
{
    enum alder_status status = row_read(store, arrival, out, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "the record of arrival %" PRIu64 " is missing", arrival);
    return status;
}

enum alder_status row_read_shelved(const struct history_view *view, const struct held_seal *seal, struct row *out,
                                   struct alder_error *err)
{
    TRY(row_require(view->store, seal->arrival, out, err));
    if (!row_is_seal(out) || out->topic != view->state.number || seal_key_compare(&out->key, &seal->key) != 0)
        return error_set(err, ALDER_CORRUPT, "the record of seal %s is damaged", cid_format(&seal->key.cid).text);
    return ALDER_OK;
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

static enum alder_status get_packed(struct store *store, const struct row *row, struct slice *out,
                                    struct alder_error *err)
{
    uint8_t key[STORE_NUMBER_SIZE];
    return store_get(store, STORE_BODIES, store_number(key, row->arrival), out, err);
}

static enum alder_status require_packed(struct store *store, const struct row *row, struct slice *out,
                                        struct alder_error *err)
{
    enum alder_status status = get_packed(store, row, out, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "stored seal %s is missing", cid_format(&row->key.cid).text);
    return status;
}

static bool holds_seal(const struct row *row, struct slice packed, struct bundle *out)
{
    if (bundle_decode(out, packed, NULL) != ALDER_OK)
        return false;
    struct cid cid = cid_of(out->seal.encoded);
    return cid_equal(&cid, &row->key.cid);
}

static bool agrees_with_seal(const struct row *row, const struct seal *seal)
{
    return row->key.clock == seal->clock && row->event_count == seal->events.count &&
           cid_equal(&row->descriptor.cid, &seal->descriptor) && peer_id_equal(&row->publisher, &seal->publisher) &&
           (row->kind == ROW_WITNESS || (row->expires_ms != 0) == (seal->ttl_ms != 0));
}

static enum alder_status decode_bundle(const struct row *row, struct slice packed, struct bundle *out,
                                       struct alder_error *err)
{
    if (!holds_seal(row, packed, out))
        return error_set(err, ALDER_CORRUPT, "stored seal %s is damaged", cid_format(&row->key.cid).text);
    if (!agrees_with_seal(row, &out->seal) ||
        out->bodies.count != (row_has(row, ROW_HAS_BODIES) ? row->event_count : 0))
        return error_set(err, ALDER_CORRUPT, "the record of seal %s is damaged", cid_format(&row->key.cid).text);
    return ALDER_OK;
}

enum alder_status row_read_bundle(struct store *store, const struct row *row, struct bundle *out,
                                  struct alder_error *err)
{
    struct slice packed;
    TRY(require_packed(store, row, &packed, err));
    return decode_bundle(row, packed, out, err);
}

static enum alder_status copy_into(struct buffer *storage, struct slice packed, struct alder_error *err)
{
    buffer_clear(storage);
    buffer_append(storage, packed.data, packed.len);
    return buffer_status(storage, err);
}

enum alder_status row_copy_bundle(struct store *store, const struct row *row, struct buffer *storage,
                                  struct bundle *out, struct alder_error *err)
{
    struct slice packed;
    TRY(require_packed(store, row, &packed, err));
    TRY(copy_into(storage, packed, err));
    TRY(decode_bundle(row, buffer_view(storage), out, err));
    if (bundle_check_hashes(out, err) != ALDER_OK)
        return error_wrap(err, ALDER_CORRUPT, "stored seal %s is damaged", cid_format(&row->key.cid).text);
    return ALDER_OK;
}

static enum alder_status decode_remains(const struct row *row, struct slice packed, struct bundle *out)
{
    return holds_seal(row, packed, out) && out->seal.events.count == row->event_count ? ALDER_OK : ALDER_END;
}

static enum alder_status read_remains(struct store *store, const struct row *row, struct bundle *out,
                                      struct alder_error *err)
{
    struct slice packed;
    TRY(get_packed(store, row, &packed, err));
    return decode_remains(row, packed, out);
}

enum alder_status row_copy_remains(struct store *store, const struct row *row, struct buffer *storage,
                                   struct bundle *out, struct alder_error *err)
{
    struct slice packed;
    TRY(get_packed(store, row, &packed, err));
    TRY(copy_into(storage, packed, err));
    return decode_remains(row, buffer_view(storage), out);
}

void row_mark_spoilt(const struct bundle *remains, struct event_set *spoilt)
{
    struct dag_list rest = remains->bodies;
    for (size_t i = 0; i < remains->seal.events.count; i++) {
        struct slice body = {0};
        bundle_next_body(&rest, &body);
        struct cid actual = cid_of(body), listed = dag_link_at(remains->seal.events, i);
        if (!cid_equal(&actual, &listed))
            event_set_put(spoilt, i, true);
    }
}

enum alder_status row_count_lost(struct store *store, const struct row *row, uint64_t *count, struct alder_error *err)
{
    struct bundle remains;
    struct event_set spoilt = {0};
    enum alder_status status = read_remains(store, row, &remains, err);
    if (status == ALDER_OK)
        row_mark_spoilt(&remains, &spoilt);
    *count = 0;
    for (size_t i = 0; i < row->event_count; i++)
        *count += row_event_is_valid(row, i) && (status != ALDER_OK || event_set_has(&spoilt, i));
    return end_is_ok(status);
}

enum alder_status row_find_bundle_damage(struct store *store, const struct row *row, struct alder_error *err)
{
    struct slice packed;
    struct bundle bundle;
    TRY(require_packed(store, row, &packed, err));
    return holds_seal(row, packed, &bundle) && bundle_bodies_are_sound(&bundle) ? ALDER_END : ALDER_OK;
}

static enum alder_status find_in_row(struct store *store, const struct row *row, const struct cid *cid, size_t *index,
                                     struct alder_error *err)
{
    if (!row_is_seal(row))
        return ALDER_END;
    *index = SIZE_MAX;
    if (cid_equal(&row->key.cid, cid))
        return ALDER_OK;
    struct bundle bundle;
    TRY(row_has(row, ROW_DAMAGED) ? read_remains(store, row, &bundle, err) : row_read_bundle(store, row, &bundle, err));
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

enum alder_status row_find_in_index(struct store *store, const struct row *row, const struct cid *cid,
                                    struct alder_error *err)
{
    uint64_t arrival;
    TRY(index_find(store, cid->bytes, row->arrival, &arrival, err));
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
