/* What each node's disk holds, followed from the bytes that its commits write. No core is asked. */
#ifndef ALDER_SIM_RUN_DISKS_H
#define ALDER_SIM_RUN_DISKS_H

#include "sim/run/chronicle.h"

/* The batch is about to reach the actor's disk. Judges what that loses. */
void disks_write(struct chronicle *chronicle, const struct actor *actor, const struct store_batch *batch);

#endif
