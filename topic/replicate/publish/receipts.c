#include "topic/replicate/publish/receipts.h"

#include <inttypes.h>
#include <stdlib.h>

#include "topic/replicate/state.h"

enum {
    HOLDERS_USUAL = 16,
    QUIET_PAUSE_MS = 3000, /* While nobody waits for the answer. */
    QUIET_PAUSE_MAX_MS = 600000,
    URGENT_PAUSE_MS = 50,
    URGENT_PAUSE_MAX_MS = 4000,
    SHIFT_MAX = 10,
    UNASKED_BYTES_MAX = 256 << 10, /* Retention keeps our seals until they are known to be stored elsewhere. */
};

void receipts_open(struct replica *replica)
{
    /* Hashed with the topic, so that it does not show which topics one node holds. */
    uint8_t seed[STORE_ID_SIZE + CID_SIZE];
    memcpy(seed, overlay_base(replica->node->histories->overlay)->id, STORE_ID_SIZE);
    memcpy(seed + STORE_ID_SIZE, history_state(replica->history)->id.bytes, CID_SIZE);
    struct cid hash = cid_of((struct slice){seed, sizeof seed});
    memcpy(replica->receipts.self, hash.bytes, HOLDER_SIZE);
    replica->receipts.origin = replica_random(replica, OBJECT_NUMBER_MAX);
}

void receipts_close(struct replica *replica)
{
    free(replica->receipts.holders.items);
}

size_t replica_copies(const struct replica *replica, uint64_t arrival)
{
    size_t count = 0;
    for (size_t i = 0; i < replica->receipts.holders.count; i++)
        count += replica->receipts.holders.items[i].arrival >= greatest(arrival, 1);
    return count;
}

size_t receipts_agreeing(const struct replica *replica)
{
    size_t count = 0;
    for (size_t i = 0; i < replica->receipts.holders.count; i++)
        count += replica->receipts.holders.items[i].agrees;
    return count;
}

void replica_seek_copies(struct replica *replica, size_t copies, struct moment now)
{
    replica_enter(replica, now);
    struct inquiry *inquiry = &replica->receipts.copies;
    if (copies > inquiry->wanted)
        inquiry->tries = 0;
    inquiry->wanted = copies;
}

void replica_seek_agreement(struct replica *replica, size_t members, struct moment now)
{
    replica_enter(replica, now);
    struct receipts *receipts = &replica->receipts;
    receipts->agreement = (struct inquiry){.wanted = members};
    if (members == 0)
        return;
    receipts->agreement_serial = receipts->serial;
    receipts->agreement_round = replica->sync.rounds;
    for (size_t i = 0; i < receipts->holders.count; i++)
        receipts->holders.items[i].agrees = false;
}

void receipts_note_own(struct replica *replica, const struct held_seal *seal, size_t size_bytes)
{
    struct receipts *receipts = &replica->receipts;
    if (seal->arrival <= receipts->own.arrival)
        return;
    receipts->own = *seal;
    receipts->unasked_bytes += size_bytes;
    receipts->copies.tries = 0;
    replica->progressed = true;
}

void receipts_note_other(struct replica *replica, size_t size_bytes)
{
    if (replica->receipts.unasked_bytes > 0)
        replica->receipts.unasked_bytes += size_bytes;
}

void receipts_meet(struct replica *replica, struct neighbour *neighbour, const struct summary *summary)
{
    neighbour->met_floor = summary->floor;
    replica->receipts.floors_due = true;
    replica->receipts.copies.tries = 0;
    replica->receipts.copies.asked_ms = 0;
    replica->receipts.agreement.tries = 0;
}

void receipts_note_level(struct replica *replica)
{
    replica->receipts.agreement.tries = 0;
}

/* ---- Below the neighbours' floors ---- */

/* Whether its receipt would seem to cover a seal that it never took. */
static bool misses_some(struct replica *replica, const struct neighbour *neighbour)
{
    struct alder_error err;
    struct seal_key first;
    return !seal_key_is_zero(&neighbour->met_floor) &&
           replica_check(replica, history_first_unshared(replica->history, &first, &err), &err) &&
           seal_key_compare(&first, &neighbour->met_floor) < 0;
}

/* No receipt is to be had for what lies below this. A floor that has risen since the meeting counts only once it has
 * passed our latest seal, since until then a receipt for that one can still come. */
static struct seal_key lowest_floor(struct replica *replica)
{
    struct seal_key lowest = KEY_END;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        const struct seal_key *floor = &neighbour->tree.summary.floor;
        if (seal_key_compare(floor, &replica->receipts.own.key) <= 0)
            floor = &neighbour->met_floor;
        if (seal_key_compare(floor, &lowest) < 0)
            lowest = *floor;
    }
    return lowest;
}

static void leave_behind(struct replica *replica)
{
    struct receipts *receipts = &replica->receipts;
    const struct topic_state *state = history_state(replica->history);
    if (receipts->own.arrival <= state->shared_arrival)
        return;
    /* Not at the first meeting, since a member that keeps more may be about to answer. */
    if (!sync_is_caught_up(replica) && receipts_agreeing(replica) == 0)
        return;
    struct seal_key floor = lowest_floor(replica);
    bool due = receipts->floors_due || seal_key_compare(&receipts->own.key, &floor) < 0;
    receipts->floors_due = false;
    if (!due || seal_key_is_zero(&floor))
        return;
    struct alder_error err;
    uint64_t before = state->left_behind;
    replica_check(replica, history_leave_behind(replica->history, &floor, &err), &err);
    replica_wrote(replica);
    uint64_t count = history_state(replica->history)->left_behind - before;
    if (count == 0)
        return;
    receipts->copies = (struct inquiry){.wanted = receipts->copies.wanted};
    replica->progressed = true;
    replica_notify(replica, REPLICA_NOTICE_LEFT_BEHIND,
                   "%" PRIu64 " of the events published here were left behind: no other node is known to have stored "
                   "them, and they are now older than what the other members retain",
                   count);
}

/* ---- Answers ---- */

static void mark_shared(struct replica *replica, uint64_t arrival)
{
    struct alder_error err;
    if (arrival <= history_state(replica->history)->shared_arrival)
        return;
    replica_check(replica, history_mark_shared(replica->history, arrival, &err), &err);
    replica_wrote(replica);
    record_change(replica, true);
}

/* The mark may have been lost with the commit. Asking again brings it back. */
void receipts_commit_failed(struct replica *replica)
{
    struct receipts *receipts = &replica->receipts;
    uint64_t shared = history_state(replica->history)->shared_arrival;
    for (size_t i = 0; i < receipts->holders.count; i++)
        receipts->holders.items[i].arrival = min_u64(receipts->holders.items[i].arrival, shared);
}

/* Its entry, if need be in place of the holder that is furthest behind. NULL if there is no room. */
static struct holder *holder_entry(struct receipts *receipts, const struct message *receipt)
{
    struct holder *spare = NULL;
    for (size_t i = 0; i < receipts->holders.count; i++) {
        struct holder *holder = &receipts->holders.items[i];
        if (memcmp(holder->id, receipt->holder, HOLDER_SIZE) == 0)
            return holder;
        if (!holder->agrees && (spare == NULL || holder->arrival < spare->arrival))
            spare = holder;
    }
    uint64_t room = HOLDERS_USUAL + min_u64(receipts->copies.wanted + receipts->agreement.wanted, RECEIPTS_MAX);
    if (receipts->holders.count < room)
        spare = ARRAY_PUSH(&receipts->holders);
    else if (spare != NULL && receipt->mark != 0 && spare->arrival >= receipt->mark)
        spare = NULL;
    if (spare != NULL) {
        *spare = (struct holder){0};
        memcpy(spare->id, receipt->holder, HOLDER_SIZE);
    }
    return spare;
}

/* A neighbour answers once it has all that we had. In a busy topic digests seldom meet, so a round of ours counts. */
static bool shows_agreement(struct replica *replica, struct neighbour *from, const struct message *receipt)
{
    if (replica->receipts.agreement.wanted == 0 || receipt->serial <= replica->receipts.agreement_serial)
        return false;
    if (replica_agrees(replica, receipt->summary.digest))
        return true;
    if (receipt->hops == 0 && from->sync.level_round > replica->receipts.agreement_round)
        return true;
    if (receipt->hops == 0)
        sync_request(replica, from, SYNC_AFRESH);
    return false;
}

void receipts_take(struct replica *replica, struct neighbour *from, const struct message *receipt)
{
    struct receipts *receipts = &replica->receipts;
    if (receipt->mark > receipts->own.arrival || receipt->serial > receipts->serial ||
        memcmp(receipt->holder, receipts->self, HOLDER_SIZE) == 0)
        return;
    if (receipt->mark == 0 && !shows_agreement(replica, from, receipt))
        return;
    if (receipt->mark != 0 && misses_some(replica, from)) {
        receipts->floors_due = true;
        replica_wake(replica, 0);
        return;
    }
    struct holder *holder = holder_entry(receipts, receipt);
    if (holder == NULL)
        return;
    holder->agrees |= receipt->mark == 0;
    replica->progressed = true;
    if (receipt->mark > holder->arrival) {
        holder->arrival = receipt->mark;
        mark_shared(replica, receipt->mark);
        record_change(replica, receipts->copies.wanted > 0 || receipts->agreement.wanted > 0);
    }
}

/* ---- Questions ---- */

static uint64_t next_try_ms(const struct replica *replica, const struct inquiry *inquiry, bool urgent)
{
    if (inquiry->asked_ms == 0 || (urgent && inquiry->tries == 0))
        return 0;
    uint64_t pause_ms = urgent ? URGENT_PAUSE_MS + 2 * replica->neighbours.round_trip_ms : QUIET_PAUSE_MS;
    pause_ms <<= min_u64(inquiry->tries, SHIFT_MAX);
    return inquiry->asked_ms + min_u64(pause_ms, urgent ? URGENT_PAUSE_MAX_MS : QUIET_PAUSE_MAX_MS);
}

static void ask(struct replica *replica, struct inquiry *inquiry, const struct held_seal *seal, bool urgent)
{
    if (!replica_due(replica, next_try_ms(replica, inquiry, urgent)))
        return;
    struct receipts *receipts = &replica->receipts;
    struct message watch = {.type = MESSAGE_WATCH, .origin = receipts->origin, .serial = ++receipts->serial};
    watch.mark = seal->arrival;
    watch.summary = replica->feed.summary;
    watch.summary.latest = seal->key;
    watch.wanted = min_u64(greatest(inquiry->wanted, NEIGHBOURS_WANTED), RECEIPTS_MAX);
    /* With few neighbours, one of them may be a keeper with the other members behind it. */
    size_t neighbours = neighbours_count(replica);
    watch.hops = neighbours < watch.wanted ? 1 : 0;
    if (inquiry->wanted > 0)
        watch.hops = min_u64(watch.hops + inquiry->tries / 2, WATCH_HOPS_MAX);
    watchers_spread(replica, &watch, NULL);
    if (seal->arrival != 0)
        receipts->unasked_bytes = 0;
    inquiry->tries++;
    inquiry->asked_ms = replica->now.steady_ms + 1;
    replica_wake(replica, next_try_ms(replica, inquiry, urgent));
}

void receipts_tick(struct replica *replica)
{
    struct receipts *receipts = &replica->receipts;
    if (neighbours_next(replica, NULL) == NULL)
        return;
    leave_behind(replica);
    size_t copies = replica_copies(replica, receipts->own.arrival);
    bool awaited = copies < receipts->copies.wanted;
    if (receipts->own.arrival != 0 && (awaited || copies < NEIGHBOURS_WANTED)) {
        bool urgent =
            awaited || receipts->unasked_bytes >= UNASKED_BYTES_MAX || (receipts->agreement.wanted > 0 && copies == 0);
        ask(replica, &receipts->copies, &receipts->own, urgent);
    }
    if (receipts_agreeing(replica) < receipts->agreement.wanted)
        ask(replica, &receipts->agreement, &(struct held_seal){0}, true);
}
