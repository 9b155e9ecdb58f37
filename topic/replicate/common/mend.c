#include "topic/replicate/common/mend.h"

#include <inttypes.h>

#include "topic/history/repair/repair.h"
#include "topic/replicate/state.h"

/* With no new seal from any neighbour for this long, readers go on without a damaged one. */
enum { PATIENCE_MS = 5000 };

enum alder_status mend_seal(struct replica *replica, const struct seal_key *key, struct alder_error *err)
{
    struct repair repair;
    TRY(repair_bundle(replica->history, key, &repair, err));
    if (!repair.is_new)
        return ALDER_OK;
    feed_note(replica, ARRIVED_HERE, 0);
    replica->commit_seen = true;
    replica->mend.found_ms = replica->now.steady_ms;
    replica_notify(replica, REPLICA_NOTICE_DAMAGE, "stored seal %s is damaged: %" PRIu64 " event%s lost, %s",
                   cid_format(&key->cid).text, repair.events_lost, repair.events_lost == 1 ? " is" : "s are",
                   repair.is_only_copy ? "and no other node is known to have a copy"
                                       : "until another member sends the seal again");
    replica->mend.fetches = true;
    replica->mend.batch = replica->written_batch;
    return ALDER_OK;
}

enum alder_status replica_mend(struct replica *replica, const struct seal_key *key, bool reader_waits,
                               struct moment now, struct alder_error *err)
{
    replica_enter(replica, now);
    if (!reader_waits)
        return mend_seal(replica, key, err);
    replica->mend.awaited = *key;
    return ALDER_OK;
}

static bool has_waited_enough(struct replica *replica)
{
    uint64_t since_ms = greatest(greatest(replica->opened_ms, replica->mend.found_ms), replica->sync.gained_ms);
    return (replica->recruit.settled && neighbours_count(replica) == 0) || replica_due(replica, since_ms + PATIENCE_MS);
}

void mend_tick(struct replica *replica)
{
    struct mend *mend = &replica->mend;
    if (!seal_key_is_zero(&mend->awaited) && (replica_holds(replica, &mend->awaited) || has_waited_enough(replica))) {
        struct alder_error err;
        replica_check(replica, repair_pass_over(replica->history, &mend->awaited, &err), &err);
        replica_wrote(replica);
        mend->awaited = (struct seal_key){0};
        mend->wakes_readers = true;
        mend->batch = replica->written_batch;
    }
    /* A failed commit leaves no batch to wait for. The readers then ask again. */
    if (!(mend->fetches || mend->wakes_readers) ||
        (replica->written_batch != 0 && !replica_is_durable(replica, mend->batch)))
        return;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (mend->fetches)
            sync_request(replica, neighbour, SYNC_AFRESH);
    }
    if (mend->wakes_readers)
        replica->node->port->stored(replica->context);
    mend->fetches = mend->wakes_readers = false;
}
