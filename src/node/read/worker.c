#include "node/read/worker.h"

#include <stdlib.h>

#include "node/client/calls.h"
#include "node/read/group_chores.h"
#include "node/read/worker_place.h"

enum { OFFERS_A_FRAME = 256 };

_Static_assert((int)ALDER_SHARED_MAX == (int)CHORES_IN_HAND_MAX, "the library states the replica's limit");

struct worker {
    struct subscription *subscription;
    struct merge *merge;
    struct worker_place place;
    struct worker_line *line;
    struct line_state state;
    struct chore_maker maker;
    ARRAY_OF(struct chore) offers; /* Read, and not yet sent. */
    bool rewind_due;               /* An event has been read that could not be offered. */
    bool owes_caught_up;
    bool is_paused;
    struct buffer storage;      /* Of the event last given. */
    struct cid given;           /* None for a notice. */
    ARRAY_OF(struct cid) holds; /* The oldest first. */
};

enum alder_status worker_check_options(const struct alder_read_options *options, struct alder_error *err)
{
    if (!options->group)
        return error_set(err, ALDER_INVALID, "only a group can be shared");
    if (options->pattern || options->recursive)
        return error_set(err, ALDER_INVALID, "a shared group reads one topic, without its sub-topics");
    if (options->shared > ALDER_SHARED_MAX)
        return error_set(err, ALDER_LIMIT, "a worker can have at most %d events in hand", ALDER_SHARED_MAX);
    return ALDER_OK;
}

/* A folder that has only read so far has no identity, and a worker signs. */
static enum alder_status make_default_identity(struct alder_node *node, struct alder_error *err)
{
    const struct identity *identity;
    TRY(node_identity(node, NULL, &identity, err));
    return call_simply(node, (struct control_message){.type = CONTROL_READ_KEYS}, err);
}

enum alder_status worker_open(struct worker **out, struct subscription *subscription,
                              const struct alder_read_options *options, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    struct worker *worker = *out = malloc(sizeof *worker);
    if (!worker)
        return error_no_memory(err);
    *worker = (struct worker){.subscription = subscription, .merge = merge};
    TRY(place_open(&worker->place, merge, options->group, err));
    place_rewind(&worker->place);
    struct line_terms terms = {source_topic(merge->sources.items[0]), worker->place.position.group,
                               .capacity = (uint32_t)options->shared};
    if (merge->presenter.only)
        terms.identity = merge->presenter.only->id;
    else
        TRY(make_default_identity(merge->presenter.node, err));
    return line_open(&worker->line, merge->presenter.node, merge->handle, &terms, err);
}

void worker_close(struct worker *worker)
{
    if (!worker)
        return;
    lease_end_read(&worker->merge->lease);
    struct line_state last;
    if (worker->line) {
        line_close(worker->line, &last);
        if (last.session == worker->state.session && !worker->rewind_due)
            place_advance(&worker->place, &last);
    }
    place_close(&worker->place);
    buffer_free(&worker->storage);
    free(worker->offers.items);
    free(worker->holds.items);
    free(worker);
}

static enum alder_status update(struct worker *worker, struct alder_error *err)
{
    uint64_t session = worker->state.session;
    enum alder_status status = line_update(worker->line, &worker->state, err);
    if (worker->rewind_due || worker->state.session != session)
        place_rewind(&worker->place);
    worker->rewind_due = false;
    return status;
}

/* ALDER_END if it has left the replay here since it was offered. */
static enum alder_status show(struct worker *worker, const struct chore *chore, struct alder_error *err)
{
    struct merge *merge = worker->merge;
    struct source *source = merge->sources.items[0];
    struct found_object found;
    uint64_t now_ms = node_now(merge->presenter.node).steady_ms;
    enum alder_status status = history_get(&merge->lease.store, &chore->event, now_ms, &worker->storage, &found, err);
    if (status == ALDER_NOT_FOUND || (status == ALDER_OK && (!found.valid || found.withdrawn)))
        return ALDER_END;
    TRY(status);
    found.item.kind = REPLAY_EVENT;
    return merge_offer(merge, source, &found.item, err);
}

/* ALDER_END if there is none to start. */
static enum alder_status give_start(struct worker *worker, struct alder_error *err)
{
    for (;;) {
        struct chore chore;
        TRY(line_take_start(worker->line, &chore, err));
        enum alder_status status = show(worker, &chore, err);
        if (status == ALDER_OK)
            worker->given = chore.event;
        else if (status == ALDER_END)
            TRY(line_end(worker->line, &chore.event, CHORE_FORGET, err));
        else
            line_put_back(worker->line);
        if (status != ALDER_END)
            return status;
    }
}

static size_t room_for_offers(const struct worker *worker)
{
    uint64_t waiting = worker->state.offers - worker->state.cleared;
    return waiting < CHORES_WAITING_MAX ? (size_t)min_u64(CHORES_WAITING_MAX - waiting, OFFERS_A_FRAME) : 0;
}

static enum alder_status note_offer(struct worker *worker, struct alder_error *err)
{
    struct merge *merge = worker->merge;
    struct chore chore;
    enum alder_status status = chore_make(&worker->maker, &chore, merge, err);
    if (status == ALDER_OK)
        status = ARRAY_APPEND(&worker->offers, chore, err);
    worker->rewind_due |= status != ALDER_OK;
    return status;
}

/* Reads on, without waiting. ALDER_OK at a notice for the program; ALDER_END if it has stopped only to send what it
 * has; ALDER_TIMEOUT if it can read no more for now. */
static enum alder_status read_offers(struct worker *worker, struct alder_error *err)
{
    struct merge *merge = worker->merge;
    size_t room = room_for_offers(worker);
    merge_limit_time(merge, node_deadline_ms(merge->presenter.node, 0));
    while (worker->offers.count < room) {
        TRY(subscription_next(worker->subscription, err));
        if (merge->presenter.event.kind == ALDER_CAUGHT_UP)
            worker->owes_caught_up = true;
        else if (merge->presenter.event.kind == ALDER_EVENT)
            TRY(note_offer(worker, err));
        else
            return ALDER_OK;
    }
    return room > 0 ? ALDER_END : ALDER_TIMEOUT;
}

static enum alder_status offer_more(struct worker *worker, struct alder_error *err)
{
    worker->offers.count = 0;
    enum alder_status status = read_offers(worker, err);
    TRY(line_offer(worker->line, worker->state.session, worker->offers.items, worker->offers.count, err));
    return status;
}

/* Cut off by its own node's stop, it would repeat all that the other workers do. */
static bool must_pause(struct worker *worker)
{
    struct alder_node *node = worker->merge->presenter.node;
    bool was_paused = worker->is_paused;
    worker->is_paused = node_attachment(node)->awaits_serving_node;
    if (worker->is_paused && !was_paused)
        node_notice(node, "stopped", "the node on this folder has stopped; this worker waits until it is back");
    return worker->is_paused;
}

/* ALDER_END if it has nothing to give. */
static enum alder_status give_ready(struct worker *worker, struct alder_error *err)
{
    struct merge *merge = worker->merge;
    TRY(update(worker, err));
    if (must_pause(worker))
        return ALDER_END;
    if (!worker->owes_caught_up || !worker->state.is_working)
        return give_start(worker, err);
    worker->owes_caught_up = false;
    merge->presenter.event = (struct alder_event){.kind = ALDER_CAUGHT_UP, .topic = merge->sources.items[0]->text};
    return ALDER_OK;
}

/* Saving and reading both take the handle's wake-ups. So reading comes second, and the line is asked after both. */
enum alder_status worker_next(struct worker *worker, struct alder_error *err)
{
    struct merge *merge = worker->merge;
    uint64_t deadline_ms = merge->deadline_ms;
    uint64_t work_until_ms = max_u64(deadline_ms, node_deadline_ms(merge->presenter.node, MERGE_SLICE_MS));
    worker->given = (struct cid){{0}};
    for (;;) {
        TRY(handle_check_interrupt(merge->handle, err));
        TRY(update(worker, err));
        place_advance(&worker->place, &worker->state);
        enum alder_status reading = offer_more(worker, err);
        if (reading != ALDER_END && reading != ALDER_TIMEOUT)
            return reading;
        struct line_state before = worker->state;
        enum alder_status status = give_ready(worker, err);
        if (status != ALDER_END)
            return status;
        lease_end_read(&merge->lease);
        worker_rest(worker);
        if (reading == ALDER_END || before.session != worker->state.session || before.cleared != worker->state.cleared)
            handle_wake(merge->handle);
        if (node_now(merge->presenter.node).steady_ms >= work_until_ms && deadline_ms != MOMENT_NEVER) {
            handle_wake(merge->handle);
            break;
        }
        if ((status = handle_wait(merge->handle, deadline_ms, err)) == ALDER_TIMEOUT)
            break;
        TRY(status);
    }
    return error_set(err, ALDER_TIMEOUT, "no event came in time");
}

enum alder_status worker_ack(struct worker *worker, struct alder_error *err)
{
    return line_finish_except(worker->line, worker->holds.items, worker->holds.count, err);
}

bool worker_has_in_hand(struct worker *worker, const struct cid *event)
{
    return line_has_in_hand(worker->line, event);
}

enum alder_status worker_finish(struct worker *worker, const struct cid *event, struct alder_error *err)
{
    return line_end(worker->line, event, CHORE_FINISH, err);
}

enum alder_status worker_hold(struct worker *worker, struct alder_error *err)
{
    return ARRAY_APPEND(&worker->holds, worker->given, err);
}

void worker_release(struct worker *worker, size_t count)
{
    count = min_size(count, worker->holds.count);
    if (count > 0)
        ARRAY_REMOVE(&worker->holds, 0, count);
}

void worker_rest(struct worker *worker)
{
    buffer_free(&worker->storage);
}
