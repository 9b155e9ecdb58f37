#include "sim/run/probes.h"

#include <stdio.h>

enum { ANNOUNCE_US = 10000000, POLL_US = 50000, SEARCH_MAX_US = 60000000 };

struct probe {
    struct cid topic;
    struct actor *announcer;
    struct actor *seeker;
    uint64_t sought_us;
    struct core_counters before; /* The seeker's. */
};

static bool join(struct probes *probes, struct actor *actor, struct probe *probe)
{
    struct topic_name name;
    snprintf(name.text, sizeof name.text, "probe-%td", probe - probes->all);
    return stage_check(probes->stage, core_join(cluster_core(actor->node), NULL, &name, &probe->topic,
                                                cluster_moment(actor->node), &probes->stage->err));
}

static bool holds_topic(struct actor *actor, const struct probe *probe)
{
    return actor != NULL && actor_is_running(actor) && core_is_joined(cluster_core(actor->node), &probe->topic);
}

static void end_probe(struct probes *probes, const struct probe *probe)
{
    struct actor *both[] = {probe->announcer, probe->seeker};
    for (size_t i = 0; i < 2; i++)
        if (holds_topic(both[i], probe))
            stage_check(probes->stage, core_leave(cluster_core(both[i]->node), &probe->topic, true,
                                                  cluster_moment(both[i]->node), &probes->stage->err));
    probes->open--;
}

/* A probe whose nodes stopped meanwhile is not counted. */
static void watch(void *context, uint64_t number)
{
    struct probes *probes = context;
    struct probe *probe = &probes->all[number];
    if (!holds_topic(probe->announcer, probe) || !holds_topic(probe->seeker, probe)) {
        end_probe(probes, probe);
        return;
    }
    struct core *core = cluster_core(probe->seeker->node);
    struct replica_status status =
        replica_status(core_replica(core, &probe->topic), cluster_moment(probe->seeker->node));
    if (status.searching && probes->stage->world->now_us - probe->sought_us < SEARCH_MAX_US) {
        world_after(probes->stage->world, POLL_US, watch, probes, number);
        return;
    }
    struct core_counters counters = core_status(core).counters;
    if (counters.lookups > probe->before.lookups) {
        probes->searches += counters.lookups - probe->before.lookups;
        probes->rounds += counters.lookup_rounds - probe->before.lookup_rounds;
    }
    probes->ended++;
    probes->succeeded += status.neighbours > 0;
    end_probe(probes, probe);
}

static void seek(void *context, uint64_t number)
{
    struct probes *probes = context;
    struct probe *probe = &probes->all[number];
    enum { DRAWS = 30 };
    for (int i = 0; i < DRAWS && (probe->seeker == NULL || probe->seeker == probe->announcer); i++)
        probe->seeker = cast_pick(probes->cast, actor_is_running);
    if (probe->seeker == NULL || probe->seeker == probe->announcer || !join(probes, probe->seeker, probe)) {
        end_probe(probes, probe);
        return;
    }
    probe->sought_us = probes->stage->world->now_us;
    probe->before = core_status(cluster_core(probe->seeker->node)).counters;
    world_after(probes->stage->world, POLL_US, watch, probes, number);
}

static void announce(void *context, uint64_t number)
{
    struct probes *probes = context;
    struct probe *probe = &probes->all[number];
    probe->announcer = cast_pick(probes->cast, actor_is_reachable);
    if (probe->announcer == NULL || !join(probes, probe->announcer, probe))
        return;
    probes->open++;
    world_after(probes->stage->world, ANNOUNCE_US + 40000 * probes->stage->plan->latency_ms, seek, probes, number);
}

void probes_start(struct probes *probes)
{
    probes->all = stage_allocate(probes->stage, (size_t)probes->stage->plan->lookups * sizeof *probes->all);
    if (probes->all != NULL)
        stage_scatter(probes->stage, probes->stage->plan->lookups, announce, probes);
}
