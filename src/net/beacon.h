/* The datagram by which nodes on one network find each other. To anyone without the network key it is random bytes. */
#ifndef ALDER_NET_BEACON_H
#define ALDER_NET_BEACON_H

#include "tunnel/tunnel.h"

enum { BEACON_NONCE_SIZE = 24, BEACON_SIZE = BEACON_NONCE_SIZE + 1 + 2 + NET_KEY_SIZE + 16 };

struct beacon {
    bool asking; /* The sender is new here, and wants the others' beacons now. */
    uint16_t port;
    uint8_t node_key[NET_KEY_SIZE];
};

/* nonce is fresh randomness. */
void beacon_encode(uint8_t out[BEACON_SIZE], const struct beacon *beacon, const uint8_t network_key[NET_KEY_SIZE],
                   const uint8_t nonce[BEACON_NONCE_SIZE]);
/* False for anything but a beacon of this network. */
bool beacon_decode(struct beacon *out, struct slice datagram, const uint8_t network_key[NET_KEY_SIZE]);

#endif
