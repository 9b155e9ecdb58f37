#include "topic/replicate/sync/catch_up.h"

enum {
    ANSWER_WAIT_MS = 2000,     /* For a member to answer, or to send more, before sealing without it. */
    HEADWAY_WAIT_MS = 8000,    /* Before sealing, while seals keep coming. */
    RULES_WAIT_MS = 30000,     /* For an owned topic's rules, without which nothing can be sealed anyway. */
    CATCH_UP_SEARCH_MS = 5000, /* For members to be found and to answer. */
    CATCH_UP_MAX_MS = 30000,   /* Or a publisher could put off its own removal by sending without end. */
};

void catch_up_start(struct catch_up *catch_up)
{
    catch_up->until_ms = catch_up->env->now.steady_ms + CATCH_UP_MAX_MS;
    recruit_start_over(catch_up->recruit);
    FOR_EACH_NEIGHBOUR (neighbour, catch_up->sync->neighbours) {
        schedule_link(catch_up->sync->schedule, neighbour)->unmet = true;
        schedule_round(catch_up->sync->schedule, neighbour, SYNC_AFRESH);
    }
}

/* A stall ends the wait for a member, unless it has shown seals that we lack: then the link may only be slow. */
static bool is_worth_waiting_for(const struct catch_up *catch_up, const struct neighbour *neighbour)
{
    const struct schedule_link *link = schedule_link(catch_up->sync->schedule, neighbour);
    return (neighbour->strikes == 0 || link->owes_seals) && (link->unmet || link->due == SYNC_AFRESH);
}

void catch_up_tick(struct catch_up *catch_up)
{
    if (catch_up->until_ms == 0)
        return;
    uint64_t started_ms = catch_up->until_ms - CATCH_UP_MAX_MS;
    bool awaits = !catch_up->recruit->settled && !env_due(catch_up->env, started_ms + CATCH_UP_SEARCH_MS);
    FOR_EACH_NEIGHBOUR (neighbour, catch_up->sync->neighbours)
        awaits |= is_worth_waiting_for(catch_up, neighbour);
    if (awaits && !env_due(catch_up->env, catch_up->until_ms))
        return;
    catch_up->until_ms = 0;
    catch_up->env->progressed = true;
}

static bool has_waited_enough(struct catch_up *catch_up)
{
    bool alone = recruit_is_alone(catch_up->recruit);
    if (history_descriptor(catch_up->env->history) == NULL)
        return alone || (catch_up->recruit->settled && sync_is_caught_up(catch_up->sync)) ||
               env_due(catch_up->env, catch_up->env->opened_ms + RULES_WAIT_MS);
    uint64_t heard_ms = max_u64(catch_up->env->opened_ms, catch_up->sync->gained_ms);
    /* A keeper that has just been asked agrees with a newcomer that there is nothing, and proves little by it. */
    bool informed = catch_up->recruit->settled || history_state(catch_up->env->history)->seals > 0;
    return alone || (informed && sync_is_caught_up(catch_up->sync)) ||
           env_due(catch_up->env, min_u64(heard_ms + ANSWER_WAIT_MS, catch_up->env->opened_ms + HEADWAY_WAIT_MS));
}

void catch_up_review_sealing(struct catch_up *catch_up)
{
    if (!catch_up->may_seal && has_waited_enough(catch_up))
        catch_up->may_seal = catch_up->env->progressed = true;
}
