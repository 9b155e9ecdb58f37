/* The folder's identities and contacts. */
#ifndef ALDER_NODE_CLIENT_IDENTITIES_H
#define ALDER_NODE_CLIENT_IDENTITIES_H

#include "node/client/node.h"

/* A peer id, or the name of an identity or contact; NULL is the default identity. */
enum alder_status node_resolve_peer(struct alder_node *node, const char *peer, struct peer_id *out,
                                    struct alder_error *err);

#endif
