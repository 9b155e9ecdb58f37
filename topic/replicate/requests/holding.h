/* Taking in other authors' requests, to seal them or hold them for a publisher, and the refusals that come back. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_HOLDING_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_HOLDING_H

#include "topic/replicate/requests/requests.h"
#include "topic/replicate/sync/backoff.h"

struct holding {
    struct env *env;
    struct neighbours *neighbours;
    struct requests *requests;
    const struct backoff *backoff;
    size_t per_author_max, bytes_max;
};

void holding_on_offer(struct holding *holding, struct neighbour *from, const struct message *message);
void holding_on_requests(struct holding *holding, struct neighbour *from, const struct message *message);
void holding_on_refusals(struct holding *holding, struct neighbour *from, const struct message *message);

#endif
