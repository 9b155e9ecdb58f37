/* A rate limit. Work is priced in microseconds of allowance, which comes back at the speed of the clock. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_BUDGET_H
#define ALDER_TOPIC_REPLICATE_COMMON_BUDGET_H

#include <stdint.h>

/* Zeroed is unspent. */
struct budget {
    uint64_t repaid_us;
};

/* From when on less than burst_ms of allowance is spent, so that more work may be done. */
static inline uint64_t budget_ready_ms(const struct budget *budget, uint64_t burst_ms)
{
    uint64_t repaid_ms = budget->repaid_us / 1000;
    return repaid_ms > burst_ms ? repaid_ms - burst_ms : 0;
}

static inline void budget_spend(struct budget *budget, uint64_t now_ms, uint64_t cost_us)
{
    if (budget->repaid_us < now_ms * 1000)
        budget->repaid_us = now_ms * 1000;
    budget->repaid_us += cost_us;
}

#endif
