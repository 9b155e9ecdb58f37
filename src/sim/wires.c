#include "sim/wires.h"

#include <arpa/inet.h>
#include <stdlib.h>

enum {
    DIAL_TIMEOUT_US = 10000000,
    SYN_RETRY_US = 3000000,
    HANDSHAKE_SEGMENTS = 4, /* From each side. */
    CALLER_PORT_MIN = 32768,
    CALLER_PORTS = 28000,
};

uint64_t wire_latency_us(struct cluster *cluster)
{
    uint64_t latency_us = 1000 * cluster->options.latency_ms, jitter_us = 1000 * cluster->options.jitter_ms;
    if (jitter_us > 0)
        latency_us += random_below(&cluster->random, 2 * jitter_us + 1);
    return latency_us > jitter_us ? latency_us - jitter_us : 1;
}

void wire_count(struct cluster_node *sender, uint64_t bytes, uint64_t segments)
{
    sender->traffic.bytes += bytes;
    sender->traffic.packet_bytes += bytes + segments * SEGMENT_HEADER_BYTES;
}

void wire_after(struct wire_end *end, uint64_t delay_us, void (*act)(void *end, uint64_t number))
{
    end->wire->holds++;
    cluster_after(end->wire->ends[0].node->cluster, delay_us, act, end, 0);
}

static void wire_free(struct wire *wire)
{
    packets_free(&wire->ends[0]);
    packets_free(&wire->ends[1]);
    LIST_REMOVE(wire, of_cluster);
    free(wire);
}

void wire_release(struct wire *wire)
{
    if (--wire->holds == 0)
        wire_free(wire);
}

void wires_free(struct cluster *cluster)
{
    for (struct wire *wire = LIST_FIRST(&cluster->wires), *next; wire != NULL; wire = next) {
        next = LIST_NEXT(wire, of_cluster);
        wire_free(wire);
    }
}

static void open_end(struct wire_end *end, struct cluster_node *node, bool dialling)
{
    end->node = node;
    end->state = dialling ? END_DIALLING : END_UP;
    end->wire->holds++;
    LIST_INSERT_HEAD(&node->ends, end, of_node);
    if (++node->end_count > node->end_count_max)
        node->end_count_max = node->end_count;
}

void wire_close_end(struct wire_end *end, enum alder_status status, const char *cause)
{
    end->state = END_CLOSED;
    LIST_REMOVE(end, of_node);
    end->node->end_count--;
    if (cause != NULL) {
        struct alder_error error;
        error_set(&error, status, "%s", cause);
        core_link_down(end->node->core, end, &error, cluster_moment(end->node));
        machine_wake(end->node);
    }
    wire_release(end->wire);
}

/* The machine that a dial gets through to, whether or not its node is running. */
static struct cluster_node *dial_target(const struct wire_end *dialler)
{
    struct cluster_node *node = machine_at(dialler->node->cluster, &dialler->wire->dialled);
    if (node == NULL || node->vanished || node->traits.undiallable || dialler->wire->severed)
        return NULL;
    return node->side == dialler->node->side ? node : NULL;
}

static void refusal_arrives(void *context, uint64_t unused)
{
    (void)unused;
    struct wire_end *dialler = context;
    if (dialler->state == END_DIALLING)
        wire_close_end(dialler, ALDER_IO, "connection refused");
    wire_release(dialler->wire);
}

static void dial_times_out(void *context, uint64_t unused)
{
    (void)unused;
    struct wire_end *dialler = context;
    if (dialler->state == END_DIALLING) {
        packets_signal(dialler, PACKET_RESET);
        wire_close_end(dialler, ALDER_TIMEOUT, "no answer");
    }
    wire_release(dialler->wire);
}

static void handshake_arrives(void *context, uint64_t unused)
{
    (void)unused;
    struct wire_end *dialler = context, *listener = wire_other_end(dialler);
    struct cluster_node *node = dialler->state == END_DIALLING ? dial_target(dialler) : NULL;
    if (node != NULL && node->core == NULL) {
        wire_after(dialler, wire_latency_us(node->cluster), refusal_arrives);
    } else if (node != NULL) {
        wire_count(dialler->node, DIALLER_HANDSHAKE_BYTES, HANDSHAKE_SEGMENTS);
        wire_count(node, LISTENER_HANDSHAKE_BYTES, HANDSHAKE_SEGMENTS);
        open_end(listener, node, false);
        dialler->wire->listener = node->contact.id;
        packets_signal(listener, PACKET_UP);
        struct contact caller = dialler->node->contact;
        caller.address.port = (uint16_t)(CALLER_PORT_MIN + random_below(&node->cluster->random, CALLER_PORTS));
        core_link_up(node->core, listener, &caller.id, &caller.address, cluster_moment(node));
        machine_wake(node);
    }
    wire_release(dialler->wire);
}

static void syn_arrives(void *context, uint64_t unused)
{
    (void)unused;
    struct wire_end *dialler = context;
    struct cluster *cluster = dialler->node->cluster;
    if (dialler->state == END_DIALLING) {
        wire_count(dialler->node, 0, 1);
        const struct cluster_node *node = dial_target(dialler);
        uint64_t handshake_us = 0;
        for (int trip = 0; trip < 4; trip++) /* The SYN's answer, and the three messages of Noise. */
            handshake_us += wire_latency_us(cluster);
        if (node == NULL)
            wire_after(dialler, SYN_RETRY_US, syn_arrives);
        else if (node->core == NULL)
            wire_after(dialler, wire_latency_us(cluster), refusal_arrives);
        else
            wire_after(dialler, handshake_us, handshake_arrives);
    }
    wire_release(dialler->wire);
}

static void *dial(void *context, const char *host, const struct address *address)
{
    struct cluster_node *node = context;
    if (node->dying)
        return NULL;
    struct wire *wire = calloc(1, sizeof *wire);
    if (wire == NULL) {
        cluster_out_of_memory(node->cluster);
        return NULL;
    }
    uint8_t ip[4];
    if (host == NULL)
        wire->dialled = *address;
    else if (inet_pton(AF_INET, host, ip) == 1)
        wire->dialled = address_from_ipv4(ip, address->port);
    for (struct wire_end *end = wire->ends; end < wire->ends + 2; end++) {
        end->wire = wire;
        for (size_t lane = 0; lane < LANE_COUNT; lane++)
            STAILQ_INIT(&end->inbound[lane].packets);
    }
    LIST_INSERT_HEAD(&node->cluster->wires, wire, of_cluster);
    open_end(wire->ends, node, true);
    wire_after(wire->ends, wire_latency_us(node->cluster), syn_arrives);
    wire_after(wire->ends, DIAL_TIMEOUT_US, dial_times_out);
    return wire->ends;
}

static void close_link(void *context, void *link)
{
    const struct cluster_node *node = context;
    if (node->dying)
        return;
    packets_signal(link, PACKET_CLOSE);
    wire_close_end(link, ALDER_OK, NULL);
}

void wires_fill_port(struct core_port *port)
{
    port->dial = dial;
    port->close = close_link;
    packets_fill_port(port);
}

void wires_drop(struct cluster_node *node, bool peers_hear)
{
    for (struct wire_end *end = LIST_FIRST(&node->ends), *next; end != NULL; end = next) {
        next = LIST_NEXT(end, of_node);
        if (peers_hear)
            packets_signal(end, PACKET_RESET);
        wire_close_end(end, ALDER_OK, NULL);
    }
}

void wires_sever(struct cluster_node *node)
{
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node))
        end->wire->severed = true;
}

size_t cluster_links_max(const struct cluster_node *node)
{
    return node->end_count_max;
}

void cluster_set_side(struct cluster_node *node, unsigned side)
{
    node->side = side;
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node)) {
        packets_resume(end);
        packets_resume(wire_other_end(end));
    }
}

/* The index-th link that is up to that node, or to any; *count is how many there are before it, or in all. */
static struct wire_end *find_end(struct cluster_node *node, const struct cluster_node *other, size_t index,
                                 size_t *count)
{
    *count = 0;
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node))
        if (end->state == END_UP && (other == NULL || wire_other_end(end)->node == other) && (*count)++ == index)
            return end;
    return NULL;
}

static void reset(struct wire_end *end)
{
    packets_free(end);
    packets_free(wire_other_end(end));
    packets_signal(end, PACKET_RESET);
    wire_close_end(end, ALDER_IO, "connection reset");
}

bool cluster_break_link(struct cluster_node *node, const struct cluster_node *other)
{
    size_t count;
    find_end(node, other, SIZE_MAX, &count);
    if (count == 0)
        return false;
    if (other == NULL) {
        reset(find_end(node, NULL, (size_t)random_below(&node->cluster->random, count), &count));
        return true;
    }
    for (struct wire_end *end; (end = find_end(node, other, 0, &count)) != NULL;)
        reset(end);
    return true;
}

bool cluster_inject(struct cluster_node *from, const struct cluster_node *to, enum replica_lane lane,
                    struct slice message)
{
    size_t count;
    struct wire_end *end = find_end(from, to, 0, &count);
    return end != NULL && packets_send(end, lane, message);
}
