#include "topic/history/write/owner.h"

#include "topic/history/graph/branches.h"
#include "topic/history/graph/revoked.h"
#include "topic/history/graph/signers.h"
#include "topic/history/graph/standing.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/graph/versions.h"
#include "topic/history/read/ranges.h"
#include "topic/history/tables/devices.h"
#include "topic/history/tables/leavings.h"
#include "topic/history/write/adoption.h"
#include "topic/history/write/keys/granting.h"
#include "topic/history/write/sealing.h"
#include "topic/history/write/vouching.h"

enum { FIRST_RESTATE_WAIT_MS = 100, ROUNDS_MAX = 16 };

const struct identity *owner_find_signer(const struct keyring *keyring, const struct descriptor *rules)
{
    const struct identity *signer = keyring_find(keyring, &rules->owner);
    for (size_t i = 0; !signer && i < rules->admins.count; i++) {
        struct peer_id admin = peer_list_at(rules->admins, i);
        signer = keyring_find(keyring, &admin);
    }
    return signer;
}

static const struct identity *find_signer(const struct history *h)
{
    return h->current ? owner_find_signer(h->node->keyring, h->current)
                      : keyring_find(h->node->keyring, &h->view.state.owner);
}

static enum alder_status start_signing(struct history *h, const struct identity *chosen, struct moment now,
                                       struct signing *signing, struct alder_error *err)
{
    *signing = (struct signing){chosen ? chosen : find_signer(h), now.wall_us, h->node->random};
    if (peer_id_is_none(&h->view.state.owner))
        return error_set(err, ALDER_REJECTED, "the topic has no owner: its rules derive from its name");
    if (!signing->signer)
        return error_set(err, ALDER_REJECTED, "only the topic's owner, %s, or an admin can set its rules",
                         peer_id_format(&h->view.state.owner).text);
    return signers_check_own(h->node, signing->signer, err);
}

/* Settles standing, then writes an empty seal that brings in the version, or none if that is NULL. */
static enum alder_status write_version(struct history *h, struct descriptor *version, struct moment now,
                                       struct alder_error *err)
{
    const struct identity *signer = version ? keyring_find(h->node->keyring, &version->signer) : find_signer(h);
    while (!sealing_is_ready(h))
        TRY(sealing_prepare(h, signer, now, err));
    SCOPED_DESCRIPTOR struct descriptor *before = h->current ? descriptor_hold(h->current) : NULL;
    TRY(sealing_write_empty(h, signer, version, now, err));
    if (!version)
        return ALDER_OK;
    TRY(granting_after_version(h, before, signer, err));
    return vouching_after_version(h, err);
}

uint64_t owner_restate_deadline_ms(const struct history *h)
{
    const struct topic_state *state = &h->view.state;
    bool windowed = state->descriptor.rank > 1 && !(seal_key_is_zero(&state->floor) && seal_key_is_zero(&state->gap));
    return windowed && h->restating.may_be_due && find_signer(h) ? h->restating.not_before_ms : MOMENT_NEVER;
}

enum alder_status owner_restate(struct history *h, struct moment now, struct alder_error *err)
{
    h->restating.may_be_due = false;
    struct held_seal newest;
    struct seal_record record;
    enum alder_status found =
        history_seek_seal(&h->view, STORE_BEFORE, &(struct seal_key){.clock = UINT64_MAX}, &newest, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    TRY(record_require(h->view.store, newest.arrival, &record, err));
    const struct topic_state *state = &h->view.state;
    if (cid_equal(&record.descriptor.cid, &state->descriptor.cid) &&
        seal_key_compare(&record.key, &state->highest) == 0)
        return ALDER_OK;
    h->restating.wait_ms = h->restating.wait_ms ? 2 * h->restating.wait_ms : FIRST_RESTATE_WAIT_MS;
    h->restating.not_before_ms = now.steady_ms + h->restating.wait_ms;
    now.wall_us = max_u64(now.wall_us, state->highest.clock + 1);
    return write_version(h, NULL, now, err);
}

static enum alder_status merge_pending(struct history *h, const struct signing *signing, struct moment now,
                                       struct alder_error *err)
{
    const struct branches *branches;
    SCOPED_ARRAY ARRAY_OF(struct version_change) changes = {0};
    TRY(history_branches(h, &branches, err));
    for (size_t i = 0; i < branches->pending.count && changes.count < MERGES_MAX; i++) {
        bool is_left = false;
        if (!peer_id_equal(&signing->signer->id, &h->view.state.owner))
            TRY(branches_need_owner(&branches->pending.items[i], &is_left, err));
        if (!is_left)
            TRY(ARRAY_APPEND(&changes, branches->pending.items[i], err));
    }
    if (changes.count == 0)
        return ALDER_END;
    SCOPED_DESCRIPTOR struct descriptor *merged = NULL;
    TRY(descriptor_merge(&merged, h->current, changes.items, changes.count, signing, err));
    return write_version(h, merged, now, err);
}

/* Adds the revocations of a peer's devices that one source holds. Sets *unlisted if one of them has a cut, and the
 * current version lacks it. */
static enum alder_status gather_revocations(struct history *h, struct device_source source, const struct peer_id *peer,
                                            struct revocation_set *known, bool *unlisted, struct alder_error *err)
{
    enum alder_status status;
    for (struct known_device device = {0}; (status = devices_next(source, peer, &device, err)) == ALDER_OK;) {
        struct held_record fact;
        bool has_cut;
        if (device.revocation == 0)
            continue;
        TRY(devices_read_fact(source, device.revocation, &fact, err));
        struct revocation revocation = revocation_of_record(&fact.record);
        revocation_set_add(known, &revocation);
        TRY(revoked_has_cut(h, &(struct worker){*peer, device.key}, &has_cut, err));
        *unlisted |= has_cut && !revoked_has(h->current->revoked, peer, &device.key);
    }
    return known->failed ? error_no_memory(err) : end_is_ok(status);
}

/* Makes what a revoked device has done to the rules a losing branch, with all that it may yet do. */
static enum alder_status overrule(struct history *h, const struct signing *signing, struct moment now,
                                  struct alder_error *err)
{
    SCOPED(revocation_set_free) struct revocation_set known = {0};
    const struct descriptor *current = h->current;
    const struct branches *branches;
    bool unlisted = false;
    if (!h->revoking.any || h->revoking.is_due)
        return ALDER_END;
    for (size_t i = 0; i <= current->admins.count; i++) {
        struct peer_id peer = i < current->admins.count ? peer_list_at(current->admins, i) : current->owner;
        TRY(gather_revocations(h, devices_of_topic(&h->view), &peer, &known, &unlisted, err));
        TRY(gather_revocations(h, devices_of_node(h->view.store), &peer, &known, &unlisted, err));
    }
    TRY(history_branches(h, &branches, err));
    if (!branches->sound && !unlisted)
        return ALDER_END;
    SCOPED_DESCRIPTOR struct descriptor *next = NULL;
    TRY(descriptor_overrule(&next, branches->sound ? branches->sound : current, current, &known, signing, err));
    if (!branches->sound && slice_equal(next->revoked.items, current->revoked.items))
        return ALDER_END; /* The list is full. */
    return write_version(h, next, now, err);
}

/* No version can hold the result, or this node may not write it: the current one then stays as it is. */
static enum alder_status refusal_is_end(enum alder_status status)
{
    bool refused =
        status == ALDER_INVALID || status == ALDER_LIMIT || status == ALDER_REJECTED || status == ALDER_NOT_FOUND;
    return refused ? ALDER_END : status;
}

static enum alder_status put_in_order(struct history *h, struct moment now, struct alder_error *err)
{
    struct signing signing;
    TRY(refusal_is_end(start_signing(h, NULL, now, &signing, err)));
    /* A merge can bring back an admin whose changes or revocations count only then. */
    for (size_t round = 0; round < ROUNDS_MAX; round++) {
        TRY(end_is_ok(refusal_is_end(overrule(h, &signing, now, err))));
        TRY(refusal_is_end(start_signing(h, NULL, now, &signing, err)));
        TRY(refusal_is_end(merge_pending(h, &signing, now, err)));
    }
    return ALDER_OK;
}

bool owner_must_merge(const struct history *h)
{
    const struct topic_state *state = &h->view.state;
    return (state->open_versions > 1 || (h->revoking.any && state->descriptor.rank > 0)) &&
           (!h->rules_tended || h->tended_identities != h->node->keyring->changes);
}

enum alder_status owner_merge(struct history *h, struct moment now, struct alder_error *err)
{
    const struct branches *branches;
    TRY(end_is_ok(put_in_order(h, now, err)));
    TRY(history_branches(h, &branches, err));
    TRY(versions_open_only(h, &branches->unfinished, err));
    h->rules_tended = true;
    h->tended_identities = h->node->keyring->changes;
    return ALDER_OK;
}

enum alder_status history_create(struct history *h, const struct rules_change *rules, struct moment now,
                                 struct alder_error *err)
{
    struct signing signing;
    SCOPED_DESCRIPTOR struct descriptor *first = NULL;
    TRY(transaction_begin(h, err));
    TRY(start_signing(h, NULL, now, &signing, err));
    if (h->current)
        return error_set(err, ALDER_EXISTS, "the topic exists already; update it to change its rules");
    TRY(descriptor_create(&first, h->view.state.name.text, rules, &signing, err));
    return transaction_finish(h, write_version(h, first, now, err), err);
}

enum alder_status history_update(struct history *h, const struct rules_change *change, struct moment now,
                                 struct alder_error *err)
{
    struct signing signing;
    SCOPED_DESCRIPTOR struct descriptor *next = NULL;
    SCOPED_ARRAY leaving_list leavings = {0};
    TRY(transaction_begin(h, err));
    if (owner_must_merge(h))
        TRY(transaction_finish(h, owner_merge(h, now, err), err));
    TRY(start_signing(h, change->signer, now, &signing, err));
    if (!h->current)
        return error_set(err, ALDER_NOT_FOUND, "the topic's rules are not on this node; create it, or sync first");
    if (descriptor_is_private(h->current) && cid_is_none(&h->current->readers.under))
        TRY(leavings_list(&h->view, h->current, NULL, &leavings, err));
    struct rules_change whole = *change;
    whole.leavings = (struct leavings){leavings.items, leavings.count};
    TRY(descriptor_update(&next, h->current, &whole, &signing, err));
    if (!next)
        return ALDER_OK;
    enum alder_status status = adoption_write(h, next, signing.signer, now, err);
    return transaction_finish(h, status == ALDER_OK ? write_version(h, next, now, err) : status, err);
}
