#include "topic/replicate/mesh/candidates.h"

enum { CANDIDATES_MAX = 24 };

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

static bool passes(const struct candidate *candidate, enum candidate_filter filter)
{
    if (filter == PICK_ISLAND)
        return candidate->lost || candidate->unmet;
    return filter == PICK_ANY || candidate->rank == CANDIDATE_FULL;
}

static unsigned merit(const struct candidates *candidates, const struct candidate *candidate)
{
    bool shared = candidate->rank > CANDIDATE_FULL &&
                  candidates->env->port->is_held(candidates->env->context, &candidate->contact.id);
    return shared ? CANDIDATE_PREFERRED + 1 : candidate->rank;
}

struct candidate *candidates_pick(struct candidates *candidates, enum candidate_filter filter)
{
    struct candidate *best = NULL;
    unsigned best_merit = 0;
    size_t equals = 0;
    uint64_t ready_ms = MOMENT_NEVER;
    for (size_t i = 0; i < candidates->all.count; i++) {
        struct candidate *candidate = &candidates->all.items[i];
        if (!passes(candidate, filter))
            continue;
        if (filter != PICK_FULL && candidate->ready_ms > candidates->env->now.steady_ms) {
            ready_ms = min_u64(ready_ms, candidate->ready_ms);
            continue;
        }
        unsigned its_merit = merit(candidates, candidate);
        if (its_merit > best_merit) {
            best_merit = its_merit;
            equals = 0;
        }
        if (its_merit == best_merit && env_random(candidates->env, ++equals) == 0)
            best = candidate;
    }
    if (best == NULL)
        env_wake(candidates->env, ready_ms);
    return best;
}
