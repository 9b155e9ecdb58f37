/* Turns what a run counted into its outcome. */
#ifndef ALDER_SIM_RUN_FIGURES_H
#define ALDER_SIM_RUN_FIGURES_H

#include "sim/run/probes.h"
#include "sim/run/promises.h"

struct figures {
    struct stage *stage;
    struct cast *cast;
    const struct workload *workload;
    const struct probes *probes;
    uint64_t measuring_from_us;
    uint64_t bytes_at_end;  /* Sent by the end of the measured time. */
    uint64_t busiest_bytes; /* The most that one node sent in it. */
    uint64_t settling_us;   /* From then until all was delivered, or patience ran out. */
    uint64_t settling_bytes;
};

/* The measured time begins, and ends. */
void figures_start(struct figures *figures);
void figures_stop(struct figures *figures);
/* Adds up actor_tally, less what came before the measured time if `measured`. */
struct tally figures_total(const struct figures *figures, bool measured);
void figures_sample(struct figures *figures);
void figures_finish(struct figures *figures);

#endif
