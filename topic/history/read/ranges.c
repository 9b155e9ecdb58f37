#include "topic/history/read/ranges.h"

#include "topic/history/graph/heads.h"
#include "topic/history/write/witnesses.h"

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

static void list_head(struct buffer *out, const struct seal_record *head, uint64_t listed)
{
    if (head->arrival != listed && !record_has(head, SEAL_DAMAGED))
        buffer_append(out, &head->key.cid, CID_SIZE);
}

enum alder_status history_list_heads(const struct history_view *view, struct buffer *out, struct alder_error *err)
{
    struct held_seal greatest = {.key.clock = UINT64_MAX};
    enum alder_status status = history_seek_seal(view, STORE_BEFORE, &greatest.key, &greatest, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    buffer_append(out, &greatest.key.cid, CID_SIZE);
    struct seal_record head;
    if (view->state.tip != 0) {
        TRY(record_require(view->store, view->state.tip, &head, err));
        list_head(out, &head, greatest.arrival);
    }
    for (struct key cursor = {0}; (status = heads_previous_filed(view, &cursor, &head, err)) == ALDER_OK;)
        list_head(out, &head, greatest.arrival);
    TRY(end_is_ok(status));
    return buffer_status(out, err);
}

static enum alder_status pack_bundle(struct store *store, const struct seal_record *record, uint64_t now_ms,
                                     struct buffer *out, struct alder_error *err)
{
    struct bundle bundle;
    if (!record_has(record, SEAL_HAS_BODIES) || record_has_live_bodies(record, now_ms))
        return record_copy_bundle(store, record, out, &bundle, err);
    struct buffer whole = {0};
    enum alder_status status = record_copy_bundle(store, record, &whole, &bundle, err);
    if (status == ALDER_OK)
        bundle_write(out, bundle.seal.encoded, bundle.descriptor, (struct dag_list){0});
    buffer_free(&whole);
    return status;
}

enum alder_status history_read_parcel(const struct history_view *view, uint64_t arrival, const struct seal_key *floor,
                                      uint64_t now_ms, struct buffer *storage, struct parcel *out,
                                      struct alder_error *err)
{
    struct seal_record record;
    TRY(record_read(view->store, arrival, &record, err));
    if (record.topic != view->state.number || record.kind != SEAL_STANDING || record_has(&record, SEAL_DAMAGED))
        return ALDER_END;
    buffer_clear(storage);
    TRY(pack_bundle(view->store, &record, now_ms, storage, err));
    size_t bundle_len = storage->len, witness_count;
    TRY(witnesses_pack(view, &record, floor, storage, &witness_count, err));
    TRY(buffer_status(storage, err));
    *out = (struct parcel){
        .bundle = {storage->data, bundle_len},
        .ttl_left_ms =
            record.expires_ms != 0 && record_has_live_bodies(&record, now_ms) ? record.expires_ms - now_ms : 0,
        .age_ms = record_age_ms(&record, now_ms),
        .witnesses = {witness_count, {storage->data + bundle_len, storage->len - bundle_len}},
    };
    return ALDER_OK;
}

enum alder_status history_next_change(const struct history_view *view, uint64_t after, struct history_change *out,
                                      struct alder_error *err)
{
    struct seal_record record;
    TRY(record_next(view->store, view->state.number, after, &record, err));
    *out = (struct history_change){.kind = CHANGE_NONE, .position = record.arrival};
    if (!record_is_seal(&record)) {
        enum alder_status status = record_read(view->store, record.subject, &record, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
    }
    if (record_shelf(&record) == SHELF_STANDING && record.live_at == out->position)
        out->kind = CHANGE_STANDS;
    else if (record.kind == SEAL_WITHDRAWN && record.notice == out->position)
        out->kind = CHANGE_WITHDRAWN;
    out->seal = (struct held_seal){record.key, record.arrival};
    out->own = record_has(&record, SEAL_OWN);
    out->requests = record_has(&record, SEAL_REQUESTS);
    out->publisher = record.publisher;
    out->events = (size_t)record.event_count;
    out->valid_events = record_has(&record, SEAL_HAS_BODIES) ? (size_t)(record.event_count - record.invalid_count) : 0;
    out->size_bytes = (size_t)record.bytes;
    return ALDER_OK;
}
