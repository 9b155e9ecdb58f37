/* A report's pictures, as inline SVG. Each needs its part of the outcome not to be empty. */
#ifndef ALDER_SIM_REPORT_CHARTS_H
#define ALDER_SIM_REPORT_CHARTS_H

#include "sim/sim.h"

void chart_delivery(struct buffer *out, const struct sim_outcome *outcome);
void chart_backlog(struct buffer *out, const struct sim_outcome *outcome);
void chart_traffic(struct buffer *out, const struct sim_outcome *outcome);
void chart_latency(struct buffer *out, const struct sim_outcome *outcome);
void chart_latency_shares(struct buffer *out, const struct sim_outcome *outcome);
void chart_load(struct buffer *out, const struct sim_outcome *outcome);
void chart_tree(struct buffer *out, const struct sim_outcome *outcome);

#endif
