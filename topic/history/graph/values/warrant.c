#include "topic/history/graph/values/warrant.h"

#include "event/event.h"
#include "event/vouch.h"
#include "topic/history/graph/revoked.h"
#include "topic/history/tables/devices.h"
#include "topic/rules/policy.h"

/* ---- Vouches ---- */

void warrant_file_vouch(struct history *h, const struct held_record *held)
{
    struct worker signer = {held->record.peer, held->record.device};
    struct slice digests = vouch_read(&held->record);
    for (size_t at = 0; at < digests.len; at += CID_SIZE) {
        struct key key = key_start(writer_number(h), SECTION_VOUCHES);
        key_add_bytes(&key, digests.data + at, CID_SIZE);
        key_add_number(&key, held->serial);
        writer_put(h, key, &signer, sizeof signer);
    }
}

static enum alder_status is_cut(const struct history *h, struct worker worker, bool *out, struct alder_error *err)
{
    *out = false;
    return h->revoking.any && !peer_id_is_none(&worker.device) ? revoked_has_cut(h, &worker, out, err) : ALDER_OK;
}

/* ALDER_END if the topic has none. */
static enum alder_status find_vouch(const struct history *h, const struct wanted_vouch *wanted, struct alder_error *err)
{
    struct key key = key_of_cid(writer_number(h), SECTION_VOUCHES, &wanted->object);
    for (bool is_void = true; is_void;) {
        struct entry entry;
        struct worker signer;
        TRY(section_step(h->view.store, STORE_AFTER, &key, CID_SIZE, &entry, err));
        memcpy(&signer, entry.value, sizeof signer);
        if (wanted->by == BY_PUBLISHER ? policy_stands(h->current, &signer.peer)
                                       : peer_id_equal(&signer.peer, &wanted->peer))
            TRY(is_cut(h, signer, &is_void, err));
    }
    return ALDER_OK;
}

static enum alder_status require(const struct history *h, struct wanted_vouch vouch, struct wanted_vouches *wanted,
                                 struct alder_error *err)
{
    enum alder_status status = find_vouch(h, &vouch, err);
    if (status == ALDER_END)
        wanted->items[wanted->count++] = vouch;
    return end_is_ok(status);
}

/* ---- Checks ---- */

static enum alder_status check_device(const struct history *h, struct worker signer, const struct cid *object,
                                      struct wanted_vouches *wanted, struct alder_error *err)
{
    bool has_cut;
    TRY(is_cut(h, signer, &has_cut, err));
    return has_cut ? require(h, (struct wanted_vouch){*object, BY_SURVIVOR, signer.peer}, wanted, err) : ALDER_OK;
}

/* Moves *device on to one of the peer's that has been cut, or gives ALDER_END. */
static enum alder_status find_cut_device(const struct history *h, const struct peer_id *peer,
                                         struct known_device *device, struct alder_error *err)
{
    for (bool has_cut = false; !has_cut;) {
        TRY(devices_next(devices_of_topic(&h->view), peer, device, err));
        TRY(is_cut(h, (struct worker){*peer, device->key}, &has_cut, err));
    }
    return ALDER_OK;
}

/* Only its event shows which device signed a request. One that is withheld is taken to be a cut device's, or a thief
 * could have its void write hold a slot. */
static enum alder_status check_request(const struct history *h, const struct write_source *source,
                                       const struct cid *seal, size_t index, struct wanted_vouches *wanted,
                                       struct alder_error *err)
{
    struct event event;
    if (source->fate == FATE_PRESENT && event_decode(&event, source->content, NULL) == ALDER_OK &&
        event_is_request(&event))
        return check_device(h, (struct worker){event.author, certificate_of_value(event.device).device}, seal, wanted,
                            err);
    struct listed_event listed = seal_listed_event(source->seal, index);
    struct known_device device = {0};
    if (source->fate != FATE_LACKING || cid_is_none(&listed.request))
        return ALDER_OK;
    enum alder_status status = find_cut_device(h, &listed.author, &device, err);
    return status == ALDER_OK ? check_device(h, (struct worker){listed.author, device.key}, seal, wanted, err)
                              : end_is_ok(status);
}

enum alder_status warrant_check_write(const struct history *h, const struct write_source *source,
                                      const struct cid *seal, size_t index, struct wanted_vouches *wanted,
                                      struct alder_error *err)
{
    if (!policy_stands(h->current, &source->seal->publisher))
        TRY(require(h, (struct wanted_vouch){*seal, .by = BY_PUBLISHER}, wanted, err));
    if (!h->revoking.any)
        return ALDER_OK;
    TRY(check_device(h, (struct worker){source->seal->publisher, source->seal->device}, seal, wanted, err));
    return check_request(h, source, seal, index, wanted, err);
}

enum alder_status warrant_check_tombstone(const struct history *h, struct slice tombstone,
                                          struct wanted_vouches *wanted, struct alder_error *err)
{
    struct deletion deletion;
    if (deletion_decode(&deletion, tombstone, NULL) != ALDER_OK)
        return value_slots_damaged(err);
    struct cid cid = cid_of(tombstone);
    if (deletion_is_by_admin(&deletion) && !peer_list_has(h->current->admins, &deletion.deleter))
        TRY(require(h, (struct wanted_vouch){cid, BY_OWNER, h->view.state.owner}, wanted, err));
    else if (!policy_may_delete(h->current, &deletion.deleter))
        TRY(require(h, (struct wanted_vouch){cid, .by = BY_PUBLISHER}, wanted, err));
    return check_device(h, (struct worker){deletion.deleter, deletion.device}, &cid, wanted, err);
}

bool warrant_is_in_question(const struct history *h, const struct seal_record *record)
{
    return (h->revoking.any && (record->flags & (SEAL_BY_DEVICE | SEAL_GUESTS)) != 0) ||
           (h->current && !policy_stands(h->current, &record->publisher));
}

/* ---- Asking for judging ---- */

static void begin(struct history *h, enum judging_stage stage, uint64_t arrival)
{
    struct value_judging *judging = &h->view.state.values.judging;
    h->changed = true;
    judging->stage = stage;
    judging->first_kept = arrival;
    judging->at = (struct seal_key){0};
}

void warrant_restart_judging(struct history *h)
{
    if (h->view.state.values.changes == 0 && h->view.state.values.kept == 0)
        return;
    h->view.state.values.judging.repeats = false;
    begin(h, JUDGING_HOLDERS, 0);
}

void warrant_ask_judging(struct history *h)
{
    struct value_judging *judging = &h->view.state.values.judging;
    if (judging->stage == JUDGING_NONE) {
        warrant_restart_judging(h);
    } else if (judging->stage != JUDGING_HOLDERS || !seal_key_is_zero(&judging->at)) {
        judging->repeats = true;
        h->changed = true;
    }
}

/* Arrivals ascend, so a judging that is under way comes to this one. */
void warrant_ask_judging_from(struct history *h, uint64_t arrival)
{
    if (h->view.state.values.judging.stage == JUDGING_NONE)
        begin(h, JUDGING_KEPT, arrival);
}
