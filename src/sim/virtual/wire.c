#include "sim/virtual/wire.h"

#include <stdlib.h>

void wire_open_end(struct wire_end *end, struct cluster_node *node, bool dialling)
{
    end->node = node;
    end->state = dialling ? END_DIALLING : END_UP;
    end->wire->holds++;
    LIST_INSERT_HEAD(&node->ends, end, of_node);
    if (++node->end_count > node->end_count_max)
        node->end_count_max = node->end_count;
}

struct link_binding wire_binding(const struct wire_end *end)
{
    struct link_binding binding = {.initiator = end == end->wire->ends};
    bytes_put_uint(binding.hash, sizeof end->wire->number, end->wire->number);
    return binding;
}

struct wire *wire_new(struct cluster_node *maker)
{
    struct wire *wire = calloc(1, sizeof *wire);
    if (wire == NULL)
        return NULL;
    for (struct wire_end *end = wire->ends; end < wire->ends + 2; end++) {
        end->wire = wire;
        for (size_t lane = 0; lane < LANE_COUNT; lane++)
            STAILQ_INIT(&end->inbound[lane].packets);
    }
    wire->number = ++maker->network->wires_made;
    LIST_INSERT_HEAD(&maker->network->wires, wire, of_network);
    wire->world = maker->machine.world;
    return wire;
}

void wire_empty(struct wire *wire)
{
    for (size_t i = 0; i < 2 * (size_t)LANE_COUNT; i++) {
        struct inbound *lane = &wire->ends[i / LANE_COUNT].inbound[i % LANE_COUNT];
        for (struct packet *packet = STAILQ_FIRST(&lane->packets), *next; packet != NULL; packet = next) {
            next = STAILQ_NEXT(packet, next);
            free(packet);
        }
        STAILQ_INIT(&lane->packets);
        lane->bytes = 0;
    }
}

void wire_free(struct wire *wire)
{
    wire_empty(wire);
    LIST_REMOVE(wire, of_network);
    free(wire);
}

void wire_release(struct wire *wire)
{
    if (--wire->holds == 0)
        wire_free(wire);
}

void wire_after(struct wire_end *end, uint64_t delay_us, void (*act)(void *end, uint64_t number), uint64_t number)
{
    end->wire->holds++;
    world_after(end->wire->world, delay_us, act, end, number);
}

void wire_end_attempt(struct wire_end *end)
{
    if (end->attempt != NULL)
        map_remove(&end->node->network->attempts, end->attempt->token);
    free(end->attempt);
    end->attempt = NULL;
}

void wire_close_end(struct wire_end *end, enum alder_status status, const char *cause)
{
    wire_end_attempt(end);
    end->state = END_CLOSED;
    LIST_REMOVE(end, of_node);
    end->node->end_count--;
    if (cause != NULL) {
        struct alder_error error;
        error_set(&error, status, "%s", cause);
        core_link_down(end->node->machine.core, end, &error, machine_moment(&end->node->machine));
        machine_wake(&end->node->machine);
    }
    wire_release(end->wire);
}

struct wire_end *wire_find_end(struct cluster_node *node, const struct cluster_node *other)
{
    struct wire_end *end = LIST_FIRST(&node->ends);
    while (end != NULL && (end->state != END_UP || wire_other_end(end)->node != other))
        end = LIST_NEXT(end, of_node);
    return end;
}

void wire_count(struct cluster_node *sender, uint64_t bytes, uint64_t segments)
{
    sender->traffic.bytes += bytes;
    sender->traffic.packet_bytes += bytes + segments * SEGMENT_HEADER_BYTES;
}
