/* What is done to messages on their way: receipts are lost, and liars change what they say was deleted. */
#ifndef ALDER_SIM_RUN_TAMPERING_H
#define ALDER_SIM_RUN_TAMPERING_H

#include "sim/run/chronicle.h"

struct tampering {
    struct stage *stage;
    struct chronicle *chronicle;
    uint64_t losing_until_us; /* Receipts are lost only in the measured time. Liars never stop. */
    uint64_t receipts_lost;
    uint64_t lies;
};

/* The measured time begins now. */
void tampering_start(struct tampering *tampering);
/* May rewrite a message that is being sent. False if it is lost. */
bool tampering_pass(struct tampering *tampering, const struct actor *from, const struct cluster_node *to,
                    struct buffer *message);

#endif
