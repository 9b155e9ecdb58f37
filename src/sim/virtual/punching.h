/* Going direct through routers: core_port's punch_open and punch_dial, whose context is the node. Two attempts with
 * each other's tokens are the two ends of one wire, which comes up when a SYN of either reaches the other. */
#ifndef ALDER_SIM_VIRTUAL_PUNCHING_H
#define ALDER_SIM_VIRTUAL_PUNCHING_H

#include "sim/virtual/wire.h"

void *punching_open(void *context, void *via, const struct punch_terms *terms, struct punch_place *place);
void punching_dial(void *context, void *link, const struct address *target);

#endif
