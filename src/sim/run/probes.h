/* Look-ups, measured from end to end: one node joins a new topic, and a while later another must find it there. */
#ifndef ALDER_SIM_RUN_PROBES_H
#define ALDER_SIM_RUN_PROBES_H

#include "sim/run/cast.h"

struct probes {
    struct stage *stage;
    struct cast *cast;
    struct probe *all;
    uint64_t open, ended, succeeded, searches, rounds;
};

/* The measured time begins now. */
void probes_start(struct probes *probes);

#endif
