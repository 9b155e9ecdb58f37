/* Finding peers on the local network, by a multicast beacon on every interface, also those that come up later.
 * Every call and callback is on the loop's thread. */
#ifndef ALDER_NET_LAN_H
#define ALDER_NET_LAN_H

#include "net/net.h"

struct lan;

struct lan_options {
    uint8_t public_key[NET_KEY_SIZE]; /* The node key. */
    uint8_t network_key[NET_KEY_SIZE];
    uint16_t port; /* Where this node listens for links. */
    void *context;
    /* Called for every beacon heard from another node with our network key, so every few seconds for each.
     * The key is only a claim until a link proves it: use it to skip nodes that are linked already. */
    void (*found)(void *context, const struct address *address, const uint8_t key[NET_KEY_SIZE]);
    const interface_addresses *addresses; /* Kept current by the caller, for as long as the LAN is open. */
};

/* Succeeds with no interface up. */
enum alder_status lan_open(struct lan **out, uv_loop_t *loop, const struct lan_options *options,
                           struct alder_error *err);
/* Ends all callbacks. The memory goes as the loop runs on. Accepts NULL. */
void lan_close(struct lan *lan);

#endif
