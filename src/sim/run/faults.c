/* What goes wrong during the measured time. */
#include "sim/run/run.h"

enum { DOWN_MAX_US = 10000000 };

static bool can_leave(const struct actor *actor)
{
    return actor_is_running(actor) && !actor->stays;
}

/* A stopped actor in the same topics. If its node is a copy of the model's, so is what it has read. */
static struct actor *add_lookalike(struct actor *model, struct cluster_node *node, bool copied)
{
    struct actor *actor = cast_add_actor(model->run, node);
    for (size_t i = 0; actor != NULL && i < model->memberships.count; i++) {
        struct member *original = model->memberships.items[i], *member = cast_add_member(actor, original->topic);
        if (member == NULL)
            return NULL;
        if (copied) {
            member->cursor = original->cursor;
            member->old_held = original->old_held;
            member->held = original->held;
            memcpy(member->holds, original->holds, original->topic->events * sizeof *member->holds);
        }
    }
    return actor;
}

/* Its command line names its peers and topics each time, since it can crash before it has committed them. */
static void restart(void *actor, uint64_t unused)
{
    (void)unused;
    cast_start(actor);
    cast_join_topics(actor);
}

static bool is_fixture(const struct actor *actor)
{
    return actor->stays;
}

/* One of its peers never leaves. A node whose every peer left before it could reach them has no way in. */
static void arrive(struct actor *actor)
{
    if (actor == NULL)
        return;
    for (size_t i = 0; i < ACTOR_PEERS_MAX; i++)
        actor->peers[i] = cast_pick(actor->run, i == 0 ? is_fixture : actor_is_reachable);
    restart(actor, 0);
}

static void replace_node(void *context, uint64_t number)
{
    struct run *run = context;
    struct actor *leaver = cast_pick(run, can_leave);
    if (leaver == NULL)
        return;
    cast_stop(leaver, number % 2 == 0 ? CLUSTER_VANISH : CLUSTER_QUIT);
    cast_retire(leaver);
    arrive(add_lookalike(leaver, cluster_add(run->cluster, *cluster_traits(leaver->node)), false));
}

static void clone_node(void *context, uint64_t unused)
{
    (void)unused;
    struct actor *original = cast_pick(context, actor_is_running);
    struct actor *clone = original == NULL ? NULL : add_lookalike(original, cluster_add_copy(original->node), true);
    arrive(clone);
    if (clone != NULL)
        clone->stays = original->stays;
}

static void crash_node(void *context, uint64_t number)
{
    struct run *run = context;
    struct actor *actor = cast_pick(run, actor_is_running);
    if (actor == NULL)
        return;
    cast_stop(actor, number % 2 == 0 ? CLUSTER_KILL : CLUSTER_VANISH);
    cluster_after(run->cluster, random_below(run->random, DOWN_MAX_US), restart, actor, 0);
}

static void break_link(void *context, uint64_t unused)
{
    (void)unused;
    struct actor *actor = cast_pick(context, actor_is_running);
    if (actor != NULL)
        cluster_break_link(actor->node, NULL);
}

static void vanish(void *context, uint64_t count)
{
    for (struct actor *actor; count > 0 && (actor = cast_pick(context, can_leave)) != NULL; count--) {
        cast_stop(actor, CLUSTER_VANISH);
        cast_retire(actor);
    }
}

/* The first two nodes always part, so that a split of a small network is one. */
static void set_sides(void *context, uint64_t sides)
{
    struct run *run = context;
    for (size_t i = 0; i < run->actors.count; i++)
        cluster_set_side(run->actors.items[i]->node, (unsigned)(i < 2 ? i % sides : random_below(run->random, sides)));
}

/* How often something that befalls a percentage of the nodes each minute happens in the measured time. */
static uint64_t occurrences(const struct sim_plan *plan, uint64_t percent)
{
    const uint64_t whole = UINT64_C(100) * 60000;
    return (plan->nodes * percent * plan->duration_ms + whole - 1) / whole;
}

void faults_start(struct run *run)
{
    const struct sim_plan *plan = run->plan;
    run_scatter(run, occurrences(plan, plan->churn), replace_node);
    run_scatter(run, occurrences(plan, plan->crashes), crash_node);
    run_scatter(run, occurrences(plan, plan->broken_links), break_link);
    run_scatter(run, plan->clones, clone_node);
    cluster_after(run->cluster, 500 * plan->duration_ms, vanish, run, plan->nodes * plan->vanish / 100);
    /* Each split lies in the middle of its own share of the time. */
    for (uint64_t i = 0; i < plan->splits; i++) {
        uint64_t share_ms = plan->duration_ms / plan->splits;
        uint64_t split_ms = plan->split_ms < share_ms ? plan->split_ms : share_ms;
        uint64_t start_ms = i * share_ms + (share_ms - split_ms) / 2;
        cluster_after(run->cluster, 1000 * start_ms, set_sides, run, 2);
        cluster_after(run->cluster, 1000 * (start_ms + split_ms), set_sides, run, 1);
    }
}
