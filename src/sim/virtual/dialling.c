#include "sim/virtual/dialling.h"

#include <arpa/inet.h>

#include "sim/virtual/packets.h"

enum {
    DIAL_TIMEOUT_US = 10000000,
    SYN_RETRY_US = 3000000,
    HANDSHAKE_SEGMENTS = 4, /* From each side. */
    CALLER_PORT_MIN = 32768,
    CALLER_PORTS = 28000,
};

struct address dialling_address(size_t index, unsigned moves)
{
    uint8_t ip[4] = {10};
    bytes_put_uint(ip + 1, 3, index << DIALLING_MOVE_BITS | moves % (1U << DIALLING_MOVE_BITS));
    return address_from_ipv4(ip, DIALLING_PORT);
}

/* The node that listens there, or NULL. */
static struct cluster_node *node_at(const struct network *network, const struct address *address)
{
    uint64_t index = bytes_get_uint(address->ip + ADDRESS_IP_SIZE - 3, 3) >> DIALLING_MOVE_BITS;
    struct cluster_node *node = index < network->nodes.count ? network->nodes.items[index] : NULL;
    return node != NULL && address_equal(&node->contact.address, address) ? node : NULL;
}

/* The machine that a dial gets through to, whether or not its node is running. */
static struct cluster_node *dial_target(const struct wire_end *dialler)
{
    struct cluster_node *node = node_at(dialler->node->network, &dialler->wire->dialled);
    if (node == NULL || node->vanished || node->machine.traits.undiallable || dialler->wire->severed)
        return NULL;
    return node->side == dialler->node->side ? node : NULL;
}

static void shake_hands(struct wire_end *dialler, struct cluster_node *node)
{
    struct wire_end *listener = wire_other_end(dialler);
    wire_count(dialler->node, DIALLER_HANDSHAKE_BYTES, HANDSHAKE_SEGMENTS);
    wire_count(node, LISTENER_HANDSHAKE_BYTES, HANDSHAKE_SEGMENTS);
    wire_open_end(listener, node, false);
    dialler->wire->listener = node->contact.id;
    packets_signal(listener, PACKET_UP);
    struct contact caller = dialler->node->contact;
    caller.address.port = (uint16_t)(CALLER_PORT_MIN + random_below(&node->machine.world->random, CALLER_PORTS));
    struct link_binding binding = wire_binding(listener);
    core_link_up(node->machine.core, listener, &caller.id, &caller.address, &binding, machine_moment(&node->machine));
    machine_wake(&node->machine);
}

enum dial_step { SYN_ARRIVES, HANDSHAKE_ARRIVES, REFUSAL_ARRIVES, DIAL_TIMES_OUT };

static void take_step(void *context, uint64_t step);

static void advance(struct wire_end *dialler, enum dial_step step)
{
    struct world *world = dialler->node->machine.world;
    struct cluster_node *node = dial_target(dialler);
    uint64_t handshake_us = 0;
    if (step == SYN_ARRIVES) {
        wire_count(dialler->node, 0, 1);
        for (int trip = 0; trip < 4; trip++) /* The SYN's answer, and the three messages of Noise. */
            handshake_us += world_latency_us(world);
    }
    if (step == DIAL_TIMES_OUT) {
        packets_signal(dialler, PACKET_RESET);
        wire_close_end(dialler, ALDER_TIMEOUT, "no answer");
    } else if (step == REFUSAL_ARRIVES) {
        wire_close_end(dialler, ALDER_IO, "connection refused");
    } else if (node != NULL && node->machine.core == NULL) {
        wire_after(dialler, world_latency_us(world), take_step, REFUSAL_ARRIVES);
    } else if (step == SYN_ARRIVES) {
        wire_after(dialler, node ? handshake_us : SYN_RETRY_US, take_step, node ? HANDSHAKE_ARRIVES : SYN_ARRIVES);
    } else if (node != NULL) {
        shake_hands(dialler, node);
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
    uint8_t ip[4];
    if (host == NULL)
        wire->dialled = *address;
    else if (inet_pton(AF_INET, host, ip) == 1)
        wire->dialled = address_from_ipv4(ip, address->port);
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
