#include "topic/history/write/tallying.h"

#include <sodium.h>

#include "topic/history/graph/signers.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/graph/writer.h"
#include "topic/rules/policy.h"

enum {
    TALLY_OVERHEAD = 200,
    MARK_OVERHEAD = 48,
    /* What one key may have signed grows with the history, as honest work does. */
    ALLOWANCE_BYTES = 4 << 20,
    ALLOWANCE_PER_EVENT = 4 << 10,
    ALLOWANCE_PER_SEAL = 16 << 10,
};

static uint64_t cost_of(const struct tally *tally)
{
    return tally->encoded.len + TALLY_OVERHEAD + marks_count(tally->marks) * MARK_OVERHEAD;
}

bool history_may_work(const struct history *h, const struct peer_id *peer, const struct peer_id *device)
{
    const struct descriptor *rules = h->current;
    if (rules == NULL || rules->ephemeral || rules->kind == NAME_INBOX)
        return false;
    bool is_listed = descriptor_is_private(rules) && policy_may_read(rules, peer);
    return (is_listed || policy_may_publish(rules, peer)) && !signers_is_revoked(h->node, peer, device);
}

enum alder_status history_check_tally(struct history *h, const struct tally *tally, struct alder_error *err)
{
    if (!history_may_work(h, &tally->peer, &tally->device))
        return error_set(err, ALDER_REJECTED, "the signer of a tally may not be a worker");
    const struct topic_state *state = &h->view.state;
    uint64_t held, cost = cost_of(tally);
    TRY(end_is_ok(
        section_get_number(h->view.store, tallies_account_key(&h->view, &tally->peer, &tally->device), &held, err)));
    if (held + cost > ALLOWANCE_BYTES + state->events * ALLOWANCE_PER_EVENT + state->seals * ALLOWANCE_PER_SEAL)
        return error_set(err, ALDER_LIMIT, "a worker has listed more than the topic's events account for");
    const struct keeper_room *room = &h->node->keeper_room;
    if (topic_state_is_for_others(state) && room->takes != NULL && !room->takes(room->context, &state->id, cost, true))
        return error_set(err, ALDER_LIMIT, "the keeper has no room for a tally");
    return writer_check_quota(h, cost, err);
}

static struct key key_of_mark(const struct history *h, const struct tally *tally, size_t index)
{
    struct key key = key_start(h->view.state.number, SECTION_MARKS);
    key_add_bytes(&key, marks_at(tally->marks, index), MARK_SIZE);
    key_add_bytes(&key, tally->cid.bytes, 8);
    return key;
}

static enum alder_status charge(struct history *h, const struct tally *tally, bool adds, struct alder_error *err)
{
    struct key key = tallies_account_key(&h->view, &tally->peer, &tally->device);
    uint64_t before;
    TRY(end_is_ok(section_get_number(h->view.store, key, &before, err)));
    uint64_t after = adds ? before + cost_of(tally) : before - min_u64(before, cost_of(tally));
    if (after == 0)
        writer_delete(h, key);
    else
        writer_put_number(h, key, after);
    h->view.state.record_bytes += after - before;
    return ALDER_OK;
}

static enum alder_status add(struct history *h, const struct tally *tally, struct alder_error *err)
{
    struct held_seal member = {.key = tally_place(tally)};
    enum alder_status status = tallies_find(&h->view, &member.key, err);
    if (status != ALDER_END)
        return status;
    writer_put(h, key_of_seal(h->view.state.number, SECTION_TALLIES, &member.key), tally->encoded.data,
               tally->encoded.len);
    for (size_t i = 0; i < marks_count(tally->marks); i++)
        writer_put(h, key_of_mark(h, tally, i), NULL, 0);
    struct sum_tree tree = tallies_tree(&h->view);
    TRY(sum_tree_add(&tree, h->node->overlay, &member, err));
    return charge(h, tally, true, err);
}

static enum alder_status drop(struct history *h, const struct tally *tally, struct alder_error *err)
{
    struct seal_key place = tally_place(tally);
    writer_delete(h, key_of_seal(h->view.state.number, SECTION_TALLIES, &place));
    for (size_t i = 0; i < marks_count(tally->marks); i++)
        writer_delete(h, key_of_mark(h, tally, i));
    struct sum_tree tree = tallies_tree(&h->view);
    TRY(sum_tree_remove(&tree, h->node->overlay, &place, err));
    return charge(h, tally, false, err);
}

enum alder_status history_add_tally(struct history *h, const struct tally *tally, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, add(h, tally, err), err);
}

enum alder_status history_drop_tally(struct history *h, const struct tally *tally, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, drop(h, tally, err), err);
}

enum alder_status history_find_mark_key(struct history *h, const struct key_id *id, struct cipher_key *out,
                                        struct alder_error *err)
{
    *out = (struct cipher_key){0};
    struct key_holder holder = writer_key_holder(h);
    return sodium_is_zero(id->bytes, KEY_ID_SIZE) ? ALDER_OK : topic_keys_find(&holder, id, NULL, out, err);
}
