/* The connection of one attached process: it reads all that comes, and runs each conduit's frames in order. A frame
 * that has to wait goes to its caller's backlog with those after it, and the other conduits go on. */
#ifndef ALDER_NODE_HOST_CONNECTION_H
#define ALDER_NODE_HOST_CONNECTION_H

#include "node/host/operations.h"

struct connection {
    struct parts *parts;
    struct stream stream;
    size_t unsent; /* As the last flush left it. */
    uv_poll_t poll;
    int polled;
    bool has_input;
    struct caller *process;
    struct map callers;  /* A conduit other than 0 to its struct caller *. */
    struct caller *last; /* Frames come in runs. */
};

/* Takes over the socket, unless memory runs out: then NULL. */
struct connection *connection_new(struct parts *parts, int fd);
/* With `tries_backlogs`, the frames that wait are tried once more. */
void connection_close(struct connection *connection, bool tries_backlogs);

/* Runs the frames that have come. */
void connection_serve(struct connection *connection);
/* Runs a caller's backlog, as far as it goes. A caller that gets on goes last among the busy ones, so that conduits
 * which wait for the same room take turns at it. */
void connection_serve_backlog(struct parts *parts, struct caller *caller);
/* Sends what the socket takes. False if the connection is to be closed. */
bool connection_flush(struct connection *connection, bool reads);

#endif
