/* Joins the core to real links and to the local network's beacons. */
#ifndef ALDER_NODE_HOST_NETWORK_H
#define ALDER_NODE_HOST_NETWORK_H

#include "net/endpoint.h"
#include "node/host/engine.h"

/* net is NULL, and both texts are empty, on an offline node. */
struct network {
    struct engine *engine;
    struct net *net;
    struct lan *lan;
    struct node_id self;
    struct tunnel_keys keys;
    struct identity keeper; /* Zeroed unless the node is one. */
    bool is_closed;         /* The network has a key. */
    struct address bound;
    char bound_text[ADDRESS_TEXT_SIZE];
    char asked_text[ENDPOINT_TEXT_SIZE];
    uint8_t tag[NETWORK_TAG_SIZE];
    uint64_t links_refused;
    /* After a notice of a peer with another key, and of one turned away for want of room. */
    uint64_t quiet_until_ms[2];
};

enum alder_status network_open(struct network *network, struct alder_error *err);
void network_close(struct network *network);
/* Gives the core this machine's addresses. Call it once the core is open; later changes need no call. */
void network_tell_addresses(struct network *network);
/* Writes what the links hold, ahead of the loop's next run. */
void network_flush(struct network *network);

/* Both take HOST:PORT. An empty address forgets every peer. */
enum alder_status network_add_peer(struct network *network, struct slice address, struct alder_error *err);
enum alder_status network_forget_peer(struct network *network, struct slice address, struct alder_error *err);

/* For the core's port. */
void *network_dial(struct network *network, const char *name, const struct address *address);
void *network_punch_open(struct network *network, void *via, const struct punch_terms *terms,
                         struct punch_place *place);
void network_punch_dial(void *context, void *link, const struct address *target);
void network_close_link(void *context, void *link);
bool network_send(void *context, void *link, enum replica_lane lane, const struct slice *parts, size_t part_count);
bool network_has_room(void *context, void *link, enum replica_lane lane);
void network_pause(struct network *network, bool paused);

#endif
