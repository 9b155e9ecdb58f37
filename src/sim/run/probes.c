/* Look-ups, measured from end to end: one node joins a new topic, and a while later another must find it there. */
#include <stdio.h>
#include <stdlib.h>

#include "sim/run/run.h"

enum { ANNOUNCE_US = 10000000, POLL_US = 50000, SEARCH_MAX_US = 60000000 };

static struct topic_name probe_name(uint64_t number)
{
    struct topic_name name;
    snprintf(name.text, sizeof name.text, "probe-%llu", (unsigned long long)number);
    return name;
}

static bool join(struct actor *actor, struct probe *probe)
{
    struct topic_name name = probe_name((uint64_t)(probe - actor->run->probes.all));
    return run_check(actor->run, core_join(cluster_core(actor->node), NULL, &name, &probe->topic,
                                           cluster_moment(actor->node), &actor->run->err));
}

static bool holds_topic(struct actor *actor, const struct probe *probe)
{
    return actor != NULL && actor_is_running(actor) && core_is_joined(cluster_core(actor->node), &probe->topic);
}

static void end_probe(struct run *run, const struct probe *probe)
{
    struct actor *both[] = {probe->announcer, probe->seeker};
    for (size_t i = 0; i < 2; i++)
        if (holds_topic(both[i], probe))
            run_check(run, core_leave(cluster_core(both[i]->node), &probe->topic, true, cluster_moment(both[i]->node),
                                      &run->err));
    run->probes.open--;
}

/* A probe whose nodes stopped meanwhile is not counted. */
static void watch(void *context, uint64_t number)
{
    struct run *run = context;
    struct probe *probe = &run->probes.all[number];
    if (!holds_topic(probe->announcer, probe) || !holds_topic(probe->seeker, probe)) {
        end_probe(run, probe);
        return;
    }
    struct core *core = cluster_core(probe->seeker->node);
    struct replica_status status =
        replica_status(core_replica(core, &probe->topic), cluster_moment(probe->seeker->node));
    if (status.searching && cluster_now_us(run->cluster) - probe->sought_us < SEARCH_MAX_US) {
        cluster_after(run->cluster, POLL_US, watch, run, number);
        return;
    }
    struct core_counters counters = core_status(core).counters;
    if (counters.lookups > probe->before.lookups) {
        run->probes.searches += counters.lookups - probe->before.lookups;
        run->probes.rounds += counters.lookup_rounds - probe->before.lookup_rounds;
    }
    run->probes.ended++;
    run->probes.succeeded += status.neighbours > 0;
    end_probe(run, probe);
}

static void seek(void *context, uint64_t number)
{
    struct run *run = context;
    struct probe *probe = &run->probes.all[number];
    enum { DRAWS = 30 };
    for (int i = 0; i < DRAWS && (probe->seeker == NULL || probe->seeker == probe->announcer); i++)
        probe->seeker = cast_pick(run, actor_is_running);
    if (probe->seeker == NULL || probe->seeker == probe->announcer || !join(probe->seeker, probe)) {
        end_probe(run, probe);
        return;
    }
    probe->sought_us = cluster_now_us(run->cluster);
    probe->before = core_status(cluster_core(probe->seeker->node)).counters;
    cluster_after(run->cluster, POLL_US, watch, run, number);
}

static void announce(void *context, uint64_t number)
{
    struct run *run = context;
    struct probe *probe = &run->probes.all[number];
    probe->announcer = cast_pick(run, actor_is_reachable);
    if (probe->announcer == NULL || !join(probe->announcer, probe))
        return;
    run->probes.open++;
    cluster_after(run->cluster, ANNOUNCE_US + 40000 * run->plan->latency_ms, seek, run, number);
}

void probes_start(struct run *run)
{
    run->probes.all = calloc((size_t)run->plan->lookups + 1, sizeof *run->probes.all);
    if (run_has(run, run->probes.all))
        run_scatter(run, run->plan->lookups, announce);
}
