#include "sim/virtual/world.h"

void world_abort(struct world *world, const struct alder_error *cause)
{
    if (world->failure.status == ALDER_OK)
        world->failure = *cause;
}

void world_out_of_memory(struct world *world)
{
    if (world->failure.status == ALDER_OK)
        error_no_memory(&world->failure);
}

uint64_t world_latency_us(struct world *world)
{
    uint64_t latency_us = 1000 * world->options.latency_ms, jitter_us = 1000 * world->options.jitter_ms;
    if (jitter_us > 0)
        latency_us += random_below(&world->random, 2 * jitter_us + 1);
    return latency_us > jitter_us ? latency_us - jitter_us : 1;
}

static bool sooner(const struct agenda_item *a, const struct agenda_item *b)
{
    return a->due_us != b->due_us ? a->due_us < b->due_us : a->order < b->order;
}

void world_after(struct world *world, uint64_t delay_us, void (*act)(void *context, uint64_t number), void *context,
                 uint64_t number)
{
    struct agenda_item item = {world->now_us + delay_us, world->added++, act, context, number};
    if (ARRAY_PUSH(&world->agenda) == NULL) {
        world_out_of_memory(world);
        return;
    }
    struct agenda_item *heap = world->agenda.items;
    size_t at = world->agenda.count - 1;
    for (; at > 0 && sooner(&item, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

/* Removes the first item, if it is due by then. */
static bool take_due(struct world *world, uint64_t until_us, struct agenda_item *out)
{
    struct agenda_item *heap = world->agenda.items;
    if (world->agenda.count == 0 || heap[0].due_us > until_us)
        return false;
    *out = heap[0];
    size_t count = --world->agenda.count, at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && sooner(&heap[child + 1], &heap[child]);
        if (!sooner(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return true;
}

enum alder_status world_run(struct world *world, uint64_t duration_ms, struct alder_error *err)
{
    uint64_t until_us = world->now_us + 1000 * duration_ms;
    struct agenda_item item;
    while (world->failure.status == ALDER_OK && take_due(world, until_us, &item)) {
        world->now_us = item.due_us;
        item.act(item.context, item.number);
    }
    if (world->failure.status == ALDER_OK)
        world->now_us = until_us;
    else if (err != NULL)
        *err = world->failure;
    return world->failure.status;
}
