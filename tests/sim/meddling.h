/* What tests do to a cluster, and no simulation does. */
#ifndef ALDER_TESTS_SIM_MEDDLING_H
#define ALDER_TESTS_SIM_MEDDLING_H

#include "sim/cluster.h"

/* Sends a message that the core did not, over a link that is up. False if there is none. */
bool cluster_inject(struct cluster_node *from, const struct cluster_node *to, enum replica_lane lane,
                    struct slice message);

#endif
