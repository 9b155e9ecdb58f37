#include "node/host/waits.h"

#include "core/departure.h"
#include "topic/history/graph/signers.h"
#include "topic/history/history.h"
#include "topic/history/tables/outdated.h"
#include "topic/history/write/leaving.h"

/* How long the work goes on after a call has timed out, for the next slice to pick up. */
enum { PAUSE_MS = 2000 };

static bool is_alike(const struct wait *a, const struct wait *b)
{
    return a->for_agreement == b->for_agreement && cid_equal(&a->topic, &b->topic);
}

/* The most nodes that any wait of the same kind, on the same topic, wants. */
static uint32_t most_wanted(const struct waits *waits, const struct wait *like)
{
    uint64_t most = 0;
    for (size_t i = 0; i < waits->all.count; i++)
        if (is_alike(&waits->all.items[i], like))
            most = max_u64(most, max_u64(waits->all.items[i].count, 1));
    return (uint32_t)most;
}

static void seek(struct engine *engine, const struct wait *wait, uint32_t count)
{
    struct replica *replica = core_replica(engine->core, &wait->topic);
    if (replica && wait->for_agreement)
        replica_seek_agreement(replica, count, engine->now);
    else if (replica)
        replica_seek_copies(replica, count, engine->now);
}

static void end_wait(struct waits *waits, struct wait *wait)
{
    struct wait ended = *wait;
    *wait = waits->all.items[--waits->all.count];
    if (most_wanted(waits, &ended) == 0)
        seek(waits->topics->engine, &ended, 0);
}

/* The caller's wait, or with no caller a paused one that is like `asked`. NULL if there is none. */
static struct wait *find(const struct waits *waits, const struct caller *caller, const struct wait *asked)
{
    for (size_t i = 0; i < waits->all.count; i++) {
        struct wait *wait = &waits->all.items[i];
        if (wait->caller == caller && (caller || (is_alike(wait, asked) && wait->count == asked->count)))
            return wait;
    }
    return NULL;
}

void waits_forget(struct waits *waits, const struct caller *caller)
{
    struct wait *wait = find(waits, caller, NULL);
    if (wait)
        end_wait(waits, wait);
}

static enum alder_status begin_call(struct wait **out, struct waits *waits, const struct caller *caller,
                                    const struct control_message *message, struct alder_error *err)
{
    struct engine *engine = waits->topics->engine;
    struct topic_ref topic;
    struct replica *replica;
    TRY(topic_ref_decode(&topic, &message->owner, message->name, err));
    bool was_joined = core_is_joined(engine->core, &topic.id);
    TRY(joined_enter(waits->topics, &topic, &replica, err));
    /* A sync does not undo a leaving, even if the node has passed that on by itself a moment ago. */
    if (message->type == CONTROL_SYNC && !was_joined)
        TRY(history_resume_leaving(replica_history(replica), err));
    struct wait asked = {.for_agreement = message->type == CONTROL_SYNC, .topic = topic.id, .count = message->count};
    struct wait *wait = find(waits, NULL, &asked);
    if (!wait) {
        if (!(wait = ARRAY_PUSH(&waits->all)))
            return error_no_memory(err);
        *wait = asked;
        if (wait->for_agreement)
            joined_ask_again(waits->topics, replica);
        seek(engine, wait, most_wanted(waits, wait));
    }
    if (message->timeout_ms > 0 && !wait->has_begun) {
        wait->has_begun = true;
        engine->extension->wait_began(engine->extension_state, &topic.id);
    }
    wait->caller = caller;
    wait->departs = wait->for_agreement && history_state(replica_history(replica))->departing;
    wait->arrival = joined_last_published(waits->topics, &topic.id);
    wait->until_ms = engine->now.steady_ms + min_u64(message->timeout_ms, MOMENT_NEVER - engine->now.steady_ms);
    *out = wait;
    return ALDER_OK;
}

/* ALDER_OK, ALDER_NOT_FOUND if there is nobody to wait for, ALDER_REJECTED if nobody will sync with this node,
 * ALDER_BUSY if only full keepers are left to agree, or ALDER_END while it goes on. */
static enum alder_status judge(const struct wait *wait, struct replica *replica, struct moment now, size_t *count)
{
    struct replica_status status = replica_status(replica, now);
    bool alone = !status.searching && status.neighbours == 0;
    *count = wait->for_agreement ? status.agreeing
             : wait->arrival     ? replica_copies(replica, wait->arrival)
                                 : status.copies;
    if (status.keys_unshared && status.neighbours > 0)
        return ALDER_END;
    if (wait->for_agreement) {
        if (status.revoked) /* The caller is told once that is stored. */
            return ALDER_END;
        if (status.awaits_cut && status.neighbours > 0)
            return ALDER_END;
        if (alone && status.excluded)
            return ALDER_REJECTED;
        /* A sender's keeper has pointers for an inbox and is given no seals, so meeting it is all the sync there is. */
        if (alone && status.depositing > 0)
            *count = 1;
        if (wait->count > 0 ? *count >= wait->count : *count > 0 || alone)
            return ALDER_OK;
        bool is_stuck = status.full_keepers > 0 && status.full_keepers + *count >= status.neighbours;
        return is_stuck && !status.searching ? ALDER_BUSY : ALDER_END;
    }
    if (wait->count > 0)
        return *count >= wait->count ? ALDER_OK : ALDER_END;
    if (*count > 0 || status.only_here == 0)
        return ALDER_OK;
    return alone ? ALDER_NOT_FOUND : ALDER_END;
}

/* The sync has passed a leaving on, after which the node follows the group no longer. */
static enum alder_status answer_departed(struct waits *waits, struct wait *wait, struct caller *caller)
{
    end_wait(waits, wait);
    caller_answer_when_durable(caller);
    caller_answer(caller, (struct control_message){.type = CONTROL_COUNT, .count = 1});
    return ALDER_OK;
}

enum alder_status waits_wait(struct waits *waits, struct caller *caller, const struct control_message *message,
                             struct alder_error *err)
{
    struct engine *engine = waits->topics->engine;
    struct wait *wait = find(waits, caller, NULL);
    if (!wait && !peer_id_is_none(&message->rules.actor))
        TRY(joined_write_leaving(waits->topics, message, err));
    if (!wait)
        TRY(begin_call(&wait, waits, caller, message, err));
    struct replica *replica = core_replica(engine->core, &wait->topic);
    if (!replica) {
        struct cid topic = wait->topic;
        if (wait->departs)
            return answer_departed(waits, wait, caller);
        end_wait(waits, wait);
        TRY(outdated_check_topic(overlay_view(core_overlay(engine->core)), &topic, err));
        return error_set(err, ALDER_NOT_FOUND, "this node has left the topic");
    }
    if (wait->for_agreement && replica_status(replica, engine->now).revoked &&
        overlay_is_empty(core_overlay(engine->core))) {
        end_wait(waits, wait);
        return error_set(err, ALDER_REJECTED, SIGNERS_REVOKED_TEXT);
    }
    size_t count;
    enum alder_status outcome = judge(wait, replica, engine->now, &count);
    if (wait->departs && departure_is_due(replica, engine->now)) {
        TRY(departure_finish(engine->core, &wait->topic, engine->now, err));
        return answer_departed(waits, wait, caller);
    }
    /* Running out of time for the extension's work does not undo the copies. */
    bool patient = wait->for_agreement || engine->now.steady_ms < wait->until_ms;
    if (patient && outcome != ALDER_BUSY && engine->extension->holds_up(engine->extension_state, &wait->topic))
        outcome = ALDER_END;
    /* Whoever reads the replay after a sync must find the withdrawals that it brought. */
    bool agreed = wait->for_agreement && outcome == ALDER_OK;
    bool may_wait = message->timeout_ms > 0;
    if (agreed && (history_has_standing_work(replica_history(replica)) ||
                   (!may_wait && !overlay_is_empty(core_overlay(engine->core)))))
        outcome = ALDER_END;
    else if (agreed)
        caller_answer_when_durable(caller);
    if (outcome != ALDER_END) {
        end_wait(waits, wait);
    } else if (engine->now.steady_ms >= wait->until_ms) {
        outcome = ALDER_TIMEOUT;
        wait->caller = NULL;
        wait->until_ms = engine->now.steady_ms + PAUSE_MS;
    } else {
        return ALDER_END;
    }
    if (may_wait)
        joined_answer_when_stored(caller, replica);
    caller_answer(
        caller, (struct control_message){.type = CONTROL_COUNT, .count = (uint32_t)count, .status = (uint8_t)outcome});
    return ALDER_OK;
}

uint64_t waits_turn(struct waits *waits)
{
    uint64_t next_ms = MOMENT_NEVER;
    for (size_t i = waits->all.count; i-- > 0;) {
        struct wait *wait = &waits->all.items[i];
        if (!wait->caller && waits->topics->engine->now.steady_ms >= wait->until_ms)
            end_wait(waits, wait);
        else
            next_ms = min_u64(next_ms, wait->until_ms);
    }
    return next_ms;
}
