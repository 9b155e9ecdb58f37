#include "topic/history/write/vouching.h"

#include "event/vouch.h"
#include "topic/history/graph/signers.h"
#include "topic/history/graph/values/kept_values.h"
#include "topic/history/graph/values/warrant.h"
#include "topic/history/write/records.h"
#include "topic/rules/policy.h"

/* A step reads about this much, and each look at a row counts as a part of it. */
enum { STEP_BYTES = 2 << 20, ROW_BYTES = 512, STEPS_AT_ONCE = 32 };

struct step {
    struct history *h;
    struct value_judging *judging;
    const struct identity *publisher; /* One of this node's that may publish, or NULL. */
    uint64_t spent;
    struct kept_seal seal;
    /* The vouch that is being gathered. */
    const struct identity *signer;
    struct buffer digests;
};

static void step_free(struct step *step)
{
    kept_seal_free(&step->seal);
    buffer_free(&step->digests);
}

/* ---- Writing vouches ---- */

static const struct identity *find_publisher(const struct history *h)
{
    const struct keyring *keyring = h->node->keyring;
    for (size_t i = 0; !topic_state_is_for_others(&h->view.state) && i < keyring->identities.count; i++) {
        const struct identity *identity = keyring->identities.items[i];
        if (policy_stands(h->current, &identity->id) && !signers_own_is_revoked(h->node, identity))
            return identity;
    }
    return NULL;
}

/* Where the topic has no room for the record, its writes cease to count. */
static enum alder_status flush(struct step *step, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer fields = {0};
    TRY(buffer_status(&step->digests, err));
    if (step->digests.len == 0)
        return ALDER_OK;
    vouch_write_fields(&fields, buffer_view(&step->digests));
    buffer_clear(&step->digests);
    TRY(buffer_status(&fields, err));
    enum alder_status status = records_write(step->h, RECORD_VOUCH, buffer_view(&fields), step->signer, NULL, err);
    return status == ALDER_REJECTED || status == ALDER_LIMIT ? ALDER_OK : status;
}

static enum alder_status vouch(struct step *step, const struct wanted_vouch *wanted, struct alder_error *err)
{
    struct history_node *node = step->h->node;
    const struct identity *signer =
        wanted->by == BY_PUBLISHER ? step->publisher : keyring_find(node->keyring, &wanted->peer);
    if (!signer || signers_own_is_revoked(node, signer))
        return ALDER_OK;
    if (signer != step->signer || step->digests.len == (size_t)VOUCH_DIGESTS_MAX * CID_SIZE)
        TRY(flush(step, err));
    step->signer = signer;
    for (size_t at = 0; at < step->digests.len; at += CID_SIZE)
        if (memcmp(step->digests.data + at, wanted->object.bytes, CID_SIZE) == 0)
            return ALDER_OK;
    buffer_append(&step->digests, wanted->object.bytes, CID_SIZE);
    return ALDER_OK;
}

/* `for_rights` allows the vouches that a removal calls for, and `for_devices` those of a cut. */
static enum alder_status vouch_for_write(struct step *step, const struct write_source *source, const struct cid *seal,
                                         size_t index, bool for_rights, bool for_devices, struct alder_error *err)
{
    struct wanted_vouches wanted = {0};
    TRY(warrant_check_write(step->h, source, seal, index, &wanted, err));
    if (source->fate == FATE_DELETED)
        TRY(warrant_check_tombstone(step->h, source->content, &wanted, err));
    for (size_t i = 0; i < wanted.count; i++)
        if (wanted.items[i].by == BY_SURVIVOR ? for_devices : for_rights)
            TRY(vouch(step, &wanted.items[i], err));
    return ALDER_OK;
}

/* ---- The stages. Each of these gives ALDER_END when its stage is over. ---- */

static enum alder_status vouch_for_holder(struct step *step, const struct slot_row *row, struct alder_error *err)
{
    struct history *h = step->h;
    struct seal_record record;
    struct bundle bundle;
    TRY(writer_read_record(h, row->holder.arrival, &record, err));
    if (!warrant_is_in_question(h, &record) && row->holding != HOLDING_DELETED)
        return ALDER_OK;
    step->spent += SEAL_SIZE_MAX / 4;
    TRY(record_read_remains(h->view.store, &record, NULL, &bundle, err));
    struct seal_writes writes = write_source_start(&record, &bundle);
    struct value_entry entry;
    struct write_source source;
    for (bool counts; write_source_next(&writes, &entry, &source, &counts);)
        if (counts && entry.index == row->holder.index)
            return vouch_for_write(step, &source, &record.key.cid, entry.index, true,
                                   !event_set_has(&record.doubted, entry.index), err);
    return ALDER_OK;
}

static enum alder_status vouch_for_next_holder(struct step *step, struct alder_error *err)
{
    struct seal_key *at = &step->judging->at;
    struct value_slot slot;
    struct slot_row row;
    memcpy(slot.bytes, at->cid.bytes, VALUE_SLOT_SIZE);
    TRY(value_slots_seek(&step->h->view, at->clock == 0 ? STORE_AT_OR_AFTER : STORE_AFTER, slot, &row, err));
    at->clock = 1;
    memcpy(at->cid.bytes, row.slot.bytes, VALUE_SLOT_SIZE);
    return slot_is_held(&row) && !row.holder.is_kept ? end_is_ok(vouch_for_holder(step, &row, err)) : ALDER_OK;
}

/* Moves on to the next kept write, and loads its seal. */
static enum alder_status next_kept(struct step *step, struct kept_write *write, struct alder_error *err)
{
    const struct history_view *view = &step->h->view;
    struct seal_key *at = &step->judging->at;
    *write = at->clock == 0 ? (struct kept_write){.arrival = step->judging->first_kept, .index = SIZE_MAX}
                            : (struct kept_write){.arrival = at->clock, .index = at->cid.bytes[0]};
    TRY(kept_writes_next(view, write, err));
    *at = (struct seal_key){write->arrival, {{(uint8_t)write->index}}};
    step->spent += write->content.len;
    if (step->seal.arrival == write->arrival)
        return ALDER_OK;
    TRY(kept_seal_load(view, write->arrival, &step->seal, err));
    step->spent += step->seal.seal.encoded.len;
    return kept_writes_read(view, write->arrival, write->index, write, err);
}

static enum alder_status vouch_for_next_kept(struct step *step, struct alder_error *err)
{
    struct kept_write write;
    TRY(next_kept(step, &write, err));
    struct write_source source = write_source_of_kept(&step->seal.seal, &write);
    return write.counts ? vouch_for_write(step, &source, &step->seal.cid, write.index,
                                          write.came < step->judging->sealed, step->judging->has_cut, err)
                        : ALDER_OK;
}

static enum alder_status judge_next_kept(struct step *step, struct alder_error *err)
{
    struct history *h = step->h;
    struct kept_write write;
    struct wanted_vouches for_tombstone = {0}, for_write = {0};
    TRY(next_kept(step, &write, err));
    if (write.fate == FATE_DELETED)
        TRY(warrant_check_tombstone(h, write.content, &for_tombstone, err));
    struct write_source source = write_source_of_kept(&step->seal.seal, &write);
    if (for_tombstone.count > 0)
        source.fate = FATE_LACKING;
    TRY(warrant_check_write(h, &source, &step->seal.cid, write.index, &for_write, err));
    bool counts = for_write.count == 0;
    if (counts == write.counts && for_tombstone.count == 0)
        return ALDER_OK;
    step->spent += step->seal.seal.encoded.len;
    if (for_tombstone.count > 0)
        TRY(end_is_ok(kept_values_drop_tombstone(h, write.arrival, write.index, err)));
    return end_is_ok(kept_values_set_counting(h, write.arrival, write.index, counts, err));
}

static void end_stage(struct history *h, struct value_judging *judging)
{
    judging->at = (struct seal_key){0};
    if (--judging->stage != JUDGING_NONE)
        return;
    judging->has_cut = false;
    judging->count += judging->first_kept == 0;
    if (judging->repeats)
        warrant_restart_judging(h);
}

/* Goes no further than the end of that stage. */
static enum alder_status take_step(struct history *h, enum judging_stage last, struct alder_error *err)
{
    SCOPED(step_free) struct step step = {h, &h->view.state.values.judging, .publisher = find_publisher(h)};
    struct value_judging *judging = step.judging;
    bool may_vouch = step.publisher || (h->revoking.any && !topic_state_is_for_others(&h->view.state));
    for (; judging->stage >= last && step.spent < (uint64_t)STEP_BYTES >> h->node->step_halvings;
         step.spent += ROW_BYTES) {
        h->changed = true;
        enum alder_status status = judging->stage == JUDGING_COUNTS ? judge_next_kept(&step, err)
                                   : !may_vouch                     ? ALDER_END
                                   : judging->stage == JUDGING_KEPT ? vouch_for_next_kept(&step, err)
                                                                    : vouch_for_next_holder(&step, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END) {
            TRY(flush(&step, err));
            end_stage(h, judging);
        }
    }
    return flush(&step, err);
}

bool vouching_is_due(const struct history *h)
{
    return h->view.state.values.judging.stage != JUDGING_NONE && h->current && !h->syncing && !h->revoking.is_due &&
           !h->reviews_due && topic_state_is_settled(&h->view.state);
}

enum alder_status vouching_step(struct history *h, struct alder_error *err)
{
    return vouching_is_due(h) ? take_step(h, JUDGING_COUNTS, err) : ALDER_OK;
}

/* The version's seal is built on every head, so all that stands goes on standing. */
enum alder_status vouching_after_version(struct history *h, struct alder_error *err)
{
    for (size_t i = 0; i < STEPS_AT_ONCE && h->view.state.values.judging.stage >= JUDGING_KEPT && !h->revoking.is_due;
         i++)
        TRY(take_step(h, JUDGING_KEPT, err));
    return ALDER_OK;
}
