/* Word that a request to an inbox has been sealed, for the nodes that may not see the seal. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_DEPOSITS_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_DEPOSITS_H

#include "topic/replicate/requests/ledger.h"
#include "topic/replicate/requests/offers.h"

/* Adds an item to the list of a TAKEN. */
void deposits_add_taken(struct message_list *list, const struct cid *request, const struct cid *event);
/* The node that deposited the request here, if it is still there to be told. Otherwise NULL. */
const struct neighbour *deposits_source(const struct neighbours *neighbours, const struct request *request);
void deposits_tell(const struct neighbour *depositor, const struct cid *request, const struct cid *event);
/* The event that a request became, which the pool holds as taken. */
enum alder_status deposits_read_event(struct pool *pool, const struct request *request, struct cid *out,
                                      struct alder_error *err);
void deposits_on_taken(struct ledger *ledger, const struct neighbours *neighbours, const struct neighbour *from,
                       size_t count, struct dag_reader *items);

#endif
