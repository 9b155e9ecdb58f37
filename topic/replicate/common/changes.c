#include "topic/replicate/common/changes.h"

#include <inttypes.h>

enum { CHANGES_PER_TICK = 2048, RUNS_KEPT = 64, RUNS_MAX = 1024 };

void changes_note(struct changes *changes, enum arrival_way way, uint64_t source)
{
    env_wrote(changes->env);
    uint64_t last = history_state(changes->env->history)->last_arrival;
    struct arrival_run *run = changes->runs.count > 0 ? &changes->runs.items[changes->runs.count - 1] : NULL;
    if (last <= (run != NULL ? run->last : changes->runs_after))
        return;
    if (run == NULL || run->way != way || run->source != source)
        run = ARRAY_PUSH(&changes->runs);
    if (run != NULL)
        *run = (struct arrival_run){last, source, way};
}

void changes_rewind(struct changes *changes)
{
    changes->runs.count = 0;
    changes->runs_after = history_state(changes->env->history)->last_arrival;
}

struct arrival_run changes_run_at(const struct changes *changes, uint64_t position)
{
    if (position <= changes->runs_after)
        return (struct arrival_run){.last = changes->runs_after};
    size_t index = changes->runs.count;
    while (index > 0 && changes->runs.items[index - 1].last >= position)
        index--;
    return index < changes->runs.count ? changes->runs.items[index] : (struct arrival_run){.last = position};
}

void changes_trim(struct changes *changes, uint64_t needed_after)
{
    if (changes->runs.count < RUNS_KEPT)
        return;
    size_t old = 0;
    while (changes->runs.count - old > RUNS_KEPT / 2 &&
           (changes->runs.items[old].last <= needed_after || changes->runs.count - old > RUNS_MAX))
        changes->runs_after = changes->runs.items[old++].last;
    ARRAY_REMOVE(&changes->runs, 0, old);
}

bool changes_agree(const struct changes *changes, const uint8_t digest[FINGERPRINT_SIZE])
{
    return memcmp(digest, changes->summary.digest, FINGERPRINT_SIZE) == 0;
}

static void summarise(struct changes *changes, const struct history_view *view, bool latest_known)
{
    history_digest(changes->summary.digest, &view->state);
    changes->summary.floor = view->state.floor;
    if (latest_known)
        return;
    struct alder_error err;
    struct held_seal last;
    enum alder_status status = history_seek_seal(view, STORE_BEFORE, &KEY_END, &last, &err);
    changes->summary.latest = env_check(changes->env, status, &err) ? last.key : (struct seal_key){0};
}

static void count_withdrawal(struct withdrawals *withdrawals, const struct history_change *change)
{
    if (withdrawals->events == 0)
        withdrawals->publisher = change->publisher;
    withdrawals->by_others_too |= !peer_id_equal(&withdrawals->publisher, &change->publisher);
    withdrawals->voided |= change->kind == CHANGE_VOIDED;
    withdrawals->events += change->valid_events;
}

static void end_walk(struct changes *changes, struct changes_walk *walk, const struct history_view *view)
{
    struct withdrawals *withdrawals = &changes->withdrawals;
    changes->pending = changes->position < view->state.last_arrival;
    if (changes->pending)
        env_wake(changes->env, 0);
    /* One notice for a whole change of standing. */
    walk->reported = !changes->pending && withdrawals->events > 0 && topic_state_is_settled(&view->state);
    if (walk->reported) {
        env_notify(changes->env, REPLICA_NOTICE_WITHDRAWN,
                   "withdrew %" PRIu64 " event%s published by %s%s, which %s; see 'alder log --withdrawn'",
                   withdrawals->events, withdrawals->events == 1 ? "" : "s",
                   peer_id_format(&withdrawals->publisher).text, withdrawals->by_others_too ? " and others" : "",
                   withdrawals->voided ? "a device wrote after it was revoked"
                                       : "the new rules exclude and no remaining publisher has built on");
        *withdrawals = (struct withdrawals){0};
    }
    const struct summary before = changes->summary;
    summarise(changes, view, !walk->withdrew);
    changes->value_news += walk->count == 0 && view->state.values.changes > 0 && !changes_agree(changes, before.digest);
}

bool changes_next(struct changes *changes, struct changes_walk *walk, struct history_change *out)
{
    const struct history_view *view = changes->pending ? env_view(changes->env) : NULL;
    if (view == NULL)
        return false;
    if (changes->position >= view->state.last_arrival || walk->count == CHANGES_PER_TICK) {
        end_walk(changes, walk, view);
        return false;
    }
    struct alder_error err;
    enum alder_status status = history_next_change(view, changes->position, out, &err);
    if (status == ALDER_END)
        *out = (struct history_change){.kind = CHANGE_NONE, .position = view->state.last_arrival};
    else if (!env_check(changes->env, status, &err))
        return false;
    if (out->kind == CHANGE_STANDS)
        changes->summary.latest = out->seal.key;
    if ((out->kind == CHANGE_WITHDRAWN || out->kind == CHANGE_VOIDED) && out->valid_events > 0)
        count_withdrawal(&changes->withdrawals, out);
    changes->position = out->position;
    changes->changed_ms = changes->env->now.steady_ms;
    walk->withdrew |= out->kind == CHANGE_WITHDRAWN;
    walk->count++;
    return true;
}

void changes_start(struct changes *changes, uint64_t position)
{
    changes_rewind(changes);
    changes->position = min_u64(position, changes->runs_after);
    changes->pending = true;
    const struct history_view *view = env_view(changes->env);
    if (view != NULL)
        summarise(changes, view, false);
}
