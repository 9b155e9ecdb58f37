/* The rest of the promise Kept, beside losses.h: what only one node has reaches the others, and receipts are true. */
#ifndef ALDER_SIM_RUN_KEPT_H
#define ALDER_SIM_RUN_KEPT_H

#include "sim/run/fates.h"

/* At any time: no author counts more copies than there are other nodes that have ever had the event. */
void kept_check_copies(struct stage *stage, const struct run_topic *topic);
/* At the end: nor does it count a neighbour that a restore has left without it; and all events have got through. */
void kept_check_end(struct stage *stage, const struct fates *fates);

#endif
