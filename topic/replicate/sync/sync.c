#include "topic/replicate/sync/sync.h"

#include <stdlib.h>

enum {
    COMPARE_STALL_MS = 1500, /* Both double with each strike, so that a slow link gets through in the end. */
    FETCH_STALL_MS = 4000,
    STRIKE_SHIFT_MAX = 6,
    STRIKE_PAUSE_MS = 250,
    MENDING_SEALS_MAX = 256,
    ANSWER_WAIT_MS = 2000,     /* For a member to answer, or to send more, before sealing without it. */
    HEADWAY_WAIT_MS = 8000,    /* Before sealing, while seals keep coming. */
    RULES_WAIT_MS = 30000,     /* For an owned topic's rules, without which nothing can be sealed anyway. */
    CATCH_UP_SEARCH_MS = 5000, /* For members to be found and to answer. */
    CATCH_UP_MAX_MS = 30000,   /* Or a publisher could put off its own removal by sending without end. */
};

uint64_t sync_lacking(const struct sync *sync)
{
    return sync->round.streaming + difference_lacking(&sync->round.difference);
}

bool sync_is_caught_up(const struct sync *sync)
{
    bool level = false;
    FOR_EACH_NEIGHBOUR (neighbour, sync->neighbours) {
        if (schedule_link(&sync->schedule, neighbour)->unmet && neighbour->strikes == 0)
            return false;
        level |= !schedule_link(&sync->schedule, neighbour)->unmet;
    }
    return level && !backoff_is_on(&sync->backoff) && sync_lacking(sync) <= MENDING_SEALS_MAX;
}

/* ---- Waiting for the other members' seals ---- */

void sync_catch_up(struct sync *sync)
{
    sync->catch_up_until_ms = sync->env->now.steady_ms + CATCH_UP_MAX_MS;
    recruit_start_over(sync->recruit);
    FOR_EACH_NEIGHBOUR (neighbour, sync->neighbours) {
        schedule_link(&sync->schedule, neighbour)->unmet = true;
        schedule_round(&sync->schedule, neighbour, SYNC_AFRESH);
    }
}

static void review_catch_up(struct sync *sync)
{
    if (sync->catch_up_until_ms == 0)
        return;
    uint64_t started_ms = sync->catch_up_until_ms - CATCH_UP_MAX_MS;
    bool awaits = !sync->recruit->settled && !env_due(sync->env, started_ms + CATCH_UP_SEARCH_MS);
    FOR_EACH_NEIGHBOUR (neighbour, sync->neighbours) {
        /* A stall ends the wait for a member, unless it has shown seals that we lack: the link may only be slow. */
        const struct schedule_link *link = schedule_link(&sync->schedule, neighbour);
        awaits |= (neighbour->strikes == 0 || link->owes_seals) && (link->unmet || link->due == SYNC_AFRESH);
    }
    if (awaits && !env_due(sync->env, sync->catch_up_until_ms))
        return;
    sync->catch_up_until_ms = 0;
    sync->env->progressed = true;
}

static bool has_waited_enough(struct sync *sync)
{
    bool alone = recruit_is_alone(sync->recruit);
    if (history_descriptor(sync->env->history) == NULL)
        return alone || (sync->recruit->settled && sync_is_caught_up(sync)) ||
               env_due(sync->env, sync->env->opened_ms + RULES_WAIT_MS);
    uint64_t heard_ms = max_u64(sync->env->opened_ms, sync->gained_ms);
    /* A keeper that has just been asked agrees with a newcomer that there is nothing, and proves little by it. */
    bool informed = sync->recruit->settled || history_state(sync->env->history)->seals > 0;
    return alone || (informed && sync_is_caught_up(sync)) ||
           env_due(sync->env, min_u64(heard_ms + ANSWER_WAIT_MS, sync->env->opened_ms + HEADWAY_WAIT_MS));
}

/* ---- Ending a round ---- */

/* Stops asking, and waits for what came to be committed. */
static void wind_up(struct sync *sync, bool complete)
{
    struct sync_round *round = &sync->round;
    difference_free(&round->difference);
    pass_abandon(&round->pass);
    walk_abandon(&sync->walk);
    round->phase = ROUND_COMMITTING;
    round->complete = complete;
    round->streaming = 0;
    round->batch = round->admitted + round->records_taken + round->writes_taken > 0 ? sync->env->written_batch : 0;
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
    schedule_round(&sync->schedule, partner, SYNC_AFRESH);
}

static void strike(struct sync *sync, struct neighbour *partner)
{
    schedule_link(&sync->schedule, partner)->due_ms =
        sync->env->now.steady_ms + ((uint64_t)STRIKE_PAUSE_MS << min_u64(partner->strikes, STRIKE_SHIFT_MAX));
    sync->env->progressed = true;
    if (++partner->strikes >= STRIKES_MAX)
        neighbours_give_up(sync->neighbours, partner);
}

static bool is_asking(const struct sync_round *round)
{
    return round->phase != ROUND_NONE && round->phase != ROUND_COMMITTING;
}

void sync_abandon(struct sync *sync)
{
    struct sync_round *round = &sync->round;
    struct neighbour *partner = neighbours_by_serial(sync->neighbours, round->partner);
    if (is_asking(round) && partner != NULL) /* A partner that has just been dropped is left to sync_part. */
        break_off(sync, partner);
    round->complete = false;
    round->batch = 0;
    schedule_all(&sync->schedule);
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
    if (!seal_key_is_zero(&sync->changes->summary.floor))
        intake_give_up(&sync->intake, partner->serial, round.started_ms);
    if (round.stuck == 0) {
        partner->strikes = 0;
        schedule_link(&sync->schedule, partner)->level_round = round.number;
        schedule_note_level(&sync->schedule, partner, round.summary.digest);
        if (memcmp(partner->summary.digest, round.summary.digest, FINGERPRINT_SIZE) != 0)
            schedule_review(&sync->schedule, partner);
        if (!env_holds(sync->env, &round.awaited) &&
            ++schedule_link(&sync->schedule, partner)->empty_promises >= STRIKES_MAX)
            neighbours_give_up(sync->neighbours, partner);
        return true;
    }
    /* With progress, the partner may only have gained seals behind the part that was compared already. */
    schedule_round(&sync->schedule, partner, SYNC_AFRESH);
    if (round.admitted == 0)
        strike(sync, partner);
    return false;
}

/* ---- Running a round ---- */

/* Last of all. Ends the round once the walk is over. */
static void ask_for_values(struct sync *sync, struct neighbour *partner)
{
    struct sync_round *round = &sync->round;
    if (round->phase != ROUND_VALUES) {
        bool missed_seals = seal_key_compare(&history_state(sync->env->history)->gap, &round->gap) > 0;
        walk_begin(&sync->walk, partner, missed_seals || schedule_link(&sync->schedule, partner)->unmet);
    }
    round->phase = ROUND_VALUES;
    round->heard_ms = sync->env->now.steady_ms;
    if (!walk_ask(&sync->walk, partner, ++sync->exchange))
        wind_up(sync, true);
}

/* Once the seals are level. */
static void ask_for_lacking(struct sync *sync, struct neighbour *partner)
{
    SCOPED_LIST struct message_list items = {0};
    refill_write_fetch(sync->env, &sync->round.refilled_through, &items);
    if (items.count == 0) {
        ask_for_values(sync, partner);
        return;
    }
    sync->round.phase = ROUND_FETCHING;
    sync->round.heard_ms = sync->env->now.steady_ms;
    neighbour_send_list(partner,
                        (struct message){.type = MESSAGE_FETCH,
                                         .round = ++sync->exchange,
                                         .summary.floor = sync->changes->summary.floor},
                        &items);
}

/* So that a keeper is not sent a large seal only to refuse it. */
static void tell_room(struct sync *sync, const struct neighbour *partner)
{
    uint64_t bytes = history_keeper_room(sync->env->history);
    if (bytes != UINT64_MAX)
        neighbour_send(partner, &(struct message){.type = MESSAGE_ROOM, .round = sync->exchange, .bytes = bytes});
}

/* Records come before any seal, and those that had to wait for seals come at the end. False if none are due now. */
static bool ask_for_records(struct sync *sync, struct neighbour *partner)
{
    struct sync_round *round = &sync->round;
    bool at_end = round->difference.ranges.count == 0;
    if (round->passed < (at_end ? PASSED_LAST : PASSED_FIRST) && !pass_is_running(&round->pass)) {
        round->passed = at_end ? PASSED_LAST : PASSED_FIRST;
        bool retries = round->has_passed && round->admitted > 0;
        if (retries ? taking_is_owed(sync->taking, partner) : taking_is_due(sync->taking, partner))
            pass_begin(&round->pass, sync->taking, partner, !at_end);
    }
    if (!pass_is_running(&round->pass) || !pass_ask(&round->pass, partner, ++sync->exchange))
        return false;
    round->has_passed = true;
    round->phase = ROUND_RECORDS;
    round->heard_ms = sync->env->now.steady_ms;
    return true;
}

static void ask_for_seals(struct sync *sync, struct neighbour *partner)
{
    struct sync_round *round = &sync->round;
    if (round->difference.ranges.count == 0) {
        ask_for_lacking(sync, partner);
        return;
    }
    round->phase = ROUND_COMPARING;
    round->heard_ms = sync->env->now.steady_ms;
    struct message question = {.type = MESSAGE_COMPARE, .round = ++sync->exchange};
    SCOPED_LIST struct message_list items = {0};
    struct alder_error err;
    const struct history_view *view = env_view(sync->env);
    if (view != NULL && env_check(sync->env, difference_write_compare(&round->difference, view, &items, &err), &err)) {
        if (items.count == 0) {
            round->phase = ROUND_FETCHING;
            schedule_link(&sync->schedule, partner)->owes_seals = true;
            round->streaming = difference_write_fetch(&round->difference, &items);
            question.type = MESSAGE_FETCH;
            question.summary.floor = view->state.floor;
            tell_room(sync, partner);
        }
        neighbour_send_list(partner, question, &items);
    }
}

/* After an answer. The partner tells the digest of its records before its first. */
static void ask_next(struct sync *sync, struct neighbour *partner)
{
    if (!ask_for_records(sync, partner))
        ask_for_seals(sync, partner);
}

static bool is_answer(const struct sync *sync, const struct neighbour *from, const struct message *message)
{
    return sync->round.partner == from->serial && sync->exchange == message->round;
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
    enum alder_status status = difference_read_answers(&round->difference, &sync->intake, view, message->list, &err);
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

void sync_on_records(struct sync *sync, struct neighbour *from, const struct message *message, struct dag_reader *items)
{
    struct sync_round *round = &sync->round;
    if (round->phase != ROUND_RECORDS || !is_answer(sync, from, message))
        return;
    size_t taken = pass_on_answer(&round->pass, from, message, items);
    round->records_taken += taken;
    if (taken > 0)
        sync->gained_ms = sync->env->now.steady_ms;
    if (items->status == ALDER_OK) {
        ask_next(sync, from);
        return;
    }
    break_off(sync, from);
    strike(sync, from);
}

void sync_on_values(struct sync *sync, struct neighbour *from, const struct message *message, struct dag_reader *items)
{
    if (sync->round.phase != ROUND_VALUES || !is_answer(sync, from, message))
        return;
    size_t taken = walk_on_answer(&sync->walk, from, message, items);
    sync->round.writes_taken += taken;
    if (taken > 0)
        sync->gained_ms = sync->env->now.steady_ms;
    if (items->status == ALDER_OK) {
        ask_for_values(sync, from);
        return;
    }
    break_off(sync, from);
    strike(sync, from);
}

static void note_fetched(struct sync *sync, const struct delivery *delivery, bool last)
{
    struct sync_round *round = &sync->round;
    round->heard_ms = sync->env->now.steady_ms;
    round->admitted += delivery->admitted;
    round->stuck += delivery->stuck;
    round->streaming -= min_u64(round->streaming, delivery->received);
    sync->fetched += delivery->received;
    sync->env->progressed = true;
    if (last) {
        round->streaming = 0;
        ask_next(sync, delivery->from);
    } else if (delivery->stuck > 0 && delivery->admitted == 0) {
        /* The rest of the stream builds on what is missing. */
        break_off(sync, delivery->from);
        if (round->admitted == 0)
            strike(sync, delivery->from);
    }
}

void sync_on_seals(struct sync *sync, struct neighbour *from, const struct message *message, struct dag_reader *items)
{
    const struct sync_round *round = &sync->round;
    bool pushed = message->round == 0;
    const struct schedule_link *link = schedule_link(&sync->schedule, from);
    if (backoff_is_on(&sync->backoff) || link->awaits_room) {
        if (pushed)
            tree_prune(sync->tree, from);
        return;
    }
    /* A round that makes up for a few seals that the tree lost or skipped has them pushed on. */
    bool mends = round->mending && round->admitted + sync_lacking(sync) <= MENDING_SEALS_MAX;
    struct delivery delivery = {.from = from, .way = mends ? ARRIVED_MENDED : ARRIVED_FETCHED};
    if (pushed)
        delivery.way = ARRIVED_PUSHED;
    delivery.asked = round->phase == ROUND_FETCHING && is_answer(sync, from, message);
    intake_admit(&sync->intake, &delivery, message->list.count, items);
    if (backoff_is_on(&sync->backoff))
        sync_abandon(sync);
    if (from->phase != NEIGHBOUR_ACTIVE)
        return;
    if (link->awaits_room && is_asking(round) && round->partner == from->serial) {
        sync->round.admitted += delivery.admitted;
        break_off(sync, from);
    }
    if (pushed && delivery.stuck > 0)
        schedule_round(&sync->schedule, from, SYNC_ANCESTORS);
    if (!pushed && delivery.admitted > 0) {
        sync->gained_ms = sync->env->now.steady_ms;
        from->strikes = schedule_link(&sync->schedule, from)->empty_promises = 0;
    }
    if (delivery.asked && round->phase == ROUND_FETCHING)
        note_fetched(sync, &delivery, message->last);
}

void sync_on_withheld(struct sync *sync, struct neighbour *from, const struct message *message)
{
    if (sync->round.phase != ROUND_FETCHING || !is_answer(sync, from, message))
        return;
    break_off(sync, from);
    if (!history_keeper_takes(sync->env->history, message->bytes, true))
        intake_await_room(&sync->intake, from->serial, message->bytes);
    else if (sync->round.admitted == 0)
        strike(sync, from);
}

static void start(struct sync *sync, struct neighbour *partner)
{
    struct sync_round *round = &sync->round;
    struct schedule_link *link = schedule_link(&sync->schedule, partner);
    bool broken = !env_holds(sync->env, &link->awaited);
    *round = (struct sync_round){
        .phase = ROUND_COMPARING,
        .partner = partner->serial,
        .number = ++sync->schedule.rounds,
        .summary = partner->summary,
        .awaited = link->awaited,
        .gap = history_state(sync->env->history)->gap,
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
        ask_for_seals(sync, partner);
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
               schedule_next(&sync->schedule, round->partner) != NULL) {
        break_off(sync, partner);
    }
}

bool sync_tick(struct sync *sync)
{
    schedule_tick(&sync->schedule);
    backoff_tick(&sync->backoff);
    intake_tick(&sync->intake);
    walk_tick(&sync->walk);
    if (is_asking(&sync->round))
        supervise(sync);
    return sync->round.phase == ROUND_COMMITTING && env_is_durable(sync->env, sync->round.batch) &&
           !sync->changes->pending && conclude(sync);
}

/* With one neighbour at a time, since the others have often announced the same records. */
static void schedule_records(struct sync *sync)
{
    FOR_EACH_NEIGHBOUR (neighbour, sync->neighbours) {
        struct schedule_link *link = schedule_link(&sync->schedule, neighbour);
        if ((link->due == SYNC_AFRESH && !link->awaits_room) || !taking_is_due(sync->taking, neighbour))
            continue;
        link->awaits_room = false; /* A full keeper still takes some records. */
        schedule_round(&sync->schedule, neighbour, SYNC_AFRESH);
        return;
    }
}

static void schedule_walks(struct sync *sync)
{
    FOR_EACH_NEIGHBOUR (neighbour, sync->neighbours) {
        if (walk_is_due(&sync->walk, neighbour))
            schedule_round(&sync->schedule, neighbour, SYNC_AFRESH);
    }
}

void sync_advance(struct sync *sync)
{
    review_catch_up(sync);
    if (sync->round.phase == ROUND_NONE && refill_is_due(&sync->refill, sync->env))
        schedule_all(&sync->schedule);
    if (sync->round.phase == ROUND_NONE && env_due(sync->env, sync->backoff.resume_ms)) {
        schedule_records(sync);
        schedule_walks(sync);
        struct neighbour *next = schedule_next(&sync->schedule, 0);
        if (next != NULL)
            start(sync, next);
        else
            sync->fetched = 0;
        if (is_asking(&sync->round))
            supervise(sync);
    }
    if (!sync->may_seal && has_waited_enough(sync))
        sync->may_seal = sync->env->progressed = true;
}

void sync_close(struct sync *sync)
{
    difference_free(&sync->round.difference);
    descent_close(&sync->round.pass.descent);
    free(sync->walk.now.ranges.items);
    intake_close(&sync->intake);
}
