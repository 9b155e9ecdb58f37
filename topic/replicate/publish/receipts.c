#include "topic/replicate/publish/receipts.h"

#include <inttypes.h>

enum {
    HOLDERS_USUAL = 16,
    QUIET_PAUSE_MS = 3000, /* While nobody waits for the answer. */
    QUIET_PAUSE_MAX_MS = 600000,
    URGENT_PAUSE_MS = 50,
    URGENT_PAUSE_MAX_MS = 4000,
    SHIFT_MAX = 10,
    UNASKED_BYTES_MAX = 256 << 10, /* Retention keeps our seals until they are known to be stored elsewhere. */
};

void receipts_init(struct receipts *receipts, struct schedule *schedule, struct bookmark *bookmark)
{
    *receipts = (struct receipts){.env = schedule->env,
                                  .neighbours = schedule->neighbours,
                                  .schedule = schedule,
                                  .bookmark = bookmark,
                                  .known = &bookmark->row};
    /* Hashed with the topic, so that a holder's id does not show which topics one node holds. */
    uint8_t seed[STORE_ID_SIZE + CID_SIZE];
    memcpy(seed, overlay_base(receipts->env->node->histories->overlay)->id, STORE_ID_SIZE);
    memcpy(seed + STORE_ID_SIZE, history_state(receipts->env->history)->id.bytes, CID_SIZE);
    struct cid hash = cid_of((struct slice){seed, sizeof seed});
    memcpy(receipts->self, hash.bytes, HOLDER_SIZE);
    receipts->origin = env_random(receipts->env, OBJECT_NUMBER_MAX);
}

size_t receipts_agreeing(const struct receipts *receipts)
{
    size_t count = 0;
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

void receipts_note_own(struct receipts *receipts, const struct held_seal *seal, size_t size_bytes)
{
    if (seal->arrival <= receipts->known->own.arrival)
        return;
    receipts->known->own = *seal;
    receipts->unasked_bytes += size_bytes;
    receipts->copies.tries = 0;
    receipts->env->progressed = true;
}

void receipts_on_change(struct receipts *receipts, const struct history_change *change)
{
    if (change->kind != CHANGE_STANDS)
        return;
    /* Others' seals move the floors towards ours, which must be asked about before the floors get there. */
    if (change->own)
        receipts_note_own(receipts, &change->seal, change->size_bytes);
    else if (receipts->unasked_bytes > 0)
        receipts->unasked_bytes += change->size_bytes;
}

void receipts_meet(struct receipts *receipts)
{
    receipts->floors_due = true;
    receipts->copies.tries = 0;
    receipts->copies.asked_ms = 0;
    receipts->agreement.tries = 0;
}

void receipts_note_level(struct receipts *receipts)
{
    receipts->agreement.tries = 0;
}

/* ---- Below the neighbours' floors ---- */

/* Whether the neighbour's receipt would seem to cover a seal that it never took. */
static bool misses_some(struct receipts *receipts, const struct neighbour *neighbour)
{
    struct alder_error err;
    struct seal_key first;
    return !seal_key_is_zero(&neighbour->met_floor) &&
           env_check(receipts->env, history_first_unshared(receipts->env->history, &first, &err), &err) &&
           seal_key_compare(&first, &neighbour->met_floor) < 0;
}

/* No receipt is to be had for what lies below this. A floor that has risen since the meeting counts only once it has
 * passed our latest seal, since until then a receipt for that one can still come. */
static struct seal_key lowest_floor(struct receipts *receipts)
{
    struct seal_key lowest = KEY_END;
    FOR_EACH_NEIGHBOUR (neighbour, receipts->neighbours) {
        const struct seal_key *floor = &neighbour->summary.floor;
        if (seal_key_compare(floor, &receipts->known->own.key) <= 0)
            floor = &neighbour->met_floor;
        if (seal_key_compare(floor, &lowest) < 0)
            lowest = *floor;
    }
    return lowest;
}

static void leave_behind(struct receipts *receipts, bool caught_up)
{
    const struct topic_state *state = history_state(receipts->env->history);
    if (receipts->known->own.arrival <= state->shared_arrival)
        return;
    /* Not at the first meeting, since a member that keeps more may be about to answer. */
    if (!caught_up && receipts_agreeing(receipts) == 0)
        return;
    struct seal_key floor = lowest_floor(receipts);
    bool due = receipts->floors_due || seal_key_compare(&receipts->known->own.key, &floor) < 0;
    receipts->floors_due = false;
    if (!due || seal_key_is_zero(&floor))
        return;
    struct alder_error err;
    uint64_t before = state->left_behind;
    env_check(receipts->env, history_leave_behind(receipts->env->history, &floor, &err), &err);
    env_wrote(receipts->env);
    uint64_t count = history_state(receipts->env->history)->left_behind - before;
    if (count == 0)
        return;
    receipts->copies = (struct inquiry){.wanted = receipts->copies.wanted};
    receipts->env->progressed = true;
    env_notify(receipts->env, REPLICA_NOTICE_LEFT_BEHIND,
               "%" PRIu64 " of the events published here were left behind: no other node is known to have stored "
               "them, and they are now older than what the other members retain",
               count);
}

/* ---- Answers ---- */

static void mark_shared(struct receipts *receipts, uint64_t arrival)
{
    struct alder_error err;
    if (arrival <= history_state(receipts->env->history)->shared_arrival)
        return;
    env_check(receipts->env, history_mark_shared(receipts->env->history, arrival, &err), &err);
    env_wrote(receipts->env);
    bookmark_change(receipts->bookmark, true);
}

/* The mark may have been lost with the commit. Asking again brings it back. */
void receipts_commit_failed(struct receipts *receipts)
{
    uint64_t shared = history_state(receipts->env->history)->shared_arrival;
    for (size_t i = 0; i < receipts->known->holders.count; i++)
        receipts->known->holders.items[i].arrival = min_u64(receipts->known->holders.items[i].arrival, shared);
}

/* The entry of the receipt's holder, if need be in place of the one furthest behind. NULL if there is no room. */
static struct holder *holder_entry(struct receipts *receipts, const struct message *receipt)
{
    struct holder *spare = NULL;
    for (size_t i = 0; i < receipts->known->holders.count; i++) {
        struct holder *holder = &receipts->known->holders.items[i];
        if (memcmp(holder->id, receipt->holder, HOLDER_SIZE) == 0)
            return holder;
        if (!holder->agrees && (spare == NULL || holder->arrival < spare->arrival))
            spare = holder;
    }
    uint64_t room = HOLDERS_USUAL + min_u64(receipts->copies.wanted + receipts->agreement.wanted, RECEIPTS_MAX);
    if (receipts->known->holders.count < room)
        spare = ARRAY_PUSH(&receipts->known->holders);
    else if (spare != NULL && receipt->mark != 0 && spare->arrival >= receipt->mark)
        spare = NULL;
    if (spare != NULL) {
        *spare = (struct holder){0};
        memcpy(spare->id, receipt->holder, HOLDER_SIZE);
    }
    return spare;
}

/* A neighbour answers once it has all that we had. In a busy topic digests seldom meet, so a round of ours counts. */
static bool shows_agreement(struct receipts *receipts, struct neighbour *from, const struct message *receipt)
{
    if (receipts->agreement.wanted == 0 || receipt->serial <= receipts->agreement_serial)
        return false;
    if (changes_agree(receipts->neighbours->changes, receipt->summary.digest))
        return true;
    if (receipt->hops == 0 && schedule_link(receipts->schedule, from)->level_round > receipts->agreement_round)
        return true;
    if (receipt->hops == 0)
        schedule_round(receipts->schedule, from, SYNC_AFRESH);
    return false;
}

void receipts_take(struct receipts *receipts, struct neighbour *from, const struct message *receipt)
{
    if (receipt->mark > receipts->known->own.arrival || receipt->serial > receipts->serial ||
        memcmp(receipt->holder, receipts->self, HOLDER_SIZE) == 0)
        return;
    if (receipt->mark == 0 && !shows_agreement(receipts, from, receipt))
        return;
    if (receipt->mark != 0 && misses_some(receipts, from)) {
        receipts->floors_due = true;
        env_wake(receipts->env, 0);
        return;
    }
    struct holder *holder = holder_entry(receipts, receipt);
    if (holder == NULL)
        return;
    holder->agrees |= receipt->mark == 0;
    receipts->env->progressed = true;
    if (receipt->mark > holder->arrival) {
        holder->arrival = receipt->mark;
        mark_shared(receipts, receipt->mark);
        bookmark_change(receipts->bookmark, receipts->copies.wanted > 0 || receipts->agreement.wanted > 0);
    }
}

/* ---- Questions ---- */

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
    struct message watch = {.type = MESSAGE_WATCH, .origin = receipts->origin, .serial = ++receipts->serial};
    watch.mark = seal->arrival;
    watch.summary = receipts->neighbours->changes->summary;
    watch.summary.latest = seal->key;
    watch.wanted = min_u64(max_u64(inquiry->wanted, NEIGHBOURS_WANTED), RECEIPTS_MAX);
    /* With few neighbours, one of them may be a keeper with the other members behind it. */
    size_t neighbours = neighbours_count(receipts->neighbours);
    watch.hops = neighbours < watch.wanted ? 1 : 0;
    if (inquiry->wanted > 0)
        watch.hops = min_u64(watch.hops + inquiry->tries / 2, WATCH_HOPS_MAX);
    FOR_EACH_NEIGHBOUR (neighbour, receipts->neighbours)
        neighbour_send_if_room(neighbour, &watch);
    if (seal->arrival != 0)
        receipts->unasked_bytes = 0;
    inquiry->tries++;
    inquiry->asked_ms = receipts->env->now.steady_ms + 1;
    env_wake(receipts->env, next_try_ms(receipts, inquiry, urgent));
}

void receipts_tick(struct receipts *receipts, bool caught_up)
{
    if (neighbours_next(receipts->neighbours, NULL) == NULL)
        return;
    leave_behind(receipts, caught_up);
    size_t copies = bookmark_copies(receipts->known, receipts->known->own.arrival);
    bool awaited = copies < receipts->copies.wanted;
    if (receipts->known->own.arrival != 0 && (awaited || copies < NEIGHBOURS_WANTED)) {
        bool urgent =
            awaited || receipts->unasked_bytes >= UNASKED_BYTES_MAX || (receipts->agreement.wanted > 0 && copies == 0);
        ask(receipts, &receipts->copies, &receipts->known->own, urgent);
    }
    if (receipts_agreeing(receipts) < receipts->agreement.wanted)
        ask(receipts, &receipts->agreement, &(struct held_seal){0}, true);
}
