/* A heap of deadlines, for owners of many things that must not scan them all at every turn. */
#ifndef ALDER_BASE_TIMERS_H
#define ALDER_BASE_TIMERS_H

#include "base/array.h"
#include "base/moment.h"

/* Embedded in what it times, which must not move while it is in the heap. */
struct timer {
    uint64_t due_ms;
    size_t position;
    void *owner;
};

/* Zeroed is empty. */
struct timers {
    ARRAY_OF(struct timer *) heap;
};

/* Adds it, due never. False when memory runs out. No later call allocates. */
bool timers_add(struct timers *timers, struct timer *timer, void *owner);
void timers_remove(struct timers *timers, struct timer *timer);
void timers_set(struct timers *timers, struct timer *timer, uint64_t due_ms);
/* The same, unless it is due sooner already. */
void timers_advance(struct timers *timers, struct timer *timer, uint64_t due_ms);
uint64_t timers_deadline_ms(const struct timers *timers);
/* The owner of the earliest timer, which becomes due never; NULL if none is due. */
void *timers_take(struct timers *timers, uint64_t now_ms);
void timers_free(struct timers *timers);

#endif
