/* What all the machines and wires of a cluster share: the virtual clock with what is due when, and chance. */
#ifndef ALDER_SIM_VIRTUAL_WORLD_H
#define ALDER_SIM_VIRTUAL_WORLD_H

#include "core/core.h"

struct cluster_node;

struct cluster_options {
    uint64_t seed;
    uint64_t latency_ms; /* One way. */
    uint64_t jitter_ms;  /* Each message takes up to this much more or less. */
    uint64_t bandwidth;  /* Bytes a second that each node can send; 0 for no limit. */
    uint64_t commit_ms;  /* A commit takes from half to one and a half times this. */
    /* The optional callbacks of core_port (result, stored, notice and so on), or NULL. Their context is the
     * struct cluster_node. They must not enter a core: use world_after. */
    const struct core_port *application;
    /* Optional. Sees each message as it is sent, and may rewrite it. Returning false drops it. */
    bool (*tap)(struct cluster_node *from, struct cluster_node *to, enum replica_lane lane, struct buffer *message);
    /* Optional. Sees each batch just before it reaches the disk, also one that outlives a crash. */
    void (*writing)(struct cluster_node *node, const struct store_batch *batch);
};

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

/* Calls act outside any core, so it may do anything but run the world. Equal times keep their order. */
void world_after(struct world *world, uint64_t delay_us, void (*act)(void *context, uint64_t number), void *context,
                 uint64_t number);
/* Time starts at 0, and passes only inside this call. */
enum alder_status world_run(struct world *world, uint64_t duration_ms, struct alder_error *err);
/* Ends the running call, and fails all later ones, with this cause. The first cause is kept. */
void world_abort(struct world *world, const struct alder_error *cause);
void world_out_of_memory(struct world *world);
/* One trip's time. */
uint64_t world_latency_us(struct world *world);

#endif
