#include "topic/replicate/mesh/scout.h"

enum { SEARCH_MS = 1000, SEARCH_MAX_MS = 1800000 };

void scout_init(struct scout *scout, struct env *env)
{
    *scout = (struct scout){.env = env, .running = true, .pause_ms = SEARCH_MS};
}

void scout_search(struct scout *scout)
{
    if (scout->running || !env_due(scout->env, scout->due_ms))
        return;
    scout->running = true;
    scout->pause_ms = min_u64(4 * scout->pause_ms, SEARCH_MAX_MS);
    scout->env->port->search(scout->env->context);
}

void scout_done(struct scout *scout)
{
    scout->running = false;
    scout->searched = true;
    scout->searched_ms = scout->env->now.steady_ms;
    scout->due_ms = scout->env->now.steady_ms + env_jitter(scout->env, scout->pause_ms);
}

void scout_hasten(struct scout *scout)
{
    scout->pause_ms = SEARCH_MS;
    scout->due_ms = min_u64(scout->due_ms, scout->env->now.steady_ms + env_jitter(scout->env, SEARCH_MS));
}
