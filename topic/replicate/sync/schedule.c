#include "topic/replicate/sync/schedule.h"

enum { BUSY_DOUBT_MS = 10000, RESTLESS_DOUBT_MS = 60000, PUSHED_PATIENCES = 10 };

void schedule_round(struct schedule *schedule, struct neighbour *neighbour, enum sync_cause cause)
{
    struct schedule_link *link = schedule_link(schedule, neighbour);
    if (link->due == SYNC_NONE)
        link->due_ms = max_u64(link->due_ms, schedule->env->now.steady_ms);
    if (cause > link->due)
        link->due = cause;
    env_wake(schedule->env, link->due_ms);
}

void schedule_all(struct schedule *schedule)
{
    FOR_EACH_NEIGHBOUR (neighbour, schedule->neighbours)
        schedule_round(schedule, neighbour, SYNC_AFRESH);
}

void schedule_room_gained(struct schedule *schedule)
{
    FOR_EACH_NEIGHBOUR (neighbour, schedule->neighbours) {
        if (schedule_link(schedule, neighbour)->awaits_room)
            schedule_round(schedule, neighbour, SYNC_AFRESH);
        schedule_link(schedule, neighbour)->awaits_room = false;
    }
}

/* ---- Doubts ---- */

static void start_doubting(struct schedule *schedule, struct neighbour *neighbour)
{
    struct schedule_link *link = schedule_link(schedule, neighbour);
    if (changes_agree(schedule->changes, neighbour->summary.digest)) {
        link->doubt = DOUBT_NONE;
    } else if (!env_holds(schedule->env, &neighbour->summary.latest)) {
        link->doubt = DOUBT_SEAL;
        link->doubted = neighbour->summary.latest;
        link->doubt_ms = neighbour->summary_ms;
    } else if (link->doubt != DOUBT_DIGEST) {
        link->doubt = DOUBT_DIGEST;
        link->doubt_ms = schedule->env->now.steady_ms;
    }
}

void schedule_on_have(struct schedule *schedule, struct neighbour *from, const struct message *message)
{
    from->summary = message->summary;
    from->summary_ms = schedule->env->now.steady_ms;
    if (schedule_link(schedule, from)->doubt != DOUBT_SEAL)
        start_doubting(schedule, from);
    if (message->skipped && !env_holds(schedule->env, &from->summary.latest))
        schedule_round(schedule, from, SYNC_COMPARE);
}

static uint64_t seal_doubt_end_ms(const struct schedule *schedule, const struct schedule_link *link)
{
    uint64_t since_ms = min_u64(max_u64(link->doubt_ms, tree_busy_ms(schedule->tree)), link->doubt_ms + BUSY_DOUBT_MS);
    return since_ms + neighbours_patience_ms(schedule->neighbours);
}

static void settle_doubt(struct schedule *schedule, struct neighbour *neighbour)
{
    struct schedule_link *link = schedule_link(schedule, neighbour);
    if (link->doubt != DOUBT_NONE && changes_agree(schedule->changes, neighbour->summary.digest))
        link->doubt = DOUBT_NONE;
    while (link->doubt == DOUBT_SEAL && env_due(schedule->env, seal_doubt_end_ms(schedule, link))) {
        if (env_holds(schedule->env, &link->doubted)) {
            start_doubting(schedule, neighbour);
        } else {
            link->doubt = DOUBT_NONE;
            link->awaited = link->doubted;
            schedule_round(schedule, neighbour, SYNC_MEND);
        }
    }
    if (link->doubt != DOUBT_DIGEST)
        return;
    uint64_t patience_ms = neighbours_patience_ms(schedule->neighbours);
    uint64_t rest_ms =
        max_u64(neighbour->summary_ms, schedule->changes->changed_ms) + 3 * ANNOUNCE_MAX_MS / 2 + patience_ms;
    if (env_due(schedule->env, min_u64(rest_ms, link->doubt_ms + RESTLESS_DOUBT_MS + patience_ms))) {
        link->doubt = DOUBT_NONE;
        schedule_round(schedule, neighbour, SYNC_COMPARE);
    }
}

void schedule_review(struct schedule *schedule, struct neighbour *neighbour)
{
    if (schedule_link(schedule, neighbour)->doubt == DOUBT_NONE)
        start_doubting(schedule, neighbour);
}

void schedule_tick(struct schedule *schedule)
{
    FOR_EACH_NEIGHBOUR (neighbour, schedule->neighbours)
        settle_doubt(schedule, neighbour);
}

/* ---- The line for rounds ---- */

/* Whether the tree is bringing seals just now. */
static bool is_pushed_to(const struct schedule *schedule)
{
    bool attached = false;
    FOR_EACH_NEIGHBOUR (neighbour, schedule->neighbours)
        attached |= tree_is_eager(schedule->tree, neighbour) && !schedule_link(schedule, neighbour)->unmet;
    return attached &&
           schedule->env->now.steady_ms <
               schedule->changes->changed_ms + PUSHED_PATIENCES * neighbours_patience_ms(schedule->neighbours);
}

void schedule_meet(struct schedule *schedule, struct neighbour *neighbour, bool afresh)
{
    const struct topic_state *state = history_state(schedule->env->history);
    afresh |= history_has_gaps(state) || state->damaged > 0 || state->lacking > 0;
    /* A node that has only ever accepted neighbours has timed no round trip, and its time-outs need one. Sealing does
     * not wait for a round that serves only that. */
    bool is_untimed = schedule->neighbours->round_trip_ms == 0;
    if (is_untimed && !afresh && changes_agree(schedule->changes, neighbour->summary.digest)) {
        schedule_note_level(schedule, neighbour, neighbour->summary.digest);
        schedule_round(schedule, neighbour, SYNC_AFRESH);
        return;
    }
    afresh |= is_untimed;
    /* While the tree brings seals, a visit's summary counts as an announcement. A round would fetch what is on its
     * way down the tree, and leave all the members below to fetch it in turn. */
    if (!afresh && !tree_is_eager(schedule->tree, neighbour) && is_pushed_to(schedule)) {
        schedule_review(schedule, neighbour);
        return;
    }
    schedule_link(schedule, neighbour)->unmet = true;
    schedule_round(schedule, neighbour, afresh ? SYNC_AFRESH : SYNC_COMPARE);
}

void schedule_note_level(struct schedule *schedule, struct neighbour *neighbour, const uint8_t *digest)
{
    struct schedule_link *link = schedule_link(schedule, neighbour);
    memcpy(link->level_digest, digest, FINGERPRINT_SIZE);
    link->unmet = link->owes_seals = false;
    schedule->env->progressed = true;
}

bool schedule_agrees(const struct schedule *schedule, const struct neighbour *neighbour, const uint8_t *digest)
{
    return changes_agree(schedule->changes, digest) &&
           !(schedule_link(schedule, neighbour)->unmet && history_has_gaps(history_state(schedule->env->history)));
}

/* Drops a due round whose cause has gone. */
static void review(struct schedule *schedule, struct neighbour *neighbour)
{
    struct schedule_link *link = schedule_link(schedule, neighbour);
    const uint8_t *digest = neighbour->summary.digest;
    if ((link->due != SYNC_MEND && link->due != SYNC_COMPARE) || !env_holds(schedule->env, &link->awaited))
        return;
    if (link->due == SYNC_MEND) {
        link->due = SYNC_NONE;
        schedule_review(schedule, neighbour);
    } else if (changes_agree(schedule->changes, digest) || memcmp(digest, link->level_digest, FINGERPRINT_SIZE) == 0) {
        link->due = SYNC_NONE;
        schedule_note_level(schedule, neighbour, digest);
    }
}

struct neighbour *schedule_next(struct schedule *schedule, uint64_t except)
{
    struct neighbour *best = NULL;
    FOR_EACH_NEIGHBOUR (neighbour, schedule->neighbours) {
        const struct schedule_link *link = schedule_link(schedule, neighbour);
        if (link->due == SYNC_NONE || link->awaits_room || neighbour->serial == except)
            continue;
        review(schedule, neighbour);
        if (link->due == SYNC_NONE || !env_due(schedule->env, link->due_ms))
            continue;
        if (best == NULL || link->due_ms + neighbour->strikes * SYNC_TURN_MS <
                                schedule_link(schedule, best)->due_ms + best->strikes * SYNC_TURN_MS)
            best = neighbour;
    }
    return best;
}
