/* The phases of a simulation: build the network, join, warm up, measure, settle, judge. */
#include "sim/run/run.h"

#include <stdlib.h>

#include "sim/run/deletions.h"
#include "sim/run/disks.h"
#include "sim/run/setup.h"

enum {
    SLICE_MS = 100,
    SLICES_MAX = 100000,
    RAMP_STEP_US = 50000, /* Between one node's start, or joining, and the next's. */
    RAMP_MAX_US = 30000000,
    SETTLE_MS = 15000,
    WARMUP_STEP_US = 1000000,
    SAMPLES = 120,
};

const char sim_caveat[] =
    "The nodes are alder's real core. Direct links carry no Noise encryption, though its bytes and round "
    "trips are counted; nodes share identical stored objects; each signature is checked once; "
    "and computing takes no virtual time.";

static enum alder_status pass_time(struct run *run, const char *phase, uint64_t duration_ms, sim_progress *progress,
                                   struct alder_error *err)
{
    do {
        if (progress != NULL && !progress(phase, run->stage.world->now_us / 1000))
            return error_set(err, ALDER_INTERRUPTED, "the simulation was stopped");
        uint64_t slice_ms = min_u64(duration_ms, max_u64(SLICE_MS, run->stage.plan->duration_ms / SLICES_MAX));
        TRY(world_run(run->stage.world, slice_ms, err));
        duration_ms -= slice_ms;
    } while (duration_ms > 0);
    return ALDER_OK;
}

static void start_actor(void *context, uint64_t index)
{
    struct cast *cast = context;
    cast->actors.items[index]->peers[0] = cast_pick(cast, actor_is_reachable);
    cast_start(cast, cast->actors.items[index]);
}

static void join_topics(void *context, uint64_t index)
{
    struct cast *cast = context;
    cast_join_topics(cast, cast->actors.items[index]);
}

/* Has each actor act in turn, and gives the time that this and its aftermath take. */
static uint64_t ramp_ms(struct run *run, void (*act)(void *cast, uint64_t index))
{
    uint64_t step_us = min_u64(RAMP_MAX_US / run->cast.actors.count, RAMP_STEP_US);
    for (size_t i = 0; i < run->cast.actors.count; i++)
        world_after(run->stage.world, i * step_us, act, &run->cast, i);
    return run->cast.actors.count * step_us / 1000 + SETTLE_MS + 20 * run->stage.plan->latency_ms;
}

static enum alder_status prepare(struct run *run, sim_progress *progress, struct alder_error *err)
{
    const struct sim_plan *plan = run->stage.plan;
    setup_cast(&run->cast, &run->workload, (struct cluster_traits){.core.flood = plan->flood, .context = run});
    TRY(pass_time(run, "starting", 0, progress, err));
    TRY(pass_time(run, "starting", ramp_ms(run, start_actor), progress, err));
    for (size_t i = 0; i < plan->topics && plan->history == 0; i++)
        cast_create_topic(&run->cast, &run->cast.topics[i]);
    TRY(pass_time(run, "joining", ramp_ms(run, join_topics), progress, err));
    if (plan->warmup == 0)
        return ALDER_OK;
    workload_start(&run->workload, 0, (size_t)plan->warmup, plan->warmup * WARMUP_STEP_US);
    return pass_time(run, "warming up", plan->warmup * WARMUP_STEP_US / 1000 + SETTLE_MS, progress, err);
}

static enum alder_status measure(struct run *run, sim_progress *progress, struct alder_error *err)
{
    const struct sim_plan *plan = run->stage.plan;
    figures_start(&run->figures);
    faults_start(&run->faults);
    deletions_start(&run->workload);
    tampering_start(&run->tampering);
    probes_start(&run->probes);
    workload_start(&run->workload, (size_t)plan->warmup, (size_t)plan->events, 1000 * plan->duration_ms);
    figures_sample(&run->figures);
    for (uint64_t i = 0; i < SAMPLES; i++) {
        uint64_t step_ms = plan->duration_ms * (i + 1) / SAMPLES - plan->duration_ms * i / SAMPLES;
        TRY(pass_time(run, "measuring", step_ms, progress, err));
        figures_sample(&run->figures);
        promises_check_now(&run->promises);
    }
    figures_stop(&run->figures);
    return ALDER_OK;
}

static enum alder_status settle(struct run *run, sim_progress *progress, struct alder_error *err)
{
    uint64_t sample_ms = run->stage.plan->duration_ms / SAMPLES, waited_ms = 0, sampled_ms = 0;
    while (waited_ms < run->stage.plan->patience_ms && !promises_settled(&run->promises)) {
        uint64_t step_ms = SLICE_MS + waited_ms / 100;
        TRY(pass_time(run, "settling", step_ms, progress, err));
        waited_ms += step_ms;
        promises_check_now(&run->promises);
        if (waited_ms - sampled_ms >= sample_ms) {
            figures_sample(&run->figures);
            sampled_ms = waited_ms;
        }
    }
    figures_sample(&run->figures);
    run->figures.settling_us = 1000 * waited_ms;
    run->figures.settling_bytes = cast_tally(&run->cast).traffic.packet_bytes -
                                  run->figures.before.traffic.packet_bytes - run->figures.bytes_at_end;
    while (run->probes.open > 0)
        TRY(pass_time(run, "looking up", SLICE_MS, progress, err));
    return ALDER_OK;
}

enum alder_status run_play(struct run *run, sim_progress *progress, struct alder_error *err)
{
    TRY(prepare(run, progress, err));
    TRY(measure(run, progress, err));
    TRY(settle(run, progress, err));
    promises_check_end(&run->promises);
    figures_finish(&run->figures);
    return pass_time(run, "judging", 0, progress, err);
}

static void on_result(void *context, const struct cid *topic, const struct replica_result *result)
{
    (void)topic;
    const struct cluster_node *node = context;
    struct run *run = node->machine.traits.context;
    workload_result(&run->workload, run->cast.actors.items[node->machine.index], result);
}

static void on_stored(void *context, const struct cid *topic)
{
    const struct cluster_node *node = context;
    struct run *run = node->machine.traits.context;
    promises_stored(&run->promises, run->cast.actors.items[node->machine.index], topic);
}

static void on_writing(struct cluster_node *node, const struct store_batch *batch)
{
    struct run *run = node->machine.traits.context;
    disks_write(&run->chronicle, run->cast.actors.items[node->machine.index], batch);
}

static bool on_sending(struct cluster_node *from, struct cluster_node *to, enum replica_lane lane,
                       struct buffer *message)
{
    (void)lane;
    struct run *run = from->machine.traits.context;
    return tampering_pass(&run->tampering, run->cast.actors.items[from->machine.index], to, message);
}

enum alder_status run_open(struct run *run, const struct sim_plan *plan, struct sim_outcome *out,
                           struct alder_error *err)
{
    static const struct core_port application = {.result = on_result, .stored = on_stored};
    struct stage *stage = &run->stage;
    *run = (struct run){
        .stage = {.plan = plan, .outcome = out},
        .cast = {.stage = stage},
        .workload = {.stage = stage, .cast = &run->cast, .event_count = (size_t)(plan->warmup + plan->events)},
        .promises = {.stage = stage, .cast = &run->cast, .workload = &run->workload, .chronicle = &run->chronicle},
        .faults = {.stage = stage, .cast = &run->cast, .workload = &run->workload, .promises = &run->promises},
        .tampering = {.stage = stage, .chronicle = &run->chronicle},
        .probes = {.stage = stage, .cast = &run->cast},
        .figures = {.stage = stage,
                    .cast = &run->cast,
                    .workload = &run->workload,
                    .probes = &run->probes,
                    .tampering = &run->tampering},
    };
    *out = (struct sim_outcome){.plan = *plan};
    promises_init(out);
    chronicle_init(&run->chronicle, &run->workload);
    TRY(stage_open(
        stage, (struct cluster_options){.application = &application, .tap = on_sending, .writing = on_writing}, err));
    map_init(&run->workload.events_by_cid, sizeof(struct cid), sizeof(struct run_event *), stage->random);
    run->cast.topics = stage_allocate(stage, (size_t)plan->topics * sizeof *run->cast.topics);
    run->workload.events = stage_allocate(stage, run->workload.event_count * sizeof *run->workload.events);
    return run->cast.topics != NULL && run->workload.events != NULL ? ALDER_OK : error_no_memory(err);
}

void run_close(struct run *run)
{
    for (size_t i = 0; i < run->cast.actors.count; i++)
        run->cast.actors.items[i]->stopping = true;
    faults_free(&run->faults);
    cluster_free(run->stage.cluster);
    cast_free(&run->cast);
    for (size_t i = 0; i < run->stage.allocations.count; i++)
        free(run->stage.allocations.items[i]);
    free(run->stage.allocations.items);
    chronicle_free(&run->chronicle);
    map_free(&run->workload.events_by_cid);
    buffer_free(&run->workload.scratch);
}
