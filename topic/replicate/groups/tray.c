#include "topic/replicate/groups/tray.h"

#include <stdlib.h>

#include "topic/history/tables/tallies.h"

enum {
    OVERDUE_MS = 2000,
    CLAIMS_MIN = 8,
    CLAIM_LAPSE_MS = 1000, /* Claims that a worker does not get round to go back to the others. */
    CLAIM_PAUSE_MS = 500,  /* After a batch was lost whole. */
};

/* Why the later events of a lane have to wait. */
enum lane_state { LANE_FREE, LANE_WAITS, LANE_ELSEWHERE };

void tray_init(struct tray *tray, struct env *env, uint32_t capacity)
{
    *tray = (struct tray){env, capacity, .choose_ms = MOMENT_NEVER, .batch_size = CLAIMS_MIN};
    map_init(&tray->by_mark, MARK_SIZE, sizeof(struct task *), env->node->histories->random);
}

void tray_free(struct tray *tray)
{
    for (size_t i = 0; i < tray->tasks.count; i++)
        free(tray->tasks.items[i]);
    free(tray->tasks.items);
    map_free(&tray->by_mark);
}

static void set_state(struct tray *tray, struct task *task, enum task_state state)
{
    tray->in_hand += (size_t)(state == TASK_IN_HAND) - (task->state == TASK_IN_HAND);
    tray->claimed += (size_t)(state == TASK_CLAIMED) - (task->state == TASK_CLAIMED);
    task->state = state;
    tray->has_changed = true;
    if (state == TASK_CLEARED) {
        tray->cleared += task->number != 0;
        map_remove(&tray->by_mark, &task->mark);
    }
}

static struct task *add(struct tray *tray, const struct chore *chore, const struct event_mark *mark)
{
    struct task **slot = ARRAY_PUSH(&tray->tasks);
    if (slot == NULL)
        return NULL;
    if ((*slot = map_add_object(&tray->by_mark, mark, sizeof **slot)) == NULL) {
        tray->tasks.count--;
        return NULL;
    }
    **slot = (struct task){*chore, *mark, .offered_ms = tray->env->now.steady_ms};
    tray->has_changed = true;
    return *slot;
}

void tray_pass_over(struct tray *tray)
{
    tray->offers++;
    tray->cleared++;
}

enum alder_status tray_offer(struct tray *tray, const struct chore *chore, const struct event_mark *mark,
                             struct alder_error *err)
{
    if (tray->offers - tray->cleared >= CHORES_WAITING_MAX)
        return error_set(err, ALDER_LIMIT, "a worker has offered more than %d unfinished events", CHORES_WAITING_MAX);
    struct task *task = map_object(&tray->by_mark, mark);
    if (task == NULL && (task = add(tray, chore, mark)) == NULL)
        return error_no_memory(err);
    if (task->number == 0) {
        task->number = ++tray->offers;
        return ALDER_OK;
    }
    /* Another copy of the event. The earlier one may have been withdrawn. */
    if (task->state < TASK_IN_HAND)
        task->chore = *chore;
    tray_pass_over(tray);
    return ALDER_OK;
}

enum alder_status tray_hold(struct tray *tray, const struct chore *chore, const struct event_mark *mark,
                            struct alder_error *err)
{
    if (tray->in_hand >= CHORES_IN_HAND_MAX)
        return error_set(err, ALDER_LIMIT, "a worker holds more than %d events", CHORES_IN_HAND_MAX);
    struct task *task = map_object(&tray->by_mark, mark);
    if (task == NULL && (task = add(tray, chore, mark)) == NULL)
        return error_no_memory(err);
    set_state(tray, task, TASK_IN_HAND);
    return ALDER_OK;
}

void tray_finish(struct tray *tray, const struct event_mark *mark)
{
    struct task *task = map_object(&tray->by_mark, mark);
    if (task != NULL)
        set_state(tray, task, TASK_FINISHED);
}

void tray_forget(struct tray *tray, const struct event_mark *mark)
{
    struct task *task = map_object(&tray->by_mark, mark);
    if (task == NULL)
        return;
    tray->must_tell |= task->state != TASK_WAITING;
    set_state(tray, task, TASK_CLEARED);
}

void tray_on_tallied(struct tray *tray, const struct event_mark *mark)
{
    struct task *task = map_object(&tray->by_mark, mark);
    if (task != NULL && task->state != TASK_IN_HAND)
        set_state(tray, task, TASK_CLEARED);
}

void tray_review(struct tray *tray)
{
    for (size_t i = 0; i < tray->tasks.count; i++)
        if (tallies_find_mark(history_pending(tray->env->history), &tray->tasks.items[i]->mark, NULL) == ALDER_OK)
            tray_on_tallied(tray, &tray->tasks.items[i]->mark);
}

uint64_t tray_tidy(struct tray *tray)
{
    uint64_t settled = tray->offers;
    size_t kept = 0;
    for (size_t i = 0; i < tray->tasks.count; i++) {
        struct task *task = tray->tasks.items[i];
        if (task->state == TASK_CLEARED) {
            free(task);
            continue;
        }
        tray->tasks.items[kept++] = task;
        if (task->number != 0)
            settled = min_u64(settled, task->number - 1);
    }
    tray->tasks.count = kept;
    return settled;
}

void tray_list(const struct tray *tray, enum task_state state, struct buffer *out)
{
    for (size_t i = 0; i < tray->tasks.count; i++)
        if (tray->tasks.items[i]->state == state)
            buffer_append(out, &tray->tasks.items[i]->mark, MARK_SIZE);
}

/* ---- Choosing ---- */

static enum lane_state lane_of(const struct map *lanes, const struct task *task)
{
    const enum lane_state *state = task->chore.lane != 0 ? map_get(lanes, &task->chore.lane) : NULL;
    return state != NULL ? *state : LANE_FREE;
}

/* False if memory ran out, so that nothing later may be chosen. */
static bool block_lane(struct map *lanes, const struct task *task, enum lane_state why)
{
    if (task->chore.lane == 0)
        return true;
    enum lane_state *state = map_put(lanes, &task->chore.lane);
    if (state != NULL && why > *state)
        *state = why;
    return state != NULL;
}

static bool is_own(const struct crew *crew, const struct task *task)
{
    return crew_owns(crew, task->chore.lane != 0 ? task->chore.lane : bytes_get_uint(task->mark.bytes, 8));
}

static void drop_claim(struct tray *tray, struct task *task)
{
    set_state(tray, task, TASK_WAITING);
    tray->must_tell = true;
}

void tray_drop_claims(struct tray *tray)
{
    for (size_t i = 0; tray->claimed > 0 && i < tray->tasks.count; i++)
        if (tray->tasks.items[i]->state == TASK_CLAIMED)
            drop_claim(tray, tray->tasks.items[i]);
}

static void start_what_may(struct tray *tray, const struct crew *crew, struct map *lanes, chore_list *starts)
{
    bool agrees = crew_agrees(crew), has_won = crew_has_heard(crew, tray->claim_serial);
    size_t claims_left = tray->claimed;
    uint64_t floor = history_state(tray->env->history)->floor.clock;
    for (size_t i = 0; i < tray->tasks.count && (tray->in_hand < tray->capacity || claims_left > 0); i++) {
        struct task *task = tray->tasks.items[i];
        if (task->state > TASK_CLAIMED)
            continue;
        /* Its tally may have gone with it, here and everywhere else. */
        if (task->chore.clock < floor) {
            claims_left -= task->state == TASK_CLAIMED;
            tray_forget(tray, &task->mark);
            continue;
        }
        const struct foreign_hold *hold = map_get(&crew->holds, &task->mark);
        enum lane_state lane = lane_of(lanes, task);
        bool is_claimed = task->state == TASK_CLAIMED;
        bool is_lost = lane == LANE_ELSEWHERE || (hold != NULL && (!is_claimed || hold->is_busy || hold->outranks));
        claims_left -= is_claimed;
        if (is_claimed && is_lost)
            drop_claim(tray, task);
        bool may_start = hold == NULL && lane == LANE_FREE && (is_claimed ? has_won : agrees && is_own(crew, task));
        if (may_start && tray->in_hand < tray->capacity && ARRAY_APPEND(starts, task->chore, NULL) == ALDER_OK) {
            tray->used_a_claim |= is_claimed;
            set_state(tray, task, TASK_IN_HAND);
        } else if (!block_lane(lanes, task, is_lost ? LANE_ELSEWHERE : LANE_WAITS)) {
            return;
        }
    }
    if (has_won && tray->lapse_ms == 0)
        tray->lapse_ms = tray->env->now.steady_ms + CLAIM_LAPSE_MS;
}

static void claim_overdue(struct tray *tray, const struct crew *crew, struct map *lanes)
{
    for (size_t i = 0; i < tray->tasks.count && tray->claimed < tray->batch_size; i++) {
        struct task *task = tray->tasks.items[i];
        if (task->state != TASK_WAITING || lane_of(lanes, task) != LANE_FREE)
            continue;
        uint64_t due_ms = max_u64(task->offered_ms + OVERDUE_MS, tray->claim_from_ms);
        if (map_get(&crew->holds, &task->mark) != NULL) {
            if (!block_lane(lanes, task, LANE_ELSEWHERE))
                break;
        } else if (due_ms > tray->env->now.steady_ms) {
            tray->choose_ms = due_ms;
            break;
        } else {
            set_state(tray, task, TASK_CLAIMED);
        }
    }
    if (tray->claimed == 0)
        return;
    tray->claim_serial = crew->last_serial + 1;
    tray->lapse_ms = 0;
    tray->used_a_claim = false;
    tray->must_ask = true;
}

static void end_batch(struct tray *tray, bool has_lapsed)
{
    tray_drop_claims(tray);
    tray->claim_serial = 0;
    tray->batch_size = has_lapsed ? CLAIMS_MIN : min_size(2 * tray->batch_size, BEAT_CLAIMS_MAX);
    if (!tray->used_a_claim)
        tray->claim_from_ms = tray->env->now.steady_ms + env_jitter(tray->env, CLAIM_PAUSE_MS);
}

void tray_choose(struct tray *tray, const struct crew *crew, chore_list *starts)
{
    if (!tray->has_changed && !env_due(tray->env, tray->choose_ms))
        return;
    tray->choose_ms = MOMENT_NEVER;
    SCOPED(map_free) struct map lanes;
    map_init(&lanes, sizeof(uint64_t), sizeof(enum lane_state), tray->env->node->histories->random);
    start_what_may(tray, crew, &lanes, starts);
    bool has_lapsed = tray->claimed > 0 && tray->lapse_ms != 0 && tray->lapse_ms <= tray->env->now.steady_ms;
    if (tray->claim_serial != 0 && (tray->claimed == 0 || has_lapsed))
        end_batch(tray, has_lapsed);
    map_free(&lanes);
    if (tray->claimed == 0 && tray->in_hand < tray->capacity)
        claim_overdue(tray, crew, &lanes);
    if (tray->claimed > 0 && tray->lapse_ms != 0)
        tray->choose_ms = tray->lapse_ms;
    tray->has_changed = false;
    env_wake(tray->env, tray->choose_ms);
}
