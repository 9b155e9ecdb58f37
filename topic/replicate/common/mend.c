#include "topic/replicate/common/mend.h"

#include <inttypes.h>

#include "topic/history/repair/repair.h"

/* With no new seal from any neighbour for this long, readers go on without a damaged one. */
enum { PATIENCE_MS = 5000 };

enum alder_status mend_seal(struct mend *mend, const struct seal_key *key, struct alder_error *err)
{
    struct repair repair;
    TRY(repair_bundle(mend->env->history, key, &repair, err));
    if (!repair.is_new)
        return ALDER_OK;
    changes_note(mend->changes, ARRIVED_HERE, 0);
    mend->changes->pending = true;
    mend->found_ms = mend->env->now.steady_ms;
    env_notify(mend->env, REPLICA_NOTICE_DAMAGE, "stored seal %s is damaged: %" PRIu64 " event%s lost, %s",
               cid_format(&key->cid).text, repair.events_lost, repair.events_lost == 1 ? " is" : "s are",
               repair.is_only_copy ? "and no other node is known to have a copy"
                                   : "until another member sends the seal again");
    mend->fetches = true;
    mend->batch = mend->env->written_batch;
    return ALDER_OK;
}

bool mend_check_read(struct mend *mend, enum alder_status status, const struct alder_error *err,
                     struct message_list *parcels)
{
    parcels->items.failed |= status == ALDER_NO_MEMORY || status == ALDER_CORRUPT;
    return env_check(mend->env, status, err);
}

bool mend_add_parcel(struct mend *mend, const struct history_view *view, uint64_t arrival, const struct seal_key *floor,
                     struct message_list *parcels)
{
    struct alder_error err;
    struct parcel parcel;
    enum alder_status status = history_read_parcel(view, arrival, seal_key_is_zero(floor) ? NULL : floor,
                                                   mend->env->now.steady_ms, &mend->env->scratch, &parcel, &err);
    /* If the damage is in the seal's bundle, the list goes on without the seal, which is fetched again. */
    struct history_change change;
    if (status == ALDER_CORRUPT && history_next_change(view, arrival - 1, &change, NULL) == ALDER_OK &&
        mend_seal(mend, &change.seal.key, NULL) == ALDER_OK)
        return true;
    if (!mend_check_read(mend, status, &err, parcels))
        return status == ALDER_END;
    message_write_parcel(&parcels->items, &parcel);
    parcels->count++;
    return true;
}

bool mend_tick(struct mend *mend, bool alone, uint64_t gained_ms)
{
    uint64_t since_ms = max_u64(max_u64(mend->env->opened_ms, mend->found_ms), gained_ms);
    if (!seal_key_is_zero(&mend->awaited) &&
        (env_holds(mend->env, &mend->awaited) || alone || env_due(mend->env, since_ms + PATIENCE_MS))) {
        struct alder_error err;
        env_check(mend->env, repair_pass_over(mend->env->history, &mend->awaited, &err), &err);
        env_wrote(mend->env);
        mend->awaited = (struct seal_key){0};
        mend->wakes_readers = true;
        mend->batch = mend->env->written_batch;
    }
    /* A failed commit leaves no batch to wait for. The readers then ask again. */
    if (!(mend->fetches || mend->wakes_readers) ||
        (mend->env->written_batch != 0 && !env_is_durable(mend->env, mend->batch)))
        return false;
    if (mend->wakes_readers)
        mend->env->port->stored(mend->env->context);
    bool fetches = mend->fetches;
    mend->fetches = mend->wakes_readers = false;
    return fetches;
}
