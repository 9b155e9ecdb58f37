#include "topic/history/write/keys/granting.h"

#include "topic/history/graph/audience.h"
#include "topic/history/graph/locks.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/tables/devices.h"
#include "topic/history/write/keys/epoch_key.h"
#include "topic/history/write/keys/fresh.h"
#include "topic/history/write/keys/handover.h"
#include "topic/history/write/keys/newcomers.h"
#include "topic/history/write/keys/wishes.h"

enum {
    WISH_WAIT_MS = 2000, /* For a grant that is on its way. */
    /* Holders wait a random time before they answer a wish, so that few of them do. */
    ANSWER_WAIT_PER_READER_MS = 100,
    ANSWER_WAIT_MAX_MS = 20000,
    REFUSED_PAUSE_MS = 10000, /* When the topic has no room for a grant. */
};

static bool has_keys(const struct history *h)
{
    return h->current && descriptor_is_private(h->current) && !topic_state_is_for_others(&h->view.state);
}

void history_set_in_touch(struct history *h, bool in_touch)
{
    h->keying.in_touch = in_touch;
}

static bool may_have_newcomers(const struct history *h)
{
    const struct audience_stamp *served = &h->keying.served;
    return !h->audience.is_fresh || served->audience != h->audience.serial || served->last_fact != h->node->last_fact ||
           served->keyring != h->node->keyring->changes;
}

bool history_owes_keys(const struct history *h)
{
    return has_keys(h) && (h->keying.has_fresh || (h->keying.in_touch && may_have_newcomers(h)));
}

static enum alder_status grant_fresh_and_serve(struct history *h, struct alder_error *err)
{
    if (h->keying.has_fresh)
        TRY(fresh_grant_all(h, err));
    if (!may_have_newcomers(h))
        return ALDER_OK;
    TRY(newcomers_serve(h, err));
    return recipients_stamp(h, &h->keying.served, err);
}

static enum alder_status grant_owed(struct history *h, struct alder_error *err)
{
    TRY(grant_fresh_and_serve(h, err));
    while (h->keying.has_wishes)
        TRY(wishes_answer(h, err));
    return ALDER_OK;
}

enum alder_status history_grant_owed(struct history *h, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return has_keys(h) ? giving_finish(h, grant_owed(h, err), err) : ALDER_OK;
}

enum alder_status history_grant_to_device(struct history *h, const struct identity *identity,
                                          const struct peer_id *device, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    if (!h->current || !descriptor_is_private(h->current))
        return ALDER_OK;
    bool is_revoked;
    TRY(devices_is_revoked(devices_of_node(h->view.store), &identity->id, device, &is_revoked, err));
    if (is_revoked)
        return ALDER_OK;
    struct recipient recipient = {identity->id, *device};
    return giving_finish(h, newcomers_give_all(h, identity, &(recipient_list){&recipient, 1, 1}, err), err);
}

static enum alder_status give_to_added(struct history *h, const struct descriptor *before,
                                       const struct identity *signer, struct alder_error *err)
{
    SCOPED_ARRAY recipient_list added = {0};
    const struct audience *audience;
    TRY(history_audience(h, &audience, err));
    for (size_t i = 0; i < audience->readers.peers.count; i++)
        if (!peer_list_has(before->readers.peers, &audience->readers.peers.items[i]))
            TRY(recipients_add_peer(h, &audience->readers.peers.items[i], &added, err));
    return newcomers_give_all(h, signer, &added, err);
}

/* When `joined` ends, those who came in under it get the past too. Fresh keys wait until the node is in touch. */
static enum alder_status give_past_to_readers(struct history *h, const struct identity *signer, struct alder_error *err)
{
    SCOPED_ARRAY recipient_list readers = {0};
    TRY(recipients_list(h, &readers, err));
    return handover_run(h, &(struct handover){signer, &readers, .which = HANDOVER_BOXED}, err);
}

/* So that the members do not all start one. A sub-topic may never be used, so its key waits for a sender. */
static enum alder_status start_key_of_era(struct history *h, const struct identity *signer, struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct epoch_facts now;
    if (!cid_is_none(&h->current->readers.since) || !cid_is_none(&h->current->readers.under))
        return ALDER_OK;
    TRY(recipients_check(h, recipient_of(signer), err));
    TRY(recipients_epoch(h, &now, err));
    return epoch_key_provide(h, signer, &now.epoch, &key, err);
}

enum alder_status granting_after_version(struct history *h, const struct descriptor *before,
                                         const struct identity *signer, struct alder_error *err)
{
    if (!descriptor_is_private(h->current))
        return ALDER_OK;
    TRY(refusal_is_ok(end_is_ok(start_key_of_era(h, signer, err))));
    if (!before || !descriptor_is_private(before) || descriptor_hides_history(h->current))
        return ALDER_OK;
    if (descriptor_hides_history(before) && !h->current->ephemeral)
        TRY(refusal_is_ok(give_past_to_readers(h, signer, err)));
    return refusal_is_ok(give_to_added(h, before, signer, err));
}

/* What was waiting when the topic was opened is due at once, or a node that runs only briefly would never get to it. */
enum alder_status granting_tick(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    struct keying *keying = &h->keying;
    if (!keying->in_touch || !has_keys(h) || now_ms < keying->paused_until_ms)
        return ALDER_OK;
    enum alder_status status = grant_fresh_and_serve(h, err);
    if (status != ALDER_OK) {
        keying->paused_until_ms = now_ms + REFUSED_PAUSE_MS;
        return refusal_is_ok(status);
    }
    if (keying->has_new_wishes) {
        uint64_t wait_ms = min_u64(h->current->readers.peers.count * ANSWER_WAIT_PER_READER_MS, ANSWER_WAIT_MAX_MS);
        keying->answer_due_ms = now_ms + random_below(h->node->random, wait_ms);
    }
    if (keying->has_new_locks)
        keying->wish_due_ms = min_u64(keying->wish_due_ms, now_ms + WISH_WAIT_MS);
    keying->has_new_wishes = keying->has_new_locks = false;
    if (keying->has_wishes && keying->answer_due_ms <= now_ms)
        TRY(wishes_answer(h, err));
    if (!keying->has_locks)
        keying->wish_due_ms = MOMENT_NEVER;
    if (!locks_are_due(h) && keying->wish_due_ms <= now_ms)
        TRY(wishes_make(h, now_ms, err));
    return ALDER_OK;
}

uint64_t granting_deadline_ms(const struct history *h)
{
    const struct keying *keying = &h->keying;
    if (!keying->in_touch || !has_keys(h))
        return MOMENT_NEVER;
    if (history_owes_keys(h) || keying->has_new_wishes || keying->has_new_locks)
        return keying->paused_until_ms;
    return min_u64(keying->has_wishes ? keying->answer_due_ms : MOMENT_NEVER,
                   keying->has_locks ? keying->wish_due_ms : MOMENT_NEVER);
}
