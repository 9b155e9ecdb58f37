/* The life of a request to publish on this node: made or taken in, then settled by a seal, a refusal or new rules.
 * offers.h moves requests between nodes, and sealer.h seals them. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_H

#include "topic/history/read/ranges.h"
#include "topic/replicate/publish/queue.h"
#include "topic/replicate/requests/pool.h"

struct requests {
    struct map tickets; /* Of the publishes that wait for a request, by its id and a count from 0. */
    struct map blocked;
    size_t per_author;
    size_t held_bytes_max;
    struct cid rules;   /* The descriptor that the pool was last reviewed by, */
    uint64_t review_ms; /* and when that is due anyway. */
    bool reloaded;      /* Some in the pool may be sealed already. */
    bool partial;       /* Loading the pool failed half-way. */
};

enum alder_status requests_open(struct replica *replica, struct alder_error *err);
void requests_close(struct replica *replica, const struct alder_error *cause);
void requests_tick(struct replica *replica);
void requests_commit_failed(struct replica *replica, const struct alder_error *cause);
void requests_on_change(struct replica *replica, const struct history_view *view, const struct history_change *change);

/* Makes the request, or finds the one that an earlier try made. The publication's cid is then the request's id, and
 * the ticket gets its result later; or, if arrival is not 0, it is the event's CID. */
enum alder_status requests_make(struct replica *replica, const struct queued *queued, struct publication *publication,
                                struct alder_error *err);
/* Only the finding: ALDER_END if no earlier request was made under the key or sequence, or no trace of it is left. */
enum alder_status requests_retry(struct replica *replica, const struct queued *queued, struct publication *publication,
                                 struct alder_error *err);
/* Whether there is room for one more by another author. `first` is for one that waits for no other. */
bool requests_have_room(struct replica *replica, const struct peer_id *author, size_t size, bool first);
/* Whether a standing, committed seal holds it. */
bool requests_is_sealed(struct replica *replica, const struct cid *id);
/* Takes it out of the pool if that is so, and says whether it was. */
bool requests_settle(struct replica *replica, struct request *request);
/* Keeps a checked refusal in the request's place, and passes it towards the author. */
void requests_refuse(struct replica *replica, struct request *request, struct slice refusal);

#endif
