/* From the ways in which a topic or a peer can be written to the thing itself. */
#ifndef ALDER_NODE_CLIENT_TOPICS_RESOLVE_H
#define ALDER_NODE_CLIENT_TOPICS_RESOLVE_H

#include "node/client/topics/held.h"

/* A peer id, or the name of an identity or contact; NULL is the default identity. */
enum alder_status node_resolve_peer(struct alder_node *node, const char *peer, struct peer_id *out,
                                    struct alder_error *err);
/* Splits "@PEER/name" or "@open/name", whose owner is none. *name points into the text. */
enum alder_status node_resolve_owner(struct alder_node *node, const char *text, struct peer_id *owner,
                                     const char **name, struct alder_error *err);
/* A topic's name alone, with the users in a reserved one resolved. */
enum alder_status node_resolve_name(struct alder_node *node, const char *typed, struct topic_name *out,
                                    struct alder_error *err);
/* Any spelling of a `topic`; see alder_topic_resolve. */
enum alder_status node_resolve_topic(struct alder_node *node, const char *topic, struct topic_ref *out,
                                     struct alder_error *err);

/* Opens the database and a view of a `topic`, in which no change of standing is half done. ALDER_NOT_FOUND if it is not
 * held. Close *out in any case. */
enum alder_status node_open_topic(struct database **out, struct history_view *view, struct alder_node *node,
                                  const char *topic, struct alder_error *err);

#endif
