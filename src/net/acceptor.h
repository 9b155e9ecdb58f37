/* Listening on every address of a host, and accepting callers within limits. */
#ifndef ALDER_NET_ACCEPTOR_H
#define ALDER_NET_ACCEPTOR_H

#include <stdatomic.h>

#include "net/carrier.h"

struct acceptor;

/* As in struct net_options and struct net_handler. */
struct acceptor_options {
    size_t half_open_max, accepted_max;
    const atomic_bool *stopping;
    void *context;
    void (*accepted)(void *context, struct carrier *carrier); /* It is up, and now the callee's. */
    void (*refused)(void *context, const struct alder_error *cause);
};

/* NULL if memory ran out. */
struct acceptor *acceptor_new(struct carrier_pool *pool, const struct acceptor_options *options);
/* As net_listen. */
enum alder_status acceptor_listen(struct acceptor *acceptor, const struct endpoint *endpoint, struct address *bound,
                                  struct alder_error *err);
/* Together with the pool, which closes the callers that are not up yet. Accepts NULL. */
void acceptor_close(struct acceptor *acceptor);

#endif
