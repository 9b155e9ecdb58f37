#include "topic/history/read/parcel.h"

#include "topic/history/graph/heads.h"

struct packing {
    const struct history_view *view;
    struct buffer *out;
    size_t count;
    struct cid carried[WITNESSES_MAX];
    bool shows_retention;
};

static enum alder_status pack_witness(struct packing *packing, const struct seal_record *record,
                                      struct alder_error *err)
{
    bool carries = record->descriptor.rank > 0;
    for (size_t i = 0; i < packing->count; i++)
        carries &= !cid_equal(&packing->carried[i], &record->descriptor.cid);
    SCOPED_DESCRIPTOR struct descriptor *named = NULL;
    if (carries)
        TRY(history_load_descriptor(&named, packing->view->store, &record->descriptor, err));
    struct bundle bundle;
    TRY(record_read_bundle(packing->view->store, record, &bundle, err));
    bundle_write(packing->out, bundle.seal.encoded, named ? named->encoded : (struct slice){0}, (struct dag_list){0});
    packing->carried[packing->count++] = record->descriptor.cid;
    packing->shows_retention |= named && retention_is_set(named->retain);
    return ALDER_OK;
}

/* A receiver takes pushed witnesses only for a topic that is retained. If no parent's descriptor shows that, this adds
 * a head with the current descriptor. */
static enum alder_status pack_current_head(struct packing *packing, struct alder_error *err)
{
    const struct history_view *view = packing->view;
    struct seal_record head = {0};
    if (view->state.tip != 0)
        TRY(record_require(view->store, view->state.tip, &head, err));
    if (!cid_equal(&head.descriptor.cid, &view->state.descriptor.cid))
        TRY(heads_previous_filed(view, &(struct key){0}, &head, err));
    return record_has(&head, SEAL_DAMAGED) ? ALDER_OK : pack_witness(packing, &head, err);
}

/* Appends the witnesses that a receiver with that floor needs for a seal, and counts them. */
static enum alder_status pack_witnesses(const struct history_view *view, const struct seal_record *record,
                                        const struct seal_key *floor, struct buffer *out, size_t *count,
                                        struct alder_error *err)
{
    /* A parent can be held below this node's own floor, where no sync round offers it. */
    const struct seal_key *own = &view->state.floor;
    if (seal_key_compare(&record->key, own) >= 0 && (floor == NULL || seal_key_compare(floor, own) < 0))
        floor = own;
    bool has_floor = floor && !seal_key_is_zero(floor);
    if (!has_floor && view->state.shelved[SHELF_HOLES] == 0 && view->state.stubs == 0)
        return ALDER_OK;
    struct packing packing = {.view = view, .out = out};
    for (size_t i = 0; i < record->parent_count; i++) {
        struct seal_record parent;
        enum alder_status status = record_read(view->store, record->parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK && !record_has(&parent, SEAL_DAMAGED) &&
            (parent.kind == SEAL_WITNESS || record_has(&parent, SEAL_STUB) ||
             (has_floor && seal_key_compare(&parent.key, floor) < 0)))
            TRY(pack_witness(&packing, &parent, err));
    }
    if (packing.count > 0 && !packing.shows_retention && view->state.descriptor.rank > 1)
        TRY(end_is_ok(pack_current_head(&packing, err)));
    *count = packing.count;
    return ALDER_OK;
}

static enum alder_status pack_bundle(struct store *store, const struct seal_record *record, uint64_t now_ms,
                                     struct buffer *out, struct alder_error *err)
{
    struct bundle bundle;
    if (!record_has(record, SEAL_HAS_BODIES) || record_has_live_bodies(record, now_ms)) {
        TRY(record_copy_bundle(store, record, out, &bundle, err));
        /* No hash covers a tombstone, and one that is damaged would have the receiver refuse the seal. */
        enum alder_status status = bundle_check_tombstones(&bundle, NULL, NULL, err);
        if (status == ALDER_MALFORMED)
            return error_wrap(err, ALDER_CORRUPT, "stored seal %s is damaged", cid_format(&record->key.cid).text);
        return status;
    }
    SCOPED(buffer_free) struct buffer whole = {0};
    TRY(record_copy_bundle(store, record, &whole, &bundle, err));
    bundle_write(out, bundle.seal.encoded, bundle.descriptor, (struct dag_list){0});
    return ALDER_OK;
}

enum alder_status history_read_parcel(const struct history_view *view, uint64_t arrival, const struct seal_key *floor,
                                      uint64_t now_ms, struct buffer *storage, struct parcel *out,
                                      struct alder_error *err)
{
    struct seal_record record;
    TRY(record_read(view->store, arrival, &record, err));
    if (record.topic != view->state.number || record.kind != SEAL_STANDING ||
        (record.flags & (SEAL_DAMAGED | SEAL_STUB)) ||
        (record_has(&record, SEAL_TRIMMED) && seal_key_compare(&record.key, &view->state.floor) < 0))
        return ALDER_END;
    buffer_clear(storage);
    TRY(pack_bundle(view->store, &record, now_ms, storage, err));
    size_t bundle_len = storage->len, witness_count = 0;
    TRY(pack_witnesses(view, &record, floor, storage, &witness_count, err));
    TRY(buffer_status(storage, err));
    /* The writes of a seal that is too old for its events live on as kept ones. */
    bool has_time_left = record.expires_ms > now_ms && (record.flags & (SEAL_HAS_BODIES | SEAL_TRIMMED));
    *out = (struct parcel){
        .bundle = {storage->data, bundle_len},
        .ttl_left_ms = has_time_left ? record.expires_ms - now_ms : 0,
        .age_ms = record_age_ms(&record, now_ms),
        .witnesses = {witness_count, {storage->data + bundle_len, storage->len - bundle_len}},
    };
    return ALDER_OK;
}
