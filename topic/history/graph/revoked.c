#include "topic/history/graph/revoked.h"

#include "topic/history/tables/topic_records.h"

enum { RULES_AT = 2 + SEAL_KEY_SIZE + 8 + 8 };

enum alder_status revoked_read(const struct history_view *view, const struct worker *worker, struct revoked_device *out,
                               struct alder_error *err)
{
    const uint8_t *value;
    *out = (struct revoked_device){0};
    TRY(section_get(view->store, work_key(view->state.number, SECTION_REVOKED, worker), &value, err));
    *out = (struct revoked_device){value[0] != 0,
                                   value[1] != 0,
                                   seal_key_from_bytes(value + 2),
                                   bytes_get_uint(value + 2 + SEAL_KEY_SIZE, 8),
                                   bytes_get_uint(value + 2 + SEAL_KEY_SIZE + 8, 8),
                                   {.rank = bytes_get_uint(value + RULES_AT, 8)}};
    memcpy(&out->rules_through.cid, value + RULES_AT + 8, CID_SIZE);
    return ALDER_OK;
}

void revoked_write(struct history *h, const struct worker *worker, const struct revoked_device *device)
{
    uint8_t value[RULES_AT + 8 + CID_SIZE] = {device->is_listed, device->has_cut};
    seal_key_to_bytes(value + 2, &device->doubt_through);
    bytes_put_uint(value + 2 + SEAL_KEY_SIZE, 8, device->heard);
    bytes_put_uint(value + 2 + SEAL_KEY_SIZE + 8, 8, device->synced);
    bytes_put_uint(value + RULES_AT, 8, device->rules_through.rank);
    memcpy(value + RULES_AT + 8, &device->rules_through.cid, CID_SIZE);
    writer_put(h, work_key(writer_number(h), SECTION_REVOKED, worker), value, sizeof value);
    h->revoking.any = true;
}

enum alder_status revoked_has_cut(const struct history *h, const struct worker *worker, bool *has_cut,
                                  struct alder_error *err)
{
    struct revoked_device device;
    enum alder_status status = revoked_read(&h->view, worker, &device, err);
    *has_cut = device.has_cut;
    return end_is_ok(status);
}

void revoked_list_for_sweep(struct history *h, const struct worker *worker)
{
    writer_put(h, work_key(writer_number(h), SECTION_SWEEPS, worker), NULL, 0);
    h->revoking.is_due = true;
    h->revoking.is_outdated |= worker_equal(worker, &h->revoking.swept);
}

void revoked_await(struct history *h, const struct worker *worker, const struct seal_key *seal)
{
    struct key key = key_of_cid(writer_number(h), SECTION_AWAITED, &seal->cid);
    key_add_bytes(&key, cid_of((struct slice){(const uint8_t *)worker, sizeof *worker}).bytes, CID_SIZE);
    writer_put(h, key, worker, sizeof *worker);
}

enum alder_status revoked_note_seal(struct history *h, const struct seal_key *seal, struct alder_error *err)
{
    struct key key = key_of_cid(writer_number(h), SECTION_AWAITED, &seal->cid);
    struct entry entry;
    enum alder_status status = ALDER_END;
    while (h->revoking.any &&
           (status = section_step(h->view.store, STORE_AFTER, &key, CID_SIZE, &entry, err)) == ALDER_OK) {
        struct worker worker;
        memcpy(&worker, entry.value, sizeof worker);
        writer_delete(h, key);
        revoked_list_for_sweep(h, &worker);
    }
    return end_is_ok(status);
}

/* Until the sweep, whatever is new is in doubt. */
static enum alder_status reopen(struct history *h, const struct worker *worker, bool lists, struct alder_error *err)
{
    struct revoked_device device;
    enum alder_status status = revoked_read(&h->view, worker, &device, err);
    if (status != ALDER_OK && !(status == ALDER_END && lists))
        return end_is_ok(status);
    device.is_listed |= lists;
    device.doubt_through = (struct seal_key){.clock = UINT64_MAX};
    revoked_write(h, worker, &device);
    revoked_list_for_sweep(h, worker);
    return ALDER_OK;
}

/* The cuts that a device signed count no longer once it is revoked. */
static enum alder_status reopen_cut_by(struct history *h, const struct worker *revoked, struct alder_error *err)
{
    enum alder_status status;
    for (struct held_record held = {0};
         (status = records_next_of(&h->view, RECORD_CUT, &revoked->peer, &held, err)) == ALDER_OK;)
        if (peer_id_equal(&held.record.device, &revoked->device))
            TRY(reopen(h, &(struct worker){revoked->peer, held.record.revoked}, false, err));
    return end_is_ok(status);
}

enum alder_status revoked_note_record(struct history *h, const struct topic_record *record, struct alder_error *err)
{
    struct worker worker = {record->peer, record->revoked};
    bool revokes = record->kind == RECORD_REVOCATION;
    if (peer_id_is_none(&worker.device))
        return ALDER_OK;
    TRY(reopen(h, &worker, revokes, err));
    return revokes ? reopen_cut_by(h, &worker, err) : ALDER_OK;
}
