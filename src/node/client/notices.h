/* A started node's own thread. It listens for the host's notices, and so is there to take over when the host goes,
 * even while the application makes no call. */
#ifndef ALDER_NODE_CLIENT_NOTICES_H
#define ALDER_NODE_CLIENT_NOTICES_H

#include <stdatomic.h>

#include "node/client/channel.h"
#include "node/client/repeats.h"

enum { NOTICES_KEPT_MAX = 64 };

struct notices {
    pthread_mutex_t start_mutex;
    atomic_bool started;
    pthread_t thread;
    struct channel channel;
    struct repeats repeats; /* The thread's. */

    /* Under the node's mutex. */
    ARRAY_OF(struct alder_notice *) unread;
    int ready_fd; /* Counts them. */
};

/* Call notices_free whatever it returns. */
enum alder_status notices_init(struct notices *notices, struct alder_error *err);
/* After alder_interrupt, which ends the thread. */
void notices_free(struct notices *notices);

/* Reaches the host and starts the thread, unless that has been done. */
enum alder_status notices_start(struct alder_node *node, uint64_t deadline_ms, struct alder_error *err);
/* A notice from this process, about no topic. */
void notices_keep(struct alder_node *node, const char *kind, const char *message);

#endif
