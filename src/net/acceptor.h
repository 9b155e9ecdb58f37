/* Listening on every address of a host, and accepting callers within limits. */
#ifndef ALDER_NET_ACCEPTOR_H
#define ALDER_NET_ACCEPTOR_H

#include <stdatomic.h>

#include "net/carrier.h"

struct acceptor;

/* Each caller becomes a carrier with this handler and owner. `failed` hears of those that cannot be accepted at all.
 * NULL if memory ran out. */
struct acceptor *acceptor_new(struct carrier_pool *pool, const struct carrier_handler *handler,
                              void (*failed)(void *owner, const struct alder_error *cause), void *owner);
/* As net_listen, with `stopping` as in struct net_options. */
enum alder_status acceptor_listen(struct acceptor *acceptor, const struct endpoint *endpoint,
                                  const atomic_bool *stopping, struct address *bound, struct alder_error *err);
/* Together with the pool, which closes the callers that are not up yet. Accepts NULL. */
void acceptor_close(struct acceptor *acceptor);

#endif
