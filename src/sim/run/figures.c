#include "sim/run/figures.h"

#include <stdlib.h>

void figures_start(struct figures *figures)
{
    figures->measuring_from_us = figures->stage->world->now_us;
    figures->before = cast_tally(figures->cast);
    for (size_t i = 0; i < figures->cast->actors.count; i++)
        figures->cast->actors.items[i]->bytes_before = figures->cast->actors.items[i]->node->traffic.packet_bytes;
}

void figures_stop(struct figures *figures)
{
    for (size_t i = 0; i < figures->cast->actors.count; i++) {
        const struct actor *actor = figures->cast->actors.items[i];
        uint64_t bytes = actor->node->traffic.packet_bytes - actor->bytes_before;
        figures->bytes_at_end += bytes;
        figures->busiest_bytes = max_u64(figures->busiest_bytes, bytes);
    }
}

static struct sim_sample count_deliveries(const struct figures *figures)
{
    struct sim_sample sample = {0};
    for (size_t i = 0; i < figures->cast->members.count; i++) {
        const struct member *member = figures->cast->members.items[i];
        if (actor_is_honest(member->actor) && !member->actor->gone && !member->actor->keeps) {
            sample.owed += member->topic->events_seen;
            sample.held += member->folder.held;
        }
    }
    return sample;
}

/* What has become of the events by the end. */
struct census {
    uint64_t owed, held; /* Summed over the members. */
    uint64_t seen, lost, deleted, withdrawn, expired, carried, dropped, released;
};

static void count_event(struct census *census, const struct fates *fates, const struct run_event *event)
{
    bool owed = fates_owe(fates, event) || (!event->seen && workload_awaits(event));
    bool had = false, dropped = false, released = false;
    for (size_t i = 0; i < fates->topic->members.count; i++) {
        const struct member *member = fates->topic->members.items[i];
        const struct holding *holding = &member->folder.events[event->place];
        had |= holding->had && fates_bind(fates, member);
        *(member->actor->keeps ? &released : &dropped) |= holding->dropped;
        census->owed += owed && fates_serve(fates, member);
        census->held += owed && fates_serve(fates, member) && holding->given;
    }
    census->seen += event->seen;
    census->lost += event->seen && !had;
    census->deleted += event->fate == FATE_DELETED;
    census->withdrawn += event->fate == FATE_ALIVE && event->deletion_promised;
    census->expired += event->fate == FATE_EXPIRES;
    census->dropped += dropped;
    census->released += released;
}

static struct census take_census(const struct figures *figures)
{
    struct census census = {0};
    for (size_t i = 0; i < figures->stage->plan->topics; i++) {
        const struct run_topic *topic = &figures->cast->topics[i];
        struct fates fates = fates_decide(figures->stage, topic);
        for (size_t place = 0; place < topic->events.count; place++)
            count_event(&census, &fates, topic->events.items[place]);
        for (size_t place = 0; place < topic->seals.count; place++)
            census.carried += topic->seals.items[place]->is_copy ? topic->seals.items[place]->events.count : 0;
    }
    return census;
}

void figures_sample(struct figures *figures)
{
    struct sim_sample sample = count_deliveries(figures);
    sample.at_ms = (figures->stage->world->now_us - figures->measuring_from_us) / 1000;
    for (size_t i = 0; i < figures->cast->actors.count; i++)
        sample.bytes += figures->cast->actors.items[i]->node->traffic.packet_bytes;
    sample.bytes -= figures->before.traffic.packet_bytes;
    STAGE_APPEND(figures->stage, &figures->stage->outcome->samples, sample);
}

static void add(struct figures *figures, const char *group, const char *key, const char *label, enum sim_unit unit,
                double value)
{
    struct sim_figure figure = {group, key, label, unit, value};
    STAGE_APPEND(figures->stage, &figures->stage->outcome->figures, figure);
}

static double ratio(uint64_t part, uint64_t whole)
{
    return (double)part / (double)whole;
}

static void add_delivery(struct figures *figures, struct census end)
{
    const char *group = "Delivery";
    if (end.owed == 0)
        return;
    add(figures, group, "coverage_percent", "coverage", SIM_PERCENT, 100 * ratio(end.held, end.owed));
    add(figures, group, "events_published", "events published, with the warm-up", SIM_COUNT, (double)end.seen);
    add(figures, group, "events_lost", "left with every honest holder", SIM_COUNT, (double)end.lost);
    add(figures, group, "deliveries", "deliveries to members that stayed", SIM_COUNT, (double)end.held);
    struct tally all = cast_tally(figures->cast), before = figures->before;
    if (all.seals_admitted > before.seals_admitted)
        add(figures, group, "copies", "copies received of each seal", SIM_RATIO,
            ratio(all.seals_received - before.seals_received, all.seals_admitted - before.seals_admitted));
    add(figures, group, "settling_ms", "time to settle at the end", SIM_MS, (double)figures->settling_us / 1000);
}

static void add_keeping(struct figures *figures, struct census end)
{
    const struct sim_plan *plan = figures->stage->plan;
    bool retains = plan->retain_bytes > 0 || plan->retain_ms > 0;
    const struct {
        bool applies;
        const char *key, *label;
        uint64_t value;
    } rows[] = {
        {plan->deletions + plan->removals > 0, "events_deleted", "events deleted", end.deleted},
        {plan->removals > 0, "deletions_withdrawn", "deletions withdrawn, and their events kept", end.withdrawn},
        {plan->ttl_ms > 0, "events_expired", "events expired", end.expired},
        {retains, "events_dropped", "events that retention dropped", end.dropped},
        {retains || plan->keepers > 0, "events_carried", "times that an event was carried", end.carried},
        {plan->keepers > 0, "events_released", "events that a keeper let go", end.released},
        {plan->lying > 0, "lies", "lies told", figures->tampering->lies},
        {plan->lost_receipts > 0, "receipts_lost", "receipts lost", figures->tampering->receipts_lost},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (rows[i].applies)
            add(figures, "Keeping", rows[i].key, rows[i].label, SIM_COUNT, (double)rows[i].value);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static uint32_t percentile(const uint32_t *sorted, uint64_t count, unsigned percent)
{
    return sorted[(count * percent - 1) / 100];
}

static void add_latency(struct figures *figures)
{
    const char *group = "Latency";
    uint32_t *latencies = figures->stage->outcome->latencies_ms.items;
    uint64_t count = figures->stage->outcome->latencies_ms.count;
    if (count == 0)
        return;
    qsort(latencies, (size_t)count, sizeof *latencies, ascending);
    add(figures, group, "latency_p50_ms", "median", SIM_MS, percentile(latencies, count, 50));
    add(figures, group, "latency_p90_ms", "90% within", SIM_MS, percentile(latencies, count, 90));
    add(figures, group, "latency_p99_ms", "99% within", SIM_MS, percentile(latencies, count, 99));
    add(figures, group, "latency_max_ms", "slowest", SIM_MS, percentile(latencies, count, 100));
}

static void add_traffic(struct figures *figures)
{
    const char *group = "Traffic";
    struct tally all = cast_tally(figures->cast);
    double seconds = (double)figures->stage->plan->duration_ms / 1000;
    add(figures, group, "messages", "messages, from the first start", SIM_COUNT, (double)all.traffic.messages);
    add(figures, group, "bytes", "bytes that TCP carried", SIM_BYTES, (double)all.traffic.bytes);
    add(figures, group, "packet_bytes", "with TCP/IP headers", SIM_BYTES, (double)all.traffic.packet_bytes);
    add(figures, group, "sync_bytes", "spent on finding differences", SIM_BYTES,
        (double)(all.sync_bytes - figures->before.sync_bytes));
    add(figures, group, "settling_bytes", "sent while settling", SIM_BYTES, (double)figures->settling_bytes);
    add(figures, "Load", "mean_bytes_per_s", "sent by the mean node", SIM_BYTES_A_SECOND,
        ratio(figures->bytes_at_end, figures->stage->plan->nodes) / seconds);
    add(figures, "Load", "max_bytes_per_s", "sent by the busiest node", SIM_BYTES_A_SECOND,
        (double)figures->busiest_bytes / seconds);
}

static int descending(const void *a, const void *b)
{
    return (*(const uint64_t *)a < *(const uint64_t *)b) - (*(const uint64_t *)a > *(const uint64_t *)b);
}

static void add_load(struct figures *figures)
{
    struct sim_outcome *outcome = figures->stage->outcome;
    uint64_t messages = 0, links_max = 0;
    for (size_t i = 0; i < figures->cast->actors.count; i++) {
        const struct cluster_node *node = figures->cast->actors.items[i]->node;
        if (!STAGE_APPEND(figures->stage, &outcome->loads, node->traffic.messages))
            return;
        messages += node->traffic.messages;
        links_max = max_u64(links_max, node->end_count_max);
    }
    qsort(outcome->loads.items, outcome->loads.count, sizeof *outcome->loads.items, descending);
    if (messages > 0)
        add(figures, "Load", "busiest_ratio", "busiest node's messages over the mean", SIM_RATIO,
            ratio(outcome->loads.items[0] * outcome->loads.count, messages));
    add(figures, "Load", "links_max", "most links and dials on one node at once", SIM_COUNT, (double)links_max);
}

static void add_reach(struct figures *figures)
{
    if (figures->stage->plan->undiallable == 0)
        return;
    struct tally all = cast_tally(figures->cast);
    uint64_t ends = 0, relayed_ends = 0;
    for (size_t i = 0; i < figures->cast->actors.count; i++) {
        const struct core *core = cluster_core(figures->cast->actors.items[i]->node);
        struct core_link_status link;
        for (size_t at = 0; core != NULL && core_link_at(core, at, &link); at++, ends++)
            relayed_ends += link.relayed;
    }
    if (ends > 0)
        add(figures, "Reach", "relayed_percent", "links that are relayed at the end", SIM_PERCENT,
            100 * ratio(relayed_ends, ends));
    add(figures, "Reach", "relayed_bytes", "passed on by relays", SIM_BYTES, (double)all.relayed_bytes);
    add(figures, "Reach", "links_moved", "ends of links that moved to a better path", SIM_COUNT,
        (double)all.links_moved);
}

static void add_lookups(struct figures *figures)
{
    if (figures->probes->ended == 0)
        return;
    add(figures, "Look-ups", "lookups", "look-ups", SIM_COUNT, (double)figures->probes->ended);
    add(figures, "Look-ups", "lookup_success_percent", "found the member", SIM_PERCENT,
        100 * ratio(figures->probes->succeeded, figures->probes->ended));
    if (figures->probes->searches > 0)
        add(figures, "Look-ups", "lookup_rounds", "mean rounds", SIM_RATIO,
            ratio(figures->probes->rounds, figures->probes->searches));
}

/* Walks the first topic's eager links breadth first from its owner, as a push from there would. */
static void trace_tree(struct figures *figures)
{
    struct stage *stage = figures->stage;
    struct cluster_node **reached = stage_allocate(stage, figures->cast->actors.count * sizeof(struct cluster_node *));
    bool *seen = stage_allocate(stage, figures->cast->actors.count * sizeof *seen);
    struct sim_outcome *outcome = stage->outcome;
    if (reached == NULL || seen == NULL || !stage_has(stage, ARRAY_PUSH(&outcome->tree)))
        return;
    reached[0] = figures->cast->topics[0].owner->node;
    seen[reached[0]->machine.index] = true;
    for (size_t at = 0; at < outcome->tree.count; at++) {
        enum cluster_conduct conduct = reached[at]->machine.traits.conduct;
        outcome->tree.items[at].honest = actor_is_honest(figures->cast->actors.items[reached[at]->machine.index]);
        outcome->tree.items[at].diallable = !reached[at]->machine.traits.undiallable;
        bool forwards = conduct == CLUSTER_HONEST || conduct == CLUSTER_FLOODING;
        struct core *core = forwards ? cluster_core(reached[at]) : NULL;
        const struct replica *replica = core == NULL ? NULL : core_replica(core, &figures->cast->topics[0].id);
        struct contact neighbour;
        bool eager;
        for (size_t i = 0; replica != NULL && replica_neighbour(replica, i, &neighbour, &eager); i++) {
            struct cluster_node *node = map_object(&stage->cluster->nodes_by_id, &neighbour.id);
            if (!eager || node == NULL || !cluster_is_running(node) || seen[node->machine.index])
                continue;
            struct sim_branch branch = {.parent = (uint32_t)at, .depth = outcome->tree.items[at].depth + 1};
            if (!STAGE_APPEND(stage, &outcome->tree, branch))
                return;
            reached[outcome->tree.count - 1] = node;
            seen[node->machine.index] = true;
        }
    }
}

void figures_finish(struct figures *figures)
{
    struct census end = take_census(figures);
    add_delivery(figures, end);
    add_keeping(figures, end);
    add_latency(figures);
    add_traffic(figures);
    add_load(figures);
    add_reach(figures);
    add_lookups(figures);
    if (figures->stage->plan->topics > 0)
        trace_tree(figures);
}
