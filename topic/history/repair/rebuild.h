/* Building a store anew from the records that were salvaged from a damaged one.
 *
 * Only signed objects are believed: seals, events and descriptors. Every record, order, count, sum and index is worked
 * out from them again. An old record serves as a hint for what no signature covers, such as when a seal came, and as
 * the place of a seal whose bundle is lost. Each seal keeps its arrival number, so cursors and groups go on. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_REBUILD_H
#define ALDER_TOPIC_HISTORY_REPAIR_REBUILD_H

#include "topic/history/repair/rebuild_plan.h"

enum alder_status history_rebuild(struct rebuild_plan *plan, struct alder_error *err);

#endif
