#include "topic/history/tables/seal_records.h"

#include <inttypes.h>

#include "topic/history/tables/index.h"

enum alder_status record_read(struct store *store, uint64_t arrival, struct seal_record *out, struct alder_error *err)
{
    uint8_t key[STORE_NUMBER_SIZE];
    struct slice value;
    TRY(store_get(store, STORE_SEALS, store_number(key, arrival), &value, err));
    return layout_read_record(out, arrival, value, err);
}

enum alder_status record_require(struct store *store, uint64_t arrival, struct seal_record *out,
                                 struct alder_error *err)
{
    enum alder_status status = record_read(store, arrival, out, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "the record of arrival %" PRIu64 " is missing", arrival);
    return status;
}

enum alder_status record_read_shelved(const struct history_view *view, const struct held_seal *seal,
                                      struct seal_record *out, struct alder_error *err)
{
    TRY(record_require(view->store, seal->arrival, out, err));
    if (!record_is_seal(out) || out->topic != view->state.number || seal_key_compare(&out->key, &seal->key) != 0)
        return error_set(err, ALDER_CORRUPT, "the record of seal %s is damaged", cid_format(&seal->key.cid).text);
    return ALDER_OK;
}

enum alder_status record_next(struct store *store, uint64_t topic_number, uint64_t after, struct seal_record *out,
                              struct alder_error *err)
{
    if (after >= INDEX_ARRIVAL_MAX)
        return ALDER_END;
    for (uint64_t arrival = after + 1;;) {
        enum alder_status status = record_read(store, arrival, out, err);
        if (status == ALDER_OK ? out->topic == topic_number : status != ALDER_END)
            return status;
        struct entry run;
        TRY(section_seek(store, STORE_AFTER, key_of_number(topic_number, SECTION_RUNS, arrival), 0, &run, err));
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
        enum alder_status status = section_seek(view->store, seek, from, 0, &entry, err);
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
        struct key at = key_of_seal(view->state.number, (enum section)(*shelf), key);
        enum alder_status status = section_get_number(view->store, at, arrival, err);
        if (status != ALDER_END)
            return status;
    }
    return ALDER_END;
}

/* The encoded bundle: a copy in storage, or borrowed from the store if storage is NULL. */
static enum alder_status get_packed(struct store *store, const struct seal_record *record, struct buffer *storage,
                                    struct slice *out, struct alder_error *err)
{
    uint8_t key[STORE_NUMBER_SIZE];
    TRY(store_get(store, STORE_BODIES, store_number(key, record->arrival), out, err));
    if (!storage)
        return ALDER_OK;
    buffer_clear(storage);
    buffer_append(storage, out->data, out->len);
    *out = buffer_view(storage);
    return buffer_status(storage, err);
}

static enum alder_status require_packed(struct store *store, const struct seal_record *record, struct buffer *storage,
                                        struct slice *out, struct alder_error *err)
{
    enum alder_status status = get_packed(store, record, storage, out, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "stored seal %s is missing", cid_format(&record->key.cid).text);
    return status;
}

static bool holds_seal(const struct seal_record *record, struct slice packed, struct bundle *out)
{
    return bundle_decode(out, packed, NULL) == ALDER_OK && cid_names(record->key.cid, out->seal.encoded);
}

bool record_agrees_with_bundle(const struct seal_record *record, const struct bundle *bundle)
{
    const struct seal *seal = &bundle->seal;
    return record->key.clock == seal->clock && record->event_count == seal->events.count &&
           cid_equal(&record->descriptor.cid, &seal->descriptor) &&
           peer_id_equal(&record->publisher, &seal->publisher) &&
           (record->kind == SEAL_WITNESS || (record->expires_ms != 0) == (seal->ttl_ms != 0)) &&
           bundle->bodies.count == (record_has(record, SEAL_HAS_BODIES) ? record->event_count : 0) &&
           (bundle->bodies.count == 0 || bundle->tombstones == record_count_erased(record));
}

void record_take_tombstones(struct seal_record *record, struct dag_list bodies)
{
    struct slice body, tombstone;
    record->erased = (struct event_set){0};
    for (size_t i = 0; bundle_next_entry(&bodies, &body, &tombstone); i++) {
        event_set_put(&record->erased, i, tombstone.len > 0);
        record->flags |= tombstone.len > 0 ? SEAL_TOMBSTONES : 0;
    }
    record->lacking = record->erased;
}

static enum alder_status read_bundle(struct store *store, const struct seal_record *record, struct buffer *storage,
                                     struct bundle *out, struct alder_error *err)
{
    struct slice packed;
    TRY(require_packed(store, record, storage, &packed, err));
    if (!holds_seal(record, packed, out))
        return error_set(err, ALDER_CORRUPT, "stored seal %s is damaged", cid_format(&record->key.cid).text);
    if (!record_agrees_with_bundle(record, out))
        return error_set(err, ALDER_CORRUPT, "the record of seal %s is damaged", cid_format(&record->key.cid).text);
    return ALDER_OK;
}

enum alder_status record_read_bundle(struct store *store, const struct seal_record *record, struct bundle *out,
                                     struct alder_error *err)
{
    return read_bundle(store, record, NULL, out, err);
}

enum alder_status record_copy_bundle(struct store *store, const struct seal_record *record, struct buffer *storage,
                                     struct bundle *out, struct alder_error *err)
{
    TRY(read_bundle(store, record, storage, out, err));
    if (bundle_check_hashes(out, err) != ALDER_OK)
        return error_wrap(err, ALDER_CORRUPT, "stored seal %s is damaged", cid_format(&record->key.cid).text);
    return ALDER_OK;
}

enum alder_status record_read_remains(struct store *store, const struct seal_record *record, struct buffer *storage,
                                      struct bundle *out, struct alder_error *err)
{
    struct slice packed;
    TRY(get_packed(store, record, storage, &packed, err));
    return holds_seal(record, packed, out) && out->seal.events.count == record->event_count ? ALDER_OK : ALDER_END;
}

void record_mark_spoilt(const struct bundle *remains, struct event_set *spoilt)
{
    struct dag_list rest = remains->bodies;
    for (size_t i = 0; i < remains->seal.events.count; i++) {
        struct slice body = {0};
        bundle_next_body(&rest, &body);
        if (!cid_names(dag_link_at(remains->seal.events, i), body))
            event_set_put(spoilt, i, true);
    }
}

enum alder_status record_count_lost(struct store *store, const struct seal_record *record, uint64_t *count,
                                    struct alder_error *err)
{
    struct bundle remains;
    struct event_set spoilt = {0};
    enum alder_status status = record_read_remains(store, record, NULL, &remains, err);
    if (status == ALDER_OK)
        record_mark_spoilt(&remains, &spoilt);
    *count = 0;
    for (size_t i = 0; i < record->event_count; i++)
        *count += record_event_is_readable(record, i) && (status != ALDER_OK || event_set_has(&spoilt, i));
    return end_is_ok(status);
}

enum alder_status record_find_bundle_damage(struct store *store, const struct seal_record *record,
                                            struct alder_error *err)
{
    struct slice packed;
    struct bundle bundle;
    TRY(require_packed(store, record, NULL, &packed, err));
    return holds_seal(record, packed, &bundle) && bundle_bodies_are_sound(&bundle) ? ALDER_END : ALDER_OK;
}

static enum alder_status find_in_record(struct store *store, const struct seal_record *record, const struct cid *cid,
                                        size_t *index, struct alder_error *err)
{
    if (!record_is_seal(record))
        return ALDER_END;
    *index = SIZE_MAX;
    if (cid_equal(&record->key.cid, cid))
        return ALDER_OK;
    struct bundle bundle;
    TRY(record_has(record, SEAL_DAMAGED) ? record_read_remains(store, record, NULL, &bundle, err)
                                         : record_read_bundle(store, record, &bundle, err));
    *index = dag_links_find(bundle.seal.events, cid);
    return *index < bundle.seal.events.count ? ALDER_OK : ALDER_END;
}

enum alder_status record_find_holder(struct store *store, const struct cid *cid, uint64_t from, struct seal_record *out,
                                     size_t *index, struct alder_error *err)
{
    for (uint64_t arrival;; from = arrival + 1) {
        TRY(index_find(store, cid->bytes, from, &arrival, err));
        enum alder_status status = record_read(store, arrival, out, err);
        if (status == ALDER_OK)
            status = find_in_record(store, out, cid, index, err);
        if (status != ALDER_END)
            return status;
    }
}

enum alder_status records_hold_event(const struct history_view *view, const struct cid *cid, bool *held,
                                     struct alder_error *err)
{
    struct seal_record record;
    size_t index;
    enum alder_status status;
    record.arrival = 0;
    do
        status = record_find_holder(view->store, cid, record.arrival + 1, &record, &index, err);
    while (status == ALDER_OK && !(record.topic == view->state.number && record.kind == SEAL_STANDING &&
                                   index != SIZE_MAX && record_event_is_valid(&record, index)));
    *held = status == ALDER_OK;
    return end_is_ok(status);
}

enum alder_status hindsight_rewind(struct store *store, struct seal_record *record, uint64_t arrival,
                                   struct alder_error *err)
{
    if (arrival == 0)
        return ALDER_OK;
    if (record->arrival > arrival)
        return ALDER_END;
    for (uint64_t at = record->notice; at > arrival;) {
        struct seal_record notice;
        TRY(record_require(store, at, &notice, err));
        record->kind = notice.kind == NOTICE_STANDS ? SEAL_WITHDRAWN : SEAL_STANDING;
        at = notice.notice < at ? notice.notice : 0;
    }
    return ALDER_OK;
}

enum alder_status hindsight_any_moved(const struct history_view *view, uint64_t arrival, bool *moved,
                                      struct alder_error *err)
{
    struct seal_record record = {.arrival = arrival};
    enum alder_status status;
    do
        status = record_next(view->store, view->state.number, record.arrival, &record, err);
    while (status == ALDER_OK && record.kind != NOTICE_WITHDRAWN && record.kind != NOTICE_STANDS);
    *moved = status == ALDER_OK;
    return end_is_ok(status);
}
