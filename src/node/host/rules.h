/* Writing a topic's rules, and what follows from them for the topics that it is linked with. */
#ifndef ALDER_NODE_HOST_RULES_H
#define ALDER_NODE_HOST_RULES_H

#include "node/host/connection.h"

operation rules_create, rules_update;

/* A version can also come from another device of the owner's, or from a merge. So the first, a mark for the core's
 * callbacks, has the second bring the sub-topics of a private topic along with rules that it has not seen before. */
void rules_mark(struct host *host, const struct cid *topic);
void rules_review(struct host *host);

#endif
