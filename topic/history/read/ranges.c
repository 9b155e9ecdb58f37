#include "topic/history/read/ranges.h"

#include "topic/history/graph/heads.h"
#include "topic/history/graph/notes.h"
#include "topic/history/read/holdings.h"

void history_digest(uint8_t out[FINGERPRINT_SIZE], const struct topic_state *state)
{
    struct seal_sum sum = state->heads;
    seal_sum_add(&sum, &state->records);
    seal_sum_add(&sum, &state->values.holders);
    /* Mix in what the node does hold, so that two nodes with different damage still differ. */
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

uint64_t history_count_wanting(const struct topic_state *state, const struct descriptor *current)
{
    bool fills_gaps = state->joined && !retention_is_set(history_retention(state, current)) && history_has_gaps(state);
    return state->lacking +
           (fills_gaps ? state->shelved[SHELF_HOLES] - min_u64(state->damaged, state->shelved[SHELF_HOLES]) : 0);
}

enum alder_status history_seek_seal(const struct history_view *view, enum store_seek seek, const struct seal_key *key,
                                    struct held_seal *out, struct alder_error *err)
{
    return shelves_seek(view, 1 << SHELF_STANDING, seek, key, out, err);
}

enum alder_status history_find_seal(const struct history_view *view, const struct seal_key *key, struct held_seal *out,
                                    struct alder_error *err)
{
    out->key = *key;
    return section_get_number(view->store, key_of_seal(view->state.number, SECTION_STANDING, key), &out->arrival, err);
}

enum alder_status history_list_heads(const struct history_view *view, struct buffer *out, struct alder_error *err)
{
    struct held_seal greatest = {.key.clock = UINT64_MAX};
    enum alder_status found = history_seek_seal(view, STORE_BEFORE, &greatest.key, &greatest, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    if (!history_is_stub(view, greatest.arrival))
        buffer_append(out, &greatest.key.cid, CID_SIZE);
    struct seal_record head;
    struct key cursor = {0};
    enum alder_status status = view->state.tip != 0 ? record_require(view->store, view->state.tip, &head, err)
                                                    : heads_previous_filed(view, &cursor, &head, err);
    for (; status == ALDER_OK; status = heads_previous_filed(view, &cursor, &head, err))
        if (head.arrival != greatest.arrival && (head.flags & (SEAL_DAMAGED | SEAL_STUB)) == 0)
            buffer_append(out, &head.key.cid, CID_SIZE);
    TRY(end_is_ok(status));
    return buffer_status(out, err);
}

enum alder_status history_next_change(const struct history_view *view, uint64_t after, struct history_change *out,
                                      struct alder_error *err)
{
    struct seal_record record;
    TRY(record_next(view->store, view->state.number, after, &record, err));
    *out = (struct history_change){.kind = CHANGE_NONE, .position = record.arrival};
    bool voids = record.kind == NOTICE_VOIDED;
    bool fills = record.kind == NOTICE_FILLED;
    if (!record_is_seal(&record)) {
        enum alder_status found = record_read(view->store, record.subject, &record, err);
        if (found != ALDER_OK)
            return end_is_ok(found);
    }
    if (record_shelf(&record) == SHELF_STANDING && record.live_at == out->position)
        out->kind = CHANGE_STANDS;
    else if (record.kind == SEAL_WITHDRAWN && record.notice == out->position)
        out->kind = CHANGE_WITHDRAWN;
    else if (voids)
        out->kind = CHANGE_VOIDED;
    else if (record_shelf(&record) == SHELF_STANDING && fills)
        out->kind = CHANGE_FILLED;
    out->seal = (struct held_seal){record.key, record.arrival};
    out->own = record_has(&record, SEAL_OWN);
    out->requests = record_has(&record, SEAL_REQUESTS);
    out->deletes = record_has(&record, SEAL_DELETES);
    out->publisher = record.publisher;
    out->events = (size_t)record.event_count;
    out->valid_events = record_has(&record, SEAL_HAS_BODIES) ? (size_t)record_count_readable(&record) : 0;
    out->valid_events = voids ? (size_t)record_count_voided(&record) : out->valid_events;
    out->size_bytes = (size_t)record.bytes;
    return ALDER_OK;
}

enum alder_status history_next_lacking(const struct history_view *view, struct seal_key *key, struct event_set *events,
                                       struct alder_error *err)
{
    struct entry entry;
    struct seal_record record;
    TRY(section_seek(view->store, STORE_AFTER, key_of_seal(view->state.number, SECTION_LACKING, key), 0, &entry, err));
    *key = seal_key_from_bytes(entry.key);
    TRY(record_read_shelved(view, &(struct held_seal){*key, bytes_get_uint(entry.value, 8)}, &record, err));
    *events = record.lacking;
    return ALDER_OK;
}

enum alder_status history_holds_any_of(const struct history_view *view, const struct held_seal *seal,
                                       const struct event_set *events, uint64_t now_ms, struct alder_error *err)
{
    struct seal_record record;
    TRY(record_read_shelved(view, seal, &record, err));
    for (size_t i = 0; i < record.event_count && record_has_live_bodies(&record, now_ms); i++)
        if (event_set_has(events, i) && !event_set_has(&record.erased, i))
            return ALDER_OK;
    return ALDER_END;
}

enum alder_status history_window_start(const struct history_view *view, uint64_t *clock, struct alder_error *err)
{
    const struct seal_key *floor = &view->state.floor;
    struct held_seal hole, first;
    enum alder_status status = shelves_seek(view, 1 << SHELF_HOLES, STORE_AT_OR_AFTER, floor, &hole, err);
    if (status == ALDER_OK)
        status = history_seek_seal(view, STORE_AT_OR_AFTER, floor, &first, err);
    *clock = status == ALDER_OK && seal_key_compare(&hole.key, &first.key) < 0 ? first.key.clock : floor->clock;
    return end_is_ok(status);
}

enum alder_status history_find_request(const struct history_view *view, const struct cid *id,
                                       struct sealed_request *out, struct alder_error *err)
{
    bool found = false;
    enum alder_status status;
    for (struct copy copy = {0}; (status = notes_next_copy(view, SECTION_COPIES, id, &copy, err)) == ALDER_OK;) {
        struct seal_record record;
        TRY(record_require(view->store, copy.arrival, &record, err));
        if (record_shelf(&record) == SHELF_STANDING && !event_set_has(&record.voided, copy.index) &&
            (!found || seal_key_compare(&record.key, &out->seal.key) < 0)) {
            *out = (struct sealed_request){copy.event, {record.key, record.arrival}};
            found = true;
        }
    }
    return found ? end_is_ok(status) : status;
}
