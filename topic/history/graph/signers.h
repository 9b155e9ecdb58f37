/* Which keys may still act, by the node's memory of facts: other peers', and its own identities'. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_SIGNERS_H
#define ALDER_TOPIC_HISTORY_GRAPH_SIGNERS_H

#include "topic/history/graph/node.h"

#define SIGNERS_REVOKED_TEXT "this device has been revoked, and can no longer act for its identity"

/* Whether the node knows that device to be revoked. A root, which is none, is not; one that cannot be looked up is. */
bool signers_is_revoked(const struct history_node *node, const struct peer_id *peer, const struct peer_id *device);

/* Remembers the certificates of the own identities that are devices. */
enum alder_status signers_remember_own(struct history_node *node, struct alder_error *err);
/* ALDER_REJECTED, with a message for the user, if the identity is a device that the node knows to be revoked. */
enum alder_status signers_check_own(const struct history_node *node, const struct identity *identity,
                                    struct alder_error *err);

static inline bool signers_own_is_revoked(const struct history_node *node, const struct identity *identity)
{
    return signers_check_own(node, identity, NULL) == ALDER_REJECTED;
}

#endif
