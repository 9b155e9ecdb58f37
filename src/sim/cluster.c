#include "sim/cluster.h"

#include <arpa/inet.h>
#include <sodium.h>
#include <stdlib.h>

#include "sim/value_pool.h"
#include "sim/virtual/dialling.h"
#include "sim/virtual/packets.h"

struct cluster {
    struct world world;
    struct network network;
    struct core_port port;
    struct verifier verifier;
    struct map verdicts; /* Of the signature checks done so far. */
    struct value_pool pool;
    struct random caller_random;
    struct map nodes_by_id;
};

/* A node and its data folder's secrets, in one allocation that starts with the node. */
struct resident {
    struct cluster_node node;
    struct cluster *cluster;
    struct identity identity;
    struct keyring keyring;
    struct random random;
};

static struct resident *resident_of(const struct cluster_node *node)
{
    return (struct resident *)node;
}

static void free_resident(struct resident *resident)
{
    keyring_free(&resident->keyring);
    memory_store_free(resident->node.machine.disk);
    free(resident);
}

struct verdict_key {
    struct peer_id signer;
    uint8_t signature[SIGNATURE_SIZE];
    uint8_t message_hash[crypto_shorthash_siphashx24_BYTES];
};

static void verify_once(void *context, struct signature_check *checks, size_t count)
{
    struct map *verdicts = context;
    for (struct signature_check *check = checks; check < checks + count; check++) {
        struct verdict_key key = {.signer = check->signer};
        memcpy(key.signature, check->signature, SIGNATURE_SIZE);
        crypto_shorthash_siphashx24(key.message_hash, check->message.data, check->message.len, verdicts->secret);
        bool *verdict = map_get(verdicts, &key);
        check->holds = verdict != NULL ? *verdict : signature_holds(check);
        if (verdict == NULL && (verdict = map_put(verdicts, &key)) != NULL)
            *verdict = check->holds;
    }
}

struct cluster *cluster_new(const struct cluster_options *options)
{
    struct cluster *cluster = sodium_init() < 0 ? NULL : calloc(1, sizeof *cluster);
    if (cluster == NULL)
        return NULL;
    cluster->world.options = *options;
    random_init_number(&cluster->world.random, options->seed);
    random_init_number(&cluster->caller_random, random_below(&cluster->world.random, UINT64_MAX));
    map_init(&cluster->verdicts, sizeof(struct verdict_key), sizeof(bool), &cluster->world.random);
    map_init(&cluster->nodes_by_id, sizeof(struct node_id), sizeof(struct cluster_node *), &cluster->world.random);
    value_pool_init(&cluster->pool, &cluster->world.random);
    cluster->verifier = (struct verifier){.verify_many = verify_once, .context = &cluster->verdicts};
    if (options->application != NULL)
        cluster->port = *options->application;
    cluster->port.commit = machine_commit;
    dialling_fill_port(&cluster->port);
    packets_fill_port(&cluster->port);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (cluster == NULL)
        return;
    for (size_t i = 0; i < cluster->network.nodes.count; i++)
        cluster_stop(cluster->network.nodes.items[i], CLUSTER_VANISH);
    while (!LIST_EMPTY(&cluster->network.wires))
        wire_free(LIST_FIRST(&cluster->network.wires));
    for (size_t i = 0; i < cluster->network.nodes.count; i++)
        free_resident(resident_of(cluster->network.nodes.items[i]));
    free(cluster->network.nodes.items);
    free(cluster->world.agenda.items);
    value_pool_free(&cluster->pool);
    map_free(&cluster->verdicts);
    map_free(&cluster->nodes_by_id);
    buffer_free(&cluster->network.message);
    free(cluster);
}

struct random *cluster_random(struct cluster *cluster)
{
    return &cluster->caller_random;
}

uint64_t cluster_now_us(const struct cluster *cluster)
{
    return cluster->world.now_us;
}

enum alder_status cluster_run(struct cluster *cluster, uint64_t duration_ms, struct alder_error *err)
{
    return world_run(&cluster->world, duration_ms, err);
}

void cluster_after(struct cluster *cluster, uint64_t delay_us, void (*act)(void *context, uint64_t number),
                   void *context, uint64_t number)
{
    world_after(&cluster->world, delay_us, act, context, number);
}

void cluster_abort(struct cluster *cluster, const struct alder_error *cause)
{
    world_abort(&cluster->world, cause);
}

/* Nodes. */

static struct cluster_node *add_node(struct cluster *cluster, struct cluster_traits traits,
                                     const struct resident *original)
{
    size_t index = cluster->network.nodes.count;
    struct resident *resident = index < DIALLING_NODES_MAX ? calloc(1, sizeof *resident) : NULL;
    if (resident == NULL)
        return NULL;
    struct cluster_node *node = &resident->node;
    resident->cluster = cluster;
    node->machine = (struct machine){.world = &cluster->world, .index = index, .traits = traits};
    node->network = &cluster->network;
    node->contact.address = dialling_address(index, 1);
    random_init_number(&resident->random, random_below(&cluster->world.random, UINT64_MAX));
    if (original == NULL) {
        identity_generate(&resident->identity, &resident->random);
        node->machine.disk = memory_store_new(&cluster->pool, &resident->random);
    } else {
        resident->identity = original->identity;
        node->machine.disk = memory_store_clone(original->node.machine.disk);
    }
    bool whole = node->machine.disk != NULL && keyring_add(&resident->keyring, &resident->identity, NULL) == ALDER_OK;
    for (size_t i = 0; whole && original != NULL && i < original->keyring.identities.count; i++)
        whole = keyring_add(&resident->keyring, original->keyring.identities.items[i], NULL) == ALDER_OK;
    struct cluster_node **slot = whole ? ARRAY_PUSH(&cluster->network.nodes) : NULL;
    if (slot != NULL)
        return *slot = node;
    free_resident(resident);
    return NULL;
}

struct cluster_node *cluster_add(struct cluster *cluster, struct cluster_traits traits)
{
    return add_node(cluster, traits, NULL);
}

struct cluster_node *cluster_add_copy(struct cluster_node *original)
{
    return add_node(cluster_of(original), original->machine.traits, resident_of(original));
}

enum alder_status cluster_start(struct cluster_node *node, struct alder_error *err)
{
    struct resident *resident = resident_of(node);
    struct cluster *cluster = resident->cluster;
    map_remove(&cluster->nodes_by_id, &node->contact.id);
    random_fill(&resident->random, &node->contact.id, sizeof node->contact.id);
    struct cluster_node **by_id = map_put(&cluster->nodes_by_id, &node->contact.id);
    if (by_id == NULL)
        return error_no_memory(err);
    *by_id = node;
    node->vanished = node->paused = false;

    struct core_options options = node->machine.traits.core;
    options.port = &cluster->port;
    options.context = node;
    options.store = cluster_store(node);
    options.random = &resident->random;
    options.verifier = &cluster->verifier;
    options.keyring = &resident->keyring;
    options.self = node->contact.id;
    options.listen = address_from_ipv4((uint8_t[4]){0}, DIALLING_PORT);
    options.flood |= node->machine.traits.conduct == CLUSTER_FLOODING;
    return machine_start(&node->machine, &options, err);
}

void cluster_stop(struct cluster_node *node, enum cluster_ending ending)
{
    if (node->machine.core == NULL)
        return;
    machine_stop(&node->machine, ending == CLUSTER_QUIT);
    node->vanished = ending == CLUSTER_VANISH;
    dialling_drop_all(node, !node->vanished);
}

enum alder_status cluster_introduce(struct cluster_node *node, const struct cluster_node *peer, struct alder_error *err)
{
    char host[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, peer->contact.address.ip + ADDRESS_IP_SIZE - 4, host, sizeof host);
    return core_add_peer(cluster_core(node), host, DIALLING_PORT, cluster_moment(node), err);
}

size_t cluster_size(const struct cluster *cluster)
{
    return cluster->network.nodes.count;
}

struct cluster_node *cluster_node_at(const struct cluster *cluster, size_t index)
{
    return cluster->network.nodes.items[index];
}

struct cluster_node *cluster_node_with_id(const struct cluster *cluster, const struct node_id *id)
{
    return map_object(&cluster->nodes_by_id, id);
}

size_t cluster_index(const struct cluster_node *node)
{
    return node->machine.index;
}

struct cluster *cluster_of(const struct cluster_node *node)
{
    return resident_of(node)->cluster;
}

struct cluster_traits *cluster_traits(struct cluster_node *node)
{
    return &node->machine.traits;
}

bool cluster_is_running(const struct cluster_node *node)
{
    return node->machine.core != NULL && !node->machine.dying;
}

struct store *cluster_store(struct cluster_node *node)
{
    return memory_store_view(node->machine.disk);
}

const struct identity *cluster_identity(const struct cluster_node *node)
{
    return &resident_of(node)->identity;
}

struct contact cluster_contact(const struct cluster_node *node)
{
    return node->contact;
}

struct cluster_traffic cluster_traffic(const struct cluster_node *node)
{
    return node->traffic;
}

struct core *cluster_core(struct cluster_node *node)
{
    return machine_core(&node->machine);
}

struct moment cluster_moment(const struct cluster_node *node)
{
    return machine_moment(&node->machine);
}

/* The network. */

size_t cluster_links_max(const struct cluster_node *node)
{
    return node->end_count_max;
}

void cluster_set_side(struct cluster_node *node, unsigned side)
{
    node->side = side;
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node)) {
        packets_resume(end);
        packets_resume(wire_other_end(end));
    }
}

/* The index-th link that is up to that node, or to any; *count is how many there are before it, or in all. */
static struct wire_end *find_end(struct cluster_node *node, const struct cluster_node *other, size_t index,
                                 size_t *count)
{
    *count = 0;
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node))
        if (end->state == END_UP && (other == NULL || wire_other_end(end)->node == other) && (*count)++ == index)
            return end;
    return NULL;
}

bool cluster_break_link(struct cluster_node *node, const struct cluster_node *other)
{
    size_t count;
    find_end(node, other, SIZE_MAX, &count);
    if (count == 0)
        return false;
    if (other == NULL) {
        dialling_reset(find_end(node, NULL, (size_t)random_below(&node->machine.world->random, count), &count));
        return true;
    }
    for (struct wire_end *end; (end = find_end(node, other, 0, &count)) != NULL;)
        dialling_reset(end);
    return true;
}

bool cluster_inject(struct cluster_node *from, const struct cluster_node *to, enum replica_lane lane,
                    struct slice message)
{
    size_t count;
    struct wire_end *end = find_end(from, to, 0, &count);
    return end != NULL && packets_send(end, lane, message);
}

void cluster_move(struct cluster_node *node)
{
    node->contact.address = dialling_address(node->machine.index, node->contact.address.ip[ADDRESS_IP_SIZE - 1] + 1U);
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node))
        end->wire->severed = true;
}
