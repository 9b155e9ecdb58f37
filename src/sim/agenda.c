#include "sim/agenda.h"

#include <stdlib.h>

static bool sooner(const struct agenda_item *a, const struct agenda_item *b)
{
    return a->due_us != b->due_us ? a->due_us < b->due_us : a->order < b->order;
}

bool agenda_add(struct agenda *agenda, struct agenda_item item)
{
    if (ARRAY_PUSH(&agenda->heap) == NULL)
        return false;
    item.order = agenda->added++;
    struct agenda_item *heap = agenda->heap.items;
    size_t at = agenda->heap.count - 1;
    for (; at > 0 && sooner(&item, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
    return true;
}

bool agenda_take(struct agenda *agenda, uint64_t until_us, struct agenda_item *out)
{
    struct agenda_item *heap = agenda->heap.items;
    if (agenda->heap.count == 0 || heap[0].due_us > until_us)
        return false;
    *out = heap[0];
    size_t count = --agenda->heap.count, at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && sooner(&heap[child + 1], &heap[child]);
        if (!sooner(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return true;
}

void agenda_free(struct agenda *agenda)
{
    free(agenda->heap.items);
    *agenda = (struct agenda){0};
}
