/* The last pass of a rebuild, for one topic's files. Linking has made their entries again from the events. This adds
 * what the events cannot tell: what is on disk, and what the old store knew of requests, receipts and leases. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_REBUILD_FILES_H
#define ALDER_TOPIC_HISTORY_REPAIR_REBUILD_FILES_H

#include "topic/history/repair/rebuild_plan.h"

/* The old view's number is 0 if that is lost. */
enum alder_status rebuild_files(struct history *h, const struct history_view *old, const struct rebuild_plan *plan,
                                struct alder_error *err);

#endif
