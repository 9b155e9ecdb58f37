/* About how many bytes a circuit has carried in the last quarter of a second. Credit follows that, so a busy circuit
 * keeps a round trip's worth in flight and a slow one queues little. */
#ifndef ALDER_CORE_CIRCUITS_METER_H
#define ALDER_CORE_CIRCUITS_METER_H

#include <stdint.h>

enum { METER_SPAN_MS = 250 };

/* Zeroed is empty. */
struct meter {
    uint64_t bytes;
    uint64_t at_ms;
};

static inline uint64_t meter_read(const struct meter *meter, uint64_t now_ms)
{
    uint64_t age_ms = now_ms - meter->at_ms;
    return age_ms >= 2 * (uint64_t)METER_SPAN_MS ? 0 : meter->bytes * METER_SPAN_MS / (METER_SPAN_MS + age_ms);
}

static inline void meter_add(struct meter *meter, uint64_t bytes, uint64_t now_ms)
{
    *meter = (struct meter){meter_read(meter, now_ms) + bytes, now_ms};
}

#endif
