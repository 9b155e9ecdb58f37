#include "sim/cluster.h"

#include <arpa/inet.h>
#include <sodium.h>
#include <stdlib.h>

#include "sim/virtual/dialling.h"
#include "sim/virtual/packets.h"
#include "sim/virtual/punching.h"
#include "sim/virtual/routers.h"

static void free_node(struct cluster_node *node)
{
    keyring_free(&node->keyring);
    memory_store_free(node->machine.disk);
    free(node);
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

static unsigned tamper_relayed(void *context, const struct node_id *to, enum replica_lane lane, struct buffer *message)
{
    struct cluster_node *node = context, *other = map_object(&cluster_of(node)->nodes_by_id, to);
    return other == NULL || node->machine.dying ? 1 : packets_tamper(node, other, lane, message);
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
    map_init(&cluster->network.attempts, PUNCH_TOKEN_SIZE, sizeof(struct attempt *), NULL);
    memory_pool_init(&cluster->pool, &cluster->world.random);
    cluster->verifier = (struct verifier){.verify_many = verify_once, .context = &cluster->verdicts};
    if (options->application != NULL)
        cluster->port = *options->application;
    cluster->port.commit = machine_commit;
    cluster->port.dial = dialling_dial;
    cluster->port.close = dialling_close;
    cluster->port.send = packets_send_parts;
    cluster->port.has_room = packets_has_room;
    cluster->port.pause = packets_pause;
    cluster->port.punch_open = punching_open;
    cluster->port.punch_dial = punching_dial;
    cluster->port.tamper = tamper_relayed;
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
        free_node(cluster->network.nodes.items[i]);
    free(cluster->network.nodes.items);
    free(cluster->world.agenda.items);
    map_free(&cluster->network.attempts);
    map_free(&cluster->pool);
    map_free(&cluster->verdicts);
    map_free(&cluster->nodes_by_id);
    buffer_free(&cluster->network.message);
    free(cluster);
}

/* Nodes. */

static struct cluster_node *add_node(struct cluster *cluster, struct cluster_traits traits,
                                     const struct cluster_node *original)
{
    size_t index = cluster->network.nodes.count;
    struct cluster_node *node = index < ROUTERS_NODES_MAX ? calloc(1, sizeof *node) : NULL;
    if (node == NULL)
        return NULL;
    node->machine = (struct machine){.world = &cluster->world, .index = index, .traits = traits};
    node->network = &cluster->network;
    node->contact.address = routers_public_address(index, 1);
    random_init_number(&node->random, random_below(&cluster->world.random, UINT64_MAX));
    if (original == NULL) {
        identity_generate(&node->identity, &node->random);
        node->machine.disk = memory_store_new(&cluster->pool, &node->random);
    } else {
        node->identity = original->identity;
        node->machine.disk = memory_store_clone(original->machine.disk);
    }
    if (node->machine.disk != NULL && keyring_add(&node->keyring, &node->identity, NULL) == ALDER_OK &&
        ARRAY_APPEND(&cluster->network.nodes, node, NULL) == ALDER_OK)
        return node;
    free_node(node);
    return NULL;
}

struct cluster *cluster_of(const struct cluster_node *node)
{
    return (struct cluster *)node->machine.world;
}

struct cluster_node *cluster_add(struct cluster *cluster, struct cluster_traits traits)
{
    return add_node(cluster, traits, NULL);
}

struct cluster_node *cluster_add_copy(struct cluster_node *original)
{
    return add_node(cluster_of(original), original->machine.traits, original);
}

static void tell_address(struct cluster_node *node)
{
    struct address own = routers_own_address(node, 0);
    core_set_addresses(cluster_core(node), &own, 1, cluster_moment(node));
}

enum alder_status cluster_start(struct cluster_node *node, struct alder_error *err)
{
    struct cluster *cluster = cluster_of(node);
    map_remove(&cluster->nodes_by_id, &node->contact.id);
    uint8_t secret_key[NET_KEY_SIZE];
    random_fill(&node->random, secret_key, sizeof secret_key);
    node->keys.node = noise_keypair_from_secret(secret_key);
    crypto_hash_sha256(node->contact.id.bytes, node->keys.node.public_key, NET_KEY_SIZE);
    struct cluster_node **by_id = map_put(&cluster->nodes_by_id, &node->contact.id);
    if (by_id == NULL)
        return error_no_memory(err);
    *by_id = node;
    node->vanished = node->paused = false;

    struct core_options options = node->machine.traits.core;
    options.port = &cluster->port;
    options.context = node;
    options.store = cluster_store(node);
    options.random = &node->random;
    options.verifier = &cluster->verifier;
    options.keyring = &node->keyring;
    options.keeper = options.keep_bytes > 0 ? &node->identity : NULL;
    options.keys = &node->keys;
    options.self = node->contact.id;
    options.listen = address_from_ipv4((uint8_t[4]){0}, ROUTERS_LISTEN_PORT);
    options.flood |= node->machine.traits.conduct == CLUSTER_FLOODING;
    TRY(machine_start(&node->machine, &options, err));
    tell_address(node);
    return ALDER_OK;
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
    return core_add_peer(cluster_core(node), host, ROUTERS_LISTEN_PORT, cluster_moment(node), err);
}

bool cluster_is_running(const struct cluster_node *node)
{
    return node->machine.core != NULL && !node->machine.dying;
}

struct store *cluster_store(struct cluster_node *node)
{
    return memory_store_view(node->machine.disk);
}

struct core *cluster_core(struct cluster_node *node)
{
    if (node->machine.core != NULL)
        machine_tick_at(&node->machine, node->machine.world->now_us);
    return node->machine.core;
}

struct moment cluster_moment(const struct cluster_node *node)
{
    return machine_moment(&node->machine);
}

/* The network. */

void cluster_set_side(struct cluster_node *node, unsigned side)
{
    node->side = side;
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node)) {
        packets_resume(end);
        packets_resume(wire_other_end(end));
    }
}

static void sever_links(struct cluster_node *node)
{
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node))
        end->wire->severed = true;
}

void cluster_move(struct cluster_node *node, bool notices)
{
    node->machine.traits.housemate = NULL;
    node->contact.address =
        routers_public_address(node->machine.index, node->contact.address.ip[ADDRESS_IP_SIZE - 1] + 1U);
    for (size_t i = 0; i < node->network->nodes.count; i++)
        if (routers_home(node->network->nodes.items[i]) == node)
            sever_links(node->network->nodes.items[i]);
    if (!notices || !cluster_is_running(node))
        return;
    /* What the core dials on hearing of these is on the new network. */
    for (struct wire_end *end = LIST_FIRST(&node->ends); end != NULL;) {
        bool is_old = end->wire->severed;
        if (is_old)
            wire_close_end(end, ALDER_IO, "this machine's address has gone");
        end = is_old ? LIST_FIRST(&node->ends) : LIST_NEXT(end, of_node);
    }
    tell_address(node);
}

void cluster_break_link(struct cluster_node *node)
{
    uint64_t count = 0;
    struct wire_end *end;
    for (end = LIST_FIRST(&node->ends); end != NULL; end = LIST_NEXT(end, of_node))
        count += end->state == END_UP;
    if (count == 0)
        return;
    uint64_t skipped = random_below(&node->machine.world->random, count);
    for (end = LIST_FIRST(&node->ends); end->state != END_UP || skipped-- > 0;)
        end = LIST_NEXT(end, of_node);
    dialling_reset(end);
}

bool cluster_cut(struct cluster_node *node, const struct cluster_node *other)
{
    bool linked = wire_find_end(node, other) != NULL;
    for (struct wire_end *end; (end = wire_find_end(node, other)) != NULL;)
        dialling_reset(end);
    return linked;
}
