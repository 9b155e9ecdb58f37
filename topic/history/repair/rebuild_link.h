/* The second pass of a rebuild: working a placed seal's record out again, as admission did. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_REBUILD_LINK_H
#define ALDER_TOPIC_HISTORY_REPAIR_REBUILD_LINK_H

#include "topic/history/graph/writer.h"

/* Joins a placed seal to the graph, and judges its events. Call it in order of key, so ancestors first. `from` is the
 * old store. */
enum alder_status rebuild_link(struct history *h, struct store *from, uint64_t arrival, struct moment now,
                               struct alder_error *err);
/* The old record of a placed seal, or ALDER_END. */
enum alder_status rebuild_read_hint(struct store *from, const struct seal_record *placed, struct seal_record *out,
                                    struct alder_error *err);

#endif
