/* What other ways to publish share with alder_publish. */
#ifndef ALDER_NODE_CLIENT_PUBLISHER_H
#define ALDER_NODE_CLIENT_PUBLISHER_H

#include "node/client/node.h"

/* Checks a message. The draft borrows from it, and from the publisher until that is given another. */
enum alder_status publisher_make_draft(struct control_draft *draft, struct alder_publisher *publisher,
                                       const struct alder_message *given, struct alder_error *err);
/* pipeline_next for a publisher's one message, where a time-out says if that is kept as a request. */
enum alder_status publisher_await_one(struct alder_publisher *publisher, struct alder_cid *cid, uint64_t deadline_ms,
                                      struct alder_error *err);

#endif
