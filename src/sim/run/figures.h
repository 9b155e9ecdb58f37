/* Turns what a run counted into its outcome. */
#ifndef ALDER_SIM_RUN_FIGURES_H
#define ALDER_SIM_RUN_FIGURES_H

#include "sim/run/probes.h"
#include "sim/run/promises.h"
#include "sim/run/tampering.h"

struct figures {
    struct stage *stage;
    struct cast *cast;
    const struct workload *workload;
    const struct probes *probes;
    const struct tampering *tampering;
    uint64_t measuring_from_us;
    struct tally before;    /* At the start of the measured time. */
    uint64_t bytes_at_end;  /* Sent by its end. */
    uint64_t busiest_bytes; /* The most that one node sent in it. */
    uint64_t settling_bytes;
    uint64_t settling_us; /* From then until all was delivered, or patience ran out. */
};

/* The measured time begins, and ends. */
void figures_start(struct figures *figures);
void figures_stop(struct figures *figures);
void figures_sample(struct figures *figures);
void figures_finish(struct figures *figures);

#endif
