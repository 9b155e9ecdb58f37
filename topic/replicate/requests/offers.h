/* Moving requests towards a publisher. Each goes at once to the neighbour that events come from. One that is
 * not sealed soon is offered by id to every neighbour, again and again, so that members hold it for an absent
 * publisher. A refusal goes back the way that the request came, or answers a later offer. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_OFFERS_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_OFFERS_H

#include "topic/replicate/mesh/neighbours.h"
#include "topic/replicate/requests/pool.h"

enum { REQUEST_LIST_MAX = 256 }; /* Requests, ids or refusals in one message. */

struct offers_link {
    uint64_t offered;  /* The order up to which requests were offered. */
    size_t open_bytes; /* Of those in the offer that the neighbour has not answered yet; 0 if there is none. */
};

struct offers {
    struct env *env;
    struct neighbours *neighbours;
    struct pool *pool;
    size_t annex;
    uint64_t upstream; /* A neighbour's serial. */
    uint64_t sent;     /* The order up to which requests were sent there. */
    uint64_t again_ms, pause_ms;
};

/* Whether the partner may have the request. One that is not admitted to an inbox gets none, except that this node's own
 * go to its own keepers. */
bool offers_may_give(const struct neighbours *neighbours, const struct neighbour *to, const struct request *request);
void offers_tick(struct offers *offers);
void offers_on_want(struct offers *offers, struct neighbour *from, size_t count, struct dag_reader *ids);
/* A seal now stands. */
void offers_note_seal(struct offers *offers, const struct history_change *change);
/* Offers everything afresh. */
void offers_start_over(struct offers *offers);
void offers_return_refusal(struct offers *offers, const struct request *request, struct slice refusal);
enum replica_request offers_request_state(const struct offers *offers, const struct cid *id);

#endif
