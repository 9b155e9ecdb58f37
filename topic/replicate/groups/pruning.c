#include "topic/replicate/groups/pruning.h"

#include "topic/history/write/tallying.h"

enum {
    TALLIES_PER_TICK = 32,
    WALK_SPREAD_MS = 1000, /* So that mostly one worker lists an event again, and the others find that done. */
};

static enum alder_status read_next(struct pruning *pruning, const struct seal_key *after, struct buffer *storage,
                                   struct tally *out, struct alder_error *err)
{
    const struct history_view *view = history_pending(pruning->env->history);
    struct sum_tree tree = tallies_tree(view);
    struct held_seal next;
    TRY(sum_tree_next(&tree, BRANCH_ROOT, after, &next, err));
    return tallies_read(view, &next.key, storage, out, err);
}

static enum alder_status drop(struct pruning *pruning, const struct tally *tally, struct alder_error *err)
{
    TRY(history_drop_tally(pruning->env->history, tally, err));
    env_wrote(pruning->env);
    return ALDER_OK;
}

/* This and the next give ALDER_END once there is no more to do. */
static enum alder_status drop_oldest(struct pruning *pruning, uint64_t era, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct tally tally;
    TRY(read_next(pruning, &(struct seal_key){0}, &storage, &tally, err));
    return tally.era < era ? drop(pruning, &tally, err) : ALDER_END;
}

static enum alder_status walk_on(struct pruning *pruning, const struct identity *heir, struct alder_error *err)
{
    struct history *history = pruning->env->history;
    SCOPED(buffer_free) struct buffer storage = {0};
    struct tally tally;
    TRY(read_next(pruning, &pruning->walked, &storage, &tally, err));
    pruning->walked = tally_place(&tally);
    if (history_may_work(history, &tally.peer, &tally.device))
        return ALDER_OK;
    TRY(drop(pruning, &tally, err));
    struct event_mark orphans[TALLY_MARKS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < marks_count(tally.marks); i++)
        if (tallies_find_mark(history_pending(history), marks_at(tally.marks, i), NULL) != ALDER_OK)
            orphans[count++] = *marks_at(tally.marks, i);
    struct slice marks = {(const uint8_t *)orphans, count * MARK_SIZE};
    return count == 0 ? ALDER_OK : lists_add_own(pruning->lists, heir, tally.era, marks, &(struct seal_key){0}, err);
}

static void judge_signers(struct pruning *pruning)
{
    struct env *env = pruning->env;
    const struct history_view *view = history_pending(env->history);
    uint64_t revocations = env->node->histories->revocations_heard;
    if (cid_equal(&pruning->rules, &view->state.descriptor.cid) && pruning->revocations == revocations)
        return;
    struct alder_error err;
    struct tally_account account = {0};
    enum alder_status status = tallies_next_account(view, &account, &err);
    while (status == ALDER_OK && history_may_work(env->history, &account.peer, &account.device))
        status = tallies_next_account(view, &account, &err);
    if (!env_check(env, end_is_ok(status), &err))
        return;
    pruning->rules = view->state.descriptor.cid;
    pruning->revocations = revocations;
    pruning->is_walking = status == ALDER_OK;
    pruning->walk_ms = env->now.steady_ms + env_random(env, WALK_SPREAD_MS);
    pruning->walked = (struct seal_key){0};
}

void pruning_tick(struct pruning *pruning, const struct identity *heir)
{
    struct env *env = pruning->env;
    uint64_t era = tallies_floor(history_pending(env->history)).clock;
    if (pruning->lists->prune_ms != 0 && env_due(env, pruning->lists->prune_ms))
        pruning->pruned_era = pruning->lists->prune_ms = 0;
    if (heir != NULL)
        judge_signers(pruning);
    for (size_t count = 0; count < TALLIES_PER_TICK; count++) {
        bool is_old = pruning->pruned_era < era;
        if (!(is_old || (heir != NULL && pruning->is_walking && env_due(env, pruning->walk_ms))) || !env_may_write(env))
            return;
        struct alder_error err;
        enum alder_status status = is_old ? drop_oldest(pruning, era, &err) : walk_on(pruning, heir, &err);
        if (!env_check(env, end_is_ok(status), &err))
            return;
        if (status == ALDER_END && is_old)
            pruning->pruned_era = era;
        else if (status == ALDER_END)
            pruning->is_walking = false;
    }
    env_wake(env, 0);
}

void pruning_commit_failed(struct pruning *pruning)
{
    *pruning = (struct pruning){pruning->env, .lists = pruning->lists};
}
