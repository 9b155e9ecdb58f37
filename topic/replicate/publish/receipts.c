#include "topic/replicate/publish/receipts.h"

#include "topic/history/write/records.h"
#include "topic/replicate/publish/holders.h"

enum {
    HOLDERS_USUAL = 16,
    QUIET_PAUSE_MS = 3000, /* While nobody waits for the answer. */
    QUIET_PAUSE_MAX_MS = 600000,
    URGENT_PAUSE_MS = 50,
    URGENT_PAUSE_MAX_MS = 4000,
    SHIFT_MAX = 10,
    UNASKED_BYTES_MAX = 256 << 10, /* Retention keeps our seals until they are known to be stored elsewhere. */
    ASKS_PER_WINDOW = 4,
    RECORD_URGENT_TRIES = 6,
};

void receipts_init(struct receipts *receipts, struct schedule *schedule, struct coverage *coverage, size_t annex)
{
    *receipts = (struct receipts){.env = schedule->env,
                                  .neighbours = schedule->neighbours,
                                  .schedule = schedule,
                                  .bookmark = coverage->bookmark,
                                  .coverage = coverage,
                                  .annex = annex,
                                  .known = &coverage->bookmark->row};
    /* Hashed with the topic, so that a holder's id does not show which topics one node holds. */
    uint8_t seed[STORE_ID_SIZE + CID_SIZE];
    memcpy(seed, overlay_base(receipts->env->node->histories->overlay)->id, STORE_ID_SIZE);
    memcpy(seed + STORE_ID_SIZE, history_state(receipts->env->history)->id.bytes, CID_SIZE);
    struct cid hash = cid_of((struct slice){seed, sizeof seed});
    memcpy(receipts->self, hash.bytes, HOLDER_SIZE);
    receipts->origin = env_random(receipts->env, OBJECT_NUMBER_MAX);
}

static struct receipts_link *link_of(const struct receipts *receipts, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, receipts->annex);
}

size_t receipts_copies(const struct receipts *receipts, uint64_t arrival)
{
    return arrival > receipts->left_until ? bookmark_copies(receipts->known, arrival) : 0;
}

size_t receipts_agreeing(const struct receipts *receipts)
{
    size_t count = 0;
    if (receipts->named_record != history_state(receipts->env->history)->own_record)
        return 0;
    for (size_t i = 0; i < receipts->known->holders.count; i++)
        count += receipts->known->holders.items[i].agrees;
    return count;
}

void receipts_seek_copies(struct receipts *receipts, size_t copies)
{
    struct inquiry *inquiry = &receipts->copies;
    if (copies > inquiry->wanted)
        inquiry->tries = 0;
    inquiry->wanted = copies;
}

void receipts_seek_agreement(struct receipts *receipts, size_t members)
{
    receipts->agreement = (struct inquiry){.wanted = members};
    if (members == 0)
        return;
    receipts->agreement_serial = receipts->serial;
    receipts->agreement_round = receipts->schedule->rounds;
    for (size_t i = 0; i < receipts->known->holders.count; i++)
        receipts->known->holders.items[i].agrees = false;
}

static void note_own(struct receipts *receipts, const struct held_seal *seal, size_t size_bytes)
{
    if (seal->arrival <= receipts->known->own.arrival)
        return;
    coverage_note_own(receipts->coverage, seal->arrival);
    receipts->known->own = *seal;
    receipts->unasked_bytes += size_bytes;
    receipts->copies.tries = 0;
    receipts->env->progressed = true;
}

void receipts_note_request(struct receipts *receipts, const struct held_seal *seal)
{
    /* Another node's seal need not be built on ours, so a receipt for it must not seem to cover any. */
    if (seal->arrival > receipts->known->own.arrival && seal->arrival <= receipts->neighbours->changes->position &&
        coverage_first(receipts->coverage) == NULL)
        note_own(receipts, seal, 0);
}

void receipts_on_change(struct receipts *receipts, const struct history_change *change)
{
    if (change->kind != CHANGE_STANDS)
        return;
    /* Others' seals move the floors towards ours, which must be asked about before the floors get there. */
    if (change->own)
        note_own(receipts, &change->seal, change->size_bytes);
    else if (receipts->unasked_bytes > 0)
        receipts->unasked_bytes += change->size_bytes;
}

void receipts_meet(struct receipts *receipts)
{
    receipts->copies.tries = 0;
    receipts->copies.asked_ms = 0;
    receipts->agreement.tries = receipts->record_copy.tries = 0;
}

void receipts_note_level(struct receipts *receipts)
{
    receipts->agreement.tries = 0;
}

void receipts_ask_afresh(struct receipts *receipts)
{
    receipts->urgent_until = history_state(receipts->env->history)->last_arrival;
    receipts->copies.tries = receipts->agreement.tries = 0;
}

/* ---- Questions ---- */

/* Only a private topic's records matter to its events. Nodes may also differ on which a public one takes. */
static void name_latest_record(struct receipts *receipts)
{
    const struct history_view *view = history_pending(receipts->env->history);
    if (view->state.own_record == receipts->named_record)
        return;
    struct alder_error err;
    struct held_record held;
    receipts->stale_serial = receipts->serial;
    enum alder_status status = gate_is_private(receipts->neighbours->gate)
                                   ? records_read(view, view->state.own_record, &held, &err)
                                   : ALDER_END;
    if (!env_check(receipts->env, end_is_ok(status), &err))
        return;
    buffer_clear(&receipts->record);
    if (status == ALDER_OK)
        message_write_id(&receipts->record, &held.cid);
    if (receipts->record.failed)
        return;
    receipts->named_record = view->state.own_record;
    receipts->copies.tries = receipts->record_copy.tries = 0;
    receipts_seek_agreement(receipts, receipts->agreement.wanted);
    FOR_EACH_NEIGHBOUR (neighbour, receipts->neighbours)
        link_of(receipts, neighbour)->asked = false;
}

bool receipts_await_record(const struct receipts *receipts)
{
    const struct topic_state *state = history_state(receipts->env->history);
    return state->shared_record < state->own_record && gate_is_private(receipts->neighbours->gate);
}

static bool covers_records(const struct receipts *receipts, const struct message *receipt)
{
    return !receipts->held_back && receipt->serial > receipts->stale_serial &&
           receipts->named_record == history_state(receipts->env->history)->own_record;
}

static struct message watch_for(struct receipts *receipts, const struct held_seal *seal)
{
    struct message watch = {.type = MESSAGE_WATCH, .origin = receipts->origin, .serial = ++receipts->serial};
    watch.mark = seal->arrival;
    watch.summary = receipts->neighbours->changes->summary;
    watch.summary.latest = seal->key;
    watch.record = buffer_view(&receipts->record);
    return watch;
}

bool receipts_ask_about(struct receipts *receipts, const struct neighbour *neighbour, const struct held_seal *seal)
{
    struct message watch = watch_for(receipts, seal);
    return neighbour_send_if_room(neighbour, &watch);
}

static uint64_t next_try_ms(const struct receipts *receipts, const struct inquiry *inquiry, bool urgent)
{
    if (inquiry->asked_ms == 0 || (urgent && inquiry->tries == 0))
        return 0;
    uint64_t pause_ms = urgent ? URGENT_PAUSE_MS + 2 * receipts->neighbours->round_trip_ms : QUIET_PAUSE_MS;
    pause_ms <<= min_u64(inquiry->tries, SHIFT_MAX);
    return inquiry->asked_ms + min_u64(pause_ms, urgent ? URGENT_PAUSE_MAX_MS : QUIET_PAUSE_MAX_MS);
}

static void ask(struct receipts *receipts, struct inquiry *inquiry, const struct held_seal *seal, bool urgent)
{
    if (!env_due(receipts->env, next_try_ms(receipts, inquiry, urgent)))
        return;
    struct message watch = watch_for(receipts, seal);
    watch.wanted = min_u64(max_u64(inquiry->wanted, NEIGHBOURS_WANTED), RECEIPTS_MAX);
    /* With few neighbours, one of them may be a keeper with the other members behind it. */
    size_t neighbours = neighbours_count(receipts->neighbours);
    watch.hops = neighbours < watch.wanted ? 1 : 0;
    if (inquiry->wanted > 0)
        watch.hops = min_u64(watch.hops + inquiry->tries / 2, WATCH_HOPS_MAX);
    FOR_EACH_NEIGHBOUR (neighbour, receipts->neighbours)
        link_of(receipts, neighbour)->asked |= neighbour_send_if_room(neighbour, &watch) && seal->arrival != 0;
    if (seal->arrival != 0)
        receipts->unasked_bytes = 0;
    inquiry->tries++;
    inquiry->asked_ms = receipts->env->now.steady_ms + 1;
    env_wake(receipts->env, next_try_ms(receipts, inquiry, urgent));
}

static uint64_t unasked_bytes_max(const struct receipts *receipts)
{
    const struct descriptor *descriptor = history_descriptor(receipts->env->history);
    uint64_t window = descriptor != NULL ? descriptor->retain.size_bytes : 0;
    return window != 0 ? min_u64(window / ASKS_PER_WINDOW + 1, UNASKED_BYTES_MAX) : UNASKED_BYTES_MAX;
}

static void ask_for_copies(struct receipts *receipts)
{
    const struct held_seal *own = &receipts->known->own;
    size_t copies = bookmark_copies(receipts->known, own->arrival);
    bool awaited = copies < receipts->copies.wanted;
    if (awaited || copies < NEIGHBOURS_WANTED) {
        bool is_pressed = receipts->agreement.wanted > 0 || own->arrival <= receipts->urgent_until;
        bool urgent = awaited || receipts->unasked_bytes >= unasked_bytes_max(receipts) || (is_pressed && copies == 0);
        ask(receipts, &receipts->copies, own, urgent);
    }
    FOR_EACH_NEIGHBOUR (neighbour, receipts->neighbours) {
        if (!link_of(receipts, neighbour)->asked)
            link_of(receipts, neighbour)->asked = receipts_ask_about(receipts, neighbour, own);
    }
}

void receipts_tick(struct receipts *receipts, bool caught_up)
{
    const struct descriptor *rules = history_descriptor(receipts->env->history);
    if (rules != NULL && !cid_equal(&rules->cid, &receipts->reviewed_by)) {
        receipts->reviewed_by = rules->cid;
        holders_review(receipts->coverage, rules);
    }
    receipts->coverage->caught_up = caught_up;
    if (coverage_advance(receipts->coverage))
        receipts_ask_afresh(receipts);
    name_latest_record(receipts);
    if (receipts->held_back || neighbours_next(receipts->neighbours, NULL) == NULL)
        return;
    if (receipts->known->own.arrival != 0)
        ask_for_copies(receipts);
    if (receipts_agreeing(receipts) < receipts->agreement.wanted)
        ask(receipts, &receipts->agreement, &(struct held_seal){0}, true);
    else if (receipts_await_record(receipts))
        ask(receipts, &receipts->record_copy, &(struct held_seal){0},
            receipts->record_copy.tries < RECORD_URGENT_TRIES);
}

/* ---- Answers ---- */

/* The mark may have been lost with the commit. Asking again brings it back. */
void receipts_commit_failed(struct receipts *receipts)
{
    uint64_t shared = history_state(receipts->env->history)->shared_arrival;
    coverage_commit_failed(receipts->coverage);
    if (receipts->named_record > history_state(receipts->env->history)->own_record)
        receipts->named_record = UINT64_MAX; /* Its serial may be used again. */
    for (size_t i = 0; i < receipts->known->holders.count; i++)
        receipts->known->holders.items[i].arrival = min_u64(receipts->known->holders.items[i].arrival, shared);
}

/* Whether a seal of ours has yet to be carried, or may have to be. A sync round passes over such a seal. */
static bool may_be_late(struct receipts *receipts, const struct message *receipt)
{
    const struct topic_state *state = history_state(receipts->env->history);
    const struct own_seal *first = coverage_first(receipts->coverage);
    if (state->carrying.last_copy > state->shared_arrival)
        return true;
    if (first == NULL)
        return false;
    bool late = seal_key_compare(&first->key, &receipt->summary.floor) < 0;
    FOR_EACH_NEIGHBOUR (neighbour, receipts->neighbours)
        late |= seal_key_compare(&first->key, &neighbour->met_floor) < 0;
    return late;
}

/* A neighbour answers once it has all that we had. In a busy topic digests seldom meet, so a round of ours counts. */
static bool shows_agreement(struct receipts *receipts, struct neighbour *from, const struct message *receipt)
{
    if (receipts->agreement.wanted == 0 || receipt->serial <= receipts->agreement_serial ||
        may_be_late(receipts, receipt))
        return false;
    if (schedule_agrees(receipts->schedule, from, receipt->summary.digest))
        return true;
    if (receipt->hops == 0 && schedule_link(receipts->schedule, from)->level_round > receipts->agreement_round)
        return true;
    if (receipt->hops == 0)
        schedule_round(receipts->schedule, from, SYNC_AFRESH);
    return false;
}

/* Holds what a neighbour says now against the receipt that it gave before. */
static void check_holder(struct receipts *receipts, const struct neighbour *from, const struct message *receipt)
{
    bool is_first = !link_of(receipts, from)->answered;
    link_of(receipts, from)->answered = true;
    if (is_first)
        holders_place(receipts->coverage, receipt->holder, &from->member.contact.address);
    struct holder *holder = holders_find(receipts->known, receipt->holder);
    if (holder == NULL || holder->arrival == 0 || receipt->reason != RECEIPT_LACKING)
        return;
    struct alder_error err;
    struct own_seal seal;
    if (receipt->mark <= holder->arrival)
        holders_take_back(receipts->coverage, holder);
    else if (is_first &&
             env_check(receipts->env,
                       history_next_own(receipts->env->history, holder->arrival - 1, holder->arrival, &seal, &err),
                       &err))
        receipts_ask_about(receipts, from, &(struct held_seal){seal.key, seal.arrival});
}

/* Whether the receipt stands for all our events up to its seal, those that were carried included. */
static bool takes_seal_receipt(struct receipts *receipts, const struct neighbour *from, const struct message *receipt)
{
    const struct topic_state *state = history_state(receipts->env->history);
    if (receipt->hops == 0)
        check_holder(receipts, from, receipt);
    uint64_t mark_before = state->shared_arrival;
    coverage_take(receipts->coverage, from, receipt);
    if (state->shared_arrival > mark_before && mark_before < receipts->urgent_until)
        receipts->agreement.tries = 0;
    return receipt->reason == RECEIPT_HELD && receipt->mark <= state->shared_arrival &&
           receipt->mark >= state->carrying.last_copy;
}

static void note_record_shared(struct receipts *receipts)
{
    struct alder_error err;
    env_check(receipts->env, history_mark_record_shared(receipts->env->history, receipts->named_record, &err), &err);
    env_wrote(receipts->env);
    receipts->env->progressed = true;
}

void receipts_take(struct receipts *receipts, struct neighbour *from, const struct message *receipt)
{
    const struct held_seal *own = &receipts->known->own;
    bool held = receipt->reason == RECEIPT_HELD;
    if (receipt->mark > own->arrival || receipt->serial > receipts->serial || receipt->reason > RECEIPT_TOO_OLD ||
        memcmp(receipt->holder, receipts->self, HOLDER_SIZE) == 0 || (held && !covers_records(receipts, receipt)) ||
        (held && receipt->mark != 0 && seal_key_compare(&receipt->summary.floor, &own->key) > 0))
        return;
    if (held && receipts_await_record(receipts))
        note_record_shared(receipts);
    if (receipt->mark == 0 ? !held || !shows_agreement(receipts, from, receipt)
                           : !takes_seal_receipt(receipts, from, receipt))
        return;
    uint64_t room = HOLDERS_USUAL + min_u64(receipts->copies.wanted + receipts->agreement.wanted, RECEIPTS_MAX);
    struct holder *holder = holders_enter(receipts->known, receipt, (size_t)room);
    if (holder == NULL)
        return;
    if (receipt->hops == 0)
        holders_note_met(holder, from, history_descriptor(receipts->env->history));
    holder->agrees |= receipt->mark == 0;
    receipts->env->progressed = true;
    if (receipt->mark > holder->arrival) {
        holder->arrival = receipt->mark;
        bookmark_change(receipts->bookmark, receipts->copies.wanted > 0 || receipts->agreement.wanted > 0);
    }
}
