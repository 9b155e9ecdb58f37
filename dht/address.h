/* Who a node is and where it listens. An id lasts until the node stops; an address usually outlives it. */
#ifndef ALDER_DHT_ADDRESS_H
#define ALDER_DHT_ADDRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NODE_ID_SIZE = 32, NODE_ID_BITS = 8 * NODE_ID_SIZE };

/* A point of the DHT's key space: the SHA-256 of a node's Noise static key, or the key of a record. */
struct node_id {
    uint8_t bytes[NODE_ID_SIZE];
};

bool node_id_equal(const struct node_id *a, const struct node_id *b);
/* How many leading bits they share; NODE_ID_BITS if they are equal. */
size_t node_id_common_bits(const struct node_id *a, const struct node_id *b);
/* Whether a is strictly nearer to target than b is, by XOR distance. */
bool node_id_nearer(const struct node_id *target, const struct node_id *a, const struct node_id *b);

enum { ADDRESS_IP_SIZE = 16, ADDRESS_TEXT_SIZE = 56 };

/* A TCP endpoint. IPv4 is held as ::ffff:a.b.c.d. It has no padding, so it can be a map key.
 * A port of 0 means "no address". */
struct address {
    uint8_t ip[ADDRESS_IP_SIZE]; /* Network byte order. */
    uint16_t port;               /* Host byte order. */
};

/* From how far away an address can be reached, nearest first. */
enum address_scope { ADDRESS_UNUSABLE, ADDRESS_LOOPBACK, ADDRESS_PRIVATE, ADDRESS_PUBLIC };

struct address address_from_ipv4(const uint8_t ip[4], uint16_t port);
bool address_is_ipv4(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);
/* ADDRESS_UNUSABLE for port 0 and for unspecified, multicast, broadcast and IPv6 link-local addresses. */
enum address_scope address_scope(const struct address *address);
/* Whether they share an IPv4 /24 or an IPv6 /48. */
bool address_same_subnet(const struct address *a, const struct address *b);
/* Writes "192.0.2.1:4817" or "[2001:db8::1]:4817", and returns text. */
const char *address_to_text(char text[ADDRESS_TEXT_SIZE], const struct address *address);

struct contact {
    struct node_id id;
    struct address address;
};

#endif
