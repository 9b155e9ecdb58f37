/* This node's own requests that were refused, each with the reason. A refusal can come days after its author stopped
 * waiting, so the words stay for as long as the pool remembers the refusal. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_REFUSED_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_REFUSED_H

#include "topic/replicate/requests/pool.h"

/* The slices are borrowed until the next use of the pool's table. */
struct refused_request {
    uint64_t order;
    struct slice reason;
    struct slice request;
};

/* Copies the request out of the pool, so it comes before pool_refuse. */
void refused_keep(struct pool *pool, const struct request *request, const char *reason);
void refused_forget(struct pool *pool, const struct request *request);
/* The first whose order is greater than `after`; ALDER_END if there is none. */
enum alder_status refused_next(struct store *store, const struct topic_state *topic, uint64_t after,
                               struct refused_request *out, struct alder_error *err);
enum alder_status refused_count(const struct history_view *view, uint64_t *count, struct alder_error *err);

#endif
