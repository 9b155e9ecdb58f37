/* What is due when, on the virtual clock: a binary heap. Items due at the same time keep their order. */
#ifndef ALDER_SIM_AGENDA_H
#define ALDER_SIM_AGENDA_H

#include <stdint.h>

#include "base/array.h"

struct agenda_item {
    uint64_t due_us;
    uint64_t order; /* Set by agenda_add. */
    void (*act)(void *context, uint64_t number);
    void *context;
    uint64_t number;
};

/* Zeroed is empty. */
struct agenda {
    ARRAY_OF(struct agenda_item) heap;
    uint64_t added;
};

/* False when memory runs out. */
bool agenda_add(struct agenda *agenda, struct agenda_item item);
/* Removes the first item, if it is due by then. */
bool agenda_take(struct agenda *agenda, uint64_t until_us, struct agenda_item *out);
void agenda_free(struct agenda *agenda);

#endif
