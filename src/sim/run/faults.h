/* What goes wrong during the measured time. */
#ifndef ALDER_SIM_RUN_FAULTS_H
#define ALDER_SIM_RUN_FAULTS_H

#include "sim/run/promises.h"

struct faults {
    struct stage *stage;
    struct cast *cast;
    struct workload *workload;
    struct promises *promises;
};

/* The measured time begins now. */
void faults_start(struct faults *faults);

#endif
