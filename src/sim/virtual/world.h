/* What all the machines and wires of a cluster share: the virtual clock with what is due when, and chance. */
#ifndef ALDER_SIM_VIRTUAL_WORLD_H
#define ALDER_SIM_VIRTUAL_WORLD_H

#include "sim/traits.h"

struct agenda_item {
    uint64_t due_us;
    uint64_t order; /* Items that are due at the same time keep their order. */
    void (*act)(void *context, uint64_t number);
    void *context;
    uint64_t number;
};

struct world {
    struct cluster_options options;
    struct random random;
    uint64_t now_us;
    ARRAY_OF(struct agenda_item) agenda; /* A binary heap. */
    uint64_t added;
    struct alder_error failure;
};

/* As cluster_after, cluster_run and cluster_abort. */
void world_after(struct world *world, uint64_t delay_us, void (*act)(void *context, uint64_t number), void *context,
                 uint64_t number);
enum alder_status world_run(struct world *world, uint64_t duration_ms, struct alder_error *err);
void world_abort(struct world *world, const struct alder_error *cause);
void world_out_of_memory(struct world *world);
/* One trip's time. */
uint64_t world_latency_us(struct world *world);

#endif
