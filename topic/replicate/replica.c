/* The replica's life, and the way from each input to the part that handles it. */
#include "topic/replicate/replica.h"

#include <stdlib.h>

#include "topic/replicate/state.h"

enum {
    ANSWER_WAIT_MS = 2000,   /* For a member to answer, or to send more, before sealing without it. */
    CATCH_UP_WAIT_MS = 8000, /* For a catch-up that is making headway. */
    RULES_WAIT_MS = 30000,   /* For an owned topic's rules, without which nothing can be sealed anyway. */
    UPKEEP_RETRY_MS = 1000,
};

enum alder_status replica_open(struct replica **out, struct replica_node *node, struct history *history, void *context,
                               struct moment now, struct alder_error *err)
{
    struct replica *replica = calloc(1, sizeof *replica);
    if (replica == NULL) {
        history_close(history);
        return error_no_memory(err);
    }
    replica->node = node;
    replica->history = history;
    replica->context = context;
    replica->opened_ms = now.steady_ms;
    replica_enter(replica, now);
    recruit_open(replica);
    receipts_open(replica);
    ephemeral_open(replica);
    uint64_t position = 0;
    enum alder_status status = requests_open(replica, err);
    if (status == ALDER_OK)
        status = record_load(replica, &position, err);
    if (status != ALDER_OK) {
        replica_close(replica);
        return status;
    }
    feed_start(replica, position);
    *out = replica;
    return ALDER_OK;
}

void replica_close(struct replica *replica)
{
    if (replica == NULL)
        return;
    replica->closing = true;
    struct alder_error cause;
    error_set(&cause, ALDER_INTERRUPTED, "the node stopped, or left the topic");
    queue_close(replica, &cause);
    requests_close(replica, &cause);
    neighbours_close(replica);
    sync_close(replica);
    intake_close(replica);
    feed_stop(replica);
    receipts_close(replica);
    watchers_close(replica);
    ephemeral_close(replica);
    history_close(replica->history);
    buffer_free(&replica->scratch);
    free(replica);
}

struct history *replica_history(struct replica *replica)
{
    return replica->history;
}

/* ---- Neighbours and their messages ---- */

void replica_neighbour_met(struct replica *replica, struct neighbour *neighbour, const struct summary *summary)
{
    tree_meet(replica, neighbour, summary);
    sync_meet(replica, neighbour);
    receipts_meet(replica, neighbour, summary);
    replica->progressed = true;
}

void replica_neighbour_gone(struct replica *replica, struct neighbour *neighbour)
{
    tree_part(replica, neighbour);
    sync_part(replica, neighbour);
    serve_part(neighbour);
    replica->progressed = true;
}

static const struct {
    void (*from_anyone)(struct replica *replica, const struct contact *from, const struct message *message);
    void (*from_neighbour)(struct replica *replica, struct neighbour *from, const struct message *message);
    bool forwards;
} handlers[MESSAGE_UNKNOWN + 1] = {
    [MESSAGE_JOIN] = {.from_anyone = neighbours_on_join},
    [MESSAGE_ACCEPT] = {.from_anyone = neighbours_on_accept},
    [MESSAGE_LEAVE] = {.from_anyone = neighbours_on_leave},
    [MESSAGE_HAVE] = {.from_neighbour = tree_on_have, .forwards = true},
    [MESSAGE_GRAFT] = {.from_neighbour = tree_on_graft},
    [MESSAGE_PRUNE] = {.from_neighbour = tree_on_prune},
    [MESSAGE_SEALS] = {.from_neighbour = intake_on_seals, .forwards = true},
    [MESSAGE_COMPARE] = {.from_neighbour = serve_on_compare},
    [MESSAGE_RANGES] = {.from_neighbour = sync_on_ranges, .forwards = true},
    [MESSAGE_FETCH] = {.from_neighbour = serve_on_fetch},
    [MESSAGE_WATCH] = {.from_neighbour = watchers_on_watch},
    [MESSAGE_RECEIPT] = {.from_neighbour = watchers_on_receipt},
    [MESSAGE_REQUEST_TO_PUBLISH] = {.from_neighbour = offers_on_requests, .forwards = true},
    [MESSAGE_OFFER] = {.from_neighbour = offers_on_offer, .forwards = true},
    [MESSAGE_WANT] = {.from_neighbour = offers_on_want},
    [MESSAGE_REFUSALS] = {.from_neighbour = offers_on_refusals, .forwards = true},
    [MESSAGE_SURVEY] = {.from_neighbour = survey_on_message, .forwards = true},
    [MESSAGE_EPHEMERAL] = {.from_neighbour = ephemeral_on_message, .forwards = true},
};

void replica_receive(struct replica *replica, const struct contact *from, struct slice message, struct moment now)
{
    replica_enter(replica, now);
    struct neighbour *neighbour = neighbours_find(replica, &from->id);
    struct alder_error err;
    struct message decoded;
    if (message_decode(&decoded, message, &err) != ALDER_OK)
        replica_malformed(replica, neighbour, &err);
    else if (handlers[decoded.type].from_anyone != NULL)
        handlers[decoded.type].from_anyone(replica, from, &decoded);
    else if (handlers[decoded.type].from_neighbour != NULL && neighbour != NULL)
        handlers[decoded.type].from_neighbour(replica, neighbour, &decoded);
    else if (decoded.type == MESSAGE_HAVE)
        neighbours_disown(replica, &from->id);
}

struct slice replica_stranger_reply(struct slice message)
{
    static const uint8_t leave[] = {0x83, MESSAGE_LEAVE, LEAVE_NO_MEMBER, 0x80};
    enum message_type type = message_peek_type(message);
    bool due = type == MESSAGE_JOIN || type == MESSAGE_ACCEPT || type == MESSAGE_HAVE;
    return (struct slice){leave, due ? sizeof leave : 0};
}

bool replica_message_forwards(struct slice message)
{
    return handlers[message_peek_type(message)].forwards;
}

void replica_link_drained(struct replica *replica, const struct node_id *member, struct moment now)
{
    (void)member;
    replica_enter(replica, now);
}

/* ---- The store and the clock ---- */

void replica_committed(struct replica *replica, struct moment now)
{
    replica_enter(replica, now);
    replica->commit_seen = true;
    replica->stalled = false;
}

void replica_commit_failed(struct replica *replica, const struct alder_error *cause, struct moment now)
{
    replica_committed(replica, now);
    struct alder_error err;
    replica_check(replica, history_reload(replica->history, &err), &err);
    bool lost_writes = !replica_is_durable(replica, replica->written_batch);
    replica->written_batch = 0;
    replica->upkeep_ms = replica->node->clearing_until_ms != 0 ? 0 : now.steady_ms + UPKEEP_RETRY_MS;
    feed_rewind(replica);
    queue_commit_failed(replica, cause);
    requests_commit_failed(replica, cause);
    receipts_commit_failed(replica);
    if (lost_writes)
        intake_commit_failed(replica, cause->message);
}

void replica_history_written(struct replica *replica, struct moment now)
{
    replica_enter(replica, now);
    feed_note(replica, ARRIVED_HERE, 0);
    replica->commit_seen = true;
}

/* A clearing batch takes one step of each topic, as far as they fit. */
static bool takes_clearing_step(struct replica *replica)
{
    replica->upkeep_ms = greatest(replica->node->clearing_until_ms, replica->now.steady_ms) + 1;
    return !overlay_is_full(replica->node->histories->overlay);
}

static void keep_up(struct replica *replica)
{
    uint64_t due_ms = greatest(history_deadline_ms(replica->history), replica->upkeep_ms);
    /* New seals earn one step even in a full overlay, or a flood would keep retention from making room for them. */
    bool earned = history_state(replica->history)->last_arrival != replica->upkeep_arrival;
    if (due_ms > replica->now.steady_ms)
        return;
    if (replica->node->clearing_until_ms != 0 ? !takes_clearing_step(replica) : !earned && !replica_may_write(replica))
        return;
    struct alder_error err;
    if (!replica_check(replica, history_tick(replica->history, replica->now, &err), &err))
        replica->upkeep_ms = replica->now.steady_ms + UPKEEP_RETRY_MS;
    replica->upkeep_arrival = history_state(replica->history)->last_arrival;
    feed_note(replica, ARRIVED_HERE, 0);
}

static bool has_waited_enough(struct replica *replica)
{
    bool alone = replica->recruit.settled && neighbours_count(replica) == 0;
    if (history_descriptor(replica->history) == NULL)
        return alone || (replica->recruit.settled && sync_is_caught_up(replica)) ||
               replica_due(replica, replica->opened_ms + RULES_WAIT_MS);
    uint64_t heard_ms = greatest(replica->opened_ms, replica->sync.gained_ms);
    /* A keeper that has just been asked agrees with a newcomer that there is nothing, and proves little by it. */
    bool informed = replica->recruit.settled || history_state(replica->history)->seals > 0;
    return alone || (informed && sync_is_caught_up(replica)) ||
           replica_due(replica, min_u64(heard_ms + ANSWER_WAIT_MS, replica->opened_ms + CATCH_UP_WAIT_MS));
}

bool replica_may_seal(const struct replica *replica)
{
    return replica->may_seal;
}

void replica_tick(struct replica *replica, struct moment now)
{
    replica_enter(replica, now);
    replica->wake_ms = MOMENT_NEVER;
    replica->stalled = false;
    /* First what a commit lets us say, then what neighbours wait for, and last what is written for the next commit. */
    queue_report(replica);
    feed_tick(replica);
    recruit_tick(replica);
    serve_tick(replica);
    tree_tick(replica);
    survey_tick(replica);
    intake_tick(replica);
    sync_tick(replica);
    mend_tick(replica);
    watchers_tick(replica);
    receipts_tick(replica);
    if (!replica->may_seal && has_waited_enough(replica))
        replica->may_seal = replica->progressed = true;
    queue_tick(replica);
    requests_tick(replica);
    ephemeral_tick(replica);
    keep_up(replica);
    record_tick(replica);
    buffer_free(&replica->scratch);
    if (replica->progressed)
        replica->node->port->progress(replica->context);
    replica->progressed = false;
}

uint64_t replica_deadline_ms(const struct replica *replica)
{
    if (replica->stalled)
        return replica->wake_ms;
    return min_u64(replica->wake_ms, greatest(history_deadline_ms(replica->history), replica->upkeep_ms));
}

/* ---- Where things stand ---- */

struct replica_status replica_status(const struct replica *replica, struct moment now)
{
    const struct topic_state *state = history_state(replica->history);
    struct replica_status status = {
        .neighbours = neighbours_count(replica),
        .searching = !replica->recruit.settled,
        .caught_up = sync_is_caught_up(replica),
        .caught_up_ms = replica->record.caught_up_ms,
        .agreeing = receipts_agreeing(replica),
        .only_here = state->own_events - state->shared_events,
        .left_behind = state->left_behind,
        .requests_own = replica->pool.own_count,
        .requests_held = replica->pool.held_count,
    };
    if (status.caught_up)
        status.caught_up_ms = now.steady_ms;
    uint64_t own = replica->receipts.own.arrival;
    status.copies = own == 0 ? status.neighbours : replica_copies(replica, own);
    status.fetched_seals = replica->sync.fetched;
    status.expected_seals = status.fetched_seals + sync_lacking(replica);
    return status;
}

bool replica_neighbour(const struct replica *replica, size_t index, struct contact *out, bool *eager)
{
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (index-- == 0) {
            *out = neighbour->member.contact;
            *eager = neighbour->tree.eager;
            return true;
        }
    }
    return false;
}
