/* The publishes that wait for the end of a request. A retry waits for the same request as its first try. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_TICKETS_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_TICKETS_H

#include "topic/replicate/requests/pool.h"

struct tickets {
    struct env *env;
    struct map waiting; /* By the request's id and a count from 0. */
};

void tickets_init(struct tickets *tickets, struct env *env);
enum alder_status tickets_add(struct tickets *tickets, const struct cid *id, uint64_t ticket, struct alder_error *err);
/* Takes back, with no result, the one ticket of a request that could not be made. */
void tickets_cancel(struct tickets *tickets, const struct cid *id);
/* Gives all who wait for the request this result. False if nobody does. */
bool tickets_answer(struct tickets *tickets, const struct cid *id, struct replica_result result);
/* Fails the publishes whose requests are not in the pool. */
void tickets_fail_lost(struct tickets *tickets, const struct pool *pool, const struct alder_error *cause);

#endif
