/* One counted copy of each distinct value, so that ten thousand simulated nodes can hold the same events. */
#ifndef ALDER_SIM_VALUE_POOL_H
#define ALDER_SIM_VALUE_POOL_H

#include "base/bytes.h"
#include "base/map.h"

struct value_pool {
    struct map by_hash;
};

void value_pool_init(struct value_pool *pool, struct random *random);
/* Every value must have been released. */
void value_pool_free(struct value_pool *pool);

/* Bytes equal to value, not to be changed. NULL when memory runs out. */
uint8_t *value_pool_hold(struct value_pool *pool, struct slice value);
void value_pool_release(struct value_pool *pool, uint8_t *held);

#endif
