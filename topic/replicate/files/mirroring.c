#include "topic/replicate/files/mirroring.h"

enum {
    MIRRORS_MAX = 8,
    PROMPTED_MIRRORS_MAX = 16,
    STEPS_PER_TICK = 128,
    ROOM_MS = 3000,
    PAUSE_MS = 5000,
    PAUSE_MAX_MS = 30 * 60 * 1000,
};

static void plan(struct mirroring *mirroring, enum walk walk)
{
    if (walk > mirroring->next_walk)
        mirroring->next_walk = walk;
}

void mirroring_meet(struct mirroring *mirroring)
{
    plan(mirroring, WALK_ALL);
    mirroring->again_ms = mirroring->pause_ms = 0;
}

static void try_file(struct mirroring *mirroring, const struct file_id *id, bool is_patient)
{
    struct file_entry file;
    enum stance stance =
        books_find(mirroring->books, id, &file) ? books_decide(mirroring->books, &file) : STANCE_UNKNOWN;
    if (stance == STANCE_TAKING)
        fetching_mirror(mirroring->fetching, &file.ref, is_patient);
    else if (stance == STANCE_NO_ROOM && mirroring->room_ms == 0)
        mirroring->room_ms = mirroring->env->now.steady_ms + ROOM_MS;
}

void mirroring_note_holder(struct mirroring *mirroring, const struct file_id *file)
{
    struct file_entry entry;
    if (books_totals(mirroring->books)->lacking == 0 || fetching_is_mirroring(mirroring->fetching, file) ||
        !books_find(mirroring->books, file, &entry) || entry.is_whole ||
        !files_policy_takes(history_state(mirroring->env->history), entry.ref.size))
        return;
    if (mirroring->fetching->mirror_count < PROMPTED_MIRRORS_MAX && env_may_write(mirroring->env))
        try_file(mirroring, file, false);
    else
        plan(mirroring, WALK_ALL);
}

static void follow_changes(struct mirroring *mirroring)
{
    if (mirroring->seen_changes == books_totals(mirroring->books)->changes)
        return;
    const struct history_view *view = env_view(mirroring->env);
    if (view == NULL || view->state.files.changes == mirroring->seen_changes)
        return;
    plan(mirroring, view->state.files.policy != mirroring->seen_policy ? WALK_ALL : WALK_NEW);
    mirroring->seen_changes = view->state.files.changes;
    mirroring->seen_policy = view->state.files.policy;
    mirroring->env->progressed = true;
}

static void follow_timers(struct mirroring *mirroring)
{
    struct env *env = mirroring->env;
    if (mirroring->fetching->has_missed && mirroring->again_ms == 0) {
        mirroring->pause_ms = min_u64(max_u64(2 * mirroring->pause_ms, PAUSE_MS), PAUSE_MAX_MS);
        mirroring->again_ms = env->now.steady_ms + env_jitter(env, mirroring->pause_ms);
    }
    mirroring->fetching->has_missed = false;
    if (mirroring->again_ms != 0 && env_due(env, mirroring->again_ms)) {
        mirroring->again_ms = 0;
        plan(mirroring, WALK_AGAIN);
    }
    if (mirroring->room_ms != 0 && env_due(env, mirroring->room_ms)) {
        mirroring->room_ms = 0;
        plan(mirroring, WALK_NEW);
    }
}

static void step(struct mirroring *mirroring, const struct history_view *view)
{
    if (mirroring->walk == WALK_NONE) {
        mirroring->walk = mirroring->next_walk;
        mirroring->next_walk = WALK_NONE;
        mirroring->at = (struct file_entry){0};
        mirroring->walk_arrival = view->state.last_arrival;
    }
    struct alder_error err;
    const struct file_entry *file = &mirroring->at;
    enum alder_status status = files_next_wanted(view, &mirroring->at, &err);
    if (!env_check(mirroring->env, status, &err)) {
        mirroring->fetching->has_missed |= status != ALDER_END;
        mirroring->walk = WALK_NONE;
        mirroring->tried_arrival = mirroring->walk_arrival;
        mirroring->env->progressed = true;
    } else if (mirroring->walk != WALK_NEW || file->arrival > mirroring->tried_arrival || !file->is_reserved) {
        try_file(mirroring, &file->ref.id, mirroring->walk == WALK_AGAIN);
    } else if (!fetching_is_mirroring(mirroring->fetching, &file->ref.id)) {
        mirroring->fetching->has_missed = true;
    }
}

void mirroring_tick(struct mirroring *mirroring)
{
    struct env *env = mirroring->env;
    follow_changes(mirroring);
    if (books_totals(mirroring->books)->lacking == 0 || traders_next(mirroring->traders, NULL) == NULL) {
        env->progressed |= mirroring->walk != WALK_NONE;
        mirroring->walk = mirroring->next_walk = WALK_NONE;
        return;
    }
    follow_timers(mirroring);
    if (mirroring->walk == WALK_AGAIN && mirroring->next_walk == WALK_ALL)
        mirroring->walk = WALK_NONE;
    for (size_t count = 0; mirroring->walk != WALK_NONE || mirroring->next_walk != WALK_NONE; count++) {
        const struct history_view *view = env_view(env);
        if (mirroring->fetching->mirror_count >= MIRRORS_MAX || view == NULL || !env_may_write(env))
            break;
        if (count == STEPS_PER_TICK) {
            env_wake(env, 0);
            break;
        }
        step(mirroring, view);
    }
    if (mirroring->fetching->has_missed)
        env_wake(env, 0);
    if (mirroring->room_ms != 0)
        env_wake(env, mirroring->room_ms);
}

bool mirroring_has_more(const struct mirroring *mirroring)
{
    const struct file_totals *totals = books_totals(mirroring->books);
    bool is_walking = mirroring->walk == WALK_NEW || mirroring->walk == WALK_ALL || mirroring->next_walk == WALK_NEW ||
                      mirroring->next_walk == WALK_ALL;
    return totals->lacking > 0 && mirroring->fetching->parts->failure == NULL &&
           (is_walking || totals->changes != mirroring->seen_changes);
}
