/* The Vert.x event-bus bridge: its connections (bridge.c, session.c), and what their frames do (handlers.c,
 * publishing.c, sending.c). */
#ifndef ALDER_GATEWAY_BRIDGE_BRIDGE_H
#define ALDER_GATEWAY_BRIDGE_BRIDGE_H

#include <sodium.h>

#include "gateway/exchange.h"
#include "gateway/listener.h"

struct bridge {
    struct gateway *gateway;
    struct exchange exchange;
    struct map handlers; /* A tag to its struct handler *. */
    uint64_t last_tag;
    uint8_t reply_key[crypto_generichash_KEYBYTES];
    LIST_HEAD(, session) sessions;
    LIST_HEAD(, session) due; /* Those that have something to do or to send. */
    uv_idle_t idle;
    size_t held_bytes; /* By all sessions. */
    struct listener listener;
};

/* Sets gateway->bridge, also on failure. It listens for TCP clients if the options say where. */
enum alder_status bridge_open(struct gateway *gateway, struct alder_error *err);
/* Sends heartbeats, and ends the sessions that have lost their access, or all once the gateway is stopping. */
void bridge_tick(struct bridge *bridge);
bool bridge_is_empty(const struct bridge *bridge);
/* Once it is empty. free() releases it after the loop has ended. NULL is allowed. */
void bridge_close(struct bridge *bridge);

#endif
