#include "sim/run/faults.h"

enum { DOWN_MAX_US = 10000000 };

static bool can_leave(const struct actor *actor)
{
    return actor_is_running(actor) && !actor->stays;
}

/* A stopped actor in the same topics. If its node is a copy of the model's, so is what it has read. */
static struct actor *add_lookalike(struct faults *faults, struct actor *model, struct cluster_node *node, bool copied)
{
    struct actor *actor = cast_add_actor(faults->cast, node);
    for (size_t i = 0; actor != NULL && i < model->memberships.count; i++) {
        struct member *original = model->memberships.items[i],
                      *member = cast_add_member(faults->cast, actor, original->topic);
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

static void stop(struct faults *faults, struct actor *actor, enum cluster_ending ending)
{
    cast_stop(faults->cast, actor, ending);
    workload_abandon(faults->workload, actor);
}

static void restart(void *context, uint64_t index)
{
    struct faults *faults = context;
    struct actor *actor = faults->cast->actors.items[index];
    cast_start(faults->cast, actor);
    /* A commit can outlive the crash that kept anyone from hearing of it. */
    for (size_t i = 0; i < actor->memberships.count; i++)
        promises_read(faults->promises, actor->memberships.items[i]->index);
    /* A node can crash before it has committed its topics, so its command line names them each time. */
    cast_join_topics(faults->cast, actor);
}

static bool is_fixture(const struct actor *actor)
{
    return actor->stays;
}

/* One of a newcomer's peers never leaves. A node whose every peer left before it could reach them has no way in. */
static void arrive(struct faults *faults, struct actor *actor)
{
    if (actor == NULL)
        return;
    for (size_t i = 0; i < ACTOR_PEERS_MAX; i++)
        actor->peers[i] = cast_pick(faults->cast, i == 0 ? is_fixture : actor_is_reachable);
    restart(faults, actor->node->machine.index);
}

static void replace_node(void *context, uint64_t number)
{
    struct faults *faults = context;
    struct actor *leaver = cast_pick(faults->cast, can_leave);
    if (leaver == NULL)
        return;
    stop(faults, leaver, number % 2 == 0 ? CLUSTER_VANISH : CLUSTER_QUIT);
    cast_retire(leaver);
    arrive(faults,
           add_lookalike(faults, leaver, cluster_add(faults->stage->cluster, leaver->node->machine.traits), false));
}

static void clone_node(void *context, uint64_t unused)
{
    (void)unused;
    struct faults *faults = context;
    struct actor *original = cast_pick(faults->cast, actor_is_running);
    struct actor *clone =
        original == NULL ? NULL : add_lookalike(faults, original, cluster_add_copy(original->node), true);
    arrive(faults, clone);
    if (clone != NULL)
        clone->stays = original->stays;
}

static void crash_node(void *context, uint64_t number)
{
    struct faults *faults = context;
    struct actor *actor = cast_pick(faults->cast, actor_is_running);
    if (actor == NULL)
        return;
    stop(faults, actor, number % 2 == 0 ? CLUSTER_KILL : CLUSTER_VANISH);
    world_after(faults->stage->world, random_below(faults->stage->random, DOWN_MAX_US), restart, faults,
                actor->node->machine.index);
}

static void break_link(void *context, uint64_t unused)
{
    (void)unused;
    struct faults *faults = context;
    struct actor *actor = cast_pick(faults->cast, actor_is_running);
    if (actor != NULL)
        cluster_break_link(actor->node);
}

static void vanish(void *context, uint64_t count)
{
    struct faults *faults = context;
    for (struct actor *actor; count > 0 && (actor = cast_pick(faults->cast, can_leave)) != NULL; count--) {
        stop(faults, actor, CLUSTER_VANISH);
        cast_retire(actor);
    }
}

/* The first two nodes always part, so that a split of a small network is one. */
static void set_sides(void *context, uint64_t sides)
{
    struct faults *faults = context;
    for (size_t i = 0; i < faults->cast->actors.count; i++)
        cluster_set_side(faults->cast->actors.items[i]->node,
                         (unsigned)(i < 2 ? i % sides : random_below(faults->stage->random, sides)));
}

/* How often something that befalls a percentage of the nodes each minute happens in the measured time. */
static uint64_t occurrences(const struct sim_plan *plan, uint64_t percent)
{
    const uint64_t whole = UINT64_C(100) * 60000;
    return (plan->nodes * percent * plan->duration_ms + whole - 1) / whole;
}

void faults_start(struct faults *faults)
{
    const struct sim_plan *plan = faults->stage->plan;
    stage_scatter(faults->stage, occurrences(plan, plan->churn), replace_node, faults);
    stage_scatter(faults->stage, occurrences(plan, plan->crashes), crash_node, faults);
    stage_scatter(faults->stage, occurrences(plan, plan->broken_links), break_link, faults);
    stage_scatter(faults->stage, plan->clones, clone_node, faults);
    world_after(faults->stage->world, 500 * plan->duration_ms, vanish, faults, plan->nodes * plan->vanish / 100);
    /* Each split lies in the middle of its own share of the time. */
    for (uint64_t i = 0; i < plan->splits; i++) {
        uint64_t share_ms = plan->duration_ms / plan->splits;
        uint64_t split_ms = min_u64(plan->split_ms, share_ms);
        uint64_t start_ms = i * share_ms + (share_ms - split_ms) / 2;
        world_after(faults->stage->world, 1000 * start_ms, set_sides, faults, 2);
        world_after(faults->stage->world, 1000 * (start_ms + split_ms), set_sides, faults, 1);
    }
}
