/* The gateways of one node: HTTP and the event bus. They run on threads of their own, which take no signals. */
#ifndef ALDER_GATEWAY_GATEWAY_H
#define ALDER_GATEWAY_GATEWAY_H

#include "gateway/shared/options.h"

struct gateway;

enum { GATEWAY_LINK_SIZE = 160 };

/* Empty for what is off. */
struct gateway_addresses {
    char http[GATEWAY_ADDRESS_SIZE], bridge[GATEWAY_ADDRESS_SIZE];
    char sign_in[GATEWAY_LINK_SIZE];
};

/* ALDER_INVALID for an address that is not loopback while the folder has never had a token. */
enum alder_status gateway_start(struct gateway **out, const struct gateway_options *options, struct alder_error *err);
const struct gateway_addresses *gateway_addresses(const struct gateway *gateway);
/* Hands its streams to other nodes, ends every connection and frees it. Gives the number of queued messages that no
 * other node took. NULL is allowed. */
uint64_t gateway_stop(struct gateway *gateway);

#endif
