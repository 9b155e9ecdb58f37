#include "sim/virtual/dialling.h"

#include <arpa/inet.h>

#include "sim/virtual/packets.h"
#include "sim/virtual/routers.h"

enum {
    DIAL_TIMEOUT_US = 10000000,
    SYN_RETRY_US = 3000000,
    HANDSHAKE_SEGMENTS = 4, /* From each side. */
};

/* From when a SYN arrives: its answer, and the three messages of Noise. */
static uint64_t handshake_us(struct world *world)
{
    uint64_t sum_us = 0;
    for (int trip = 0; trip < 4; trip++)
        sum_us += world_latency_us(world);
    return sum_us;
}

/* The responder's end is up at once, and the initiator's a trip later. */
static void shake_hands(struct wire *wire)
{
    struct wire_end *initiator = &wire->ends[0], *responder = &wire->ends[1];
    struct machine *machine = &responder->node->machine;
    wire_count(initiator->node, DIALLER_HANDSHAKE_BYTES, HANDSHAKE_SEGMENTS);
    wire_count(responder->node, LISTENER_HANDSHAKE_BYTES, HANDSHAKE_SEGMENTS);
    responder->state = END_UP;
    wire->responder = responder->node->contact.id;
    wire->used_us = wire->world->now_us;
    packets_signal(responder, PACKET_UP);
    struct link_binding binding = wire_binding(responder);
    core_link_up(machine->core, responder, &initiator->node->contact.id, &responder->peer, &binding,
                 machine_moment(machine));
    machine_wake(machine);
}

static void finish_joining(void *context, uint64_t unused)
{
    (void)unused;
    struct wire *wire = ((struct wire_end *)context)->wire;
    if (wire->ends[0].state == END_DIALLING && wire->ends[1].state == END_DIALLING && !wire->severed)
        shake_hands(wire);
    wire_release(wire);
}

void dialling_join(struct wire *wire)
{
    for (struct wire_end *end = wire->ends; end < wire->ends + 2; end++) {
        wire_end_attempt(end);
        wire_count(end->node, PUNCH_TOKEN_SIZE, 2);
    }
    wire_after(wire->ends, world_latency_us(wire->world) + handshake_us(wire->world), finish_joining, 0);
}

/* The machine or router that a dial gets to, whether or not a node runs there. */
static struct cluster_node *dial_target(const struct wire_end *dialler)
{
    struct cluster_node *node = routers_find(dialler->node, &dialler->peer);
    if (node == NULL || node->side != dialler->node->side || dialler->wire->severed)
        return NULL;
    if (routers_guard(node, &dialler->peer))
        return node->machine.traits.router == ROUTER_RESETS_STRAYS ? node : NULL;
    return node->vanished ? NULL : node;
}

static bool is_listening(const struct cluster_node *node, const struct address *address)
{
    return node->machine.core != NULL && address->port == ROUTERS_LISTEN_PORT && !routers_guard(node, address);
}

static void accept_dial(struct wire_end *dialler, struct cluster_node *node)
{
    struct wire_end *listener = wire_other_end(dialler);
    wire_open_end(listener, node, false);
    listener->port = ROUTERS_LISTEN_PORT;
    dialler->port = routers_pick_port(dialler->node);
    listener->peer = routers_source(dialler->node, dialler->port, &dialler->peer);
    shake_hands(dialler->wire);
}

enum dial_step { SYN_ARRIVES, HANDSHAKE_ARRIVES, REFUSAL_ARRIVES, DIAL_TIMES_OUT };

static void take_step(void *context, uint64_t step);

static void advance(struct wire_end *dialler, enum dial_step step)
{
    struct world *world = dialler->wire->world;
    struct cluster_node *node = dial_target(dialler);
    uint64_t shaking_us = 0;
    if (step == SYN_ARRIVES) {
        wire_count(dialler->node, 0, 1);
        shaking_us = handshake_us(world);
    }
    if (step == DIAL_TIMES_OUT) {
        packets_signal(dialler, PACKET_RESET);
        wire_close_end(dialler, ALDER_TIMEOUT, "no answer");
    } else if (step == REFUSAL_ARRIVES) {
        wire_close_end(dialler, ALDER_IO, "connection refused");
    } else if (node != NULL && !is_listening(node, &dialler->peer)) {
        wire_after(dialler, world_latency_us(world), take_step, REFUSAL_ARRIVES);
    } else if (step == SYN_ARRIVES) {
        wire_after(dialler, node ? shaking_us : SYN_RETRY_US, take_step, node ? HANDSHAKE_ARRIVES : SYN_ARRIVES);
    } else if (node != NULL) {
        accept_dial(dialler, node);
    }
}

static void take_step(void *context, uint64_t step)
{
    struct wire_end *dialler = context;
    if (dialler->state == END_DIALLING)
        advance(dialler, (enum dial_step)step);
    wire_release(dialler->wire);
}

void *dialling_dial(void *context, const char *host, const struct address *address)
{
    struct cluster_node *node = context;
    if (node->machine.dying)
        return NULL;
    struct wire *wire = wire_new(node);
    if (wire == NULL) {
        world_out_of_memory(node->machine.world);
        return NULL;
    }
    wire_open_end(wire->ends, node, true);
    uint8_t ip[4];
    if (host == NULL)
        wire->ends[0].peer = *address;
    else if (inet_pton(AF_INET, host, ip) == 1)
        wire->ends[0].peer = address_from_ipv4(ip, address->port);
    wire_after(wire->ends, world_latency_us(node->machine.world), take_step, SYN_ARRIVES);
    wire_after(wire->ends, DIAL_TIMEOUT_US, take_step, DIAL_TIMES_OUT);
    return wire->ends;
}

void dialling_close(void *context, void *link)
{
    const struct cluster_node *node = context;
    if (node->machine.dying)
        return;
    packets_signal(link, PACKET_CLOSE);
    wire_close_end(link, ALDER_OK, NULL);
}

void dialling_drop_all(struct cluster_node *node, bool peers_hear)
{
    for (struct wire_end *end = LIST_FIRST(&node->ends), *next; end != NULL; end = next) {
        next = LIST_NEXT(end, of_node);
        if (peers_hear)
            packets_signal(end, PACKET_RESET);
        wire_close_end(end, ALDER_OK, NULL);
    }
}

void dialling_reset(struct wire_end *end)
{
    wire_empty(end->wire);
    packets_signal(end, PACKET_RESET);
    wire_close_end(end, ALDER_IO, "connection reset");
}
