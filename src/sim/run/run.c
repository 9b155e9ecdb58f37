/* The phases of a simulation: build the network, join, warm up, measure, settle, judge. */
#include "sim/run/run.h"

#include <stdlib.h>

enum {
    SLICE_MS = 100,
    RAMP_STEP_US = 50000, /* Between one node's start, or joining, and the next's. */
    RAMP_MAX_US = 30000000,
    SETTLE_MS = 15000,
    WARMUP_STEP_US = 1000000,
    SAMPLES = 120,
};

const char sim_caveat[] =
    "The nodes are alder's real core. Links carry no Noise encryption, though its bytes and round "
    "trips are counted; nodes share identical stored objects; each signature is checked once; "
    "and computing takes no virtual time.";

bool run_check(struct run *run, enum alder_status status)
{
    if (status != ALDER_OK)
        cluster_abort(run->cluster, &run->err);
    return status == ALDER_OK;
}

bool run_has(struct run *run, const void *allocation)
{
    return allocation != NULL || run_check(run, error_no_memory(&run->err));
}

void run_scatter(struct run *run, uint64_t count, void (*act)(void *run, uint64_t number))
{
    for (uint64_t number = 0; number < count; number++)
        cluster_after(run->cluster, random_below(run->random, 1000 * run->plan->duration_ms), act, run, number);
}

enum alder_status sim_check_plan(const struct sim_plan *plan, struct alder_error *err)
{
    const uint64_t day_ms = UINT64_C(86400000);
    const struct {
        const char *what;
        uint64_t value, min, max;
    } bounds[] = {
        {"nodes", plan->nodes, plan->lookups > 0 ? 2 : 1, 100000},
        {"topics", plan->topics, plan->events > 0 || plan->warmup > 0, 100000},
        {"members", plan->members, 0, plan->nodes},
        {"events", plan->events, 0, 10000000},
        {"warmup", plan->warmup, 0, 100000},
        {"history", plan->history, 0, 10000000},
        {"lookups", plan->lookups, 0, 1000000},
        {"size, in bytes,", plan->size_bytes, 4, 8 << 20},
        {"duration, in ms,", plan->duration_ms, 1, 30 * day_ms},
        {"patience, in ms,", plan->patience_ms, 0, 30 * day_ms},
        {"latency, in ms,", plan->latency_ms, 0, 60000},
        {"jitter, in ms,", plan->jitter_ms, 0, 60000},
        {"commit-time, in ms,", plan->commit_ms, 0, 60000},
        {"skew, in ms,", plan->skew_ms, 0, 36600 * day_ms},
        {"undiallable", plan->undiallable, 0, 100},
        {"silent", plan->silent, 0, 100},
        {"withholding", plan->withholding, 0, 100},
        {"flooding", plan->flooding, 0, 100},
        {"the sum of silent, withholding and flooding", plan->silent + plan->withholding + plan->flooding, 0, 100},
        {"vanish", plan->vanish, 0, 100},
        {"churn", plan->churn, 0, 1000},
        {"crashes", plan->crashes, 0, 1000},
        {"broken-links", plan->broken_links, 0, 1000},
        {"splits", plan->splits, 0, plan->duration_ms},
        {"clones", plan->clones, 0, 10000},
    };
    for (size_t i = 0; i < sizeof bounds / sizeof *bounds; i++)
        if (bounds[i].value < bounds[i].min || bounds[i].value > bounds[i].max)
            return error_set(err, ALDER_INVALID, "%s is %llu, and must be from %llu to %llu", bounds[i].what,
                             (unsigned long long)bounds[i].value, (unsigned long long)bounds[i].min,
                             (unsigned long long)bounds[i].max);
    if (plan->workload == SIM_PULSARCAST && (plan->members > 0 || plan->publishers > 0))
        return error_set(err, ALDER_INVALID,
                         "members and publishers must be 0: in the pulsarcast workload, any node posts and so joins");
    if (plan->history > 0 && plan->members > 0)
        return error_set(err, ALDER_INVALID, "members must be 0: with a history, every node starts as a member");
    return ALDER_OK;
}

static enum alder_status pass_time(struct run *run, const char *phase, uint64_t duration_ms, sim_progress *progress,
                                   struct alder_error *err)
{
    do {
        if (progress != NULL && !progress(phase, cluster_now_us(run->cluster) / 1000))
            return error_set(err, ALDER_INTERRUPTED, "the simulation was stopped");
        uint64_t slice_ms = duration_ms < SLICE_MS ? duration_ms : SLICE_MS;
        TRY(cluster_run(run->cluster, slice_ms, err));
        duration_ms -= slice_ms;
    } while (duration_ms > 0);
    return ALDER_OK;
}

static void start_actor(void *context, uint64_t unused)
{
    (void)unused;
    struct actor *actor = context;
    actor->peers[0] = cast_pick(actor->run, actor_is_reachable);
    cast_start(actor);
}

static void join_topics(void *actor, uint64_t unused)
{
    (void)unused;
    cast_join_topics(actor);
}

/* Has each actor act in turn, and gives the time that this and its aftermath take. */
static uint64_t ramp_ms(struct run *run, void (*act)(void *actor, uint64_t unused))
{
    uint64_t step_us = RAMP_MAX_US / run->actors.count < RAMP_STEP_US ? RAMP_MAX_US / run->actors.count : RAMP_STEP_US;
    for (size_t i = 0; i < run->actors.count; i++)
        cluster_after(run->cluster, i * step_us, act, run->actors.items[i], 0);
    return run->actors.count * step_us / 1000 + SETTLE_MS + 20 * run->plan->latency_ms;
}

static enum alder_status prepare(struct run *run, sim_progress *progress, struct alder_error *err)
{
    const struct sim_plan *plan = run->plan;
    cast_add_actors(run);
    TRY(pass_time(run, "starting", 0, progress, err));
    TRY(pass_time(run, "starting", ramp_ms(run, start_actor), progress, err));
    for (size_t i = 0; i < plan->topics && plan->history == 0; i++)
        cast_create_topic(run, &run->topics[i]);
    TRY(pass_time(run, "joining", ramp_ms(run, join_topics), progress, err));
    if (plan->warmup == 0)
        return ALDER_OK;
    workload_start(run, 0, (size_t)plan->warmup, plan->warmup * WARMUP_STEP_US);
    return pass_time(run, "warming up", plan->warmup * WARMUP_STEP_US / 1000 + SETTLE_MS, progress, err);
}

static enum alder_status measure(struct run *run, sim_progress *progress, struct alder_error *err)
{
    const struct sim_plan *plan = run->plan;
    run->measuring_from_us = cluster_now_us(run->cluster);
    for (size_t i = 0; i < run->actors.count; i++)
        run->actors.items[i]->before_measuring = actor_tally(run->actors.items[i]);
    faults_start(run);
    probes_start(run);
    workload_start(run, (size_t)plan->warmup, (size_t)plan->events, 1000 * plan->duration_ms);
    figures_sample(run);
    for (uint64_t i = 0; i < SAMPLES; i++) {
        uint64_t step_ms = plan->duration_ms * (i + 1) / SAMPLES - plan->duration_ms * i / SAMPLES;
        TRY(pass_time(run, "measuring", step_ms, progress, err));
        figures_sample(run);
    }
    run->bytes_at_end = figures_total(run, true).traffic.packet_bytes;
    for (size_t i = 0; i < run->actors.count; i++) {
        const struct actor *actor = run->actors.items[i];
        uint64_t bytes = cluster_traffic(actor->node).packet_bytes - actor->before_measuring.traffic.packet_bytes;
        run->busiest_bytes = bytes > run->busiest_bytes ? bytes : run->busiest_bytes;
    }
    return ALDER_OK;
}

static enum alder_status settle(struct run *run, sim_progress *progress, struct alder_error *err)
{
    uint64_t sample_ms = run->plan->duration_ms / SAMPLES, waited_ms = 0, sampled_ms = 0;
    while (waited_ms < run->plan->patience_ms && !promises_settled(run)) {
        uint64_t step_ms = SLICE_MS + waited_ms / 100;
        TRY(pass_time(run, "settling", step_ms, progress, err));
        waited_ms += step_ms;
        if (waited_ms - sampled_ms >= sample_ms) {
            figures_sample(run);
            sampled_ms = waited_ms;
        }
    }
    figures_sample(run);
    run->settling_us = 1000 * waited_ms;
    run->settling_bytes = figures_total(run, true).traffic.packet_bytes - run->bytes_at_end;
    while (run->probes.open > 0)
        TRY(pass_time(run, "looking up", SLICE_MS, progress, err));
    return ALDER_OK;
}

enum alder_status run_play(struct run *run, sim_progress *progress, struct alder_error *err)
{
    TRY(prepare(run, progress, err));
    TRY(measure(run, progress, err));
    TRY(settle(run, progress, err));
    promises_check_end(run);
    figures_finish(run);
    return pass_time(run, "judging", 0, progress, err);
}

enum alder_status run_open(struct run *run, const struct sim_plan *plan, struct sim_outcome *out,
                           struct alder_error *err)
{
    static const struct core_port application = {.result = workload_result, .stored = promises_stored};
    *run = (struct run){.plan = plan, .outcome = out, .event_count = (size_t)(plan->warmup + plan->events)};
    *out = (struct sim_outcome){.plan = *plan};
    promises_init(out);
    TRY(sim_check_plan(plan, err));
    run->cluster = cluster_new(&(struct cluster_options){.seed = plan->seed,
                                                         .latency_ms = plan->latency_ms,
                                                         .jitter_ms = plan->jitter_ms,
                                                         .bandwidth = plan->bandwidth,
                                                         .commit_ms = plan->commit_ms,
                                                         .application = &application});
    run->topics = calloc((size_t)plan->topics + 1, sizeof *run->topics);
    run->events = calloc(run->event_count + 1, sizeof *run->events);
    if (run->cluster == NULL || run->topics == NULL || run->events == NULL)
        return error_no_memory(err);
    run->random = cluster_random(run->cluster);
    map_init(&run->numbers_by_cid, sizeof(struct cid), sizeof(size_t), run->random);
    return ALDER_OK;
}

void run_close(struct run *run)
{
    for (size_t i = 0; i < run->actors.count; i++)
        run->actors.items[i]->stopping = true;
    cluster_free(run->cluster);
    cast_free(run);
    free(run->topics);
    free(run->events);
    free(run->probes.all);
    map_free(&run->numbers_by_cid);
    buffer_free(&run->scratch);
}

enum alder_status sim_run(const struct sim_plan *plan, sim_progress *progress, struct sim_outcome *out,
                          struct alder_error *err)
{
    struct run run;
    enum alder_status status = run_open(&run, plan, out, err);
    if (status == ALDER_OK)
        status = run_play(&run, progress, err);
    run_close(&run);
    return status;
}

void sim_outcome_free(struct sim_outcome *outcome)
{
    free(outcome->figures.items);
    free(outcome->samples.items);
    free(outcome->latencies_ms.items);
    free(outcome->loads.items);
    free(outcome->tree.items);
    *outcome = (struct sim_outcome){0};
}
