/* The Vert.x event-bus bridge: its clients, whose frames take effect one at a time, in order. */
#ifndef ALDER_GATEWAY_BRIDGE_BRIDGE_H
#define ALDER_GATEWAY_BRIDGE_BRIDGE_H

#include "gateway/bridge/handlers.h"
#include "gateway/shared/listener.h"

struct bridge {
    struct hub *hub;
    struct bus_access bus;
    struct handler_tags tags;
    LIST_HEAD(, session) sessions;
    bool any_stalled;
    size_t held_bytes; /* By all sessions. */
    struct listener listener;
    struct buffer refusal; /* The listener's. */
};

/* Listens for TCP clients if the options say where. Close it even if this fails. The struct must last until the loop
 * has ended. */
enum alder_status bridge_open(struct bridge *bridge, struct hub *hub, struct alder_error *err);
/* Takes a socket, and what has been read from it already. False if memory runs out; then it has not taken it. */
bool bridge_serve(struct bridge *bridge, const struct client_socket *socket, const struct caller *caller,
                  struct slice early);
/* Sends heartbeats, and ends the sessions that have lost their access, or all once the gateway is stopping. */
void bridge_tick(struct bridge *bridge);
bool bridge_is_empty(const struct bridge *bridge);
/* Once it is empty. Accepts a zeroed struct. */
void bridge_close(struct bridge *bridge);

#endif
