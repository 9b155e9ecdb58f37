#include "topic/history/write/owner.h"

#include "topic/history/graph/transaction.h"
#include "topic/history/graph/versions.h"
#include "topic/history/read/ranges.h"
#include "topic/history/write/sealing.h"

/* How far back two versions are followed to find the one that both descend from. */
enum { BASE_STEPS_MAX = 4096 };
enum { FIRST_RESTATE_WAIT_MS = 100 };

static const struct identity *find_owner(const struct history *h)
{
    return keyring_find(h->node->keyring, &h->view.state.owner);
}

bool owner_must_merge(const struct history *h)
{
    return h->view.state.open_versions > 1 && find_owner(h);
}

/* Replaces a version with its parent, or with NULL. ALDER_END if that is not held, as in a retained topic. */
static enum alder_status step_to_parent(const struct history *h, struct descriptor **version, struct alder_error *err)
{
    struct descriptor_ref parent = {.cid = (*version)->parent};
    descriptor_release(*version);
    return damage_is_end(history_load_descriptor(version, h->view.store, &parent, err));
}

/* The latest version that both descend from, which the caller releases; NULL if there is none. */
static enum alder_status find_base(const struct history *h, struct descriptor *winner, struct descriptor *loser,
                                   struct descriptor **base, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *a = descriptor_hold(winner), *b = descriptor_hold(loser);
    for (size_t steps = 0; a && b && !cid_equal(&a->cid, &b->cid); steps++)
        TRY(steps == BASE_STEPS_MAX ? ALDER_END : step_to_parent(h, a->version > b->version ? &a : &b, err));
    *base = a && b ? descriptor_hold(a) : NULL;
    return ALDER_OK;
}

/* Settles standing, then writes an empty seal that brings in the version, or none if that is NULL. */
static enum alder_status write_version(struct history *h, struct descriptor *version, struct moment now,
                                       struct alder_error *err)
{
    const struct identity *owner = find_owner(h);
    while (!sealing_is_ready(h))
        TRY(sealing_prepare(h, owner, now, err));
    return sealing_write_empty(h, owner, version, now, err);
}

uint64_t owner_restate_deadline_ms(const struct history *h)
{
    const struct topic_state *state = &h->view.state;
    bool windowed = state->descriptor.rank > 1 && !(seal_key_is_zero(&state->floor) && seal_key_is_zero(&state->gap));
    return windowed && h->restating.may_be_due && find_owner(h) ? h->restating.not_before_ms : MOMENT_NEVER;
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

/* ALDER_END if the two cannot be merged, so that the winner stays as it is. */
static enum alder_status merge_loser(struct history *h, const struct descriptor_ref *ref, struct moment now,
                                     struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *loser = NULL, *base = NULL, *merged = NULL;
    TRY(history_load_descriptor(&loser, h->view.store, ref, err));
    TRY(find_base(h, h->current, loser, &base, err));
    if (base && cid_equal(&base->cid, &loser->cid))
        return ALDER_OK;
    struct signing signing = {find_owner(h), now.wall_us, h->node->random};
    enum alder_status status = descriptor_merge(&merged, base, h->current, loser, &signing, err);
    TRY(status == ALDER_INVALID || status == ALDER_LIMIT ? ALDER_END : status); /* No version can hold both. */
    return merged ? write_version(h, merged, now, err) : ALDER_OK;
}

enum alder_status owner_merge(struct history *h, struct moment now, struct alder_error *err)
{
    /* The seal of the first merge closes every losing version, so list them all beforehand. */
    SCOPED_ARRAY ARRAY_OF(struct descriptor_ref) losers = {0};
    struct key key = key_start(writer_number(h), SECTION_OPEN_VERSIONS);
    struct entry entry;
    enum alder_status status;
    while ((status = section_step(h->view.store, STORE_AFTER, &key, 0, &entry, err)) == ALDER_OK) {
        struct descriptor_ref open = {0};
        memcpy(&open.cid, entry.value + 8, CID_SIZE);
        if (!cid_equal(&open.cid, &h->current->cid))
            TRY(ARRAY_APPEND(&losers, open, err));
    }
    TRY(end_is_ok(status));
    for (size_t i = 0; i < losers.count; i++) {
        TRY(end_is_ok(merge_loser(h, &losers.items[i], now, err)));
        TRY(versions_close(h, &losers.items[i].cid, err));
    }
    return ALDER_OK;
}

static enum alder_status begin_as_owner(struct history *h, struct moment now, struct signing *signing,
                                        struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    *signing = (struct signing){find_owner(h), now.wall_us, h->node->random};
    if (peer_id_is_none(&h->view.state.owner))
        return error_set(err, ALDER_REJECTED, "the topic has no owner: its rules derive from its name");
    if (!signing->owner)
        return error_set(err, ALDER_REJECTED, "only the topic's owner, %s, can set its rules",
                         peer_id_format(&h->view.state.owner).text);
    return ALDER_OK;
}

enum alder_status history_create(struct history *h, const struct rules_change *rules, struct moment now,
                                 struct alder_error *err)
{
    struct signing signing;
    SCOPED_DESCRIPTOR struct descriptor *first = NULL;
    TRY(begin_as_owner(h, now, &signing, err));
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
    TRY(begin_as_owner(h, now, &signing, err));
    if (!h->current)
        return error_set(err, ALDER_NOT_FOUND, "the topic's rules are not on this node; create it, or sync first");
    if (owner_must_merge(h))
        TRY(transaction_finish(h, owner_merge(h, now, err), err));
    TRY(descriptor_update(&next, h->current, change, &signing, err));
    return transaction_finish(h, next ? write_version(h, next, now, err) : ALDER_OK, err);
}
