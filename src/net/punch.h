/* Punching: two nodes each listen on a port and dial the other from it, so that both routers take the other's packets
 * for answers. Any connection that results may have been dialled by either end or by both, and several attempts can
 * share a port. So each end first sends a token, which tells whose connection it is, and the Noise roles are fixed. */
#ifndef ALDER_NET_PUNCH_H
#define ALDER_NET_PUNCH_H

#include "core/punching.h"
#include "net/dial.h"

struct punch;
LIST_HEAD(punch_ports, punch_port);

/* Listens on the local port of `via`, or on a free one if that cannot be shared. `done` is as for a dial, but need
 * never be called: the caller decides how long to wait. NULL if descriptors or memory ran out. */
struct punch *punch_open(struct punch_ports *ports, struct carrier *via, const struct punch_terms *terms,
                         struct punch_place *place, dial_done *done, void *context);
/* Dials once. A failure is not reported, since the other end's dial may still get through. */
void punch_dial(struct punch *punch, const struct address *target);
/* Instead of `done`. Accepts NULL. */
void punch_cancel(struct punch *punch);

#endif
