/* This machine's addresses, on the interfaces that are up, kept current. */
#ifndef ALDER_NET_INTERFACES_H
#define ALDER_NET_INTERFACES_H

#include <uv.h>

#include "base/array.h"
#include "dht/address.h"

struct interface_address {
    struct address address; /* Its port is 0. */
    unsigned index;         /* Of the interface. */
    bool multicasts;
};

/* In the system's order, which has an interface's newest IPv6 address first. */
typedef ARRAY_OF(struct interface_address) interface_addresses;

struct interfaces;

/* Called after a change, with the list as it was before. */
typedef void interfaces_changed(void *context, const interface_addresses *before);

/* `changed` may be NULL. NULL if memory ran out. */
struct interfaces *interfaces_open(uv_loop_t *loop, interfaces_changed *changed, void *context);
/* Ends all callbacks. The memory goes as the loop runs on. Accepts NULL. */
void interfaces_close(struct interfaces *interfaces);
const interface_addresses *interfaces_list(const struct interfaces *interfaces);
/* Whether the list has the address's IP. */
bool interface_addresses_have(const interface_addresses *list, const struct address *address);

#endif
