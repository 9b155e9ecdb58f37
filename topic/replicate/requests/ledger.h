/* What this node remembers of its own requests outside the pool: who waits for each, why one was refused, under which
 * names they were published, so that a retry adds nothing, and the sealed ones that a withdrawal could still undo. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_LEDGER_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_LEDGER_H

#include "topic/history/write/retry.h"
#include "topic/replicate/requests/pool.h"

/* A retry waits for the same request as its first try, so tickets are numbered from 0 for each. */
struct ticket_key {
    struct cid id;
    uint64_t number;
};

struct ledger {
    struct env *env;
    struct pool *pool;
    struct map tickets; /* Of the publishes that wait for the end of a request. */
    /* A sweep for expired rows goes through the sessions, then the sealed requests. */
    uint64_t sweep_ms;
    bool past_sessions;
    bool rows_remain;
    uint8_t after[CID_SIZE];
};

enum alder_status ledger_add_ticket(struct ledger *ledger, const struct cid *id, uint64_t ticket,
                                    struct alder_error *err);
/* Takes back, with no result, the one ticket of a request that could not be made. */
void ledger_cancel_ticket(struct ledger *ledger, const struct cid *id);
/* Gives all who wait for the request this result. False if nobody does. */
bool ledger_answer(struct ledger *ledger, const struct cid *id, struct replica_result result);
/* Fails the publishes whose requests are not in the pool. */
void ledger_fail_lost(struct ledger *ledger, const struct alder_error *cause);

/* Tells the author. A refusal can come days after the author stopped waiting, so the request and the reason are kept
 * for as long as the pool remembers the refusal. Call it before pool_refuse, which drops the request's bytes. */
void ledger_refuse(struct ledger *ledger, const struct request *request, const struct alder_error *cause);
void ledger_forget_refused(struct ledger *ledger, const struct request *request);

/* The slices are borrowed until the next use of the pool's table. */
struct refused_request {
    uint64_t order;
    struct slice reason;
    struct slice request;
};

/* The first whose order is greater than `after`; ALDER_END if there is none. */
enum alder_status refused_next(struct store *store, const struct topic_state *topic, uint64_t after,
                               struct refused_request *out, struct alder_error *err);
enum alder_status refused_count(const struct history_view *view, uint64_t *count, struct alder_error *err);

/* The request that was made under the publication's key or sequence; ALDER_END if there is none. */
enum alder_status ledger_find(struct ledger *ledger, const struct peer_id *author,
                              const struct publication *publication, struct first_try *out, struct alder_error *err);
void ledger_note(struct ledger *ledger, const struct identity *author, const struct publication *publication,
                 const struct cid *id);
/* Keeps a copy of a request that is about to leave the pool. */
void ledger_keep_sealed(struct ledger *ledger, const struct request *request);
/* Whether there is such a copy, and whose. */
bool ledger_find_sealed(struct ledger *ledger, const struct cid *id, struct peer_id *author);
void ledger_forget_sealed(struct ledger *ledger, const struct cid *id);
/* Puts such a copy back in the pool; false if there is none. */
bool ledger_restore(struct ledger *ledger, const struct cid *id);
void ledger_tick(struct ledger *ledger);

#endif
