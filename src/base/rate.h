/* A rate limit. Work is priced in microseconds of allowance, which comes back at the speed of the clock. */
#ifndef ALDER_BASE_RATE_H
#define ALDER_BASE_RATE_H

#include <stdint.h>

/* Zeroed is unspent. */
struct rate {
    uint64_t repaid_us;
};

/* From when on less than burst_ms of allowance is spent, so that more work may be done. */
static inline uint64_t rate_ready_ms(const struct rate *rate, uint64_t burst_ms)
{
    uint64_t repaid_ms = rate->repaid_us / 1000;
    return repaid_ms > burst_ms ? repaid_ms - burst_ms : 0;
}

static inline void rate_spend(struct rate *rate, uint64_t now_ms, uint64_t cost_us)
{
    if (rate->repaid_us < now_ms * 1000)
        rate->repaid_us = now_ms * 1000;
    rate->repaid_us += cost_us;
}

#endif
