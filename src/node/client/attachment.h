/* How a handle reaches the folder's host: it connects to the socket, and if nobody is there it becomes the host.
 * Starting, attaching and taking over are all that one step. Any thread may make these calls. */
#ifndef ALDER_NODE_CLIENT_ATTACHMENT_H
#define ALDER_NODE_CLIENT_ATTACHMENT_H

#include <pthread.h>

#include "alder.h"
#include "net/endpoint.h"
#include "node/control/stream.h"
#include "node/folder/key_text.h"
#include "node/host/host.h"

struct attachment {
    struct host_options wanted;
    char listen[ENDPOINT_TEXT_SIZE];
    uint64_t if_hosting;
    bool has_network_key;
    uint8_t network_key[KEY_SIZE];

    pthread_mutex_t mutex; /* Held for as long as reaching the host takes. */
    struct host *host;
    bool starting;                /* The host is here, and nobody has heard yet how its start went. */
    struct text_list first_peers; /* What that host starts with. */
    int claim_fd;
    bool settled;    /* It has attached once, so its options have had their say. */
    bool was_served; /* Then it takes over offline: stopping a serving node stops the networking. */

    pthread_mutex_t peers_mutex;
    struct text_list peers; /* From the options and from invite links, until a host has them. */
};

/* How other nodes can name one connection. */
struct origin {
    struct node_id node;
    uint32_t connection;
};

/* How long a question that starts no node waits for one that is running. */
enum { ASK_PATIENCE_MS = 10 * 1000 };

enum reach { REACH_START, REACH_IF_RUNNING };

/* Checks and copies the options. Call attachment_free whatever it returns. */
enum alder_status attachment_init(struct attachment *attachment, const struct folder *folder,
                                  const struct alder_options *options, struct alder_error *err);
/* Once the folder is open: takes up what its alder.ini says to close the network, unless the options say otherwise. */
enum alder_status attachment_obey_settings(struct attachment *attachment, struct alder_error *err);
/* Stops the host if it is here. */
void attachment_free(struct attachment *attachment);

/* Opens *stream, which is closed, and greets the host. With REACH_IF_RUNNING, ALDER_NOT_FOUND if there is no host.
 * ALDER_TIMEOUT at the deadline, or a moment after it if this thread's turn came only then. */
enum alder_status attachment_connect(struct alder_node *node, enum reach reach, struct stream *stream,
                                     struct origin *origin, uint64_t deadline_ms, struct alder_error *err);

enum alder_status attachment_add_peers(struct attachment *attachment, const char *const *addresses, size_t count,
                                       struct alder_error *err);
/* The caller frees the list. */
struct text_list attachment_take_peers(struct attachment *attachment);

#endif
