#include "base/timers.h"

#include <stdlib.h>

static void place(struct timers *timers, struct timer *timer, size_t position)
{
    timers->heap.items[position] = timer;
    timer->position = position;
}

static void settle(struct timers *timers, struct timer *timer, size_t position)
{
    struct timer **heap = timers->heap.items;
    while (position > 0 && heap[(position - 1) / 2]->due_ms > timer->due_ms) {
        place(timers, heap[(position - 1) / 2], position);
        position = (position - 1) / 2;
    }
    for (size_t child = 2 * position + 1; child < timers->heap.count; child = 2 * position + 1) {
        if (child + 1 < timers->heap.count && heap[child + 1]->due_ms < heap[child]->due_ms)
            child++;
        if (heap[child]->due_ms >= timer->due_ms)
            break;
        place(timers, heap[child], position);
        position = child;
    }
    place(timers, timer, position);
}

bool timers_add(struct timers *timers, struct timer *timer, void *owner)
{
    if (!ARRAY_PUSH(&timers->heap))
        return false;
    *timer = (struct timer){.due_ms = MOMENT_NEVER, .owner = owner};
    place(timers, timer, timers->heap.count - 1);
    return true;
}

void timers_remove(struct timers *timers, struct timer *timer)
{
    struct timer *last = timers->heap.items[--timers->heap.count];
    if (last != timer)
        settle(timers, last, timer->position);
}

void timers_set(struct timers *timers, struct timer *timer, uint64_t due_ms)
{
    timer->due_ms = due_ms;
    settle(timers, timer, timer->position);
}

void timers_advance(struct timers *timers, struct timer *timer, uint64_t due_ms)
{
    if (due_ms < timer->due_ms)
        timers_set(timers, timer, due_ms);
}

uint64_t timers_deadline_ms(const struct timers *timers)
{
    return timers->heap.count > 0 ? timers->heap.items[0]->due_ms : MOMENT_NEVER;
}

void *timers_take(struct timers *timers, uint64_t now_ms)
{
    if (timers_deadline_ms(timers) > now_ms)
        return NULL;
    struct timer *first = timers->heap.items[0];
    timers_set(timers, first, MOMENT_NEVER);
    return first->owner;
}

void timers_free(struct timers *timers)
{
    free(timers->heap.items);
    *timers = (struct timers){0};
}
