/* The promise that what is deleted or has expired is gone from every honest node, and that subscribers are told. */
#ifndef ALDER_SIM_RUN_ERASED_H
#define ALDER_SIM_RUN_ERASED_H

#include "sim/run/fates.h"

void erased_check_end(struct workload *workload, const struct fates *fates);

#endif
