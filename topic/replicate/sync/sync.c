#include "topic/replicate/sync/sync.h"

#include "topic/replicate/state.h"

enum {
    COMPARE_STALL_MS = 1500, /* Both double with each strike, so that a slow link gets through in the end. */
    FETCH_STALL_MS = 4000,
    STRIKES_MAX = 3,
    STRIKE_SHIFT_MAX = 6,
    STRIKE_PAUSE_MS = 250,
    TURN_MS = 5000, /* A longer round gives way to another neighbour's, so that no one of them can hold sync up. */
    MENDING_SEALS_MAX = 256,
    FED_PATIENCES = 10,
    CATCH_UP_SEARCH_MS = 5000, /* For members to be found and to answer. */
    CATCH_UP_MAX_MS = 30000,   /* Or a publisher could put off its own removal by sending without end. */
};

void sync_request(struct replica *replica, struct neighbour *neighbour, enum sync_cause cause)
{
    struct sync_link *link = &neighbour->sync;
    if (link->due == SYNC_NONE)
        link->due_ms = greatest(link->due_ms, replica->now.steady_ms);
    if (cause > link->due)
        link->due = cause;
    replica_wake(replica, link->due_ms);
}

void sync_mend(struct replica *replica, struct neighbour *neighbour, const struct seal_key *awaited)
{
    neighbour->sync.awaited = *awaited;
    sync_request(replica, neighbour, SYNC_MEND);
}

/* Whether the tree is bringing seals just now. */
static bool is_fed(const struct replica *replica)
{
    bool attached = false;
    FOR_EACH_NEIGHBOUR (neighbour, replica)
        attached |= neighbour->tree.eager && !neighbour->sync.unmet;
    return attached &&
           replica->now.steady_ms < replica->feed.changed_ms + FED_PATIENCES * neighbours_patience_ms(replica);
}

void sync_meet(struct replica *replica, struct neighbour *neighbour)
{
    const struct topic_state *state = history_state(replica->history);
    /* A member that has only ever been asked to be a neighbour needs a round to time, or it would have no patience. */
    bool afresh = history_has_gaps(state) || state->damaged > 0 || replica->neighbours.round_trip_ms == 0 ||
                  replica_is_catching_up(replica);
    /* A visit's summary then counts as an announcement. A round would fetch what is on its way down the tree, and
     * leave all the members below to fetch it in turn. */
    if (!afresh && !neighbour->tree.eager && is_fed(replica)) {
        tree_review(replica, neighbour);
        return;
    }
    neighbour->sync.unmet = true;
    sync_request(replica, neighbour, afresh ? SYNC_AFRESH : SYNC_COMPARE);
}

uint64_t sync_lacking(const struct replica *replica)
{
    return replica->sync.round.streaming + difference_lacking(&replica->sync.round.difference);
}

bool sync_is_mending(const struct replica *replica)
{
    const struct sync_round *round = &replica->sync.round;
    return round->mending && round->admitted + sync_lacking(replica) <= MENDING_SEALS_MAX;
}

bool sync_is_caught_up(const struct replica *replica)
{
    bool level = false;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (neighbour->sync.unmet && neighbour->sync.strikes == 0)
            return false;
        level |= !neighbour->sync.unmet;
    }
    return level && replica->now.steady_ms >= replica->intake.resume_ms && sync_lacking(replica) <= MENDING_SEALS_MAX;
}

/* ---- Catching up on demand ---- */

void replica_catch_up(struct replica *replica, struct moment now)
{
    replica_enter(replica, now);
    replica->sync.catch_up_until_ms = now.steady_ms + CATCH_UP_MAX_MS;
    recruit_start_over(replica);
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        neighbour->sync.unmet = true;
        sync_request(replica, neighbour, SYNC_AFRESH);
    }
}

bool replica_is_catching_up(const struct replica *replica)
{
    return replica->sync.catch_up_until_ms != 0;
}

/* A stall ends the wait for a member, unless it has shown seals that we lack: then the link may only be slow. */
static bool is_worth_waiting_for(const struct sync_link *link)
{
    return (link->strikes == 0 || link->owes_seals) && (link->unmet || link->due == SYNC_AFRESH);
}

static void review_catch_up(struct replica *replica)
{
    uint64_t started_ms = replica->sync.catch_up_until_ms - CATCH_UP_MAX_MS;
    bool awaits = !replica->recruit.settled && !replica_due(replica, started_ms + CATCH_UP_SEARCH_MS);
    FOR_EACH_NEIGHBOUR (neighbour, replica)
        awaits |= is_worth_waiting_for(&neighbour->sync);
    if (awaits && !replica_due(replica, replica->sync.catch_up_until_ms))
        return;
    replica->sync.catch_up_until_ms = 0;
    replica->progressed = true;
}

/* ---- Ending a round ---- */

static void note_level(struct replica *replica, struct neighbour *neighbour, const uint8_t *digest)
{
    memcpy(neighbour->sync.level_digest, digest, FINGERPRINT_SIZE);
    neighbour->sync.unmet = neighbour->sync.owes_seals = false;
    replica->progressed = true;
}

/* Stops asking, and waits for what came to be committed. */
static void wind_up(struct replica *replica, bool complete)
{
    struct sync_round *round = &replica->sync.round;
    difference_free(&round->difference);
    round->phase = ROUND_COMMITTING;
    round->complete = complete;
    round->streaming = 0;
    round->batch = round->admitted > 0 ? replica->written_batch : 0;
    replica_wake(replica, 0);
}

/* Winds up early. The partner goes to the back of the line. */
static void break_off(struct replica *replica, struct neighbour *partner)
{
    if (replica->sync.round.phase == ROUND_FETCHING) {
        struct message stop = {.type = MESSAGE_FETCH, .round = ++replica->sync.exchange};
        stop.summary.floor = replica->feed.summary.floor;
        replica_send(replica, &partner->member.contact.id, &stop);
    }
    wind_up(replica, false);
    sync_request(replica, partner, SYNC_AFRESH);
}

static void strike(struct replica *replica, struct neighbour *partner)
{
    struct sync_link *link = &partner->sync;
    link->due_ms = replica->now.steady_ms + ((uint64_t)STRIKE_PAUSE_MS << min_u64(link->strikes, STRIKE_SHIFT_MAX));
    replica->progressed = true;
    if (++link->strikes >= STRIKES_MAX)
        neighbours_give_up(replica, partner);
}

static bool is_asking(const struct sync_round *round)
{
    return round->phase == ROUND_COMPARING || round->phase == ROUND_FETCHING;
}

void sync_abandon(struct replica *replica)
{
    struct sync_round *round = &replica->sync.round;
    if (is_asking(round))
        break_off(replica, neighbours_by_serial(replica, round->partner));
    round->complete = false;
    round->batch = 0;
}

void sync_part(struct replica *replica, const struct neighbour *neighbour)
{
    if (is_asking(&replica->sync.round) && replica->sync.round.partner == neighbour->serial)
        wind_up(replica, false);
}

static void conclude(struct replica *replica)
{
    struct sync_round round = replica->sync.round;
    replica->sync.round = (struct sync_round){0};
    history_set_syncing(replica->history, false);
    replica->progressed = true;
    struct neighbour *partner = neighbours_by_serial(replica, round.partner);
    if (partner == NULL || !round.complete)
        return;
    if (round.stuck == 0) {
        partner->sync.strikes = 0;
        partner->sync.level_round = round.number;
        note_level(replica, partner, round.summary.digest);
        receipts_note_level(replica);
        if (memcmp(partner->tree.summary.digest, round.summary.digest, FINGERPRINT_SIZE) != 0)
            tree_review(replica, partner);
        if (!replica_holds(replica, &round.awaited) && ++partner->sync.empty_promises >= STRIKES_MAX)
            neighbours_give_up(replica, partner);
        return;
    }
    /* With progress, it may only have gained seals behind the part that was compared already. */
    sync_request(replica, partner, SYNC_AFRESH);
    if (round.admitted == 0)
        strike(replica, partner);
}

/* ---- Running a round ---- */

static void ask_next(struct replica *replica, struct neighbour *partner)
{
    struct sync_round *round = &replica->sync.round;
    if (round->difference.ranges.count == 0) {
        wind_up(replica, true);
        return;
    }
    round->phase = ROUND_COMPARING;
    round->heard_ms = replica->now.steady_ms;
    struct message question = {.type = MESSAGE_COMPARE, .round = ++replica->sync.exchange};
    struct message_list items = {0};
    struct alder_error err;
    const struct history_view *view = replica_view(replica);
    if (view != NULL &&
        replica_check(replica, difference_write_compare(&round->difference, view, &items, &err), &err)) {
        if (items.count == 0) {
            round->phase = ROUND_FETCHING;
            partner->sync.owes_seals = true;
            round->streaming = difference_write_fetch(&round->difference, &items);
            question.type = MESSAGE_FETCH;
            question.summary.floor = view->state.floor;
        }
        replica_send_list(replica, &partner->member.contact.id, &question, &items);
    }
    buffer_free(&items.items);
}

static bool is_answer(const struct replica *replica, const struct neighbour *from, const struct message *message)
{
    return replica->sync.round.partner == from->serial && replica->sync.exchange == message->round;
}

bool sync_awaits(const struct replica *replica, const struct neighbour *from, const struct message *seals)
{
    return replica->sync.round.phase == ROUND_FETCHING && is_answer(replica, from, seals);
}

void sync_on_ranges(struct replica *replica, struct neighbour *from, const struct message *message)
{
    struct sync_round *round = &replica->sync.round;
    if (round->phase != ROUND_COMPARING || !is_answer(replica, from, message))
        return;
    const struct history_view *view = replica_view(replica);
    if (view == NULL)
        return;
    neighbours_note_round_trip(replica, round->heard_ms);
    struct alder_error err;
    enum alder_status status = difference_read_answers(&round->difference, replica, view, message->list, &err);
    if (status == ALDER_OK) {
        ask_next(replica, from);
        return;
    }
    break_off(replica, from);
    strike(replica, from);
    if (status == ALDER_MALFORMED || status == ALDER_LIMIT)
        replica_malformed(replica, from, &err);
    else
        replica_check(replica, status, &err);
}

void sync_note_seals(struct replica *replica, struct neighbour *from, const struct message *message,
                     const struct intake_tally *tally)
{
    struct sync_round *round = &replica->sync.round;
    if (tally->admitted > 0) {
        replica->sync.gained_ms = replica->now.steady_ms;
        from->sync.strikes = from->sync.empty_promises = 0;
    }
    if (!sync_awaits(replica, from, message))
        return;
    round->heard_ms = replica->now.steady_ms;
    round->admitted += tally->admitted;
    round->stuck += tally->stuck;
    round->streaming -= min_u64(round->streaming, tally->received);
    replica->sync.fetched += tally->received;
    replica->progressed = true;
    if (message->last) {
        round->streaming = 0;
        ask_next(replica, from);
    } else if (tally->stuck > 0 && tally->admitted == 0) {
        /* The rest of the stream builds on what is missing. */
        break_off(replica, from);
        if (round->admitted == 0)
            strike(replica, from);
    }
}

static void start(struct replica *replica, struct neighbour *partner)
{
    struct sync_round *round = &replica->sync.round;
    struct sync_link *link = &partner->sync;
    bool broken = !replica_holds(replica, &link->awaited);
    *round = (struct sync_round){
        .phase = ROUND_COMPARING,
        .partner = partner->serial,
        .number = ++replica->sync.rounds,
        .summary = partner->tree.summary,
        .awaited = link->awaited,
        .mending = broken || link->due == SYNC_ANCESTORS || (partner->tree.eager && !link->unmet),
        .started_ms = replica->now.steady_ms,
        .heard_ms = replica->now.steady_ms,
    };
    link->due = SYNC_NONE;
    link->awaited = (struct seal_key){0};
    replica->node->counters.sync_rounds++;
    history_set_syncing(replica->history, true);
    if (broken) {
        survey_note_break(replica);
        tree_graft(replica, partner);
    }

    const struct summary *own = &replica->feed.summary;
    const struct seal_key *floor =
        seal_key_compare(&own->floor, &round->summary.floor) > 0 ? &own->floor : &round->summary.floor;
    struct alder_error err;
    if (replica_check(replica, difference_start(&round->difference, floor, &own->latest, &err), &err))
        ask_next(replica, partner);
}

/* Drops a request whose cause has gone. */
static void review(struct replica *replica, struct neighbour *neighbour)
{
    struct sync_link *link = &neighbour->sync;
    const uint8_t *digest = neighbour->tree.summary.digest;
    if ((link->due != SYNC_MEND && link->due != SYNC_COMPARE) || !replica_holds(replica, &link->awaited))
        return;
    if (link->due == SYNC_MEND) {
        link->due = SYNC_NONE;
        tree_review(replica, neighbour);
    } else if (replica_agrees(replica, digest) || memcmp(digest, link->level_digest, FINGERPRINT_SIZE) == 0) {
        link->due = SYNC_NONE;
        note_level(replica, neighbour, digest);
    }
}

/* The neighbour whose round is next: the most reliable, then the one that has waited longest. */
static struct neighbour *next_in_line(struct replica *replica, uint64_t except)
{
    struct neighbour *best = NULL;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        const struct sync_link *link = &neighbour->sync;
        if (link->due == SYNC_NONE || neighbour->serial == except)
            continue;
        review(replica, neighbour);
        if (link->due == SYNC_NONE || !replica_due(replica, link->due_ms))
            continue;
        if (best == NULL || link->due_ms + link->strikes * TURN_MS < best->sync.due_ms + best->sync.strikes * TURN_MS)
            best = neighbour;
    }
    return best;
}

static void supervise(struct replica *replica)
{
    const struct sync_round *round = &replica->sync.round;
    struct neighbour *partner = neighbours_by_serial(replica, round->partner);
    uint64_t patience_ms = neighbours_patience_ms(replica);
    uint64_t stall_ms = (round->phase == ROUND_COMPARING ? COMPARE_STALL_MS : FETCH_STALL_MS) + patience_ms;
    if (replica_due(replica, round->heard_ms + (stall_ms << min_u64(partner->sync.strikes, STRIKE_SHIFT_MAX)))) {
        break_off(replica, partner);
        strike(replica, partner);
    } else if (round->heard_ms >= round->started_ms + TURN_MS + 2 * patience_ms &&
               next_in_line(replica, round->partner) != NULL) {
        break_off(replica, partner);
    }
}

void sync_tick(struct replica *replica)
{
    struct sync *sync = &replica->sync;
    if (is_asking(&sync->round))
        supervise(replica);
    if (sync->round.phase == ROUND_COMMITTING && replica_is_durable(replica, sync->round.batch) &&
        !replica->commit_seen)
        conclude(replica);
    if (replica_is_catching_up(replica))
        review_catch_up(replica);
    if (sync->round.phase != ROUND_NONE || !replica_due(replica, replica->intake.resume_ms))
        return;
    struct neighbour *next = next_in_line(replica, 0);
    if (next == NULL) {
        sync->fetched = 0;
        return;
    }
    start(replica, next);
    if (is_asking(&sync->round))
        supervise(replica);
}

void sync_close(struct replica *replica)
{
    difference_free(&replica->sync.round.difference);
}
