/* Inside a cluster: the state that its clock (cluster.c), its nodes (machines.c) and its links (wires.c) share. */
#ifndef ALDER_SIM_MACHINES_H
#define ALDER_SIM_MACHINES_H

#include <sys/queue.h>

#include "sim/agenda.h"
#include "sim/cluster.h"
#include "sim/value_pool.h"

enum { LANE_COUNT = REPLICA_BULK + 1 };

struct wire_end;
struct wire;

struct cluster_node {
    struct cluster *cluster;
    size_t index;
    struct cluster_traits traits;
    struct identity identity;
    struct keyring keyring;
    struct memory_store *disk;
    struct random random;
    struct contact contact;

    struct core *core;
    bool dying;    /* Its core is being closed after a crash, and nothing that it does counts. */
    bool vanished; /* Nothing answers at its address. */
    uint64_t starts;
    const struct store_batch *committing;
    uint64_t tick_us;    /* When the next tick is on the agenda, or MOMENT_NEVER. */
    uint64_t idle_ticks; /* In a row, with no input between them and no time to sleep. */

    LIST_HEAD(, wire_end) ends;
    size_t end_count;
    size_t end_count_max;
    unsigned side;
    bool paused;
    uint64_t uplink_free_us[LANE_COUNT];
    struct cluster_traffic traffic;
};

struct cluster {
    struct cluster_options options;
    struct core_port port;
    struct verifier verifier;
    struct map verdicts; /* Of the signature checks done so far. */
    struct value_pool pool;
    struct random caller_random;
    struct random random;
    struct agenda agenda;
    uint64_t now_us;
    struct alder_error failure;
    ARRAY_OF(struct cluster_node *) nodes;
    struct map nodes_by_id;
    LIST_HEAD(, wire) wires;
    struct buffer message; /* The one being sent. */
};

void cluster_out_of_memory(struct cluster *cluster);

/* Call it after giving the core an input. */
void machine_wake(struct cluster_node *node);
void machine_fill_port(struct core_port *port);
void machine_free(struct cluster_node *node);
/* The node that listens there, or NULL. */
struct cluster_node *machine_at(const struct cluster *cluster, const struct address *address);

void wires_fill_port(struct core_port *port);
/* Closes all of a node's links behind its core's back. */
void wires_drop(struct cluster_node *node, bool peers_hear);
/* Makes all of a node's links carry nothing more. */
void wires_sever(struct cluster_node *node);
void wires_free(struct cluster *cluster);

#endif
