/* A cluster's nodes: starting and stopping their cores, ticking them, and committing to their disks. */
#include "sim/machines.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdlib.h>

enum {
    LISTEN_PORT = 4817,
    /* An address is 10.0.0.0, plus the node's index, plus in the lowest bits how often it has moved. */
    MOVE_BITS = 4,
    NODES_MAX = 1 << (24 - MOVE_BITS),
    TURN_US = 20, /* What a tick costs when it asks for another at once. */
    IDLE_TICKS_MAX = 100000,
    STEADY_START_MS = 1000,
};

static const int64_t wall_start_us = INT64_C(1800000000000000);

static struct address address_of(size_t index, unsigned moves)
{
    uint8_t ip[4] = {10};
    bytes_put_uint(ip + 1, 3, index << MOVE_BITS | moves % (1U << MOVE_BITS));
    return address_from_ipv4(ip, LISTEN_PORT);
}

struct cluster_node *machine_at(const struct cluster *cluster, const struct address *address)
{
    uint64_t index = bytes_get_uint(address->ip + ADDRESS_IP_SIZE - 3, 3) >> MOVE_BITS;
    struct cluster_node *node = index < cluster->nodes.count ? cluster->nodes.items[index] : NULL;
    return node != NULL && address_equal(&node->contact.address, address) ? node : NULL;
}

void cluster_move(struct cluster_node *node)
{
    node->contact.address = address_of(node->index, node->contact.address.ip[ADDRESS_IP_SIZE - 1] + 1U);
    wires_sever(node);
}

void machine_free(struct cluster_node *node)
{
    keyring_free(&node->keyring);
    memory_store_free(node->disk);
    free(node);
}

static struct cluster_node *add_machine(struct cluster *cluster, struct cluster_traits traits,
                                        const struct cluster_node *original)
{
    struct cluster_node *node = cluster->nodes.count < NODES_MAX ? malloc(sizeof *node) : NULL;
    if (node == NULL)
        return NULL;
    *node = (struct cluster_node){.cluster = cluster, .index = cluster->nodes.count, .traits = traits};
    node->contact.address = address_of(node->index, 1);
    random_init_number(&node->random, random_below(&cluster->random, UINT64_MAX));
    if (original == NULL) {
        identity_generate(&node->identity, &node->random);
        node->disk = memory_store_new(&cluster->pool, &node->random);
    } else {
        node->identity = original->identity;
        node->disk = memory_store_clone(original->disk);
    }
    bool whole = node->disk != NULL && keyring_add(&node->keyring, &node->identity, NULL) == ALDER_OK;
    for (size_t i = 0; whole && original != NULL && i < original->keyring.identities.count; i++)
        whole = keyring_add(&node->keyring, original->keyring.identities.items[i], NULL) == ALDER_OK;
    struct cluster_node **slot = whole ? ARRAY_PUSH(&cluster->nodes) : NULL;
    if (slot != NULL)
        return *slot = node;
    machine_free(node);
    return NULL;
}

struct cluster_node *cluster_add(struct cluster *cluster, struct cluster_traits traits)
{
    return add_machine(cluster, traits, NULL);
}

struct cluster_node *cluster_add_copy(struct cluster_node *original)
{
    return add_machine(original->cluster, original->traits, original);
}

struct moment cluster_moment(const struct cluster_node *node)
{
    uint64_t now_us = node->cluster->now_us;
    int64_t wall_us = wall_start_us + (int64_t)now_us + node->traits.clock_offset_us;
    return (struct moment){.steady_ms = STEADY_START_MS + now_us / 1000,
                           .wall_us = wall_us > 0 ? (uint64_t)wall_us : 0};
}

static void tick(void *context, uint64_t due_us);

static void tick_at(struct cluster_node *node, uint64_t due_us)
{
    if (due_us >= node->tick_us)
        return;
    node->tick_us = due_us;
    cluster_after(node->cluster, due_us - node->cluster->now_us, tick, node, due_us);
}

static void tick_at_deadline(struct cluster_node *node, uint64_t earliest_us)
{
    uint64_t deadline_ms = core_deadline_ms(node->core);
    if (deadline_ms <= cluster_moment(node).steady_ms) {
        tick_at(node, earliest_us);
        return;
    }
    node->idle_ticks = 0;
    if (deadline_ms < UINT64_MAX / 1000)
        tick_at(node, 1000 * (deadline_ms - STEADY_START_MS));
}

static void tick(void *context, uint64_t due_us)
{
    struct cluster_node *node = context;
    if (node->core == NULL || due_us != node->tick_us)
        return;
    node->tick_us = MOMENT_NEVER;
    struct moment now = cluster_moment(node);
    if (core_deadline_ms(node->core) <= now.steady_ms)
        core_tick(node->core, now);
    if (++node->idle_ticks > IDLE_TICKS_MAX) {
        struct alder_error cause;
        error_set(&cause, ALDER_LIMIT, "node %zu spins: its deadline stays due however often it ticks", node->index);
        cluster_abort(node->cluster, &cause);
    }
    tick_at_deadline(node, due_us + TURN_US);
}

void machine_wake(struct cluster_node *node)
{
    node->idle_ticks = 0;
    tick_at_deadline(node, node->cluster->now_us);
}

struct core *cluster_core(struct cluster_node *node)
{
    if (node->core != NULL)
        tick_at(node, node->cluster->now_us);
    return node->core;
}

static enum alder_status write_disk(struct cluster_node *node, struct alder_error *err)
{
    if (node->traits.disk_full)
        return error_set(err, ALDER_IO, "cannot write the store: the disk is full");
    enum alder_status status = memory_store_commit(node->disk, node->committing, err);
    if (status != ALDER_OK)
        cluster_out_of_memory(node->cluster);
    return status;
}

static void end_commit(void *context, uint64_t start)
{
    struct cluster_node *node = context;
    if (start != node->starts || node->committing == NULL)
        return;
    struct alder_error cause;
    enum alder_status status = write_disk(node, &cause);
    node->committing = NULL;
    if (status == ALDER_OK)
        core_committed(node->core, cluster_moment(node));
    else
        core_commit_failed(node->core, &cause, cluster_moment(node));
    machine_wake(node);
}

static void begin_commit(void *context, const struct store_batch *batch)
{
    struct cluster_node *node = context;
    assert(node->committing == NULL);
    node->committing = batch;
    uint64_t mean_us = 1000 * node->cluster->options.commit_ms;
    uint64_t delay_us = mean_us / 2 + random_below(&node->cluster->random, mean_us + 1);
    cluster_after(node->cluster, delay_us, end_commit, node, node->starts);
}

void machine_fill_port(struct core_port *port)
{
    port->commit = begin_commit;
}

enum alder_status cluster_start(struct cluster_node *node, struct alder_error *err)
{
    assert(node->core == NULL);
    struct cluster *cluster = node->cluster;
    map_remove(&cluster->nodes_by_id, &node->contact.id);
    random_fill(&node->random, &node->contact.id, sizeof node->contact.id);
    struct cluster_node **by_id = map_put(&cluster->nodes_by_id, &node->contact.id);
    if (by_id == NULL)
        return error_no_memory(err);
    *by_id = node;
    node->starts++;
    node->dying = node->vanished = node->paused = false;
    node->tick_us = MOMENT_NEVER;

    struct core_options options = node->traits.core;
    options.port = &cluster->port;
    options.context = node;
    options.store = cluster_store(node);
    options.random = &node->random;
    options.verifier = &cluster->verifier;
    options.keyring = &node->keyring;
    options.self = node->contact.id;
    options.listen = address_from_ipv4((uint8_t[4]){0}, LISTEN_PORT);
    options.flood |= node->traits.conduct == CLUSTER_FLOODING;
    TRY(core_open(&node->core, &options, cluster_moment(node), err));
    machine_wake(node);
    return ALDER_OK;
}

static void commit_all(struct cluster_node *node)
{
    do {
        end_commit(node, node->starts);
        core_tick(node->core, cluster_moment(node));
    } while (node->committing != NULL && !node->traits.disk_full);
    end_commit(node, node->starts);
}

static void crash(struct cluster_node *node)
{
    node->dying = true;
    if (node->committing == NULL)
        return;
    if (random_below(&node->cluster->random, 2) == 0)
        write_disk(node, NULL);
    node->committing = NULL;
    struct alder_error cause;
    error_set(&cause, ALDER_INTERRUPTED, "the node crashed");
    core_commit_failed(node->core, &cause, cluster_moment(node));
}

void cluster_stop(struct cluster_node *node, enum cluster_ending ending)
{
    if (node->core == NULL)
        return;
    if (ending == CLUSTER_QUIT)
        commit_all(node);
    else
        crash(node);
    core_close(node->core);
    node->core = NULL;
    node->committing = NULL;
    node->vanished = ending == CLUSTER_VANISH;
    wires_drop(node, !node->vanished);
}

enum alder_status cluster_introduce(struct cluster_node *node, const struct cluster_node *peer, struct alder_error *err)
{
    char host[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, peer->contact.address.ip + ADDRESS_IP_SIZE - 4, host, sizeof host);
    return core_add_peer(cluster_core(node), host, LISTEN_PORT, cluster_moment(node), err);
}

size_t cluster_index(const struct cluster_node *node)
{
    return node->index;
}

struct cluster *cluster_of(const struct cluster_node *node)
{
    return node->cluster;
}

struct cluster_traits *cluster_traits(struct cluster_node *node)
{
    return &node->traits;
}

bool cluster_is_running(const struct cluster_node *node)
{
    return node->core != NULL && !node->dying;
}

struct store *cluster_store(struct cluster_node *node)
{
    return memory_store_view(node->disk);
}

const struct identity *cluster_identity(const struct cluster_node *node)
{
    return &node->identity;
}

struct contact cluster_contact(const struct cluster_node *node)
{
    return node->contact;
}

struct cluster_traffic cluster_traffic(const struct cluster_node *node)
{
    return node->traffic;
}
