#include "topic/replicate/groups/groups.h"

#include <stdlib.h>

enum {
    SHIFTS_MAX = 256,
    PAUSE_MS = 100,
    /* Workers pause for 30 s at a stretch and then for a fifth of the time, whatever a neighbour says. */
    PAUSE_COST_US = 5 * PAUSE_MS * 1000,
    PAUSE_BURST_MS = 120000,
};

void groups_init(struct groups *groups, struct sync *sync, size_t annex)
{
    struct env *env = sync->env;
    *groups = (struct groups){env, .sync = sync};
    groups->lists =
        (struct lists){env, sync->neighbours, &sync->schedule, .annex = annex + offsetof(struct groups_link, lists)};
    groups->board =
        (struct board){env, sync->neighbours, &groups->lists, .annex = annex + offsetof(struct groups_link, board)};
    groups->pruning = (struct pruning){env, .lists = &groups->lists};
}

static void remove_shift(struct groups *groups, size_t index)
{
    shift_free(groups->shifts.items[index]);
    free(groups->shifts.items[index]);
    ARRAY_REMOVE(&groups->shifts, index, 1);
    groups->lists.has_listeners = groups->shifts.count > 0;
}

void groups_close(struct groups *groups, const struct alder_error *cause)
{
    while (groups->shifts.count > 0) {
        shift_fail(groups->shifts.items[0], cause);
        remove_shift(groups, 0);
    }
    free(groups->shifts.items);
    FOR_EACH_NEIGHBOUR (neighbour, groups->lists.neighbours)
        lists_forget(&groups->lists, neighbour);
    buffer_free(&groups->lists.news);
    board_close(&groups->board);
}

void groups_meet(struct groups *groups)
{
    groups->met_ms = groups->env->now.steady_ms;
}

void groups_part(struct groups *groups, const struct neighbour *gone)
{
    lists_forget(&groups->lists, gone);
}

void groups_receive(struct groups *groups, struct neighbour *from, const struct message *message,
                    struct dag_reader *items)
{
    if (message->type == MESSAGE_BEAT)
        board_on_beat(&groups->board, from, message->data, items);
    else
        lists_receive(&groups->lists, from, message, items);
    if (message->type == MESSAGE_LEVEL && message->skipped)
        board_repeat(&groups->board, from);
    /* A digest that equals ours is settled at once, so that the beats behind it count. */
    if (message->type == MESSAGE_HAVE_TALLIES)
        lists_tick(&groups->lists);
}

void groups_commit_failed(struct groups *groups)
{
    lists_commit_failed(&groups->lists);
    pruning_commit_failed(&groups->pruning);
    for (size_t i = 0; i < groups->shifts.count; i++)
        shift_commit_failed(groups->shifts.items[i]);
}

/* ---- Workers ---- */

static struct shift *find_shift(const struct groups *groups, uint64_t ticket)
{
    for (size_t i = 0; i < groups->shifts.count; i++) {
        struct shift *shift = groups->shifts.items[i];
        if (shift->ticket == ticket && shift->phase != SHIFT_OVER && !shift->is_abandoned)
            return shift;
    }
    return NULL;
}

enum alder_status groups_add_worker(struct groups *groups, const struct worker_terms *terms, struct alder_error *err)
{
    if (terms->group.len == 0 || terms->group.len > SHARED_GROUP_NAME_MAX)
        return error_set(err, ALDER_INVALID, "a group's name has 1 to %d bytes", SHARED_GROUP_NAME_MAX);
    if (terms->capacity == 0 || terms->capacity > CHORES_IN_HAND_MAX)
        return error_set(err, ALDER_INVALID, "a worker has 1 to %d events in hand", CHORES_IN_HAND_MAX);
    /* A worker that has lost its connection, and come back, takes its own place. */
    for (size_t i = groups->shifts.count; i-- > 0;)
        if (groups->shifts.items[i]->nonce == terms->nonce && groups->shifts.items[i]->is_abandoned)
            remove_shift(groups, i);
    if (groups->shifts.count == SHIFTS_MAX)
        return error_set(err, ALDER_LIMIT, "a node runs at most %d workers in one topic", SHIFTS_MAX);
    struct shift *shift = malloc(sizeof *shift);
    if (shift == NULL || ARRAY_APPEND(&groups->shifts, shift, NULL) != ALDER_OK) {
        free(shift);
        return error_no_memory(err);
    }
    shift_init(shift, &groups->board, terms);
    groups->lists.has_listeners = true;
    return ALDER_OK;
}

void groups_take_steps(struct groups *groups, uint64_t ticket, const struct chore *steps, size_t count)
{
    struct shift *shift = find_shift(groups, ticket);
    struct alder_error cause;
    if (shift != NULL && shift_take_steps(shift, steps, count, &cause) != ALDER_OK) {
        shift->env->port->worker_news(shift->env->context, ticket,
                                      &(struct worker_news){WORKER_FAILED, .cause = &cause});
        shift_stop(shift, true);
    }
}

void groups_stop_worker(struct groups *groups, uint64_t ticket, bool is_abandoned)
{
    struct shift *shift = find_shift(groups, ticket);
    if (shift != NULL)
        shift_stop(shift, is_abandoned);
}

/* ---- Ticks ---- */

/* After a split, events can come a little ahead of the word that the other side has done them. */
static struct shift_weather read_weather(struct groups *groups)
{
    struct env *env = groups->env;
    const struct neighbours *neighbours = groups->lists.neighbours;
    bool is_behind = lists_are_behind(&groups->lists);
    bool is_level = neighbours_count(neighbours) == 0 || sync_is_caught_up(groups->sync);
    uint64_t stirred_ms = max_u64(groups->met_ms, groups->sync->gained_ms);
    bool is_stirred = stirred_ms != 0 && env->now.steady_ms < stirred_ms + 2 * neighbours_patience_ms(neighbours);
    if ((is_behind || is_stirred) && env_due(env, groups->paused_until_ms) &&
        env_due(env, rate_ready_ms(&groups->pauses, PAUSE_BURST_MS))) {
        rate_spend(&groups->pauses, env->now.steady_ms, PAUSE_COST_US);
        groups->paused_until_ms = env->now.steady_ms + PAUSE_MS;
    }
    return (struct shift_weather){groups->sync->recruit->settled && is_level && !is_behind,
                                  env_due(env, groups->paused_until_ms)};
}

static void spread_news(struct groups *groups)
{
    struct slice marks = buffer_view(&groups->lists.news);
    for (size_t i = 0; i < groups->shifts.count; i++) {
        struct tray *tray = &groups->shifts.items[i]->tray;
        if (groups->lists.news.failed)
            tray_review(tray);
        for (size_t k = 0; k < marks_count(marks); k++)
            tray_on_tallied(tray, marks_at(marks, k));
    }
    buffer_free(&groups->lists.news);
}

/* Returns an identity under which one of them works, or NULL. */
static const struct identity *tick_shifts(struct groups *groups)
{
    const struct identity *signer = NULL;
    struct shift_weather weather = read_weather(groups);
    for (size_t i = 0; i < groups->shifts.count; i++)
        shift_tally(groups->shifts.items[i]);
    spread_news(groups);
    for (size_t i = groups->shifts.count; i-- > 0;) {
        struct shift *shift = groups->shifts.items[i];
        shift_tick(shift, weather);
        if (shift->phase == SHIFT_OVER)
            remove_shift(groups, i);
        else if (shift->signer != NULL)
            signer = shift->signer;
    }
    return signer;
}

void groups_tick(struct groups *groups)
{
    lists_tick(&groups->lists);
    pruning_tick(&groups->pruning, groups->shifts.count > 0 ? tick_shifts(groups) : NULL);
    board_tick(&groups->board);
}
