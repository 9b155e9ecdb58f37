/* Many real cores on a virtual network, clock and disk, all driven by one seed. Links behave as TCP under Noise does
 * (three round trips to open, order within a lane, back-pressure, silence during a split) but carry no encryption. */
#ifndef ALDER_SIM_CLUSTER_H
#define ALDER_SIM_CLUSTER_H

#include "sim/virtual/wire.h"

struct cluster {
    struct world world; /* First, so that a node finds its cluster. */
    struct network network;
    struct core_port port;
    struct verifier verifier;
    struct map verdicts;         /* Of the signature checks done so far. */
    struct map pool;             /* Of the stores. */
    struct random caller_random; /* For the caller's own choices, so that the seed decides them too. */
    struct map nodes_by_id;      /* To the struct cluster_node * that last started with the id. */
};

enum cluster_ending {
    CLUSTER_QUIT,   /* In good order: it commits what it has, and says goodbye. */
    CLUSTER_KILL,   /* As kill -9: its links are reset, and a commit in flight may or may not have happened. */
    CLUSTER_VANISH, /* As a power cut: the same, but its peers hear nothing. */
};

/* NULL when memory runs out. Any later failure of the cluster itself is kept, and returned by world_run. */
struct cluster *cluster_new(const struct cluster_options *options);
void cluster_free(struct cluster *cluster);

/* A stopped node with an empty store and one new identity. NULL when memory runs out. */
struct cluster_node *cluster_add(struct cluster *cluster, struct cluster_traits traits);
/* A stopped node with a copy of another's committed store, identity and traits: a copied data folder. */
struct cluster_node *cluster_add_copy(struct cluster_node *original);
/* With a new node id each time, as a real node has. */
enum alder_status cluster_start(struct cluster_node *node, struct alder_error *err);
/* Does nothing to a stopped node. */
void cluster_stop(struct cluster_node *node, enum cluster_ending ending);
/* Tells a running node of another, as --peer does. */
enum alder_status cluster_introduce(struct cluster_node *node, const struct cluster_node *peer,
                                    struct alder_error *err);

struct cluster *cluster_of(const struct cluster_node *node);
bool cluster_is_running(const struct cluster_node *node);
/* NULL while it is stopped. Ask again after time has passed: this call is what makes the cluster tick the core. */
struct core *cluster_core(struct cluster_node *node);
struct moment cluster_moment(const struct cluster_node *node);
/* What it has committed; also while it is stopped. */
struct store *cluster_store(struct cluster_node *node);

/* Nodes hear only those on their own side, and all start on side 0. What is sent across a split arrives when it heals,
 * if the link is still open by then; dials time out. */
void cluster_set_side(struct cluster_node *node, unsigned side);
/* Gives the node, or its router, a new address, so that its links and its housemates' fall silent. A node that
 * `notices` ends its own at once, as after a change of network. One that had a housemate leaves that home. */
void cluster_move(struct cluster_node *node, bool notices);
/* Resets one of the node's links at random, if it has any. */
void cluster_break_link(struct cluster_node *node);
/* Resets the links between two nodes. False if there is none. */
bool cluster_cut(struct cluster_node *node, const struct cluster_node *other);

#endif
