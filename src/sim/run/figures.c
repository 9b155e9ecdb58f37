/* Turns what a run counted into its outcome. */
#include <stdlib.h>

#include "sim/run/run.h"

struct tally figures_total(const struct run *run, bool measured)
{
    struct tally total = {0};
    for (size_t i = 0; i < run->actors.count; i++) {
        struct tally all = actor_tally(run->actors.items[i]);
        struct tally less = measured ? run->actors.items[i]->before_measuring : (struct tally){0};
        total.traffic.messages += all.traffic.messages - less.traffic.messages;
        total.traffic.bytes += all.traffic.bytes - less.traffic.bytes;
        total.traffic.packet_bytes += all.traffic.packet_bytes - less.traffic.packet_bytes;
        total.seals_received += all.seals_received - less.seals_received;
        total.seals_admitted += all.seals_admitted - less.seals_admitted;
        total.sync_bytes += all.sync_bytes - less.sync_bytes;
    }
    return total;
}

/* At the end, events that left with every node that held them are owed to nobody. */
static struct sim_sample count_deliveries(const struct run *run, bool at_end)
{
    struct sim_sample sample = {0};
    for (const struct run_topic *topic = run->topics; topic < run->topics + run->plan->topics; topic++) {
        size_t events = at_end ? promises_surviving(topic) : topic->events_seen;
        for (size_t number = 0; at_end && number < run->event_count; number++)
            events += run->events[number].topic == topic && !run->events[number].seen &&
                      workload_awaits(&run->events[number]);
        for (size_t i = 0; i < topic->members.count; i++) {
            if (actor_is_honest(topic->members.items[i]->actor)) {
                sample.owed += events;
                sample.held += topic->members.items[i]->held;
            }
        }
    }
    return sample;
}

void figures_sample(struct run *run)
{
    struct sim_sample *sample = ARRAY_PUSH(&run->outcome->samples);
    if (!run_has(run, sample))
        return;
    *sample = count_deliveries(run, false);
    sample->at_ms = (cluster_now_us(run->cluster) - run->measuring_from_us) / 1000;
    for (size_t i = 0; i < run->actors.count; i++)
        sample->bytes += cluster_traffic(run->actors.items[i]->node).packet_bytes -
                         run->actors.items[i]->before_measuring.traffic.packet_bytes;
}

static void add(struct run *run, const char *group, const char *key, const char *label, enum sim_unit unit,
                double value)
{
    struct sim_figure *figure = ARRAY_PUSH(&run->outcome->figures);
    if (run_has(run, figure))
        *figure = (struct sim_figure){group, key, label, unit, value};
}

static double ratio(uint64_t part, uint64_t whole)
{
    return (double)part / (double)whole;
}

static void add_delivery(struct run *run)
{
    const char *group = "Delivery";
    struct sim_sample end = count_deliveries(run, true);
    if (end.owed == 0)
        return;
    size_t seen = 0, surviving = 0;
    for (size_t i = 0; i < run->plan->topics; i++) {
        seen += run->topics[i].events_seen;
        surviving += promises_surviving(&run->topics[i]);
    }
    add(run, group, "coverage_percent", "coverage", SIM_PERCENT, 100 * ratio(end.held, end.owed));
    add(run, group, "events_published", "events published, with the warm-up", SIM_COUNT, (double)seen);
    add(run, group, "events_lost", "left with every honest holder", SIM_COUNT, (double)(seen - surviving));
    add(run, group, "deliveries", "deliveries to members that stayed", SIM_COUNT, (double)end.held);
    struct tally tally = figures_total(run, true);
    if (tally.seals_admitted > 0)
        add(run, group, "copies", "copies received of each seal", SIM_RATIO,
            ratio(tally.seals_received, tally.seals_admitted));
    add(run, group, "settling_ms", "time to settle at the end", SIM_MS, (double)run->settling_us / 1000);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static uint32_t percentile(const uint32_t *sorted, uint64_t count, unsigned percent)
{
    return sorted[(count * percent - 1) / 100];
}

static void add_latency(struct run *run)
{
    const char *group = "Latency";
    uint32_t *latencies = run->outcome->latencies_ms.items;
    uint64_t count = run->outcome->latencies_ms.count;
    if (count == 0)
        return;
    qsort(latencies, (size_t)count, sizeof *latencies, ascending);
    add(run, group, "latency_p50_ms", "median", SIM_MS, percentile(latencies, count, 50));
    add(run, group, "latency_p90_ms", "90% within", SIM_MS, percentile(latencies, count, 90));
    add(run, group, "latency_p99_ms", "99% within", SIM_MS, percentile(latencies, count, 99));
    add(run, group, "latency_max_ms", "slowest", SIM_MS, percentile(latencies, count, 100));
}

static void add_traffic(struct run *run)
{
    const char *group = "Traffic";
    struct tally all = figures_total(run, false), measured = figures_total(run, true);
    double seconds = (double)run->plan->duration_ms / 1000;
    add(run, group, "messages", "messages, from the first start", SIM_COUNT, (double)all.traffic.messages);
    add(run, group, "bytes", "bytes that TCP carried", SIM_BYTES, (double)all.traffic.bytes);
    add(run, group, "packet_bytes", "with TCP/IP headers", SIM_BYTES, (double)all.traffic.packet_bytes);
    add(run, group, "sync_bytes", "spent on finding differences", SIM_BYTES, (double)measured.sync_bytes);
    add(run, group, "settling_bytes", "sent while settling", SIM_BYTES, (double)run->settling_bytes);
    add(run, "Load", "mean_bytes_per_s", "sent by the mean node", SIM_BYTES_A_SECOND,
        ratio(run->bytes_at_end, run->plan->nodes) / seconds);
    add(run, "Load", "max_bytes_per_s", "sent by the busiest node", SIM_BYTES_A_SECOND,
        (double)run->busiest_bytes / seconds);
}

static int descending(const void *a, const void *b)
{
    return (*(const uint64_t *)a < *(const uint64_t *)b) - (*(const uint64_t *)a > *(const uint64_t *)b);
}

static void add_load(struct run *run)
{
    struct sim_outcome *outcome = run->outcome;
    uint64_t messages = 0, links_max = 0;
    for (size_t i = 0; i < run->actors.count; i++) {
        const struct actor *actor = run->actors.items[i];
        uint64_t *load = ARRAY_PUSH(&outcome->loads);
        if (!run_has(run, load))
            return;
        messages += *load = cluster_traffic(actor->node).messages;
        uint64_t links = cluster_links_max(actor->node);
        links_max = links > links_max ? links : links_max;
    }
    qsort(outcome->loads.items, outcome->loads.count, sizeof *outcome->loads.items, descending);
    if (messages > 0)
        add(run, "Load", "busiest_ratio", "busiest node's messages over the mean", SIM_RATIO,
            ratio(outcome->loads.items[0] * outcome->loads.count, messages));
    add(run, "Load", "links_max", "most links and dials on one node at once", SIM_COUNT, (double)links_max);
}

static void add_lookups(struct run *run)
{
    if (run->probes.ended == 0)
        return;
    add(run, "Look-ups", "lookups", "look-ups", SIM_COUNT, (double)run->probes.ended);
    add(run, "Look-ups", "lookup_success_percent", "found the member", SIM_PERCENT,
        100 * ratio(run->probes.succeeded, run->probes.ended));
    if (run->probes.searches > 0)
        add(run, "Look-ups", "lookup_rounds", "mean rounds", SIM_RATIO,
            ratio(run->probes.rounds, run->probes.searches));
}

/* Walks the first topic's eager links breadth first from its owner, as a push from there would. */
static void trace_tree(struct run *run, struct cluster_node **reached, bool *seen)
{
    struct sim_outcome *outcome = run->outcome;
    if (!run_has(run, ARRAY_PUSH(&outcome->tree)))
        return;
    reached[0] = run->topics[0].owner->node;
    seen[cluster_index(reached[0])] = true;
    for (size_t at = 0; at < outcome->tree.count; at++) {
        enum cluster_conduct conduct = cluster_traits(reached[at])->conduct;
        outcome->tree.items[at].honest = conduct == CLUSTER_HONEST;
        outcome->tree.items[at].diallable = !cluster_traits(reached[at])->undiallable;
        bool forwards = conduct == CLUSTER_HONEST || conduct == CLUSTER_FLOODING;
        struct core *core = forwards ? cluster_core(reached[at]) : NULL;
        const struct replica *replica = core == NULL ? NULL : core_replica(core, &run->topics[0].id);
        struct contact neighbour;
        bool eager;
        for (size_t i = 0; replica != NULL && replica_neighbour(replica, i, &neighbour, &eager); i++) {
            struct cluster_node *node = cluster_node_with_id(run->cluster, &neighbour.id);
            if (!eager || node == NULL || !cluster_is_running(node) || seen[cluster_index(node)])
                continue;
            struct sim_branch *branch = ARRAY_PUSH(&outcome->tree);
            if (!run_has(run, branch))
                return;
            *branch = (struct sim_branch){.parent = (uint32_t)at, .depth = outcome->tree.items[at].depth + 1};
            reached[outcome->tree.count - 1] = node;
            seen[cluster_index(node)] = true;
        }
    }
}

void figures_finish(struct run *run)
{
    add_delivery(run);
    add_latency(run);
    add_traffic(run);
    add_load(run);
    add_lookups(run);
    struct cluster_node **reached = calloc(run->actors.count, sizeof(struct cluster_node *));
    bool *seen = calloc(run->actors.count, sizeof *seen);
    if (run_has(run, reached) && run_has(run, seen) && run->plan->topics > 0)
        trace_tree(run, reached, seen);
    free(reached);
    free(seen);
}
