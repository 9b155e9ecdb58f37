/* The folder's socket, and the processes that are attached through it. */
#ifndef ALDER_NODE_HOST_CONNECTIONS_H
#define ALDER_NODE_HOST_CONNECTIONS_H

#include "node/host/connection.h"

struct connections {
    struct parts *parts;
    ARRAY_OF(struct connection *) all;
    int listener_fd;
    uv_poll_t listener;
    bool listening;           /* Input is taken only while this is so. */
    int spare_fd;             /* Given up for a moment when none is left, so that a newcomer can be told. */
    uint64_t accept_again_ms; /* After even that has failed; otherwise never. */
    bool buses_had_input;     /* In the last turn; or some is left. */
};

enum alder_status connections_open(struct connections *connections, struct parts *parts, struct alder_error *err);
void connections_serve(struct connections *connections);
/* Sends what is due, and returns when the connections next need a turn. */
uint64_t connections_flush(struct connections *connections);
/* For a host that ends without answering: drops what this turn has queued, and writes the notices out. */
void connections_send_only_notices(struct connections *connections);
void connections_stop_input(struct connections *connections);
/* Accepts a zeroed struct. */
void connections_close(struct connections *connections);

#endif
