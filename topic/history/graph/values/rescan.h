/* The upkeep of slots, in bounded steps.
 *
 * A slot knows only its greatest write. When that ceases to count, which is rare, a rescan offers all the others again:
 * the standing seals, newest first, and then the kept writes. Until it ends, a slot can lack its holder. If a seal is
 * lost that held slots, the rescan begins by finding those.
 *
 * When a record or an identity has come, the holders that are locked are tried again. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_RESCAN_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_RESCAN_H

#include "topic/history/graph/writer.h"

/* It waits for standing to settle, since each withdrawal starts it anew. */
bool rescan_is_due(const struct history *h);
enum alder_status rescan_step(struct history *h, struct alder_error *err);

bool rescan_locked_is_due(const struct history *h);
enum alder_status rescan_locked_step(struct history *h, struct alder_error *err);

#endif
