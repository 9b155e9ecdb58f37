#include "sim/virtual/routers.h"

enum {
    IPV4_SIZE = 4,
    PUBLIC_BASE = 16 << 24,
    PUBLIC_MOVE_BITS = 8,
    PRIVATE_BASE = 10 << 24,
    PRIVATE_MOVE_BITS = 4,
    PORT_MIN = 32768,
    PORTS = 28000,
};

static struct address make_address(size_t base, unsigned move_bits, size_t index, unsigned moves, uint16_t port)
{
    uint8_t ip[IPV4_SIZE];
    bytes_put_uint(ip, sizeof ip, base + (index << move_bits | moves % (1U << move_bits)));
    return address_from_ipv4(ip, port);
}

struct address routers_public_address(size_t index, unsigned moves)
{
    return make_address(PUBLIC_BASE, PUBLIC_MOVE_BITS, index, moves, ROUTERS_LISTEN_PORT);
}

struct cluster_node *routers_home(struct cluster_node *node)
{
    const struct cluster_traits *traits = &node->machine.traits;
    return traits->undiallable && traits->housemate != NULL ? traits->housemate : node;
}

bool routers_share_lan(struct cluster_node *a, struct cluster_node *b)
{
    return a->machine.traits.undiallable && routers_home(a) == routers_home(b);
}

struct address routers_own_address(struct cluster_node *node, uint16_t port)
{
    struct address address = node->contact.address;
    address.port = port;
    if (!node->machine.traits.undiallable)
        return address;
    return make_address(PRIVATE_BASE, PRIVATE_MOVE_BITS, node->machine.index, address.ip[ADDRESS_IP_SIZE - 1], port);
}

uint16_t routers_pick_port(struct cluster_node *node)
{
    return (uint16_t)(PORT_MIN + random_below(&node->machine.world->random, PORTS));
}

struct address routers_source(struct cluster_node *node, uint16_t port, const struct address *target)
{
    if (!node->machine.traits.undiallable || address_scope(target) != ADDRESS_PUBLIC)
        return routers_own_address(node, port);
    struct cluster_node *home = routers_home(node);
    struct address address = home->contact.address;
    address.port = home->machine.traits.router == ROUTER_RANDOMISES_PORTS ? routers_pick_port(node) : port;
    return address;
}

struct cluster_node *routers_find(struct cluster_node *caller, const struct address *target)
{
    bool is_public = address_scope(target) == ADDRESS_PUBLIC;
    uint64_t ip = bytes_get_uint(target->ip + ADDRESS_IP_SIZE - IPV4_SIZE, IPV4_SIZE);
    uint64_t index = is_public ? (ip - PUBLIC_BASE) >> PUBLIC_MOVE_BITS : (ip - PRIVATE_BASE) >> PRIVATE_MOVE_BITS;
    if (index >= caller->network->nodes.count)
        return NULL;
    struct cluster_node *node = caller->network->nodes.items[index];
    struct address actual = is_public ? node->contact.address : routers_own_address(node, 0);
    if (memcmp(actual.ip, target->ip, ADDRESS_IP_SIZE) != 0 || routers_share_lan(caller, node) == is_public)
        return NULL;
    return !is_public || routers_home(node) == node ? node : NULL;
}

bool routers_guard(const struct cluster_node *node, const struct address *target)
{
    return node->machine.traits.undiallable && address_scope(target) == ADDRESS_PUBLIC;
}

static bool forgets(struct cluster_node *node, uint64_t idle_us)
{
    const struct cluster_traits *traits = &routers_home(node)->machine.traits;
    return traits->undiallable && traits->mapping_ms > 0 && idle_us >= 1000 * traits->mapping_ms;
}

bool routers_forget(struct cluster_node *a, struct cluster_node *b, uint64_t idle_us)
{
    return !routers_share_lan(a, b) && (forgets(a, idle_us) || forgets(b, idle_us));
}
