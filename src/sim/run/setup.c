#include "sim/run/setup.h"

#include <stdio.h>

static bool can_own(const struct actor *actor)
{
    return actor_is_honest(actor) && !actor->node->machine.traits.undiallable;
}

/* Whether this one of `left` is among the *wanted: over all of them, exactly that many are. */
static bool drawn(struct cast *cast, uint64_t *wanted, uint64_t left)
{
    bool chosen = random_below(cast->stage->random, left) < *wanted;
    *wanted -= chosen;
    return chosen;
}

/* The first node stays honest and diallable, so that there is always a way in. */
static void deal_traits(struct cast *cast)
{
    const struct sim_plan *plan = cast->stage->plan;
    uint64_t undiallable = plan->nodes * plan->undiallable / 100;
    uint64_t conducts[] = {[CLUSTER_SILENT] = plan->nodes * plan->silent / 100,
                           [CLUSTER_WITHHOLDING] = plan->nodes * plan->withholding / 100,
                           [CLUSTER_FLOODING] = plan->nodes * plan->flooding / 100};
    for (size_t i = 1; i < cast->actors.count; i++) {
        struct cluster_traits *traits = &cast->actors.items[i]->node->machine.traits;
        uint64_t left = cast->actors.count - i;
        traits->undiallable = drawn(cast, &undiallable, left);
        for (enum cluster_conduct conduct = CLUSTER_SILENT; conduct <= CLUSTER_FLOODING; conduct++) {
            if (drawn(cast, &conducts[conduct], left)) {
                traits->conduct = conduct;
                break;
            }
            left -= conducts[conduct];
        }
    }
}

static bool can_lie(const struct actor *actor)
{
    return actor_number(actor) > 0 && actor_is_honest(actor);
}

static void choose_liars(struct cast *cast)
{
    struct actor *liar;
    uint64_t count = cast->stage->plan->nodes * cast->stage->plan->lying / 100;
    for (; count > 0 && (liar = cast_pick(cast, can_lie)) != NULL; count--)
        liar->lies = true;
}

static void add_keepers(struct cast *cast, struct cluster_traits traits)
{
    const struct sim_plan *plan = cast->stage->plan;
    traits.core.keep_bytes = plan->keep_bytes;
    for (size_t number = 0; number < plan->keepers; number++) {
        struct actor *keeper = cast_add_actor(cast, cluster_add(cast->stage->cluster, traits));
        if (keeper == NULL)
            return;
        keeper->keeps = keeper->stays = true;
        for (size_t i = 0; i < plan->topics; i++)
            cast_add_member(cast, keeper, &cast->topics[i]);
        for (size_t i = number; i < plan->nodes; i += (size_t)plan->keepers)
            cast->actors.items[i]->keeper = keeper;
    }
}

static void name_topic(struct cast *cast, struct run_topic *topic, struct actor *owner)
{
    snprintf(topic->name.text, sizeof topic->name.text, "topic-%zu", (size_t)(topic - cast->topics) + 1);
    topic->owner = owner;
    topic->id = topic_id_of(&owner->node->identity.id, topic->name.text);
    owner->stays = true;
    cast_add_member(cast, owner, topic);
}

static void choose_members(struct cast *cast, struct run_topic *topic)
{
    const struct sim_plan *plan = cast->stage->plan;
    uint64_t wanted = (plan->members == 0 || plan->history > 0 ? plan->nodes : plan->members) - 1;
    uint64_t left = plan->nodes - 1;
    for (size_t i = 0; i < cast->actors.count && wanted > 0; i++)
        if (cast->actors.items[i] != topic->owner && drawn(cast, &wanted, left--))
            cast_add_member(cast, cast->actors.items[i], topic);
}

/* The first actor writes every topic's history, alone; the others will be copies of its folder. */
static void write_histories(struct cast *cast, struct workload *workload, struct actor *first)
{
    cast_start(cast, first);
    for (size_t i = 0; i < cast->stage->plan->topics && actor_is_running(first); i++) {
        name_topic(cast, &cast->topics[i], first);
        cast_create_topic(cast, &cast->topics[i]);
        workload_write_history(workload, &cast->topics[i]);
    }
    cast_stop(cast, first, CLUSTER_QUIT);
}

static void skip_histories(struct cast *cast)
{
    struct live_position now = {.index = UINT32_MAX};
    stage_check(cast->stage,
                history_last_arrival(cluster_store(cast->actors.items[0]->node), &now.arrival, &cast->stage->err));
    for (size_t i = 0; i < cast->members.count; i++) {
        cast->members.items[i]->folder.cursor = now;
        cast->members.items[i]->folder.old_held = cast->stage->plan->history;
    }
}

void setup_cast(struct cast *cast, struct workload *workload, struct cluster_traits traits)
{
    const struct sim_plan *plan = cast->stage->plan;
    workload_plan(workload);
    struct actor *first = cast_add_actor(cast, cluster_add(cast->stage->cluster, traits));
    if (first == NULL)
        return;
    if (plan->history > 0)
        write_histories(cast, workload, first);
    while (cast->actors.count < plan->nodes)
        if (cast_add_actor(cast, plan->history > 0 ? cluster_add_copy(first->node)
                                                   : cluster_add(cast->stage->cluster, traits)) == NULL)
            return;
    deal_traits(cast);
    choose_liars(cast);
    for (struct run_topic *topic = cast->topics; topic < cast->topics + plan->topics; topic++) {
        if (topic->owner == NULL)
            name_topic(cast, topic, cast_pick(cast, can_own));
        if (plan->workload == SIM_UNIFORM || plan->history > 0)
            choose_members(cast, topic);
    }
    for (size_t i = 0; i < workload->event_count && plan->workload == SIM_PULSARCAST; i++) {
        workload->events[i].author = cast_pick(cast, actor_is_honest);
        cast_add_member(cast, workload->events[i].author, workload->events[i].topic);
    }
    if (plan->history > 0)
        skip_histories(cast);
    add_keepers(cast, traits);
}
