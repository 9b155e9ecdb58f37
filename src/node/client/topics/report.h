/* Telling the host of damage that a read has met. Any thread may make these calls. */
#ifndef ALDER_NODE_CLIENT_TOPICS_REPORT_H
#define ALDER_NODE_CLIENT_TOPICS_REPORT_H

#include "node/client/node.h"
#include "topic/history/tables/seal_key.h"

/* Where a read met damage. Zeroed, the host has to look for it. */
struct damage_site {
    struct cid topic;
    struct seal_key seal;
    bool awaited; /* The host knows of it, and a subscriber is waiting for the seal to be fetched again. */
};

/* Begins a call that starts the node, and is answered once the host has mended what it can without its peers. */
enum alder_status damage_report_begin(struct conduit *conduit, const struct damage_site *site, struct alder_error *err);
/* Passes on the outcome of a read. If that is ALDER_CORRUPT, it tells the host if one is running, and adds to *err what
 * happens next. site may be NULL. */
enum alder_status damage_report_if_met(struct alder_node *node, enum alder_status status,
                                       const struct damage_site *site, struct alder_error *err);

#endif
