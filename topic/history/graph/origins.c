#include "topic/history/graph/origins.h"

static struct cid origin_of(const struct seal *seal, const struct cid *own_cid)
{
    struct cid parts[3] = {cid_is_none(&seal->carried) ? *own_cid : seal->carried, cid_of(seal->events.items)};
    memcpy(parts[2].bytes, seal->publisher.bytes, PEER_ID_SIZE);
    return cid_of((struct slice){parts[0].bytes, sizeof parts});
}

static struct key key_of_member(uint64_t topic_number, const struct cid *origin, uint64_t arrival)
{
    struct key key = key_of_cid(topic_number, SECTION_ORIGINS, origin);
    key_add_number(&key, arrival);
    return key;
}

static enum alder_status seek_member(const struct history_view *view, enum store_seek seek, const struct cid *origin,
                                     uint64_t arrival, struct seal_record *out, struct alder_error *err)
{
    struct entry entry;
    TRY(section_seek(view->store, seek, key_of_member(view->state.number, origin, arrival), CID_SIZE, &entry, err));
    return record_require(view->store, bytes_get_uint(entry.key + CID_SIZE, 8), out, err);
}

static void add_member(struct history *h, const struct cid *origin, struct seal_record *record)
{
    record->flags |= SEAL_HAS_ORIGIN;
    record->origin = (struct origin){.id = *origin, .first_arrival = record->arrival};
    writer_put(h, key_of_member(writer_number(h), origin, record->arrival), NULL, 0);
}

/* Files the seal that a copy names. ALDER_END unless that is held, and has the copy's publisher and events. */
static enum alder_status add_first(struct history *h, const struct seal *copy, const struct cid *origin,
                                   struct seal_record *first, struct alder_error *err)
{
    struct bundle bundle;
    TRY(writer_find_seal(h, &copy->carried, first, err));
    if (first->kind == SEAL_WITNESS || record_has(first, SEAL_DAMAGED))
        return ALDER_END;
    TRY(damage_is_end(record_read_bundle(h->view.store, first, &bundle, err)));
    struct cid its = origin_of(&bundle.seal, &first->key.cid);
    if (!cid_equal(&its, origin))
        return ALDER_END;
    add_member(h, origin, first);
    return ALDER_OK;
}

enum alder_status origins_file(struct history *h, const struct seal *seal, struct seal_record *record,
                               struct alder_error *err)
{
    bool is_copy = !cid_is_none(&seal->carried);
    record->flags |= is_copy ? SEAL_CARRIED : 0;
    h->view.state.copies_held += is_copy;
    if (h->view.state.copies_held == 0 || seal->events.count == 0)
        return ALDER_OK;
    struct cid origin = origin_of(seal, &record->key.cid);
    struct seal_record last; /* It has taken on what the siblings before it had to pass on. */
    enum alder_status status = seek_member(&h->view, STORE_BEFORE, &origin, UINT64_MAX, &last, err);
    if (status == ALDER_END && is_copy)
        status = add_first(h, seal, &origin, &last, err);
    TRY(end_is_ok(status));
    if (status == ALDER_OK && record->expires_ms != 0 && last.expires_ms != 0)
        record->expires_ms = min_u64(record->expires_ms, last.expires_ms);
    if (record_has(record, SEAL_HAS_ORIGIN) || (status == ALDER_END && !is_copy))
        return ALDER_OK;
    add_member(h, &origin, record);
    if (status == ALDER_END)
        return ALDER_OK;
    record->origin.first_arrival = last.origin.first_arrival;
    record->origin.sibling_clock = max_u64(last.origin.sibling_clock, last.key.clock);
    record->flags |= SEAL_REPEATS;
    last.flags |= SEAL_REPEATS;
    writer_save_record(h, &last);
    return ALDER_OK;
}

enum alder_status origins_step(const struct history_view *view, const struct seal_record *record, enum store_seek seek,
                               uint64_t from, struct seal_record *sibling, struct alder_error *err)
{
    if (!record_has(record, SEAL_HAS_ORIGIN))
        return ALDER_END;
    struct key key = key_of_member(view->state.number, &record->origin.id, from);
    uint64_t arrival;
    do {
        struct entry entry;
        TRY(section_step(view->store, seek, &key, CID_SIZE, &entry, err));
        arrival = bytes_get_uint(entry.key + CID_SIZE, 8);
    } while (arrival == record->arrival);
    return record_require(view->store, arrival, sibling, err);
}

enum alder_status origins_find_foreign(const struct history_view *view, const struct seal_record *record,
                                       struct alder_error *err)
{
    struct seal_record sibling = {0};
    do {
        TRY(origins_step(view, record, STORE_AFTER, sibling.arrival, &sibling, err));
    } while (sibling.kind != SEAL_STANDING || record_has(&sibling, SEAL_OWN) ||
             seal_key_compare(&sibling.key, &record->key) < 0);
    return ALDER_OK;
}

enum alder_status origins_forget(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    if (!record_has(record, SEAL_HAS_ORIGIN))
        return ALDER_OK;
    writer_delete(h, key_of_member(writer_number(h), &record->origin.id, record->arrival));
    if (record->kind != SEAL_STANDING || event_set_count(&record->understudies) == record->event_count)
        return ALDER_OK;
    /* Cursors were given this seal's events, and are still to be told if those are deleted, expire or are withdrawn. */
    struct seal_record heir = {0};
    enum alder_status status;
    while ((status = origins_step(&h->view, record, STORE_AFTER, heir.arrival, &heir, err)) == ALDER_OK &&
           heir.kind != SEAL_STANDING)
        continue;
    if (status != ALDER_OK)
        return end_is_ok(status);
    for (size_t i = 0; i < sizeof heir.understudies.bits; i++)
        heir.understudies.bits[i] &= record->understudies.bits[i];
    writer_save_record(h, &heir);
    return ALDER_OK;
}
