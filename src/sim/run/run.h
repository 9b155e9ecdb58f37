/* One simulation: its parts, and its phases. */
#ifndef ALDER_SIM_RUN_RUN_H
#define ALDER_SIM_RUN_RUN_H

#include "sim/run/faults.h"
#include "sim/run/figures.h"

/* Each part uses only those before it. */
struct run {
    struct stage stage;
    struct cast cast;
    struct workload workload;
    struct chronicle chronicle;
    struct promises promises;
    struct faults faults;
    struct tampering tampering;
    struct probes probes;
    struct figures figures;
};

/* The three steps of sim_run. Close a run whether or not it opened. */
enum alder_status run_open(struct run *run, const struct sim_plan *plan, struct sim_outcome *out,
                           struct alder_error *err);
enum alder_status run_play(struct run *run, sim_progress *progress, struct alder_error *err);
void run_close(struct run *run);

#endif
