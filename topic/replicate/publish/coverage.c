#include "topic/replicate/publish/coverage.h"

enum { ANSWER_WAIT_MS = 5000, CATCH_UP_WAIT_MS = 60000 };

static uint64_t mark_of(const struct coverage *coverage)
{
    return history_state(coverage->env->history)->shared_arrival;
}

void coverage_note_own(struct coverage *coverage, uint64_t arrival)
{
    if (coverage->bookmark->row.own.arrival <= mark_of(coverage))
        coverage->others_until = arrival - 1;
}

static enum alder_status find_first(struct coverage *coverage, struct alder_error *err)
{
    if (coverage->first.arrival > mark_of(coverage))
        return ALDER_OK;
    const struct held_seal *latest = &coverage->bookmark->row.own;
    struct own_seal first;
    uint64_t after = max_u64(mark_of(coverage), coverage->others_until);
    enum alder_status status = history_next_own(coverage->env->history, after, latest->arrival, &first, err);
    if (status == ALDER_END) {
        coverage->others_until = latest->arrival;
        /* Retention does not wait for a seal that has been withdrawn, whose events have yet to be counted. */
        const struct topic_state *state = history_state(coverage->env->history);
        if (latest->arrival <= state->shared_arrival || seal_key_compare(&latest->key, &state->floor) >= 0)
            return ALDER_END;
        first = (struct own_seal){.key = latest->key, .arrival = latest->arrival};
    }
    TRY(end_is_ok(status));
    coverage->first = first;
    return ALDER_OK;
}

const struct own_seal *coverage_first(struct coverage *coverage)
{
    struct alder_error err;
    return env_check(coverage->env, find_first(coverage, &err), &err) ? &coverage->first : NULL;
}

static bool covers(const struct answer *answer, const struct own_seal *seal)
{
    return seal->arrival <= answer->arrival && seal_key_compare(&seal->key, &answer->from) >= 0;
}

bool coverage_is_missed_by(const struct coverage *coverage, const struct own_seal *seal,
                           const struct neighbour *neighbour)
{
    const struct topic_state *state = history_state(coverage->env->history);
    const struct coverage_link *link = coverage_link(coverage, neighbour);
    if (seal->is_copy || seal->arrival <= state->carrying.delivered || link->narrow || covers(&link->held, seal))
        return false;
    /* A window ends below some seal, which we have once we have caught up. */
    bool is_credible = !coverage->caught_up || seal_key_compare(&neighbour->met_floor, &state->highest) <= 0;
    return is_credible && seal_key_compare(&seal->key, &neighbour->met_floor) < 0;
}

bool coverage_is_backlog(const struct coverage *coverage, const struct own_seal *seal)
{
    return !seal->is_copy && seal_key_compare(&seal->key, &coverage->missed_below) < 0 &&
           seal->arrival > history_state(coverage->env->history)->carrying.delivered;
}

bool coverage_has_waited(const struct coverage *coverage, uint64_t *since_ms)
{
    if (*since_ms == 0)
        *since_ms = coverage->env->now.steady_ms + 1;
    uint64_t wait_ms = coverage->caught_up ? ANSWER_WAIT_MS : CATCH_UP_WAIT_MS;
    return env_due(coverage->env, *since_ms + wait_ms + neighbours_patience_ms(coverage->neighbours));
}

static bool may_pass(struct coverage *coverage, const struct own_seal *seal)
{
    if (seal->arrival > coverage->stored.arrival)
        return true;
    if (!covers(&coverage->stored, seal) || coverage_is_backlog(coverage, seal))
        return false;
    FOR_EACH_NEIGHBOUR (neighbour, coverage->neighbours) {
        if (coverage_is_missed_by(coverage, seal, neighbour))
            return coverage_has_waited(coverage, &coverage->stopped_ms);
    }
    return true;
}

bool coverage_advance(struct coverage *coverage)
{
    if (coverage->stored.arrival <= mark_of(coverage))
        return false;
    struct alder_error err;
    enum alder_status status = find_first(coverage, &err);
    if (!env_check(coverage->env, end_is_ok(status), &err) ||
        (status == ALDER_OK && !may_pass(coverage, &coverage->first)))
        return false;
    coverage->stopped_ms = 0;
    status = history_mark_shared(coverage->env->history, coverage->stored.arrival, &err);
    env_wrote(coverage->env);
    bookmark_change(coverage->bookmark, true);
    coverage->env->progressed = true;
    return env_check(coverage->env, status, &err);
}

/* Only one run of covered seals is remembered. Of two that do not join, the earlier is: the later is asked for again.
 */
static void join(struct coverage *coverage, const struct answer *answer)
{
    struct answer *stored = &coverage->stored;
    struct alder_error err;
    struct own_seal next;
    if (stored->arrival <= mark_of(coverage)) {
        *stored = *answer;
    } else if (seal_key_compare(&answer->from, &stored->from) <= 0) {
        if (answer->arrival >= stored->arrival)
            *stored = *answer;
    } else if (env_check(coverage->env,
                         history_next_own(coverage->env->history, stored->arrival, answer->arrival, &next, &err),
                         &err) &&
               covers(answer, &next)) {
        stored->arrival = answer->arrival;
    }
}

void coverage_take(struct coverage *coverage, const struct neighbour *from, const struct message *receipt)
{
    struct coverage_link *link = coverage_link(coverage, from);
    struct answer answer = {receipt->mark, receipt->summary.floor};
    struct answer *own_word = receipt->reason == RECEIPT_HELD ? &link->held : &link->too_old;
    if (receipt->hops == 0)
        link->narrow = receipt->narrow;
    if (receipt->hops == 0 && receipt->reason != RECEIPT_LACKING && answer.arrival >= own_word->arrival)
        *own_word = answer;
    if (receipt->reason != RECEIPT_HELD)
        return;
    /* It may cover the seal at the mark although it does not join the run that is remembered. */
    struct answer remembered = coverage->stored;
    coverage->stored = answer;
    coverage_advance(coverage);
    coverage->stored = remembered;
    join(coverage, &answer);
    coverage_advance(coverage);
}

void coverage_commit_failed(struct coverage *coverage)
{
    coverage->first = (struct own_seal){0};
    coverage->stored = (struct answer){0};
    coverage->others_until = 0;
}

void coverage_retreat(struct coverage *coverage, uint64_t arrival)
{
    struct alder_error err;
    env_check(coverage->env, history_unmark_shared(coverage->env->history, arrival, &err), &err);
    env_wrote(coverage->env);
    coverage_commit_failed(coverage);
}
