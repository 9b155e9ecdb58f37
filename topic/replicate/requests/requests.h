/* The end of a request to publish on this node: it is settled by a seal, a refusal, a deletion or new rules. Requests
 * come in through ask.h and holding.h, move on through offers.h, and are sealed in sealer.h. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_REQUESTS_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_REQUESTS_H

#include "event/deletion.h"
#include "topic/replicate/requests/deposits.h"
#include "topic/replicate/sync/backoff.h"

struct requests {
    struct env *env;
    struct neighbours *neighbours;
    const struct backoff *backoff;
    struct pool pool;
    struct ledger ledger;
    struct offers offers;
    struct map blocked;         /* Authors. */
    struct held_seal own_seal;  /* The latest committed seal that has settled a request of ours. */
    struct cid rules;           /* The descriptor that the pool was last reviewed by, */
    uint64_t review_ms;         /* and when that is due anyway. */
    uint64_t revocations_heard; /* By the node, at that review. */
    bool reloaded;              /* Some in the pool may be sealed already. */
    bool partial;               /* Loading the pool failed half-way. */
};

/* `annex` is for an offers_link. */
void requests_init(struct requests *requests, struct neighbours *neighbours, const struct backoff *backoff,
                   size_t annex);
/* Reads the pool afresh from the store. */
enum alder_status requests_load(struct requests *requests, struct alder_error *err);
void requests_close(struct requests *requests, const struct alder_error *cause);
/* False if there is no request to seal or offer. New rules are applied only `at_rest`: in the middle of a catch-up,
 * the seals that hold the requests, or the rules that allow them, may be yet to come. */
bool requests_tick(struct requests *requests, bool at_rest);
void requests_commit_failed(struct requests *requests, const struct alder_error *cause);
void requests_on_change(struct requests *requests, const struct history_change *change);
/* As replica_block. */
enum alder_status requests_block(struct requests *requests, const struct peer_id *author, bool blocked,
                                 struct alder_error *err);

/* The standing, committed seal that holds the request; ALDER_END if there is none. */
enum alder_status requests_find_sealed(struct requests *requests, const struct cid *id, struct sealed_request *out,
                                       struct alder_error *err);
/* Likewise for a seal that deletes what this does. out->event is the deletion's target. */
enum alder_status requests_find_deletion(struct requests *requests, const struct deletion *deletion,
                                         struct sealed_request *out, struct alder_error *err);
/* Whether a deletion stands of the request with that id, which this author signed. */
bool requests_is_deleted(struct requests *requests, const struct cid *id, const struct peer_id *author);
/* Whether this node knows that device of the peer to be revoked. */
bool requests_is_revoked(struct requests *requests, const struct peer_id *peer, struct peer_id device);
/* For a checked deletion that waits in the pool. If it names a request of its deleter's that waits too, that is erased
 * at once, so that it is neither passed on, vetted nor sealed while the deletion is on its way. */
void requests_take_back(struct requests *requests, const struct deletion *deletion);
void requests_remove(struct requests *requests, struct request *request);
bool requests_is_sealed(struct requests *requests, const struct cid *id);
/* Takes the request out of the pool if it is sealed, and says whether it was. */
bool requests_settle(struct requests *requests, struct request *request);
/* Keeps a checked refusal in the request's place, and passes it towards the author. */
void requests_refuse(struct requests *requests, struct request *request, struct slice refusal);

#endif
