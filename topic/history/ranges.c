#include "topic/history/ranges.h"

#include "topic/history/heads.h"
#include "topic/history/witnesses.h"

void history_digest(uint8_t out[FINGERPRINT_SIZE], const struct topic_state *state)
{
    struct seal_sum sum = state->heads;
    /* Mixed with what the node does hold, so that two with different damage still differ. */
    for (size_t level = 0; state->damaged > 0 && level < SUM_LEVELS; level++) {
        seal_sum_add(&sum, &state->open_ranges[level].sum);
        sum.count += state->damaged << 32;
    }
    seal_sum_fingerprint(out, &sum);
}

bool history_has_gaps(const struct topic_state *state)
{
    bool window_gap = !seal_key_is_zero(&state->gap) && seal_key_compare(&state->gap, &state->floor) >= 0;
    return state->damaged > 0 || (window_gap && state->shelved[SHELF_HOLES] > 0);
}

enum alder_status history_seek_seal(const struct history_view *view, enum store_seek seek, const struct seal_key *key,
                                    struct held_seal *out, struct alder_error *err)
{
    return shelves_seek(view, 1 << SHELF_STANDING, seek, key, out, err);
}

enum alder_status history_find_seal(const struct history_view *view, const struct seal_key *key, struct held_seal *out,
                                    struct alder_error *err)
{
    struct key at = key_of_seal(view->state.number, SECTION_STANDING, key);
    struct entry entry;
    TRY(section_get(view->store, &at, &entry, err));
    *out = (struct held_seal){*key, bytes_get_uint(entry.value, 8)};
    return ALDER_OK;
}

static void list_head(struct buffer *out, const struct row *head, uint64_t listed)
{
    if (head->arrival != listed && !row_has(head, ROW_DAMAGED))
        buffer_append(out, &head->key.cid, CID_SIZE);
}

enum alder_status history_list_heads(const struct history_view *view, struct buffer *out, struct alder_error *err)
{
    struct held_seal greatest = {.key.clock = UINT64_MAX};
    enum alder_status status = history_seek_seal(view, STORE_BEFORE, &greatest.key, &greatest, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    buffer_append(out, &greatest.key.cid, CID_SIZE);
    struct row head;
    if (view->state.tip != 0) {
        TRY(row_require(view->store, view->state.tip, &head, err));
        list_head(out, &head, greatest.arrival);
    }
    for (struct key cursor = {0}; (status = heads_previous_filed(view, &cursor, &head, err)) == ALDER_OK;)
        list_head(out, &head, greatest.arrival);
    TRY(end_is_ok(status));
    return buffer_status(out, err);
}

static enum alder_status pack_bundle(struct store *store, const struct row *row, uint64_t now_ms, struct buffer *out,
                                     struct alder_error *err)
{
    struct bundle bundle;
    if (!row_has(row, ROW_HAS_BODIES) || row_has_live_bodies(row, now_ms))
        return row_copy_bundle(store, row, out, &bundle, err);
    struct buffer whole = {0};
    enum alder_status status = row_copy_bundle(store, row, &whole, &bundle, err);
    if (status == ALDER_OK)
        bundle_write(out, bundle.seal.encoded, bundle.descriptor, (struct dag_list){0});
    buffer_free(&whole);
    return status;
}

enum alder_status history_read_parcel(const struct history_view *view, uint64_t arrival, const struct seal_key *floor,
                                      uint64_t now_ms, struct buffer *storage, struct parcel *out,
                                      struct alder_error *err)
{
    struct row row;
    TRY(row_read(view->store, arrival, &row, err));
    if (row.topic != view->state.number || row.kind != ROW_STANDING || row_has(&row, ROW_DAMAGED))
        return ALDER_END;
    buffer_clear(storage);
    TRY(pack_bundle(view->store, &row, now_ms, storage, err));
    size_t bundle_len = storage->len, witness_count;
    TRY(witnesses_pack(view, &row, floor, storage, &witness_count, err));
    TRY(buffer_status(storage, err));
    *out = (struct parcel){
        .bundle = {storage->data, bundle_len},
        .ttl_left_ms = row.expires_ms != 0 && row_has_live_bodies(&row, now_ms) ? row.expires_ms - now_ms : 0,
        .age_ms = row_age_ms(&row, now_ms),
        .witnesses = {witness_count, {storage->data + bundle_len, storage->len - bundle_len}},
    };
    return ALDER_OK;
}

enum alder_status history_next_change(const struct history_view *view, uint64_t after, struct history_change *out,
                                      struct alder_error *err)
{
    struct row row;
    TRY(row_next(view->store, view->state.number, after, &row, err));
    *out = (struct history_change){.kind = CHANGE_NONE, .position = row.arrival};
    if (!row_is_seal(&row)) {
        enum alder_status status = row_read(view->store, row.subject, &row, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
    }
    if (row_shelf(&row) == SHELF_STANDING && row.live_at == out->position)
        out->kind = CHANGE_STANDS;
    else if (row.kind == ROW_ASIDE && row.notice == out->position)
        out->kind = CHANGE_WITHDRAWN;
    out->seal = (struct held_seal){row.key, row.arrival};
    out->own = row_has(&row, ROW_OWN);
    out->requests = row_has(&row, ROW_REQUESTS);
    out->publisher = row.publisher;
    out->events = (size_t)row.event_count;
    out->valid_events = row_has(&row, ROW_HAS_BODIES) ? (size_t)(row.event_count - row.invalid_count) : 0;
    out->size_bytes = (size_t)row.bytes;
    return ALDER_OK;
}
