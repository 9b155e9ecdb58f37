/* What this node remembers of its own requests outside the pool: under which names they were published, so that a
 * retry adds nothing, and the sealed ones that a withdrawal could still undo. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_LEDGER_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_LEDGER_H

#include "topic/history/write/retry.h"
#include "topic/replicate/requests/pool.h"

/* A sweep for expired rows goes through the sessions, then the sealed requests. */
struct ledger {
    struct env *env;
    struct pool *pool;
    uint64_t sweep_ms;
    bool past_sessions;
    bool rows_remain;
    uint8_t after[CID_SIZE];
};

/* The request that was made under the publication's key or sequence; ALDER_END if there is none. */
enum alder_status ledger_find(struct ledger *ledger, const struct peer_id *author,
                              const struct publication *publication, struct first_try *out, struct alder_error *err);
void ledger_note(struct ledger *ledger, const struct identity *author, const struct publication *publication,
                 const struct cid *id);
/* Keeps a copy of a request that is about to leave the pool. */
void ledger_keep_sealed(struct ledger *ledger, const struct request *request);
/* Puts such a copy back in the pool; false if there is none. */
bool ledger_restore(struct ledger *ledger, const struct cid *id);
void ledger_tick(struct ledger *ledger);

#endif
