#include <stdio.h>
#include <stdlib.h>

#include "sim/run/run.h"
#include "topic/history/history.h"

bool actor_is_running(const struct actor *actor)
{
    return cluster_is_running(actor->node);
}

bool actor_is_reachable(const struct actor *actor)
{
    return actor_is_running(actor) && !cluster_traits(actor->node)->undiallable;
}

bool actor_is_honest(const struct actor *actor)
{
    return cluster_traits(actor->node)->conduct == CLUSTER_HONEST;
}

static bool can_own(const struct actor *actor)
{
    return actor_is_honest(actor) && !cluster_traits(actor->node)->undiallable;
}

struct tally actor_tally(const struct actor *actor)
{
    struct tally tally = actor->stopped_cores;
    tally.traffic = cluster_traffic(actor->node);
    if (actor_is_running(actor)) {
        struct core_status status = core_status(cluster_core(actor->node));
        tally.seals_received += status.replicas.seals_received;
        tally.seals_admitted += status.histories.seals_admitted;
        tally.sync_bytes += status.replicas.sync_bytes;
    }
    return tally;
}

struct actor *cast_pick(struct run *run, bool (*fits)(const struct actor *actor))
{
    /* Fair draws while fitting actors are common; then a search, in case they are rare. */
    enum { DRAWS = 200 };
    size_t count = run->actors.count, index = 0;
    for (size_t tries = 0; tries < DRAWS + count; tries++) {
        index = tries < DRAWS ? (size_t)random_below(run->random, count) : (index + 1) % count;
        if (fits(run->actors.items[index]))
            return run->actors.items[index];
    }
    return NULL;
}

struct actor *cast_add_actor(struct run *run, struct cluster_node *node)
{
    struct actor *actor = node == NULL ? NULL : calloc(1, sizeof *actor);
    struct actor **slot = actor == NULL ? NULL : ARRAY_PUSH(&run->actors);
    if (!run_has(run, slot)) {
        free(actor);
        return NULL;
    }
    *actor = (struct actor){.run = run, .node = node};
    struct cluster_traits *traits = cluster_traits(node);
    traits->context = actor;
    traits->core.flood = run->plan->flood;
    uint64_t skew_us = 1000 * run->plan->skew_ms;
    traits->clock_offset_us = (int64_t)random_below(run->random, 2 * skew_us + 1) - (int64_t)skew_us;
    return *slot = actor;
}

struct member *cast_add_member(struct actor *actor, struct run_topic *topic)
{
    for (size_t i = 0; i < actor->memberships.count; i++)
        if (actor->memberships.items[i]->topic == topic)
            return actor->memberships.items[i];
    struct member *member = calloc(1, sizeof *member + topic->events * sizeof *member->holds);
    struct member **of_actor = member == NULL ? NULL : ARRAY_PUSH(&actor->memberships);
    if (!run_has(actor->run, of_actor)) {
        free(member);
        return NULL;
    }
    *member = (struct member){.actor = actor, .topic = topic, .joined_us = cluster_now_us(actor->run->cluster)};
    *of_actor = member;
    struct member **of_topic = ARRAY_PUSH(&topic->members);
    if (!run_has(actor->run, of_topic))
        return NULL;
    return *of_topic = member;
}

/* Whether this one of `left` is among the *wanted: over all of them, exactly that many are. */
static bool drawn(struct run *run, uint64_t *wanted, uint64_t left)
{
    bool chosen = random_below(run->random, left) < *wanted;
    *wanted -= chosen;
    return chosen;
}

/* The first node stays honest and diallable, so that there is always a way in. */
static void deal_traits(struct run *run)
{
    const struct sim_plan *plan = run->plan;
    uint64_t undiallable = plan->nodes * plan->undiallable / 100;
    uint64_t conducts[] = {[CLUSTER_SILENT] = plan->nodes * plan->silent / 100,
                           [CLUSTER_WITHHOLDING] = plan->nodes * plan->withholding / 100,
                           [CLUSTER_FLOODING] = plan->nodes * plan->flooding / 100};
    for (size_t i = 1; i < run->actors.count; i++) {
        struct cluster_traits *traits = cluster_traits(run->actors.items[i]->node);
        uint64_t left = run->actors.count - i;
        traits->undiallable = drawn(run, &undiallable, left);
        for (enum cluster_conduct conduct = CLUSTER_SILENT; conduct <= CLUSTER_FLOODING; conduct++) {
            if (drawn(run, &conducts[conduct], left)) {
                traits->conduct = conduct;
                break;
            }
            left -= conducts[conduct];
        }
    }
}

static void name_topic(struct run *run, struct run_topic *topic, struct actor *owner)
{
    snprintf(topic->name.text, sizeof topic->name.text, "topic-%zu", (size_t)(topic - run->topics) + 1);
    topic->owner = owner;
    topic->id = topic_id_of(&cluster_identity(owner->node)->id, topic->name.text);
    owner->stays = true;
    cast_add_member(owner, topic);
}

static void choose_members(struct run *run, struct run_topic *topic)
{
    const struct sim_plan *plan = run->plan;
    uint64_t wanted = (plan->members == 0 || plan->history > 0 ? plan->nodes : plan->members) - 1;
    uint64_t left = plan->nodes - 1;
    for (size_t i = 0; i < run->actors.count && wanted > 0; i++)
        if (run->actors.items[i] != topic->owner && drawn(run, &wanted, left--))
            cast_add_member(run->actors.items[i], topic);
}

/* The first actor writes every topic's history, alone; the others will be copies of its folder. */
static void write_histories(struct run *run, struct actor *first)
{
    cast_start(first);
    for (size_t i = 0; i < run->plan->topics && actor_is_running(first); i++) {
        name_topic(run, &run->topics[i], first);
        cast_create_topic(run, &run->topics[i]);
        workload_write_history(run, &run->topics[i]);
    }
    cast_stop(first, CLUSTER_QUIT);
}

static void skip_histories(struct run *run)
{
    struct live_position now = {.index = UINT32_MAX};
    run_check(run, history_last_arrival(cluster_store(run->actors.items[0]->node), &now.arrival, &run->err));
    for (size_t i = 0; i < run->actors.count; i++) {
        for (size_t j = 0; j < run->actors.items[i]->memberships.count; j++) {
            struct member *member = run->actors.items[i]->memberships.items[j];
            member->cursor = now;
            member->old_held = run->plan->history;
        }
    }
}

void cast_add_actors(struct run *run)
{
    const struct sim_plan *plan = run->plan;
    workload_plan(run);
    struct actor *first = cast_add_actor(run, cluster_add(run->cluster, (struct cluster_traits){0}));
    if (first == NULL)
        return;
    if (plan->history > 0)
        write_histories(run, first);
    while (run->actors.count < plan->nodes)
        if (cast_add_actor(run, plan->history > 0 ? cluster_add_copy(first->node)
                                                  : cluster_add(run->cluster, (struct cluster_traits){0})) == NULL)
            return;
    deal_traits(run);
    for (struct run_topic *topic = run->topics; topic < run->topics + plan->topics; topic++) {
        if (topic->owner == NULL)
            name_topic(run, topic, cast_pick(run, can_own));
        if (plan->workload == SIM_UNIFORM || plan->history > 0)
            choose_members(run, topic);
    }
    for (size_t i = 0; i < run->event_count && plan->workload == SIM_PULSARCAST; i++) {
        run->events[i].author = cast_pick(run, actor_is_honest);
        cast_add_member(run->events[i].author, run->events[i].topic);
    }
    if (plan->history > 0)
        skip_histories(run);
}

void cast_start(struct actor *actor)
{
    struct run *run = actor->run;
    actor->stopping = false;
    if (!run_check(run, cluster_start(actor->node, &run->err)))
        return;
    for (size_t i = 0; i < ACTOR_PEERS_MAX; i++)
        if (actor->peers[i] != NULL)
            run_check(run, cluster_introduce(actor->node, actor->peers[i]->node, &run->err));
    /* A commit can outlive the crash that kept anyone from hearing of it. */
    for (size_t i = 0; i < actor->memberships.count; i++)
        promises_read(actor->memberships.items[i], 0);
}

void cast_stop(struct actor *actor, enum cluster_ending ending)
{
    actor->stopped_cores = actor_tally(actor);
    actor->stopping = true;
    cluster_stop(actor->node, ending);
    workload_abandon(actor);
}

void cast_retire(struct actor *actor)
{
    actor->gone = true;
    for (size_t i = 0; i < actor->memberships.count; i++) {
        struct run_topic *topic = actor->memberships.items[i]->topic;
        size_t at = 0;
        while (topic->members.items[at]->actor != actor)
            at++;
        ARRAY_REMOVE(&topic->members, at, 1);
    }
}

static bool join(struct actor *actor, const struct run_topic *topic)
{
    struct cid id;
    return run_check(actor->run, core_join(cluster_core(actor->node), &cluster_identity(topic->owner->node)->id,
                                           &topic->name, &id, cluster_moment(actor->node), &actor->run->err));
}

void cast_join_topics(struct actor *actor)
{
    for (size_t i = 0; i < actor->memberships.count && actor_is_running(actor); i++)
        join(actor, actor->memberships.items[i]->topic);
}

void cast_create_topic(struct run *run, const struct run_topic *topic)
{
    if (!join(topic->owner, topic))
        return;
    struct moment now = cluster_moment(topic->owner->node);
    struct replica *replica = core_replica(cluster_core(topic->owner->node), &topic->id);
    struct rules_change rules = {.anyone_publishes = !run->plan->ordered, .anyone_requests = run->plan->ordered};
    if (run_check(run, history_create(replica_history(replica), &rules, now, &run->err)))
        replica_history_written(replica, now);
}

void cast_free(struct run *run)
{
    for (size_t i = 0; i < run->actors.count; i++) {
        struct actor *actor = run->actors.items[i];
        for (size_t j = 0; j < actor->memberships.count; j++)
            free(actor->memberships.items[j]);
        free(actor->memberships.items);
        free(actor);
    }
    free(run->actors.items);
    for (size_t i = 0; i < run->plan->topics && run->topics != NULL; i++)
        free(run->topics[i].members.items);
}
