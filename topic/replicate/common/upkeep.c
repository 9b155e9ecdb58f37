#include "topic/replicate/common/upkeep.h"

#include "topic/history/write/keys/granting.h"

enum { RETRY_MS = 1000 };

uint64_t upkeep_deadline_ms(const struct upkeep *upkeep)
{
    return max_u64(history_deadline_ms(upkeep->env->history), upkeep->resume_ms);
}

void upkeep_commit_failed(struct upkeep *upkeep)
{
    upkeep->resume_ms = upkeep->env->node->clearing_until_ms != 0 ? 0 : upkeep->env->now.steady_ms + RETRY_MS;
}

/* A clearing batch takes one step of each topic, as far as they fit. */
static bool takes_clearing_step(struct upkeep *upkeep)
{
    upkeep->resume_ms = max_u64(upkeep->env->node->clearing_until_ms, upkeep->env->now.steady_ms) + 1;
    return !overlay_is_full(upkeep->env->node->histories->overlay);
}

void upkeep_tick(struct upkeep *upkeep)
{
    /* New seals earn one step even in a full overlay, or a flood would keep retention from making room for them. */
    bool earned = history_state(upkeep->env->history)->last_arrival != upkeep->arrival;
    if (upkeep_deadline_ms(upkeep) > upkeep->env->now.steady_ms)
        return;
    if (upkeep->env->node->clearing_until_ms != 0 ? !takes_clearing_step(upkeep)
                                                  : !earned && !env_may_write(upkeep->env))
        return;
    struct alder_error err;
    bool owed_keys = history_owes_keys(upkeep->env->history);
    if (!env_check(upkeep->env, history_tick(upkeep->env->history, upkeep->env->now, &err), &err))
        upkeep->resume_ms = upkeep->env->now.steady_ms + RETRY_MS;
    upkeep->arrival = history_state(upkeep->env->history)->last_arrival;
    changes_note(upkeep->changes, ARRIVED_HERE, 0);
    if (owed_keys && !history_owes_keys(upkeep->env->history)) { /* Receipts waited for that. */
        upkeep->env->progressed = true;
        env_wake(upkeep->env, 0);
    }
}
