#include "sim/run/setup.h"

#include <stdio.h>

static bool can_own(const struct actor *actor)
{
    return actor_is_honest(actor) && !actor->node->machine.traits.undiallable;
}

static bool can_own_hidden(const struct actor *actor)
{
    return actor_is_honest(actor) && actor->node->machine.traits.undiallable;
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
    uint64_t undiallable = sim_count_undiallable(plan);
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

static void deal_routers(struct cast *cast)
{
    const struct sim_plan *plan = cast->stage->plan;
    uint64_t left = sim_count_undiallable(plan);
    uint64_t randomising = left * plan->random_ports / 100, resetting = left * plan->resetting / 100;
    uint64_t housemates = left * plan->housemates / 100;
    struct cluster_node *home = NULL;
    for (size_t i = 1; left > 0; i++) {
        struct cluster_node *node = cast->actors.items[i]->node;
        struct cluster_traits *traits = &node->machine.traits;
        if (!traits->undiallable)
            continue;
        traits->mapping_ms = plan->mapping_ms;
        if (drawn(cast, &randomising, left))
            traits->router = ROUTER_RANDOMISES_PORTS;
        else
            traits->router = drawn(cast, &resetting, left - randomising) ? ROUTER_RESETS_STRAYS : ROUTER_KEEPS_PORTS;
        if (home != NULL && drawn(cast, &housemates, left))
            traits->housemate = home;
        else
            home = node;
        left--;
    }
}

static bool can_misrelay(const struct actor *actor)
{
    return actor_number(actor) > 0 && can_own(actor);
}

static void choose_bad_relays(struct cast *cast)
{
    const struct sim_plan *plan = cast->stage->plan;
    struct actor *relay;
    uint64_t count = (plan->nodes - sim_count_undiallable(plan)) * plan->bad_relays / 100;
    for (; count > 0 && (relay = cast_pick(cast, can_misrelay)) != NULL; count--)
        relay->node->machine.traits.relaying = count % 2 == 0 ? RELAYING_NOTHING : RELAYING_WRONGLY;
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
    uint64_t eligible = plan->hidden ? sim_count_undiallable(plan) : plan->nodes;
    uint64_t wanted = (plan->members == 0 || plan->history > 0 ? eligible : plan->members) - 1;
    uint64_t left = eligible - 1;
    for (size_t i = 0; i < cast->actors.count && wanted > 0; i++) {
        struct actor *actor = cast->actors.items[i];
        if (actor != topic->owner && (!plan->hidden || actor->node->machine.traits.undiallable) &&
            drawn(cast, &wanted, left--))
            cast_add_member(cast, actor, topic);
    }
}

static struct actor *choose_owner(struct cast *cast)
{
    struct actor *owner = cast_pick(cast, cast->stage->plan->hidden ? can_own_hidden : can_own);
    return owner != NULL ? owner : cast->actors.items[0];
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
    deal_routers(cast);
    choose_bad_relays(cast);
    choose_liars(cast);
    first->stays |= plan->hidden;
    for (struct run_topic *topic = cast->topics; topic < cast->topics + plan->topics; topic++) {
        if (topic->owner == NULL)
            name_topic(cast, topic, choose_owner(cast));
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
