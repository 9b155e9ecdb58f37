#include "sim/virtual/punching.h"

#include "sim/virtual/dialling.h"
#include "sim/virtual/routers.h"

enum { SYN_RETRY_US = 1000000 };

/* The other end of the attempt that has these tokens the other way round, if that end is free. */
static struct wire_end *find_place(const struct network *network, const struct punch_terms *terms)
{
    struct attempt *other = map_object(&network->attempts, terms->others_token);
    struct wire_end *end = other != NULL ? wire_other_end(other->end) : NULL;
    return end != NULL && end->state == END_CLOSED && wire_binding(end).initiator == terms->initiator ? end : NULL;
}

void *punching_open(void *context, void *via, const struct punch_terms *terms, struct punch_place *place)
{
    struct cluster_node *node = context;
    struct network *network = node->network;
    if (node->machine.dying || map_get(&network->attempts, terms->own_token) != NULL)
        return NULL;
    struct wire_end *end = find_place(network, terms);
    struct wire *wire = end != NULL ? end->wire : wire_new(node);
    struct attempt *attempt = wire ? map_add_object(&network->attempts, terms->own_token, sizeof *attempt) : NULL;
    if (attempt == NULL) {
        world_out_of_memory(node->machine.world);
        return NULL;
    }
    end = &wire->ends[!terms->initiator];
    wire_open_end(end, node, true);
    end->port = ((struct wire_end *)via)->port;
    end->attempt = attempt;
    attempt->end = end;
    attempt->number = ++network->attempts_made;
    memcpy(attempt->token, terms->own_token, PUNCH_TOKEN_SIZE);
    *place = (struct punch_place){end->port, true};
    return end;
}

static bool has_opened_way(const struct attempt *attempt, const struct attempt_flow *inbound)
{
    for (const struct attempt_flow *flow = attempt->flows; flow < attempt->flows + attempt->flow_count; flow++)
        if (!flow->is_reset && address_equal(&flow->source, &inbound->target) &&
            address_equal(&flow->target, &inbound->source))
            return true;
    return false;
}

/* Whether a SYN that has come to that machine or home gets to the attempt at the other end of its wire. */
static bool gets_through(struct wire_end *from, const struct attempt_flow *flow, struct cluster_node *reached)
{
    const struct wire_end *to = wire_other_end(from);
    if (to->attempt == NULL || to->node->side != from->node->side)
        return false;
    if (routers_guard(reached, &flow->target))
        return routers_home(to->node) == reached && has_opened_way(to->attempt, flow);
    return to->node == reached && to->port == flow->target.port;
}

static void on_syn(void *context, uint64_t number);

static void send_syn(struct wire_end *end, size_t flow, uint64_t delay_us)
{
    wire_count(end->node, 0, 1);
    wire_after(end, delay_us, on_syn, end->attempt->number * ATTEMPT_FLOWS_MAX + flow);
}

static void take_syn(struct wire_end *from, size_t index)
{
    struct attempt_flow flow = from->attempt->flows[index];
    struct cluster_node *reached = routers_find(from->node, &flow.target);
    if (reached != NULL && gets_through(from, &flow, reached)) {
        from->peer = flow.target;
        wire_other_end(from)->peer = flow.source;
        dialling_join(from->wire);
    } else if (reached != NULL &&
               (!routers_guard(reached, &flow.target) || reached->machine.traits.router == ROUTER_RESETS_STRAYS)) {
        from->attempt->flows[index].is_reset = true;
    } else {
        send_syn(from, index, SYN_RETRY_US);
    }
}

static void on_syn(void *context, uint64_t number)
{
    struct wire_end *from = context;
    if (from->attempt != NULL && from->attempt->number == number / ATTEMPT_FLOWS_MAX)
        take_syn(from, (size_t)(number % ATTEMPT_FLOWS_MAX));
    wire_release(from->wire);
}

void punching_dial(void *context, void *link, const struct address *target)
{
    struct cluster_node *node = context;
    struct wire_end *end = link;
    struct attempt *attempt = end->attempt;
    if (node->machine.dying || attempt == NULL || attempt->flow_count == ATTEMPT_FLOWS_MAX)
        return;
    attempt->flows[attempt->flow_count] =
        (struct attempt_flow){routers_source(node, end->port, target), *target, false};
    send_syn(end, attempt->flow_count++, world_latency_us(node->machine.world));
}
