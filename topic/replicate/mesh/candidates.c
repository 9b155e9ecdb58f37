#include "topic/replicate/mesh/candidates.h"

enum { CANDIDATES_MAX = 24, SEARCH_MAX_MS = 1800000 };

struct candidate *candidates_find(const struct candidates *candidates, const struct node_id *id)
{
    for (size_t i = 0; i < candidates->all.count; i++)
        if (node_id_equal(&candidates->all.items[i].contact.id, id))
            return &candidates->all.items[i];
    return NULL;
}

/* The entry that a newcomer of this rank may replace. Those that are shunned go last, or a flood of referrals would
 * lift the ban. */
static struct candidate *find_spare(struct candidates *candidates, enum candidate_rank rank)
{
    struct candidate *spare = NULL;
    size_t first = (size_t)env_random(candidates->env, CANDIDATES_MAX);
    for (size_t i = 0; i < CANDIDATES_MAX; i++) {
        struct candidate *candidate = &candidates->all.items[(first + i) % CANDIDATES_MAX];
        if (candidate->rank == CANDIDATE_SHUNNED && candidate->ready_ms > candidates->env->now.steady_ms)
            continue;
        if (spare == NULL || candidate->rank < spare->rank)
            spare = candidate;
    }
    if (spare == NULL)
        return &candidates->all.items[first];
    return rank == CANDIDATE_REFERRED && spare->rank == CANDIDATE_PREFERRED ? NULL : spare;
}

struct candidate *candidates_add(struct candidates *candidates, const struct contact *contact, enum candidate_rank rank)
{
    struct candidate *candidate = candidates_find(candidates, &contact->id);
    if (candidate != NULL)
        return candidate;
    if (candidates->all.count < CANDIDATES_MAX)
        candidate = ARRAY_PUSH(&candidates->all);
    else
        candidate = find_spare(candidates, rank);
    if (candidate != NULL)
        *candidate = (struct candidate){.contact = *contact, .rank = rank, .heard_ms = candidates->env->now.steady_ms};
    return candidate;
}

void candidates_remove(struct candidates *candidates, struct candidate *candidate)
{
    ARRAY_REMOVE(&candidates->all, (size_t)(candidate - candidates->all.items), 1);
}

void candidates_put_back(struct candidates *candidates, const struct candidate *candidate, uint64_t pause_ms)
{
    struct candidate *entry = candidates_add(candidates, &candidate->contact, candidate->rank);
    if (entry == NULL)
        return;
    *entry = *candidate;
    entry->unmet = false;
    entry->ready_ms = candidates->env->now.steady_ms + env_jitter(candidates->env, pause_ms);
}

bool candidates_lift_bars(struct candidates *candidates)
{
    bool lifted = false;
    for (size_t i = 0; i < candidates->all.count; i++) {
        struct candidate *candidate = &candidates->all.items[i];
        if (!candidate->barred || candidate->rank == CANDIDATE_SHUNNED)
            continue;
        candidate->barred = false;
        candidate->unmet = lifted = true;
        candidate->ready_ms = 0;
    }
    return lifted;
}

struct candidate *candidates_pick(struct candidates *candidates, enum candidate_filter filter)
{
    struct env *env = candidates->env;
    struct candidate *best = NULL;
    unsigned best_merit = 0;
    size_t equals = 0;
    uint64_t ready_ms = MOMENT_NEVER;
    for (size_t i = 0; i < candidates->all.count; i++) {
        struct candidate *candidate = &candidates->all.items[i];
        if ((filter == PICK_ISLAND && !candidate->lost && !candidate->unmet) ||
            (filter == PICK_FULL && candidate->rank != CANDIDATE_FULL))
            continue;
        if (filter != PICK_FULL && candidate->ready_ms > env->now.steady_ms) {
            ready_ms = min_u64(ready_ms, candidate->ready_ms);
            continue;
        }
        bool shares_link = candidate->rank > CANDIDATE_FULL && env->port->is_held(env->context, &candidate->contact.id);
        unsigned rank = shares_link ? CANDIDATE_PREFERRED + 1 : candidate->rank;
        unsigned merit = 2 * rank + (candidate->contact.address.port != 0);
        if (merit > best_merit) {
            best_merit = merit;
            equals = 0;
        }
        if (merit == best_merit && env_random(env, ++equals) == 0)
            best = candidate;
    }
    if (best == NULL)
        env_wake(env, ready_ms);
    return best;
}

void candidates_search(struct candidates *candidates)
{
    if (candidates->search.running || !env_due(candidates->env, candidates->search.due_ms))
        return;
    candidates->search.running = true;
    candidates->search.pause_ms = min_u64(4 * candidates->search.pause_ms, SEARCH_MAX_MS);
    candidates->env->port->search(candidates->env->context);
}

void candidates_search_done(struct candidates *candidates)
{
    candidates->search.running = false;
    candidates->search.searched = true;
    candidates->search.searched_ms = candidates->env->now.steady_ms;
    candidates->search.due_ms =
        candidates->env->now.steady_ms + env_jitter(candidates->env, candidates->search.pause_ms);
}

void candidates_hasten_search(struct candidates *candidates)
{
    candidates->search.pause_ms = SEARCH_MS;
    candidates->search.due_ms =
        min_u64(candidates->search.due_ms, candidates->env->now.steady_ms + env_jitter(candidates->env, SEARCH_MS));
}
