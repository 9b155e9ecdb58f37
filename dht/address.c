#include "dht/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum { IPV4_OFFSET = 12 };

#define IPV4_PREFIX 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff

static const uint8_t ipv4_prefix[IPV4_OFFSET] = {IPV4_PREFIX};

/* The first match decides. */
static const struct {
    uint8_t ip[ADDRESS_IP_SIZE];
    size_t bits;
    enum address_scope scope;
} ranges[] = {
    {{IPV4_PREFIX, 127}, 96 + 8, ADDRESS_LOOPBACK},
    {{IPV4_PREFIX, 10}, 96 + 8, ADDRESS_PRIVATE},
    {{IPV4_PREFIX, 172, 16}, 96 + 12, ADDRESS_PRIVATE},
    {{IPV4_PREFIX, 192, 168}, 96 + 16, ADDRESS_PRIVATE},
    {{IPV4_PREFIX, 169, 254}, 96 + 16, ADDRESS_PRIVATE},
    {{IPV4_PREFIX, 100, 64}, 96 + 10, ADDRESS_PRIVATE},
    {{IPV4_PREFIX, 0}, 96 + 8, ADDRESS_UNUSABLE},
    {{IPV4_PREFIX, 224}, 96 + 3, ADDRESS_UNUSABLE},
    {{[15] = 1}, 128, ADDRESS_LOOPBACK},
    {{0}, 96, ADDRESS_UNUSABLE},
    {{0xfc}, 7, ADDRESS_PRIVATE},
    {{0xfe, 0x80}, 10, ADDRESS_UNUSABLE},
    {{0xff}, 8, ADDRESS_UNUSABLE},
};

static size_t common_bits(const uint8_t *a, const uint8_t *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i])
            return 8 * i + (size_t)__builtin_clz((unsigned)(a[i] ^ b[i]) << 24);
    return 8 * size;
}

bool node_id_equal(const struct node_id *a, const struct node_id *b)
{
    return memcmp(a->bytes, b->bytes, NODE_ID_SIZE) == 0;
}

size_t node_id_common_bits(const struct node_id *a, const struct node_id *b)
{
    return common_bits(a->bytes, b->bytes, NODE_ID_SIZE);
}

bool node_id_nearer(const struct node_id *target, const struct node_id *a, const struct node_id *b)
{
    for (size_t i = 0; i < NODE_ID_SIZE; i++)
        if (a->bytes[i] != b->bytes[i])
            return (a->bytes[i] ^ target->bytes[i]) < (b->bytes[i] ^ target->bytes[i]);
    return false;
}

struct address address_from_ipv4(const uint8_t ip[4], uint16_t port)
{
    return (struct address){{IPV4_PREFIX, ip[0], ip[1], ip[2], ip[3]}, port};
}

bool address_is_ipv4(const struct address *address)
{
    return memcmp(address->ip, ipv4_prefix, IPV4_OFFSET) == 0;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return a->port == b->port && memcmp(a->ip, b->ip, ADDRESS_IP_SIZE) == 0;
}

enum address_scope address_scope(const struct address *address)
{
    if (address->port == 0)
        return ADDRESS_UNUSABLE;
    for (size_t i = 0; i < sizeof ranges / sizeof ranges[0]; i++)
        if (common_bits(address->ip, ranges[i].ip, ADDRESS_IP_SIZE) >= ranges[i].bits)
            return ranges[i].scope;
    return ADDRESS_PUBLIC;
}

bool address_same_subnet(const struct address *a, const struct address *b)
{
    return common_bits(a->ip, b->ip, ADDRESS_IP_SIZE) >= (address_is_ipv4(a) ? 96 + 24 : 48);
}

const char *address_to_text(char text[ADDRESS_TEXT_SIZE], const struct address *address)
{
    char ip[INET6_ADDRSTRLEN];
    bool ipv4 = address_is_ipv4(address);
    inet_ntop(ipv4 ? AF_INET : AF_INET6, address->ip + (ipv4 ? IPV4_OFFSET : 0), ip, sizeof ip);
    snprintf(text, ADDRESS_TEXT_SIZE, ipv4 ? "%s:%u" : "[%s]:%u", ip, (unsigned)address->port);
    return text;
}
