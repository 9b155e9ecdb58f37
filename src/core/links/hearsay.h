/* Telling a peer through which relays a third node is reached, just before a record or a referral names that node. */
#ifndef ALDER_CORE_LINKS_HEARSAY_H
#define ALDER_CORE_LINKS_HEARSAY_H

#include "core/links/links.h"

/* Says nothing unless the node is linked, and is in no routing table. */
void hearsay_tell(struct links *links, struct remote *to, const struct node_id *node);
/* A failure means that the message was malformed. */
enum alder_status hearsay_receive(struct links *links, const struct remote *from, struct envelope *envelope);

#endif
