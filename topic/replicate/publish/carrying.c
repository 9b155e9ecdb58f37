#include "topic/replicate/publish/carrying.h"

#include <inttypes.h>

#include "event/seal.h"
#include "topic/history/write/carry.h"

enum {
    FLIGHT_SEALS = 256,
    FLIGHT_BYTES = 1 << 20,
    FLIGHTS_PER_WINDOW = 4,
    ATTEMPT_PAUSE_MS = 250,
    ATTEMPT_SHIFT_MAX = 32,
};

/* What the neighbours have said of the seal at the mark. */
struct verdict {
    bool is_late;                  /* No receipt is to be expected for it. */
    bool has_taken;                /* One that it is late for has stored a later seal, and our last copy. */
    struct seal_key missed_below;  /* See coverage.h. */
    const struct neighbour *ahead; /* Of those it is late for, the one whose window starts first past our latest. */
};

static const struct answer *too_old(const struct carrying *carrying, const struct neighbour *neighbour)
{
    return &coverage_link(carrying->coverage, neighbour)->too_old;
}

static bool leaves_out(const struct answer *answer, const struct own_seal *seal)
{
    return seal->arrival <= answer->arrival && seal_key_compare(&seal->key, &answer->from) < 0;
}

static const struct seal_key *lesser(const struct seal_key *a, const struct seal_key *b)
{
    return seal_key_compare(a, b) < 0 ? a : b;
}

static struct verdict judge(struct carrying *carrying, const struct own_seal *seal)
{
    struct coverage *coverage = carrying->coverage;
    uint64_t last_copy = history_state(carrying->env->history)->carrying.last_copy;
    struct verdict verdict = {0};
    bool missed = coverage_is_backlog(coverage, seal), refused = missed, all_refuse = true;
    FOR_EACH_NEIGHBOUR (neighbour, carrying->neighbours) {
        const struct coverage_link *link = coverage_link(coverage, neighbour);
        bool passed_over = leaves_out(&link->held, seal);
        verdict.has_taken |= (passed_over || coverage_is_backlog(coverage, seal)) && link->held.arrival >= last_copy;
        if (!passed_over && !leaves_out(&link->too_old, seal)) {
            all_refuse = false;
            continue;
        }
        refused = true;
        if (coverage_is_missed_by(coverage, seal, neighbour)) {
            missed = true;
            if (passed_over)
                verdict.missed_below = *lesser(&link->held.from, &neighbour->met_floor);
        }
        if (link->too_old.arrival == carrying->receipts->known->own.arrival &&
            (verdict.ahead == NULL ||
             seal_key_compare(&link->too_old.from, &too_old(carrying, verdict.ahead)->from) < 0))
            verdict.ahead = neighbour;
    }
    if (!refused)
        carrying->refused_ms = 0;
    verdict.is_late = refused && (missed || all_refuse || coverage_has_waited(coverage, &carrying->refused_ms));
    return verdict;
}

static bool begin_attempt(struct carrying *carrying)
{
    if (!env_due(carrying->env, carrying->next_attempt_ms))
        return false;
    uint64_t pause_ms = (uint64_t)ATTEMPT_PAUSE_MS << min_u64(carrying->attempts++, ATTEMPT_SHIFT_MAX);
    carrying->next_attempt_ms = carrying->env->now.steady_ms + pause_ms;
    carrying->attempt_until = history_state(carrying->env->history)->last_arrival;
    return true;
}

static void note_written(struct carrying *carrying, uint64_t arrival_before)
{
    uint64_t arrival = history_state(carrying->env->history)->last_arrival;
    if (arrival != arrival_before)
        carrying->written = arrival;
    changes_note(carrying->changes, ARRIVED_HERE, 0);
    carrying->env->progressed = true;
    receipts_ask_afresh(carrying->receipts);
}

static void get_ahead(struct carrying *carrying, const struct identity *publisher, const struct neighbour *neighbour)
{
    struct env *env = carrying->env;
    const struct topic_state *state = history_state(env->history);
    uint64_t needed = min_u64(too_old(carrying, neighbour)->from.clock, OBJECT_NUMBER_MAX) + 1;
    struct moment now = env->now;
    /* A keeper may have dropped seals that we never saw. Its word moves the topic's clock only where it is a reader's
     * keeper, or where anyone could do that by publishing. */
    const struct descriptor *descriptor = history_descriptor(env->history);
    if (descriptor_is_private(descriptor) || descriptor->publishers.access == ACCESS_ANYONE)
        now.wall_us = max_u64(now.wall_us, needed);
    if (seal_next_clock(state->highest.clock, now.wall_us) < needed || !begin_attempt(carrying))
        return;
    struct alder_error err;
    uint64_t before = state->last_arrival;
    env_check(env, history_seal_on_top(env->history, publisher, now, &err), &err);
    note_written(carrying, before);
}

static uint64_t flight_bytes(const struct carrying *carrying)
{
    const struct descriptor *descriptor = history_descriptor(carrying->env->history);
    uint64_t window = descriptor != NULL ? descriptor->retain.size_bytes : 0;
    return window != 0 ? min_u64(window / FLIGHTS_PER_WINDOW + 1, FLIGHT_BYTES) : FLIGHT_BYTES;
}

static void carry_flight(struct carrying *carrying, const struct own_seal *seal)
{
    struct env *env = carrying->env;
    const struct topic_state *state = history_state(env->history);
    uint64_t before = state->last_arrival, left_before = state->left_behind, bytes_before = state->bytes;
    size_t count = 0;
    for (; seal != NULL && count < FLIGHT_SEALS && state->bytes < bytes_before + flight_bytes(carrying); count++) {
        if (!judge(carrying, seal).is_late ||
            (seal->is_copy && seal->arrival > carrying->attempt_until && (count > 0 || !begin_attempt(carrying))))
            break;
        struct alder_error err;
        if (!env_check(env, history_carry(env->history, seal->arrival, env->now, &err), &err))
            break;
        seal = coverage_advance(carrying->coverage) ? NULL : coverage_first(carrying->coverage);
    }
    if (count == 0)
        return;
    if (state->left_behind > left_before)
        carrying->receipts->left_until = state->carrying.last_late;
    carrying->left_behind += state->left_behind - left_before;
    carrying->coverage->stopped_ms = 0;
    note_written(carrying, before);
    env_wake(env, 0);
}

static void report(struct carrying *carrying)
{
    if (carrying->left_behind == 0)
        return;
    env_notify(carrying->env, REPLICA_NOTICE_LEFT_BEHIND,
               "%" PRIu64 " of the events published here were left behind: no other node is known to have stored "
               "them, and they have outlived what the topic retains, or may no longer be published",
               carrying->left_behind);
    carrying->left_behind = 0;
}

void carrying_tick(struct carrying *carrying)
{
    struct env *env = carrying->env;
    if (history_state(env->history)->shared_arrival >= carrying->written) {
        carrying->attempts = 0;
        carrying->next_attempt_ms = 0;
    }
    const struct own_seal *seal = coverage_first(carrying->coverage);
    struct verdict verdict =
        seal != NULL && carrying->coverage->caught_up ? judge(carrying, seal) : (struct verdict){0};
    if (seal == NULL)
        carrying->refused_ms = 0;
    if (!verdict.is_late) {
        report(carrying);
        return;
    }
    /* What was written last has to be committed, and asked about, first. */
    if (carrying->changes->position < carrying->written || !env_may_write(env))
        return;
    if (seal_key_compare(&verdict.missed_below, &carrying->coverage->missed_below) > 0)
        carrying->coverage->missed_below = verdict.missed_below;
    const struct identity *publisher = env_publisher(env);
    if (verdict.has_taken || publisher == NULL)
        carry_flight(carrying, seal);
    else if (verdict.ahead != NULL)
        get_ahead(carrying, publisher, verdict.ahead);
}

void carrying_commit_failed(struct carrying *carrying)
{
    carrying->written = min_u64(carrying->written, history_state(carrying->env->history)->last_arrival);
    carrying->left_behind = 0;
}
