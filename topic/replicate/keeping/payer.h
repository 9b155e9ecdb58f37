/* The stored note of which identity a keeper charges for a topic. */
#ifndef ALDER_TOPIC_REPLICATE_KEEPING_PAYER_H
#define ALDER_TOPIC_REPLICATE_KEEPING_PAYER_H

#include "topic/history/graph/node.h"

/* None if there is no note, or it cannot be read. */
struct peer_id payer_read(struct store *store, const struct topic_state *topic);
/* Leaves a failure to the next commit. */
void payer_write(struct overlay *overlay, const struct topic_state *topic, const struct peer_id *payer);

#endif
