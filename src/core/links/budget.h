/* Opening links within the node's limit: who may dial, and which link gives way when there is no room. */
#ifndef ALDER_CORE_LINKS_BUDGET_H
#define ALDER_CORE_LINKS_BUDGET_H

#include "core/links/links.h"

/* Dials whoever is at the address. NULL if that cannot be done now. */
struct connection *budget_dial(struct links *links, const char *host, const struct address *address, void *origin);
/* Takes on a caller, or else closes its handle and gives NULL. */
struct connection *budget_accept(struct links *links, void *handle);
/* Opens a circuit to the target through a node that has a direct link to us. The connection has the target's id, and
 * comes up or fails as a dial does. NULL if that cannot be tried now. */
struct connection *budget_dial_through(struct links *links, const struct remote *relay, const struct node_id *target);
/* The connection of a circuit whose handshake is over. A caller is taken on as by budget_accept. */
struct connection *budget_admit_relayed(struct links *links, struct circuit *circuit, const struct circuit_peer *peer);
/* Dials a node that has a race at one more address, unless that or too many have been tried. */
void budget_dial_in_race(struct links *links, struct remote *remote, const struct address *address);
/* The node, dialled if there is no link to it. NULL if it cannot be dialled now. */
struct remote *budget_reach_directly(struct links *links, const struct contact *contact);
/* Whether there is an address to dial, or a relay to ask. */
bool budget_knows_way(const struct links *links, const struct contact *contact);
/* The node, sought by every way if there is no link to it; the contact needs no address. NULL if none can be tried
 * now. */
struct remote *budget_reach(struct links *links, const struct contact *contact);

/* As replica_port's hold, release and is_costly. */
enum replica_link budget_hold(struct links *links, struct link_holder *holder, const struct contact *member);
void budget_release(struct links *links, struct link_holder *holder, const struct node_id *member);
bool budget_is_costly(const struct links *links, const struct node_id *member);
/* Whether more links may be kept open for needs that can do without. */
bool budget_can_spare(const struct links *links);

#endif
