/* Moving requests towards a publisher. Each goes at once to the neighbour that events come from. One that is
 * not sealed soon is offered by id to every neighbour, again and again, so that members hold it for an absent
 * publisher. A refusal goes back the way that the request came, or answers a later offer. */
#ifndef ALDER_TOPIC_REPLICATE_OFFERS_H
#define ALDER_TOPIC_REPLICATE_OFFERS_H

#include "topic/history/read/ranges.h"
#include "topic/replicate/common/message.h"
#include "topic/replicate/requests/pool.h"

struct neighbour;

struct offer_link {
    uint64_t offered;  /* The order up to which requests were offered. */
    size_t open_bytes; /* Of those in the offer that it has not answered yet; 0 if there is none. */
};

struct offers {
    uint64_t upstream; /* A neighbour's serial. */
    uint64_t sent;     /* The order up to which requests were sent there. */
    uint64_t again_ms, pause_ms;
};

void offers_tick(struct replica *replica);
void offers_note_seal(struct replica *replica, const struct history_change *change);
/* Offers everything afresh. */
void offers_start_over(struct replica *replica);
void offers_return_refusal(struct replica *replica, const struct request *request, struct slice refusal);
/* From when on nothing has been heard of a request, or of its author's earlier ones. */
uint64_t offers_neglected_ms(const struct replica *replica, const struct request *request);

void offers_on_requests(struct replica *replica, struct neighbour *from, const struct message *message);
void offers_on_offer(struct replica *replica, struct neighbour *from, const struct message *message);
void offers_on_want(struct replica *replica, struct neighbour *from, const struct message *message);
void offers_on_refusals(struct replica *replica, struct neighbour *from, const struct message *message);

#endif
