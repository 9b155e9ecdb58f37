/* What happens on links, passed to each part that it concerns. Only this module closes a link, so only this one has to
 * know who must hear of that; the parts below it doom the link instead. */
#ifndef ALDER_CORE_DISPATCH_H
#define ALDER_CORE_DISPATCH_H

#include "core/links/hello.h"
#include "core/peers/peers.h"
#include "core/services/services.h"
#include "core/topics/keeper.h"

struct dispatch {
    const struct driver *driver;
    struct links *links;
    struct greeter *greeter;
    struct dht *dht;
    struct peers *peers;
    struct topics *topics;
    struct keeper *keeper;
    struct services *services;
    uint64_t received; /* Messages since the start, like the next two. */
    uint64_t unknown;
    uint64_t malformed;
};

/* As core_link_up, core_link_down, core_link_drained, core_receive and core_peer_sighted. */
void dispatch_link_up(struct dispatch *dispatch, void *link, const struct node_id *id, const struct address *address);
void dispatch_link_down(struct dispatch *dispatch, void *link, const struct alder_error *cause);
void dispatch_link_drained(struct dispatch *dispatch, void *link);
void dispatch_receive(struct dispatch *dispatch, void *link, struct slice message);
void dispatch_sighted(struct dispatch *dispatch, const struct contact *peer);
/* Closes the links that are idle, dead or doomed, and keeps the rest alive. paused as in links_check. */
void dispatch_tick(struct dispatch *dispatch, bool paused);

#endif
