/* Taking in other authors' requests, to seal them or hold them for a publisher, and the refusals that come back. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_HOLDING_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_HOLDING_H

#include "topic/replicate/requests/requests.h"

void holding_on_offer(struct requests *requests, struct neighbour *from, size_t count, struct dag_reader *items);
void holding_on_requests(struct requests *requests, struct neighbour *from, size_t count, struct dag_reader *items);
void holding_on_refusals(struct requests *requests, size_t count, struct dag_reader *items);

#endif
