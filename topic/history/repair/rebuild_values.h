/* The kept writes of a rebuilt topic. Its slots follow from those and from its seals. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_REBUILD_VALUES_H
#define ALDER_TOPIC_HISTORY_REPAIR_REBUILD_VALUES_H

#include "topic/history/repair/rebuild_plan.h"

/* Call once standing has settled. A write whose event is damaged is kept as lacking, and one whose seal is, is lost. */
enum alder_status rebuild_values(struct history *h, const struct history_view *old, const struct rebuild_plan *plan,
                                 struct alder_error *err);

#endif
