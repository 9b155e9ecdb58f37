/* Many real cores on a virtual network, clock and disk, all driven by one seed. Links behave as TCP under Noise does
 * (three round trips to open, order within a lane, back-pressure, silence during a split) but carry no encryption. */
#ifndef ALDER_SIM_CLUSTER_H
#define ALDER_SIM_CLUSTER_H

#include "sim/memory_store.h"
#include "sim/traits.h"

struct cluster;

enum cluster_ending {
    CLUSTER_QUIT,   /* In good order: it commits what it has, and says goodbye. */
    CLUSTER_KILL,   /* As kill -9: its links are reset, and a commit in flight may or may not have happened. */
    CLUSTER_VANISH, /* As a power cut: the same, but its peers hear nothing. */
};

/* NULL when memory runs out. Any later failure of the cluster itself is kept, and returned by the calls that run it. */
struct cluster *cluster_new(const struct cluster_options *options);
void cluster_free(struct cluster *cluster);
/* For the caller's own choices, so that the seed decides them too. */
struct random *cluster_random(struct cluster *cluster);

/* Time. It starts at 0 and passes only inside cluster_run. */

uint64_t cluster_now_us(const struct cluster *cluster);
enum alder_status cluster_run(struct cluster *cluster, uint64_t duration_ms, struct alder_error *err);
/* Calls act outside any core, so it may do anything but run the cluster. Equal times keep their order. */
void cluster_after(struct cluster *cluster, uint64_t delay_us, void (*act)(void *context, uint64_t number),
                   void *context, uint64_t number);
/* Ends the running call, and fails all later ones, with this cause. The first cause is kept. */
void cluster_abort(struct cluster *cluster, const struct alder_error *cause);

/* Nodes. Each lasts as long as its cluster. */

/* A stopped node with an empty store and one new identity. NULL when memory runs out. */
struct cluster_node *cluster_add(struct cluster *cluster, struct cluster_traits traits);
/* A stopped node with a copy of another's committed store, identities and traits: a copied data folder. */
struct cluster_node *cluster_add_copy(struct cluster_node *original);
/* With a new node id each time, as a real node has. */
enum alder_status cluster_start(struct cluster_node *node, struct alder_error *err);
/* Does nothing to a stopped node. */
void cluster_stop(struct cluster_node *node, enum cluster_ending ending);
/* Tells a running node of another, as --peer does. */
enum alder_status cluster_introduce(struct cluster_node *node, const struct cluster_node *peer,
                                    struct alder_error *err);

size_t cluster_size(const struct cluster *cluster);
struct cluster_node *cluster_node_at(const struct cluster *cluster, size_t index);
/* The node that last started with this id, or NULL. */
struct cluster_node *cluster_node_with_id(const struct cluster *cluster, const struct node_id *id);
size_t cluster_index(const struct cluster_node *node);
struct cluster *cluster_of(const struct cluster_node *node);
struct cluster_traits *cluster_traits(struct cluster_node *node);
bool cluster_is_running(const struct cluster_node *node);
/* NULL while it is stopped. Ask again after time has passed: this call is what makes the cluster tick the core. */
struct core *cluster_core(struct cluster_node *node);
struct moment cluster_moment(const struct cluster_node *node);
/* What it has committed; also while it is stopped. */
struct store *cluster_store(struct cluster_node *node);
const struct identity *cluster_identity(const struct cluster_node *node);
struct contact cluster_contact(const struct cluster_node *node);
/* What it has sent, over all its starts. */
struct cluster_traffic cluster_traffic(const struct cluster_node *node);

/* The network. */

/* The most links that it has had at one moment, those being dialled included. */
size_t cluster_links_max(const struct cluster_node *node);
/* Nodes hear only those on their own side, and all start on side 0. What is sent across a split arrives when it heals,
 * if the link is still open by then; dials time out. */
void cluster_set_side(struct cluster_node *node, unsigned side);
/* Resets the links between two nodes or, with NULL, one of the node's links at random. False if there is none. */
bool cluster_break_link(struct cluster_node *node, const struct cluster_node *other);
/* Gives it a new address, behind its core's back. Its links fall silent. */
void cluster_move(struct cluster_node *node);
/* Sends a message that the core did not, over a link that is up. False if there is none. */
bool cluster_inject(struct cluster_node *from, const struct cluster_node *to, enum replica_lane lane,
                    struct slice message);

#endif
