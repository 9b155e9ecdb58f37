/* Having the host grant a private topic's keys when it may not be in touch. */
#ifndef ALDER_NODE_CLIENT_TOPICS_GRANTING_H
#define ALDER_NODE_CLIENT_TOPICS_GRANTING_H

#include "node/client/node.h"
#include "topic/history/tables/catalogue.h"

/* Before an export. Returns once the grants are on disk. ALDER_END, and no host is started, if the view shows that
 * nothing can be owed. */
enum alder_status node_grant_owed(struct alder_node *node, const struct history_view *view, struct alder_error *err);

#endif
