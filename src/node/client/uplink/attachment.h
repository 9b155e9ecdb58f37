/* How a node reaches the folder's host: it connects to the socket, and if nobody is there it becomes the host.
 * Starting, attaching and taking over are all that one step. */
#ifndef ALDER_NODE_CLIENT_UPLINK_ATTACHMENT_H
#define ALDER_NODE_CLIENT_UPLINK_ATTACHMENT_H

#include "alder.h"
#include "net/endpoint.h"
#include "node/client/uplink/notices.h"
#include "node/control/stream.h"
#include "node/folder/secrets.h"
#include "node/host/host.h"

enum reach { REACH_NONE, REACH_IF_RUNNING, REACH_START };

struct attachment {
    struct handles *handles;
    struct notices *notices;
    struct host_options wanted;
    char listen[ENDPOINT_TEXT_SIZE];
    uint64_t if_hosting;
    struct peer_id *keep_for; /* What `wanted` points to. */
    bool vets_if_hosting;     /* wanted.vet_requests comes from alder.ini alone. */
    bool has_network_key;
    uint8_t network_key[KEY_SIZE];

    atomic_bool closing; /* Ends attachment_connect. */
    /* The latest host is offline only because a serving node has stopped. */
    atomic_bool awaits_serving_node;

    /* Of the thread that connects. */
    enum reach reach;
    bool starting;                /* The host is here, and nobody has heard yet how its start went. */
    struct text_list first_peers; /* What that host starts with. */
    int claim_fd;
    bool settled;    /* It has attached once, so its options have had their say. */
    bool was_served; /* Then it takes over offline: stopping a serving node stops the networking. */

    pthread_mutex_t mutex;
    struct host *host;      /* The thread that connects reads it without the mutex. */
    struct text_list peers; /* From the options and from invite links, until a host has them. */
};

/* How long a question that starts no node waits for one that is running. */
enum { ASK_PATIENCE_MS = 10 * 1000 };

/* Checks and copies the options. Call attachment_free whatever it returns. */
enum alder_status attachment_init(struct attachment *attachment, const struct folder *folder, struct notices *notices,
                                  const struct alder_options *options, struct alder_error *err);
/* Once the folder is open: takes up what its alder.ini says to close the network, unless the options say otherwise. */
enum alder_status attachment_obey_settings(struct attachment *attachment, struct alder_error *err);
/* Limits a keeper to these identities. Takes over the array. */
void attachment_keep_for(struct attachment *attachment, struct peer_id *peers, size_t count);
/* Stops the host if it is here. */
void attachment_free(struct attachment *attachment);

/* For the node's own thread. Opens *stream, which is closed, and greets the host. With REACH_IF_RUNNING,
 * ALDER_NOT_FOUND if there is none; with REACH_START, ALDER_INTERRUPTED once the node is. ALDER_TIMEOUT if the folder's
 * holder stays silent. */
enum alder_status attachment_connect(struct attachment *attachment, enum reach reach, struct stream *stream,
                                     struct alder_error *err);

/* Any thread may make these calls. */
/* Gives ALDER_TIMEOUT, and says who is silent. */
enum alder_status attachment_not_answered(struct attachment *attachment, struct alder_error *err);
bool attachment_is_host(struct attachment *attachment);
enum alder_status attachment_add_peers(struct attachment *attachment, const char *const *addresses, size_t count,
                                       struct alder_error *err);
/* The caller frees the list. */
struct text_list attachment_take_peers(struct attachment *attachment);

#endif
