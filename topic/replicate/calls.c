/* What the node's own users ask of a replica. */
#include "topic/replicate/parts.h"

#include "topic/replicate/replica.h"

/* ---- Publishing ---- */

enum alder_status replica_publish(struct replica *replica, const struct replica_publish *publish, struct moment now,
                                  struct alder_error *err)
{
    env_enter(&replica->env, now);
    return queue_add(&replica->queue, publish, err);
}

void replica_flush(struct replica *replica)
{
    queue_flush(&replica->queue);
}

bool replica_may_seal(const struct replica *replica)
{
    return replica->sync.may_seal;
}

void replica_catch_up(struct replica *replica, struct moment now)
{
    env_enter(&replica->env, now);
    sync_catch_up(&replica->sync);
}

bool replica_is_catching_up(const struct replica *replica)
{
    return replica->sync.catch_up_until_ms != 0;
}

void replica_history_written(struct replica *replica, struct moment now)
{
    env_enter(&replica->env, now);
    changes_note(&replica->changes, ARRIVED_HERE, 0);
    replica->changes.pending = true;
}

enum alder_status replica_mend(struct replica *replica, const struct seal_key *key, bool reader_waits,
                               struct moment now, struct alder_error *err)
{
    env_enter(&replica->env, now);
    if (!reader_waits)
        return mend_seal(&replica->mend, key, err);
    replica->mend.awaited = *key;
    return ALDER_OK;
}

/* ---- Requests by others ---- */

void replica_set_vetting(struct replica *replica, bool on, struct moment now)
{
    env_enter(&replica->env, now);
    sealer_set_vetting(&replica->sealer, on);
}

bool replica_is_vetting(const struct replica *replica)
{
    return replica->sealer.vetting;
}

void replica_verdict(struct replica *replica, const struct cid *id, const char *refusal, struct moment now)
{
    env_enter(&replica->env, now);
    sealer_verdict(&replica->sealer, id, refusal);
}

enum alder_status replica_block(struct replica *replica, const struct peer_id *author, bool blocked,
                                struct alder_error *err)
{
    return requests_block(&replica->requests, author, blocked, err);
}

void replica_limit_requests(struct replica *replica, size_t per_author)
{
    replica->requests.pool.per_author_max = per_author;
}

void replica_limit_request_bytes(struct replica *replica, uint64_t bytes)
{
    replica->requests.pool.held_bytes_max = (size_t)min_u64(bytes, POOL_HELD_BYTES_MAX);
}

size_t replica_request_bytes(const struct replica *replica)
{
    return replica->requests.pool.held_bytes;
}

/* ---- Files ---- */

enum alder_status replica_want_file(struct replica *replica, const struct file_want *want, struct moment now,
                                    struct alder_error *err)
{
    env_enter(&replica->env, now);
    return file_exchange_want(&replica->files, want, err);
}

void replica_unwant_file(struct replica *replica, uint64_t ticket, struct moment now)
{
    env_enter(&replica->env, now);
    file_exchange_unwant(&replica->files, ticket);
}

/* ---- Workers ---- */

enum alder_status replica_add_worker(struct replica *replica, const struct worker_terms *terms, struct moment now,
                                     struct alder_error *err)
{
    env_enter(&replica->env, now);
    return groups_add_worker(&replica->groups, terms, err);
}

void replica_take_steps(struct replica *replica, uint64_t ticket, const struct chore *steps, size_t count,
                        struct moment now)
{
    env_enter(&replica->env, now);
    groups_take_steps(&replica->groups, ticket, steps, count);
}

void replica_stop_worker(struct replica *replica, uint64_t ticket, bool is_abandoned, struct moment now)
{
    env_enter(&replica->env, now);
    groups_stop_worker(&replica->groups, ticket, is_abandoned);
}
