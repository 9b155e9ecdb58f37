/* The inside of an alder_node, for the files of this folder. */
#ifndef ALDER_NODE_CLIENT_STATE_H
#define ALDER_NODE_CLIENT_STATE_H

#include "node/client/bells.h"
#include "node/client/node.h"
#include "node/client/notices.h"
#include "node/folder/clock.h"
#include "node/folder/names.h"

enum { IDLE_HANDLES_MAX = 8 };

struct alder_node {
    const struct extension *extension;
    struct folder folder;
    struct folder_clock clock;
    char *default_as;
    struct bells bells; /* Listeners come and go under the node's mutex. */
    struct bell *bell;  /* For node_wait. */
    struct attachment attachment;
    struct notices notices;
    struct read_pool *pool;
    struct cache *cache;

    /* Never held across a wait. It may be taken while the attachment's is held, but not the other way round. */
    pthread_mutex_t mutex;
    struct identity_cache identities;
    struct channel *idle_channels[IDLE_HANDLES_MAX];
    size_t idle_channel_count;
    struct alder_publisher *idle_publishers[IDLE_HANDLES_MAX]; /* For alder_publish; the oldest first. */
    size_t idle_publisher_count;
};

#endif
