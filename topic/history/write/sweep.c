#include "topic/history/write/sweep.h"

#include "event/cut.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/graph/values/warrant.h"
#include "topic/history/graph/verdicts.h"
#include "topic/history/graph/versions.h"
#include "topic/history/tables/devices.h"
#include "topic/history/write/records.h"
#include "topic/rules/policy.h"

enum { STEP_SEALS = 512, URGENT_SEALS_MAX = 1 << 21, CUT_HEADS_MAX = 4096 };

bool sweep_is_urgent(const struct history *h)
{
    const struct descriptor *rules = h->current;
    bool is_open = rules && !descriptor_is_private(rules) &&
                   (rules->publishers.access == ACCESS_ANYONE || rules->requesters.access == ACCESS_ANYONE);
    return h->revoking.is_due && (!is_open || h->revoking.seals_visited < URGENT_SEALS_MAX);
}

/* ---- Starting ---- */

static void doubt_through(struct history *h, const struct seal_key *key)
{
    struct sweep *sweep = &h->revoking.sweep;
    if (seal_key_compare(key, &h->view.state.floor) >= 0 && seal_key_compare(key, &sweep->doubt_through) > 0)
        sweep->doubt_through = *key;
}

static enum alder_status reach(struct history *h, uint64_t arrival, struct alder_error *err)
{
    return map_put(&h->revoking.sweep.reached, &arrival) ? ALDER_OK : error_no_memory(err);
}

static enum alder_status reach_heads(struct history *h, const struct cut *cut, struct alder_error *err)
{
    for (size_t i = 0; i < cut->heads.count; i++) {
        struct seal_key head = seal_key_from_bytes(cut_head_at(cut, i));
        uint64_t arrival;
        enum shelf shelf;
        enum alder_status status = shelves_find(&h->view, &head, &arrival, &shelf, err);
        TRY(status == ALDER_OK ? reach(h, arrival, err) : end_is_ok(status));
        if (status == ALDER_END)
            doubt_through(h, &head);
    }
    return ALDER_OK;
}

static void reach_rules(struct sweep *sweep, struct descriptor_ref rules)
{
    if (descriptor_ref_compare(&rules, &sweep->rules_through) > 0)
        sweep->rules_through = rules;
}

/* A cut that does not name its signer's rules sets no bound on the device's versions. */
static struct descriptor_ref rules_of_cut(const struct cut *cut)
{
    struct seal_key key =
        cut->rules.len > 0 ? seal_key_from_bytes(cut->rules.data) : (struct seal_key){.clock = UINT64_MAX};
    return (struct descriptor_ref){key.clock, key.cid};
}

/* What the topic's cuts of the device come to. */
struct cuts {
    bool any, any_final;
    uint64_t inherited; /* The serial of one that counted here until its signer was revoked; or 0. */
};

static enum alder_status follow_cuts(struct history *h, struct cuts *out, struct alder_error *err)
{
    struct worker worker = h->revoking.swept;
    struct known_device target;
    TRY(devices_find(devices_of_topic(&h->view), &worker.peer, &worker.device, &target, err));
    enum alder_status status;
    for (struct held_record held = {0};
         (status = records_next_of(&h->view, RECORD_CUT, &worker.peer, &held, err)) == ALDER_OK;) {
        struct cut cut;
        struct known_device signer = {0};
        if (!cut_read(&cut, &held.record) || !peer_id_equal(&cut.revoked, &worker.device) ||
            peer_id_equal(&held.record.device, &worker.device))
            continue;
        /* The cut is borrowed from the store, so it is read again after the look-up. */
        TRY(devices_find(devices_of_topic(&h->view), &worker.peer, &held.record.device, &signer, err));
        TRY(records_read(&h->view, held.serial, &held, err));
        /* A thief can leave cuts behind of devices that are yet to be revoked. */
        if (target.revocation != 0 && signer.revocation > max_u64(held.serial, target.revocation) &&
            out->inherited == 0)
            out->inherited = held.serial;
        if (signer.revocation != 0 || !cut_read(&cut, &held.record))
            continue;
        out->any = true;
        out->any_final |= !cut.provisional;
        reach_rules(&h->revoking.sweep, rules_of_cut(&cut));
        TRY(reach_heads(h, &cut, err));
    }
    return end_is_ok(status);
}

/* Takes the heads of a cut that was sound when it came as this node's own. ALDER_END unless all are held. */
static enum alder_status inherit_cut(struct history *h, uint64_t serial, struct alder_error *err)
{
    struct sweep *sweep = &h->revoking.sweep;
    struct held_record held;
    struct cut cut;
    TRY(records_read(&h->view, serial, &held, err));
    if (!cut_read(&cut, &held.record))
        return ALDER_END;
    TRY(reach_heads(h, &cut, err));
    if (!seal_key_is_zero(&sweep->doubt_through)) {
        map_free(&sweep->reached);
        sweep->doubt_through = (struct seal_key){0};
        return ALDER_END;
    }
    for (size_t i = 0; i < cut.heads.count; i++)
        TRY(ARRAY_APPEND(&sweep->new_heads, seal_key_from_bytes(cut_head_at(&cut, i)), err));
    return ALDER_OK;
}

/* This node's key for the peer, unless it has none, or that is revoked too. */
static enum alder_status find_survivor(const struct history *h, const struct peer_id *peer, const struct identity **out,
                                       struct alder_error *err)
{
    bool is_revoked = false;
    *out = keyring_find(h->node->keyring, peer);
    if (*out)
        TRY(devices_is_revoked(devices_of_node(h->view.store), peer, &(*out)->certificate.device, &is_revoked, err));
    return *out && !is_revoked ? ALDER_OK : ALDER_END;
}

/* ALDER_END in a topic that the peer only follows, where a cut would show who that is. */
static enum alder_status find_stake(const struct history *h, const struct peer_id *peer, struct alder_error *err)
{
    const struct descriptor *rules = h->current;
    bool has_work;
    TRY(work_is_held(&h->view, peer, NULL, &has_work, err));
    bool is_listed =
        rules && (descriptor_is_run_by(rules, peer) || peer_list_has(rules->readers.peers, peer) ||
                  peer_list_has(rules->publishers.peers, peer) || peer_list_has(rules->requesters.peers, peer));
    return has_work || is_listed ? ALDER_OK : ALDER_END;
}

/* ALDER_END unless this node has a cut to write, or may have. */
static enum alder_status plan_cut(struct history *h, const struct revoked_device *device, const struct cuts *cuts,
                                  struct alder_error *err)
{
    struct sweep *sweep = &h->revoking.sweep;
    const struct identity *survivor;
    if (device->synced == 0 || cuts->any_final || (cuts->any && device->heard == 1))
        return ALDER_END;
    TRY(find_survivor(h, &h->revoking.swept.peer, &survivor, err));
    TRY(find_stake(h, &h->revoking.swept.peer, err));
    sweep->must_cut = !cuts->any;
    enum alder_status status = cuts->any || cuts->inherited == 0 ? ALDER_END : inherit_cut(h, cuts->inherited, err);
    /* An inherited cut may be a thief's, so it is no more the last word than a provisional one. */
    sweep->adopts_before = cuts->any || status == ALDER_OK ? device->heard : device->synced;
    sweep->is_provisional = device->heard == 1;
    return end_is_ok(status);
}

/* The devices take turns. ALDER_END if none is listed. */
static enum alder_status begin_sweep(struct history *h, struct alder_error *err)
{
    struct revoking *revoking = &h->revoking;
    struct entry entry;
    struct worker worker = revoking->last_swept;
    enum alder_status status =
        section_seek(h->view.store, STORE_AFTER, work_key(writer_number(h), SECTION_SWEEPS, &worker), 0, &entry, err);
    if (status == ALDER_END)
        status = section_seek(h->view.store, STORE_AFTER, key_start(writer_number(h), SECTION_SWEEPS), 0, &entry, err);
    TRY(status);
    memcpy(&worker, entry.key, sizeof worker);
    revoking->swept = revoking->last_swept = worker;
    revoking->is_outdated = revoking->has_new_doubts = false;

    struct sweep *sweep = &revoking->sweep;
    struct revoked_device device;
    struct cuts cuts = {0};
    *sweep = (struct sweep){.position.clock = UINT64_MAX, .least_clock = UINT64_MAX};
    map_init(&sweep->reached, sizeof(uint64_t), 0, h->node->random);
    TRY(end_is_ok(revoked_read(&h->view, &worker, &device, err)));
    TRY(follow_cuts(h, &cuts, err));
    TRY(end_is_ok(plan_cut(h, &device, &cuts, err)));
    sweep->has_cut = cuts.any || sweep->must_cut;
    /* Work that this node never held may lie behind a gap. */
    if (sweep->adopts_before != 0 && h->view.state.shelved[SHELF_HOLES] > 0) {
        sweep->least_clock = 0;
        return ALDER_OK;
    }
    uint64_t least_clock;
    status = section_get_number(h->view.store, work_key(writer_number(h), SECTION_WORKERS, &worker), &least_clock, err);
    sweep->least_clock = status == ALDER_OK ? least_clock : UINT64_MAX;
    return end_is_ok(status);
}

/* ---- Going down ---- */

/* A seal that an earlier cut voided stands again if a cut keeps it. */
static bool can_be_head(const struct history *h, const struct seal_record *record)
{
    return record->kind != SEAL_WITHDRAWN ||
           (record_has(record, SEAL_VOID) && policy_may_publish(h->current, &record->publisher));
}

static enum alder_status visit(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    struct sweep *sweep = &h->revoking.sweep;
    struct worker worker = h->revoking.swept;
    enum alder_status work = verdicts_find_work(h, record, &worker, err);
    TRY(end_is_ok(work));
    bool is_witness = record->kind == SEAL_WITNESS && !record_has(record, SEAL_STRANDED);
    bool is_reached = map_get(&sweep->reached, &record->arrival) != NULL;
    map_remove(&sweep->reached, &record->arrival);
    if (!is_reached && record->arrival < sweep->adopts_before && can_be_head(h, record) &&
        (work == ALDER_OK || is_witness)) {
        TRY(ARRAY_APPEND(&sweep->new_heads, record->key, err));
        is_reached = true;
    }
    if (is_reached && is_witness)
        doubt_through(h, &record->key);
    for (size_t i = 0; is_reached && i < record->parent_count; i++)
        TRY(reach(h, record->parents[i], err));
    if (work != ALDER_OK)
        return ALDER_OK;
    bool in_doubt = !sweep->has_cut || seal_key_compare(&record->key, &sweep->doubt_through) <= 0;
    return verdicts_set(h, record, &worker, is_reached ? WORK_KEPT : in_doubt ? WORK_IN_DOUBT : WORK_VOID, err);
}

/* ALDER_END below the device's first work. */
static enum alder_status visit_next(struct history *h, struct alder_error *err)
{
    struct sweep *sweep = &h->revoking.sweep;
    struct held_seal next;
    struct seal_record record;
    TRY(shelves_seek(&h->view, SHELVES_ALL, STORE_BEFORE, &sweep->position, &next, err));
    if (next.key.clock < sweep->least_clock)
        return ALDER_END;
    sweep->position = next.key;
    h->revoking.seals_visited++;
    TRY(record_read_shelved(&h->view, &next, &record, err));
    return visit(h, &record, err);
}

/* ---- Ending ---- */

/* The others take no cut of a device that the topic does not show to be revoked. */
static enum alder_status list_revocation(struct history *h, const struct worker *worker, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer copy = {0};
    struct known_device known;
    struct held_record fact;
    TRY(devices_find(devices_of_node(h->view.store), &worker->peer, &worker->device, &known, err));
    TRY(devices_read_fact(devices_of_node(h->view.store), known.revocation, &fact, err));
    buffer_append(&copy, fact.record.encoded.data, fact.record.encoded.len);
    TRY(buffer_status(&copy, err));
    TRY(topic_record_decode(&fact.record, buffer_view(&copy), err));
    return records_add(h, &fact.record, RECORD_MADE_HERE, err);
}

static enum alder_status write_cut(struct history *h, const struct identity *signer, size_t from, size_t count,
                                   struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer heads = {0}, fields = {0};
    for (size_t i = from; i < from + count; i++) {
        uint8_t key[SEAL_KEY_SIZE];
        seal_key_to_bytes(key, &h->revoking.sweep.new_heads.items[i]);
        dag_write_bytes(&heads, (struct slice){key, sizeof key});
    }
    struct descriptor_ref current = h->view.state.descriptor;
    uint8_t rules[CUT_HEAD_SIZE];
    seal_key_to_bytes(rules, &(struct seal_key){.clock = current.rank, .cid = current.cid});
    reach_rules(&h->revoking.sweep, current);
    cut_write_fields(&fields, &(struct cut){.revoked = h->revoking.swept.device,
                                            .heads = {count, buffer_view(&heads)},
                                            .provisional = h->revoking.sweep.is_provisional,
                                            .rules = {rules, current.rank > 0 ? sizeof rules : 0}});
    fields.failed |= heads.failed;
    TRY(buffer_status(&fields, err));
    return records_write(h, RECORD_CUT, buffer_view(&fields), signer, NULL, err);
}

static enum alder_status write_cuts(struct history *h, struct alder_error *err)
{
    const struct identity *survivor;
    struct worker worker = h->revoking.swept;
    size_t count = h->revoking.sweep.new_heads.count, done = 0;
    TRY(find_survivor(h, &worker.peer, &survivor, err));
    TRY(end_is_ok(list_revocation(h, &worker, err)));
    do {
        TRY(write_cut(h, survivor, done, min_size(count - done, CUT_HEADS_MAX), err));
    } while ((done += CUT_HEADS_MAX) < count);
    warrant_restart_judging(h);
    h->view.state.values.judging.has_cut = h->view.state.values.judging.stage != JUDGING_NONE;
    return ALDER_OK;
}

/* A gap that the sweep did not come down to may hide the way to work that arrives later. */
static enum alder_status doubt_gaps_below(struct history *h, struct alder_error *err)
{
    struct held_seal hole;
    struct sweep *sweep = &h->revoking.sweep;
    if (sweep->reached.count == 0)
        return ALDER_OK;
    TRY(shelves_seek(&h->view, 1 << SHELF_HOLES, STORE_BEFORE, &sweep->position, &hole, err));
    doubt_through(h, &hole.key);
    return ALDER_OK;
}

static enum alder_status finish_sweep(struct history *h, struct alder_error *err)
{
    struct revoking *revoking = &h->revoking;
    struct worker worker = h->revoking.swept;
    struct revoked_device device;
    TRY(end_is_ok(doubt_gaps_below(h, err)));
    bool again = revoking->is_outdated || (revoking->has_new_doubts && revoking->sweep.has_cut);
    /* A cut that has come meanwhile takes the place of this node's. */
    if (!revoking->is_outdated && (revoking->sweep.must_cut || revoking->sweep.new_heads.count > 0))
        TRY(end_is_ok(write_cuts(h, err)));
    TRY(end_is_ok(revoked_read(&h->view, &worker, &device, err)));
    if (device.has_cut || revoking->sweep.has_cut)
        warrant_ask_judging(h);
    device.has_cut = revoking->sweep.has_cut;
    device.rules_through = revoking->sweep.rules_through;
    if (!revoking->is_outdated || !again)
        device.doubt_through = revoking->sweep.doubt_through;
    revoked_write(h, &worker, &device);
    if (!seal_key_is_zero(&revoking->sweep.doubt_through))
        revoked_await(h, &worker, &revoking->sweep.doubt_through);
    if (!again)
        writer_delete(h, work_key(writer_number(h), SECTION_SWEEPS, &worker));
    versions_touch(h);
    writer_forget_sweep(h);
    return ALDER_OK;
}

enum alder_status sweep_step(struct history *h, struct alder_error *err)
{
    struct revoking *revoking = &h->revoking;
    for (size_t seals = 0; revoking->is_due && seals < (size_t)STEP_SEALS >> h->node->step_halvings; seals++) {
        bool begins = peer_id_is_none(&revoking->swept.peer);
        enum alder_status status = begins ? begin_sweep(h, err) : visit_next(h, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END && begins)
            revoking->is_due = false;
        else if (status == ALDER_END)
            TRY(finish_sweep(h, err));
    }
    if (!revoking->is_due)
        revoking->seals_visited = 0;
    /* Saved with the verdicts that call for it. */
    if (revoking->moves_standing) {
        h->view.state.unsettled = true;
        h->settling = (struct settling){0};
        revoking->moves_standing = false;
    }
    return ALDER_OK;
}

/* ---- This node's own devices ---- */

static enum alder_status note_own(struct history *h, const struct worker *worker, bool caught_up,
                                  struct alder_error *err)
{
    struct revoked_device device;
    TRY(end_is_ok(revoked_read(&h->view, worker, &device, err)));
    bool syncs = caught_up && h->view.state.seals > 0;
    h->revoking.awaits_sync |= device.synced == 0 && !syncs;
    if (device.heard != 0 && (device.synced != 0 || !syncs))
        return ALDER_OK;
    if (device.heard == 0)
        device.heard = h->view.state.last_arrival + 1;
    if (syncs) {
        device.synced = h->view.state.last_arrival + 1;
        revoked_list_for_sweep(h, worker);
    }
    revoked_write(h, worker, &device);
    return ALDER_OK;
}

static enum alder_status note_all_own(struct history *h, bool caught_up, struct alder_error *err)
{
    const struct keyring *keyring = h->node->keyring;
    h->revoking.awaits_sync = false;
    for (size_t i = 0; i < keyring->identities.count; i++) {
        const struct peer_id *peer = &keyring->identities.items[i]->id;
        enum alder_status status;
        for (struct known_device known = {0};
             (status = devices_next(devices_of_node(h->view.store), peer, &known, err)) == ALDER_OK;)
            if (known.revocation != 0)
                TRY(note_own(h, &(struct worker){*peer, known.key}, caught_up, err));
        TRY(end_is_ok(status));
    }
    h->revoking.facts_noted = h->node->last_fact;
    h->revoking.identities_noted = keyring->changes;
    return ALDER_OK;
}

enum alder_status history_note_revocations(struct history *h, bool caught_up, struct alder_error *err)
{
    const struct revoking *revoking = &h->revoking;
    bool has_news =
        revoking->facts_noted != h->node->last_fact || revoking->identities_noted != h->node->keyring->changes;
    if (h->node->last_fact == 0 || !(has_news || (revoking->awaits_sync && caught_up && h->view.state.seals > 0)))
        return ALDER_END;
    TRY(transaction_begin(h, err));
    return transaction_finish(h, note_all_own(h, caught_up, err), err);
}

bool history_awaits_cut(const struct history *h)
{
    return h->revoking.awaits_sync && h->view.state.seals > 0;
}
