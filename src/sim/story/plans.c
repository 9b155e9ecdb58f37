#include "sim/story/plans.h"

#include "sim/story/troupe.h"

enum { DURATION_MS = 120000, DURATION_MIN_MS = 60000, EVENTS = 30, EVENTS_MAX = 10000 };
enum { WORKERS_EVENTS = 120, WORKERS_RETAIN_BYTES = 64 << 10 };

static void draw_state(struct sim_plan *plan, struct random *random)
{
    plan->events = 90;
    plan->duration_ms = 2 * (uint64_t)DURATION_MS;
    plan->is_private = random_below(random, 2);
    plan->hides_history = 0;
    plan->retain_bytes = random_below(random, 2) * (8 << 10);
    plan->retain_ms = random_below(random, 4) == 0 ? 30000 : 0;
    plan->ttl_ms = 1000 + random_below(random, 60000);
}

void story_draw_plan(struct sim_plan *plan, enum sim_story story)
{
    struct random random;
    random_init_number(&random, plan->seed);
    plan->story = story;
    plan->nodes = ROLE_COUNT;
    plan->warmup = 0;
    plan->events = EVENTS;
    plan->duration_ms = DURATION_MS;
    plan->latency_ms = 1 + random_below(&random, 100);
    plan->jitter_ms = random_below(&random, plan->latency_ms);
    plan->commit_ms = random_below(&random, 50);
    plan->skew_ms = random_below(&random, 2) * 3600000;
    plan->broken_links = random_below(&random, 2) * 50;
    plan->keepers = random_below(&random, 2) == 0 || story == SIM_STALLING_KEEPER;
    plan->is_private = random_below(&random, 3) > 0 || (story >= SIM_TWO_ADMINS && story != SIM_WORKERS);
    plan->hides_history = plan->is_private && (random_below(&random, 2) == 0 || story == SIM_ADDED_AGAIN);
    plan->ordered = random_below(&random, 3) == 0;
    if (story == SIM_WORKERS) {
        plan->events = WORKERS_EVENTS;
        plan->retain_bytes = random_below(&random, 3) == 0 ? WORKERS_RETAIN_BYTES : 0;
    }
    if (story == SIM_STATE)
        draw_state(plan, &random);
}

enum alder_status story_check_plan(const struct sim_plan *plan, struct alder_error *err)
{
    if (plan->hides_history && (plan->story == SIM_NO_STORY || !plan->is_private))
        return error_set(err, ALDER_INVALID, "joined needs private, and a scenario that tells a story");
    if (plan->story == SIM_NO_STORY)
        return ALDER_OK;
    uint64_t others = plan->members | plan->publishers | plan->workload | plan->warmup | plan->history | plan->lookups |
                      plan->flood | (plan->story == SIM_STATE ? plan->hides_history : plan->ttl_ms) | plan->deletions |
                      plan->removals | plan->undiallable | plan->silent | plan->withholding | plan->flooding |
                      plan->lying | plan->vanish | plan->churn | plan->crashes | plan->splits | plan->clones |
                      plan->absences | plan->turn_ms | plan->clock_jumps | plan->restores | plan->lost_receipts |
                      plan->bad_relays | plan->moves;
    if (others != 0 || plan->nodes != ROLE_COUNT || plan->topics != 1)
        return error_set(err, ALDER_INVALID,
                         "a story has its own nodes, topic and faults; of the faults it takes only broken-links");
    if (plan->events > EVENTS_MAX || plan->size_bytes > STORY_SIZE_MAX || plan->duration_ms < DURATION_MIN_MS)
        return error_set(err, ALDER_INVALID, "a story takes at least %d s, with at most %d events of %d bytes",
                         DURATION_MIN_MS / 1000, EVENTS_MAX, STORY_SIZE_MAX);
    if (plan->keepers > 1 || (plan->keepers == 0 && plan->story == SIM_STALLING_KEEPER))
        return error_set(err, ALDER_INVALID, "a story has at most one keeper, and stalling-keeper needs it");
    return ALDER_OK;
}
