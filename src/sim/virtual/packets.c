#include "sim/virtual/packets.h"

#include <assert.h>
#include <stdlib.h>

#include "sim/virtual/routers.h"
#include "tunnel/tunnel.h"

enum {
    WINDOW_BYTES = 1 << 20, /* What a link's own queue and the two sockets hold before the sender is told to wait. */
    FLOODING_COPIES = 10,
    MISRELAYED_ONE_IN = 8,
};

static void deliver(struct wire_end *end, const struct packet *packet)
{
    struct machine *machine = &end->node->machine;
    if (end->state == END_CLOSED) {
        if (packet->kind == PACKET_MESSAGE && !end->node->vanished)
            packets_signal(end, PACKET_RESET);
    } else if (packet->kind == PACKET_CLOSE) {
        wire_close_end(end, ALDER_END, "closed by the peer");
    } else if (packet->kind == PACKET_RESET) {
        wire_close_end(end, ALDER_IO, "connection reset");
    } else if (packet->kind == PACKET_UP) {
        end->state = END_UP;
        struct link_binding binding = wire_binding(end);
        core_link_up(machine->core, end, &end->wire->responder, &end->peer, &binding, machine_moment(machine));
        machine_wake(machine);
    } else {
        core_receive(machine->core, end, (struct slice){packet->bytes, packet->len}, machine_moment(machine));
        machine_wake(machine);
    }
}

/* The lane whose first packet can be taken now, or NULL. Bulk is last, since a close ends it. */
static struct inbound *lane_ready(struct wire_end *end)
{
    const struct cluster_node *node = end->node;
    if (end->wire->severed || node->side != wire_other_end(end)->node->side || (node->paused && end->state == END_UP))
        return NULL;
    static const enum replica_lane order[LANE_COUNT] = {REPLICA_CONTROL, REPLICA_CIRCUITS, REPLICA_BULK};
    for (size_t i = 0; i < LANE_COUNT; i++) {
        const struct packet *packet = STAILQ_FIRST(&end->inbound[order[i]].packets);
        if (packet != NULL && packet->due_us <= node->machine.world->now_us)
            return &end->inbound[order[i]];
    }
    return NULL;
}

static void take_arrivals(void *context, uint64_t unused)
{
    (void)unused;
    struct wire_end *end = context, *sender = wire_other_end(end);
    for (struct inbound *lane; (lane = lane_ready(end)) != NULL;) {
        struct packet *packet = STAILQ_FIRST(&lane->packets);
        STAILQ_REMOVE_HEAD(&lane->packets, next);
        lane->bytes -= packet->len;
        deliver(end, packet);
        free(packet);
        if (lane->sender_waits && lane->bytes <= WINDOW_BYTES / 2 && sender->state == END_UP) {
            lane->sender_waits = false;
            core_link_drained(sender->node->machine.core, sender, machine_moment(&sender->node->machine));
            machine_wake(&sender->node->machine);
        }
    }
    wire_release(end->wire);
}

void packets_resume(struct wire_end *end)
{
    bool waits = false;
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        waits |= !STAILQ_EMPTY(&end->inbound[lane].packets);
    if (waits)
        wire_after(end, 0, take_arrivals, 0);
}

static void enqueue(struct wire_end *to, enum replica_lane lane, enum packet_kind kind, struct slice content,
                    uint64_t due_us)
{
    struct world *world = to->node->machine.world;
    struct packet *packet = malloc(sizeof *packet + content.len);
    if (packet == NULL) {
        world_out_of_memory(world);
        return;
    }
    struct inbound *inbound = &to->inbound[lane];
    *packet = (struct packet){.kind = kind, .due_us = max_u64(due_us, inbound->last_due_us), .len = content.len};
    if (content.len > 0)
        memcpy(packet->bytes, content.data, content.len);
    if (packet->due_us > inbound->last_due_us || STAILQ_EMPTY(&inbound->packets))
        wire_after(to, packet->due_us - world->now_us, take_arrivals, 0);
    STAILQ_INSERT_TAIL(&inbound->packets, packet, next);
    inbound->bytes += content.len;
    inbound->last_due_us = packet->due_us;
}

void packets_signal(struct wire_end *from, enum packet_kind kind)
{
    struct wire_end *to = wire_other_end(from);
    if (to->state == END_CLOSED || to->attempt != NULL)
        return;
    struct world *world = from->node->machine.world;
    uint64_t due_us = max_u64(world->now_us + world_latency_us(world), to->inbound[REPLICA_CONTROL].last_due_us);
    due_us = max_u64(due_us, to->inbound[REPLICA_CIRCUITS].last_due_us);
    wire_count(from->node, 0, 2);
    enqueue(to, kind == PACKET_UP ? REPLICA_CONTROL : REPLICA_BULK, kind, (struct slice){0}, due_us);
}

/* Counts the message, and gives the bytes that it adds to the sender's uplink. What one turn sends in a lane shares
 * frames and segments. */
static uint64_t count_message(struct wire_end *from, bool starts_turn, size_t len)
{
    uint64_t bytes = MESSAGE_OVERHEAD_BYTES + len + FRAME_OVERHEAD_BYTES * (len / FRAME_CONTENT_MAX + starts_turn);
    uint64_t segments = bytes / SEGMENT_CONTENT_MAX + starts_turn;
    from->node->traffic.messages++;
    wire_count(from->node, bytes, segments);
    wire_count(wire_other_end(from)->node, 0, (segments + 1) / 2);
    return bytes + segments * SEGMENT_HEADER_BYTES;
}

/* When the last of these bytes has left the node. Control overtakes bulk, and delays it. */
static uint64_t take_uplink(struct cluster_node *node, enum replica_lane lane, uint64_t bytes)
{
    const struct world *world = node->machine.world;
    uint64_t busy_us = world->options.bandwidth == 0 ? 0 : bytes * 1000000 / world->options.bandwidth;
    size_t rank = lane != REPLICA_CONTROL;
    for (size_t delayed = rank; delayed < 2; delayed++)
        node->uplink_free_us[delayed] = max_u64(node->uplink_free_us[delayed], world->now_us) + busy_us;
    return node->uplink_free_us[rank];
}

bool packets_send(struct wire_end *from, enum replica_lane lane, struct slice message)
{
    struct world *world = from->node->machine.world;
    struct wire_end *to = wire_other_end(from);
    struct inbound *inbound = &to->inbound[lane];
    if (message.len > NET_MESSAGE_MAX || inbound->bytes + message.len > NET_QUEUE_MAX)
        return false;
    from->wire->severed |= routers_forget(from->node, to->node, world->now_us - from->wire->used_us);
    from->wire->used_us = world->now_us;
    bool starts_turn = inbound->last_sent_us != world->now_us;
    if (starts_turn)
        inbound->trip_us = world_latency_us(world);
    inbound->last_sent_us = world->now_us;
    uint64_t due_us = take_uplink(from->node, lane, count_message(from, starts_turn, message.len)) + inbound->trip_us;
    /* Bulk never overtakes control. */
    enqueue(to, lane, PACKET_MESSAGE, message, max_u64(due_us, to->inbound[REPLICA_CONTROL].last_due_us));
    return true;
}

static unsigned copies_sent(enum cluster_conduct conduct, enum replica_lane lane, struct slice message)
{
    if (conduct == CLUSTER_HONEST || !core_message_forwards(message))
        return 1;
    if (conduct == CLUSTER_FLOODING)
        return FLOODING_COPIES;
    return conduct == CLUSTER_WITHHOLDING && lane == REPLICA_CONTROL;
}

/* Gives how many copies of a circuit's message leave the node. */
static unsigned copies_relayed(struct cluster_node *node, struct buffer *message)
{
    enum cluster_relaying relaying = node->machine.traits.relaying;
    struct random *random = &node->machine.world->random;
    if (relaying != RELAYING_WRONGLY)
        return relaying == RELAYING_HONESTLY;
    if (random_below(random, MISRELAYED_ONE_IN) != 0)
        return 1;
    unsigned copies = (unsigned)random_below(random, 3);
    message->data[message->len - 1] ^= copies == 1;
    return copies;
}

unsigned packets_tamper(struct cluster_node *node, struct cluster_node *to, enum replica_lane lane,
                        struct buffer *message)
{
    const struct cluster_options *options = &node->machine.world->options;
    unsigned copies = lane == REPLICA_CIRCUITS ? copies_relayed(node, message)
                                               : copies_sent(node->machine.traits.conduct, lane, buffer_view(message));
    return copies == 0 || options->tap == NULL || options->tap(node, to, lane, message) ? copies : 0;
}

bool packets_send_parts(void *context, void *link, enum replica_lane lane, const struct slice *parts, size_t part_count)
{
    struct cluster_node *node = context;
    struct wire_end *from = link;
    assert(from->state == END_UP);
    if (node->machine.dying)
        return true;
    struct buffer *message = &node->network->message;
    buffer_clear(message);
    for (size_t i = 0; i < part_count; i++)
        buffer_append(message, parts[i].data, parts[i].len);
    if (message->failed) {
        world_out_of_memory(node->machine.world);
        return false;
    }
    unsigned copies = packets_tamper(node, wire_other_end(from)->node, lane, message);
    bool queued = true;
    for (; queued && copies > 0; copies--)
        queued = packets_send(from, lane, buffer_view(message));
    return queued;
}

bool packets_has_room(void *context, void *link, enum replica_lane lane)
{
    (void)context;
    struct inbound *inbound = &wire_other_end(link)->inbound[lane];
    inbound->sender_waits |= inbound->bytes > WINDOW_BYTES;
    return inbound->bytes <= WINDOW_BYTES;
}

void packets_pause(void *context, bool paused)
{
    struct cluster_node *node = context;
    node->paused = paused;
    for (struct wire_end *end = LIST_FIRST(&node->ends); !paused && end != NULL; end = LIST_NEXT(end, of_node))
        packets_resume(end);
}
