/* The connection of one client of the bridge: its socket, and what goes over it. */
#ifndef ALDER_GATEWAY_BRIDGE_CLIENT_H
#define ALDER_GATEWAY_BRIDGE_CLIENT_H

#include "gateway/bridge/wire.h"
#include "gateway/shared/hub.h"

struct client_socket {
    int fd;
    enum dialect dialect;
    void (*release)(void *owner); /* Unless NULL, the socket is another server's, and this gives it back. */
    void *owner;
};

struct client {
    struct hub *hub;
    struct caller caller;
    struct wire wire;
    size_t held_back; /* Bytes of the sends that wait in its handlers' holdbacks. */
    bool busy;        /* A frame is taking effect. Until it has, the inbox stays as it is and the client lives. */

    struct client_socket socket;
    uv_poll_t poll;
    int polled_events;
    uv_idle_t turn;
    uv_idle_cb on_turn;
    bool ending, hung_up, unwritable;
    uint64_t close_by_ms;
};

/* False if the socket cannot be watched. Otherwise the owner must close `turn`, `poll`, the wire and the socket in the
 * end. */
bool client_open(struct client *client, struct hub *hub, const struct client_socket *socket, uv_idle_cb on_turn);
/* Has `on_turn` called on the loop's next turn, to take the client's frames and send what there is. */
void client_wake(struct client *client);
bool client_is_browser(const struct client *client);
/* Frees the buffer. */
void client_put(struct client *client, struct buffer *frame);
void client_put_error(struct client *client, const struct alder_error *cause);
/* Tells the client why, unless that is NULL, and takes no more frames. */
void client_end(struct client *client, const char *why);

/* These three are for `on_turn`. */

void client_send(struct client *client);
/* For a client that is ending: whether it can be closed now. */
bool client_has_ended(struct client *client);
/* Ends the turn, and watches the socket. */
void client_rest(struct client *client, bool takes_frames);

#endif
