#include "topic/replicate/common/feed.h"

#include <inttypes.h>
#include <stdlib.h>

#include "topic/replicate/state.h"

enum { CHANGES_PER_TICK = 2048, RUNS_KEPT = 64, RUNS_MAX = 1024 };

void feed_note(struct replica *replica, enum arrival_way way, uint64_t source)
{
    struct feed *feed = &replica->feed;
    replica_wrote(replica);
    uint64_t last = history_state(replica->history)->last_arrival;
    struct arrival_run *run = feed->runs.count > 0 ? &feed->runs.items[feed->runs.count - 1] : NULL;
    if (last <= (run != NULL ? run->last : feed->runs_after))
        return;
    if (run == NULL || run->way != way || run->source != source)
        run = ARRAY_PUSH(&feed->runs);
    if (run != NULL)
        *run = (struct arrival_run){last, source, way};
}

void feed_rewind(struct replica *replica)
{
    struct feed *feed = &replica->feed;
    feed->runs.count = 0;
    feed->runs_after = history_state(replica->history)->last_arrival;
}

struct arrival_run feed_run_at(const struct replica *replica, uint64_t position)
{
    const struct feed *feed = &replica->feed;
    if (position <= feed->runs_after)
        return (struct arrival_run){.last = feed->runs_after};
    size_t index = feed->runs.count;
    while (index > 0 && feed->runs.items[index - 1].last >= position)
        index--;
    return index < feed->runs.count ? feed->runs.items[index] : (struct arrival_run){.last = position};
}

/* Keeps the runs that a neighbour has yet to be sent, within reason, and a few more to recognise duplicates by. */
static void trim_runs(struct replica *replica)
{
    struct feed *feed = &replica->feed;
    if (feed->runs.count < RUNS_KEPT)
        return;
    uint64_t slowest = feed->position;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (neighbour->tree.eager)
            slowest = min_u64(slowest, neighbour->tree.position);
    }
    size_t old = 0;
    while (feed->runs.count - old > RUNS_KEPT / 2 &&
           (feed->runs.items[old].last <= slowest || feed->runs.count - old > RUNS_MAX))
        feed->runs_after = feed->runs.items[old++].last;
    ARRAY_REMOVE(&feed->runs, 0, old);
}

static void find_latest(struct replica *replica, const struct history_view *view)
{
    struct alder_error err;
    struct held_seal greatest;
    enum alder_status status = history_seek_seal(view, STORE_BEFORE, &KEY_END, &greatest, &err);
    replica->feed.summary.latest = replica_check(replica, status, &err) ? greatest.key : (struct seal_key){0};
}

static void summarise(struct replica *replica, const struct history_view *view, bool latest_known)
{
    history_digest(replica->feed.summary.digest, &view->state);
    replica->feed.summary.floor = view->state.floor;
    if (!latest_known)
        find_latest(replica, view);
}

static void count_withdrawal(struct withdrawals *withdrawals, const struct history_change *change)
{
    if (withdrawals->events == 0)
        withdrawals->publisher = change->publisher;
    withdrawals->by_others_too |= !peer_id_equal(&withdrawals->publisher, &change->publisher);
    withdrawals->events += change->valid_events;
}

/* One notice for a whole change of standing. The position is saved, so that a restart does not repeat the notice. */
static void report_withdrawals(struct replica *replica)
{
    struct withdrawals *withdrawals = &replica->feed.withdrawals;
    replica_notify(replica, REPLICA_NOTICE_WITHDRAWN,
                   "withdrew %" PRIu64 " event%s published by %s%s, which the new rules exclude and no remaining "
                   "publisher has built on; see 'alder log --withdrawn'",
                   withdrawals->events, withdrawals->events == 1 ? "" : "s",
                   peer_id_format(&withdrawals->publisher).text, withdrawals->by_others_too ? " and others" : "");
    *withdrawals = (struct withdrawals){0};
    record_change(replica, true);
}

static void handle(struct replica *replica, const struct history_view *view, const struct history_change *change)
{
    if (change->kind == CHANGE_STANDS) {
        replica->feed.summary.latest = change->seal.key;
        if (change->own)
            receipts_note_own(replica, &change->seal, change->size_bytes);
        else
            receipts_note_other(replica, change->size_bytes);
    }
    if (change->kind == CHANGE_WITHDRAWN && change->valid_events > 0)
        count_withdrawal(&replica->feed.withdrawals, change);
    if (change->kind != CHANGE_NONE)
        requests_on_change(replica, view, change);
}

void feed_tick(struct replica *replica)
{
    struct feed *feed = &replica->feed;
    if (!replica->commit_seen)
        return;
    const struct history_view *view = replica_view(replica);
    if (view == NULL)
        return;
    struct alder_error err;
    size_t handled = 0;
    bool withdrew = false;
    for (; feed->position < view->state.last_arrival && handled < CHANGES_PER_TICK; handled++) {
        struct history_change change;
        enum alder_status status = history_next_change(view, feed->position, &change, &err);
        if (status == ALDER_END)
            change = (struct history_change){.kind = CHANGE_NONE, .position = view->state.last_arrival};
        else if (!replica_check(replica, status, &err))
            return;
        handle(replica, view, &change);
        withdrew |= change.kind == CHANGE_WITHDRAWN;
        feed->position = change.position;
    }
    replica->commit_seen = feed->position < view->state.last_arrival;
    if (replica->commit_seen)
        replica_wake(replica, 0);
    else if (feed->withdrawals.events > 0 && topic_state_is_settled(&view->state))
        report_withdrawals(replica);
    summarise(replica, view, !withdrew);
    if (handled == 0)
        return;
    feed->changed_ms = replica->now.steady_ms;
    trim_runs(replica);
    recruit_note_activity(replica);
    record_note_changes(replica, handled);
    replica->node->port->stored(replica->context);
}

void feed_start(struct replica *replica, uint64_t position)
{
    feed_rewind(replica);
    replica->feed.position = min_u64(position, replica->feed.runs_after);
    replica->commit_seen = true;
    const struct history_view *view = replica_view(replica);
    if (view != NULL)
        summarise(replica, view, false);
}

void feed_stop(struct replica *replica)
{
    free(replica->feed.runs.items);
}
