#include "topic/history/graph/values/rescan.h"

#include "topic/history/graph/values/contest.h"
#include "topic/history/graph/values/kept_values.h"
#include "topic/history/graph/values/sealed.h"
#include "topic/history/graph/values/warrant.h"

/* A step reads about this much, and each look at a row counts as a part of it. */
enum { STEP_BYTES = 2 << 20, ROW_BYTES = 512 };

/* ---- Rescans. Each of these gives ALDER_END when its stage is over. ---- */

static enum alder_status check_next_slot(struct history *h, struct seal_key *at, struct alder_error *err)
{
    struct value_slot slot;
    struct slot_row row;
    struct seal_record record;
    memcpy(slot.bytes, at->cid.bytes, VALUE_SLOT_SIZE);
    TRY(value_slots_seek(&h->view, at->clock == 0 ? STORE_AT_OR_AFTER : STORE_AFTER, slot, &row, err));
    at->clock = 1;
    memcpy(at->cid.bytes, row.slot.bytes, VALUE_SLOT_SIZE);
    if (!slot_is_held(&row) || row.holder.is_kept)
        return ALDER_OK;
    enum alder_status status = writer_read_record(h, row.holder.arrival, &record, err);
    TRY(end_is_ok(status));
    bool counts =
        status == ALDER_OK && record.kind == SEAL_STANDING && (record.flags & (SEAL_VALUES | SEAL_VOID)) == SEAL_VALUES;
    return counts ? ALDER_OK : contest_retract(h, &row.slot, &row.holder, err);
}

static enum alder_status offer_next_seal(struct history *h, struct seal_key *at, uint64_t *spent,
                                         struct alder_error *err)
{
    struct held_seal seal = {.key = seal_key_is_zero(at) ? (struct seal_key){.clock = UINT64_MAX} : *at};
    struct seal_record record;
    TRY(shelves_seek(&h->view, 1 << SHELF_STANDING, STORE_BEFORE, &seal.key, &seal, err));
    TRY(record_read_shelved(&h->view, &seal, &record, err));
    *at = seal.key;
    *spent += record_has(&record, SEAL_VALUES) ? record.bytes : 0;
    return values_offer_again(h, &record, err);
}

static enum alder_status offer_next_kept(struct history *h, struct seal_key *at, uint64_t *spent,
                                         struct alder_error *err)
{
    struct kept_write write = {.arrival = at->clock + 1, .index = SIZE_MAX};
    TRY(kept_writes_next(&h->view, &write, err));
    at->clock = write.arrival;
    return kept_values_offer_again(h, write.arrival, spent, err);
}

bool rescan_is_due(const struct history *h)
{
    return h->view.state.values.rescan != RESCAN_NONE && topic_state_is_settled(&h->view.state);
}

enum alder_status rescan_step(struct history *h, struct alder_error *err)
{
    struct value_totals *totals = &h->view.state.values;
    struct seal_key *at = &totals->rescanned_to;
    for (uint64_t spent = 0; rescan_is_due(h) && spent < STEP_BYTES; spent += ROW_BYTES) {
        h->changed = true;
        enum alder_status status = totals->rescan == RESCAN_SLOTS   ? check_next_slot(h, at, err)
                                   : totals->rescan == RESCAN_SEALS ? offer_next_seal(h, at, &spent, err)
                                                                    : offer_next_kept(h, at, &spent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_END) {
            if (--totals->rescan == RESCAN_NONE)
                warrant_ask_judging(h);
            *at = (struct seal_key){0};
        }
    }
    return ALDER_OK;
}

/* ---- Locked holders ---- */

static bool has_news_of_keys(const struct history *h)
{
    const struct unlocking *tried = &h->valuing.unlocking;
    return !tried->has_begun || tried->last_record != h->view.state.last_record ||
           tried->keyring != h->node->keyring->changes;
}

bool rescan_locked_is_due(const struct history *h)
{
    const struct topic_state *state = &h->view.state;
    return state->values.locked > 0 && !topic_state_is_for_others(state) &&
           (has_news_of_keys(h) || !h->valuing.unlocking.has_ended);
}

/* Describing all the writes of the holder's seal afresh spares reading it for each. */
static enum alder_status unlock_seal_of(struct history *h, const struct value_slot *slot, uint64_t *spent,
                                        struct alder_error *err)
{
    struct slot_row row;
    struct seal_record record;
    TRY(value_slots_read(&h->view, slot, &row, err));
    if (row.holder.is_kept)
        return kept_values_offer_again(h, row.holder.arrival, spent, err);
    TRY(writer_read_record(h, row.holder.arrival, &record, err));
    *spent += record.bytes;
    return values_offer_again(h, &record, err);
}

/* ALDER_END after the last. */
static enum alder_status unlock_next(struct history *h, uint64_t *spent, struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct unlocking *at = &h->valuing.unlocking;
    struct label_place place = {{1 + KEY_ID_SIZE, {LABEL_LOCKED}}, at->slot};
    memcpy(place.label.bytes + 1, at->key.bytes, KEY_ID_SIZE);
    TRY(value_slots_seek_label(&h->view, STORE_AFTER, &place, err));
    if (place.label.len != 1 + KEY_ID_SIZE)
        return value_slots_damaged(err);
    at->key = key_id_of(place.label.bytes + 1);
    at->slot = place.slot;
    struct key_holder holder = writer_key_holder(h);
    enum alder_status status = topic_keys_find(&holder, &at->key, NULL, &key, err);
    if (status == ALDER_END)
        memset(at->slot.bytes, 0xff, VALUE_SLOT_SIZE);
    return end_is_ok(status == ALDER_OK ? unlock_seal_of(h, &place.slot, spent, err) : status);
}

enum alder_status rescan_locked_step(struct history *h, struct alder_error *err)
{
    struct unlocking *unlocking = &h->valuing.unlocking;
    if (rescan_locked_is_due(h) && has_news_of_keys(h))
        *unlocking = (struct unlocking){
            .has_begun = true, .last_record = h->view.state.last_record, .keyring = h->node->keyring->changes};
    for (uint64_t spent = 0; rescan_locked_is_due(h) && spent < STEP_BYTES; spent += ROW_BYTES) {
        enum alder_status status = unlock_next(h, &spent, err);
        TRY(end_is_ok(status));
        unlocking->has_ended = status == ALDER_END;
    }
    return ALDER_OK;
}
