#include "topic/replicate/sync/sync.h"

enum {
    COMPARE_STALL_MS = 1500, /* Both double with each strike, so that a slow link gets through in the end. */
    FETCH_STALL_MS = 4000,
    STRIKES_MAX = 3,
    STRIKE_SHIFT_MAX = 6,
    STRIKE_PAUSE_MS = 250,
    MENDING_SEALS_MAX = 256,
};

uint64_t sync_lacking(const struct sync *sync)
{
    return sync->round.streaming + difference_lacking(&sync->round.difference);
}

bool sync_is_mending(const struct sync *sync)
{
    const struct sync_round *round = &sync->round;
    return round->mending && round->admitted + sync_lacking(sync) <= MENDING_SEALS_MAX;
}

bool sync_is_caught_up(const struct sync *sync)
{
    bool level = false;
    FOR_EACH_NEIGHBOUR (neighbour, sync->neighbours) {
        if (schedule_link(sync->schedule, neighbour)->unmet && neighbour->strikes == 0)
            return false;
        level |= !schedule_link(sync->schedule, neighbour)->unmet;
    }
    return level && !backoff_is_on(sync->backoff) && sync_lacking(sync) <= MENDING_SEALS_MAX;
}

/* ---- Ending a round ---- */

/* Stops asking, and waits for what came to be committed. */
static void wind_up(struct sync *sync, bool complete)
{
    struct sync_round *round = &sync->round;
    difference_free(&round->difference);
    round->phase = ROUND_COMMITTING;
    round->complete = complete;
    round->streaming = 0;
    round->batch = round->admitted > 0 ? sync->env->written_batch : 0;
    env_wake(sync->env, 0);
}

/* Winds up early. The partner goes to the back of the line. */
static void break_off(struct sync *sync, struct neighbour *partner)
{
    if (sync->round.phase == ROUND_FETCHING) {
        struct message stop = {.type = MESSAGE_FETCH, .round = ++sync->exchange};
        stop.summary.floor = sync->changes->summary.floor;
        neighbour_send(partner, &stop);
    }
    wind_up(sync, false);
    schedule_round(sync->schedule, partner, SYNC_AFRESH);
}

static void strike(struct sync *sync, struct neighbour *partner)
{
    schedule_link(sync->schedule, partner)->due_ms =
        sync->env->now.steady_ms + ((uint64_t)STRIKE_PAUSE_MS << min_u64(partner->strikes, STRIKE_SHIFT_MAX));
    sync->env->progressed = true;
    if (++partner->strikes >= STRIKES_MAX)
        neighbours_give_up(sync->neighbours, partner);
}

static bool is_asking(const struct sync_round *round)
{
    return round->phase == ROUND_COMPARING || round->phase == ROUND_FETCHING;
}

void sync_abandon(struct sync *sync)
{
    struct sync_round *round = &sync->round;
    if (is_asking(round))
        break_off(sync, neighbours_by_serial(sync->neighbours, round->partner));
    round->complete = false;
    round->batch = 0;
    schedule_all(sync->schedule);
}

void sync_part(struct sync *sync, const struct neighbour *neighbour)
{
    if (is_asking(&sync->round) && sync->round.partner == neighbour->serial)
        wind_up(sync, false);
}

/* True if the round left us with all that its partner had. */
static bool conclude(struct sync *sync)
{
    struct sync_round round = sync->round;
    sync->round = (struct sync_round){0};
    history_set_syncing(sync->env->history, false);
    sync->env->progressed = true;
    struct neighbour *partner = neighbours_by_serial(sync->neighbours, round.partner);
    if (partner == NULL || !round.complete)
        return false;
    if (round.stuck == 0) {
        partner->strikes = 0;
        schedule_link(sync->schedule, partner)->level_round = round.number;
        schedule_note_level(sync->schedule, partner, round.summary.digest);
        if (memcmp(partner->summary.digest, round.summary.digest, FINGERPRINT_SIZE) != 0)
            schedule_review(sync->schedule, partner);
        if (!env_holds(sync->env, &round.awaited) &&
            ++schedule_link(sync->schedule, partner)->empty_promises >= STRIKES_MAX)
            neighbours_give_up(sync->neighbours, partner);
        return true;
    }
    /* With progress, the partner may only have gained seals behind the part that was compared already. */
    schedule_round(sync->schedule, partner, SYNC_AFRESH);
    if (round.admitted == 0)
        strike(sync, partner);
    return false;
}

/* ---- Running a round ---- */

static void ask_next(struct sync *sync, struct neighbour *partner)
{
    struct sync_round *round = &sync->round;
    if (round->difference.ranges.count == 0) {
        wind_up(sync, true);
        return;
    }
    round->phase = ROUND_COMPARING;
    round->heard_ms = sync->env->now.steady_ms;
    struct message question = {.type = MESSAGE_COMPARE, .round = ++sync->exchange};
    struct message_list items = {0};
    struct alder_error err;
    const struct history_view *view = env_view(sync->env);
    if (view != NULL && env_check(sync->env, difference_write_compare(&round->difference, view, &items, &err), &err)) {
        if (items.count == 0) {
            round->phase = ROUND_FETCHING;
            schedule_link(sync->schedule, partner)->owes_seals = true;
            round->streaming = difference_write_fetch(&round->difference, &items);
            question.type = MESSAGE_FETCH;
            question.summary.floor = view->state.floor;
        }
        neighbour_send_list(partner, &question, &items);
    }
    buffer_free(&items.items);
}

static bool is_answer(const struct sync *sync, const struct neighbour *from, const struct message *message)
{
    return sync->round.partner == from->serial && sync->exchange == message->round;
}

bool sync_awaits(const struct sync *sync, const struct neighbour *from, const struct message *seals)
{
    return sync->round.phase == ROUND_FETCHING && is_answer(sync, from, seals);
}

void sync_on_ranges(struct sync *sync, struct neighbour *from, const struct message *message)
{
    struct sync_round *round = &sync->round;
    if (round->phase != ROUND_COMPARING || !is_answer(sync, from, message))
        return;
    const struct history_view *view = env_view(sync->env);
    if (view == NULL)
        return;
    neighbours_note_round_trip(sync->neighbours, round->heard_ms);
    struct alder_error err;
    enum alder_status status = difference_read_answers(&round->difference, sync->orphans, view, message->list, &err);
    if (status == ALDER_OK) {
        ask_next(sync, from);
        return;
    }
    break_off(sync, from);
    strike(sync, from);
    if (status == ALDER_MALFORMED || status == ALDER_LIMIT)
        neighbours_malformed(sync->neighbours, from, &err);
    else
        env_check(sync->env, status, &err);
}

void sync_note_seals(struct sync *sync, struct neighbour *from, const struct message *message,
                     const struct seal_tally *tally)
{
    struct sync_round *round = &sync->round;
    if (tally->admitted > 0) {
        sync->gained_ms = sync->env->now.steady_ms;
        from->strikes = schedule_link(sync->schedule, from)->empty_promises = 0;
    }
    if (!sync_awaits(sync, from, message))
        return;
    round->heard_ms = sync->env->now.steady_ms;
    round->admitted += tally->admitted;
    round->stuck += tally->stuck;
    round->streaming -= min_u64(round->streaming, tally->received);
    sync->fetched += tally->received;
    sync->env->progressed = true;
    if (message->last) {
        round->streaming = 0;
        ask_next(sync, from);
    } else if (tally->stuck > 0 && tally->admitted == 0) {
        /* The rest of the stream builds on what is missing. */
        break_off(sync, from);
        if (round->admitted == 0)
            strike(sync, from);
    }
}

static void start(struct sync *sync, struct neighbour *partner)
{
    struct sync_round *round = &sync->round;
    struct schedule_link *link = schedule_link(sync->schedule, partner);
    bool broken = !env_holds(sync->env, &link->awaited);
    *round = (struct sync_round){
        .phase = ROUND_COMPARING,
        .partner = partner->serial,
        .number = ++sync->schedule->rounds,
        .summary = partner->summary,
        .awaited = link->awaited,
        .mending = broken || link->due == SYNC_ANCESTORS || (tree_is_eager(sync->tree, partner) && !link->unmet),
        .started_ms = sync->env->now.steady_ms,
        .heard_ms = sync->env->now.steady_ms,
    };
    link->due = SYNC_NONE;
    link->awaited = (struct seal_key){0};
    sync->env->node->counters.sync_rounds++;
    history_set_syncing(sync->env->history, true);
    if (broken)
        tree_repair(sync->tree, partner);

    const struct summary *own = &sync->changes->summary;
    const struct seal_key *floor =
        seal_key_compare(&own->floor, &round->summary.floor) > 0 ? &own->floor : &round->summary.floor;
    struct alder_error err;
    if (env_check(sync->env, difference_start(&round->difference, floor, &own->latest, &err), &err))
        ask_next(sync, partner);
}

static void supervise(struct sync *sync)
{
    const struct sync_round *round = &sync->round;
    struct neighbour *partner = neighbours_by_serial(sync->neighbours, round->partner);
    uint64_t patience_ms = neighbours_patience_ms(sync->neighbours);
    uint64_t stall_ms = (round->phase == ROUND_COMPARING ? COMPARE_STALL_MS : FETCH_STALL_MS) + patience_ms;
    if (env_due(sync->env, round->heard_ms + (stall_ms << min_u64(partner->strikes, STRIKE_SHIFT_MAX)))) {
        break_off(sync, partner);
        strike(sync, partner);
    } else if (round->heard_ms >= round->started_ms + SYNC_TURN_MS + 2 * patience_ms &&
               schedule_next(sync->schedule, round->partner) != NULL) {
        break_off(sync, partner);
    }
}

bool sync_tick(struct sync *sync)
{
    if (is_asking(&sync->round))
        supervise(sync);
    return sync->round.phase == ROUND_COMMITTING && env_is_durable(sync->env, sync->round.batch) &&
           !sync->changes->pending && conclude(sync);
}

void sync_start_next(struct sync *sync)
{
    if (sync->round.phase != ROUND_NONE || !env_due(sync->env, sync->backoff->resume_ms))
        return;
    struct neighbour *next = schedule_next(sync->schedule, 0);
    if (next == NULL) {
        sync->fetched = 0;
        return;
    }
    start(sync, next);
    if (is_asking(&sync->round))
        supervise(sync);
}

void sync_close(struct sync *sync)
{
    difference_free(&sync->round.difference);
}
