/* Some of a seal's events, by index. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_EVENT_SET_H
#define ALDER_TOPIC_HISTORY_TABLES_EVENT_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "event/limits.h"

struct event_set {
    uint8_t bits[SEAL_EVENTS_MAX / 8];
};

static inline bool event_set_has(const struct event_set *set, size_t index)
{
    return set->bits[index / 8] >> (index % 8) & 1;
}

static inline void event_set_put(struct event_set *set, size_t index, bool member)
{
    set->bits[index / 8] = (uint8_t)((set->bits[index / 8] & ~(1u << index % 8)) | (unsigned)member << index % 8);
}

static inline size_t event_set_count(const struct event_set *set)
{
    size_t count = 0;
    for (size_t i = 0; i < sizeof set->bits; i++)
        count += (size_t)__builtin_popcount(set->bits[i]);
    return count;
}

#endif
