/* Making this node's own requests to publish, so that a retry adds nothing. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_ASK_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_ASK_H

#include "topic/replicate/requests/requests.h"

/* Whose publish it is, and on what terms. */
struct requester {
    uint64_t ticket;
    const struct identity *author;
    uint64_t ttl_ms;
};

/* Makes the request, or finds the one that an earlier try made. The publication's cid is then the request's id, and
 * the ticket gets its result later; or, if arrival is not 0 or it is taken, the cid is the event's. */
enum alder_status ask_to_publish(struct requests *requests, const struct requester *by, struct publication *publication,
                                 struct alder_error *err);
/* Only the finding: ALDER_END if no earlier request was made under the key or sequence, or no trace of it is left. */
enum alder_status ask_again(struct requests *requests, const struct requester *by, struct publication *publication,
                            struct alder_error *err);

#endif
