/* Before an owner removes an admin, it makes that admin's deletions its own, since they would stand no longer. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_ADOPTION_H
#define ALDER_TOPIC_HISTORY_WRITE_ADOPTION_H

#include "topic/history/graph/writer.h"

/* Within a transaction, for a version that is about to be brought in. */
enum alder_status adoption_write(struct history *h, const struct descriptor *next, const struct identity *owner,
                                 struct moment now, struct alder_error *err);

#endif
