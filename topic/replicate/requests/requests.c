#include "topic/replicate/requests/requests.h"

#include "topic/history/read/replay.h"
#include "topic/replicate/requests/refusal.h"
#include "topic/replicate/requests/refused.h"
#include "topic/replicate/state.h"
#include "topic/rules/policy.h"

enum { HELD_LIFE_MS = 14 * 24 * 3600 * 1000, REVIEW_MS = 3600000, REFUSED_MAX = 4096 };

struct ticket_key {
    struct cid id;
    uint64_t number;
};

static enum alder_status reload(struct replica *replica, struct alder_error *err)
{
    replica->requests.reloaded = true;
    replica->requests.review_ms = 0;
    sealer_reset(replica);
    enum alder_status status = pool_load(replica, err);
    replica->requests.partial = status != ALDER_OK;
    return status;
}

/* ---- Those who wait ---- */

static enum alder_status add_ticket(struct replica *replica, const struct cid *id, uint64_t ticket,
                                    struct alder_error *err)
{
    struct ticket_key key = {*id, 0};
    while (map_get(&replica->requests.tickets, &key) != NULL)
        key.number++;
    uint64_t *place = map_put(&replica->requests.tickets, &key);
    if (place == NULL)
        return error_no_memory(err);
    *place = ticket;
    return ALDER_OK;
}

/* Gives all who wait for the request this result. False if nobody does. */
static bool answer_tickets(struct replica *replica, const struct cid *id, struct replica_result result)
{
    struct map *tickets = &replica->requests.tickets;
    struct ticket_key key = {*id, 0};
    for (const uint64_t *ticket; (ticket = map_get(tickets, &key)) != NULL; key.number++) {
        result.ticket = *ticket;
        map_remove(tickets, &key);
        replica->node->port->result(replica->context, &result);
    }
    if (tickets->count == 0)
        map_free(tickets);
    return key.number > 0;
}

static void tell_author(struct replica *replica, const struct request *request, const struct alder_error *cause)
{
    const struct cid *id = &request->id;
    refused_keep(replica, request, cause->message);
    if (!answer_tickets(replica, id, (struct replica_result){.kind = REPLICA_FAILED, .cause = cause}))
        replica_notify(replica, REPLICA_NOTICE_REFUSED, "request %s: %s", cid_format(id).text, cause->message);
}

/* Fails the publishes whose requests are not in the pool. */
static void fail_orphaned_tickets(struct replica *replica, const struct alder_error *cause)
{
    struct map *tickets = &replica->requests.tickets;
    for (size_t i = tickets->count; i-- > 0;) {
        struct ticket_key key = *(const struct ticket_key *)map_key_at(tickets, i);
        if (pool_find(&replica->pool, &key.id) != NULL)
            continue;
        queue_fail(replica, *(const uint64_t *)map_value_at(tickets, i), cause);
        map_remove(tickets, &key);
    }
}

/* ---- Making ---- */

static enum alder_status find_sealed(struct replica *replica, const struct cid *id, struct sealed_request *out,
                                     struct alder_error *err)
{
    const struct history_view *view = replica_view(replica);
    struct history_view again;
    if (view == NULL) /* For the cause. */
        TRY(history_committed(&again, replica->history, err));
    return history_find_request(view != NULL ? view : &again, id, out, err);
}

/* Gives the publication the result of its first try, if that had the same content. */
static enum alder_status repeat(struct replica *replica, const struct queued *queued, struct publication *publication,
                                const struct first_try *first, struct alder_error *err)
{
    if (publication->key.len > 0)
        TRY(retry_check(replica->history, queued->author, publication, first, replica->now.steady_ms, err));
    publication->cid = first->cid;
    publication->arrival = first->arrival;
    return first->arrival == 0 ? add_ticket(replica, &first->cid, queued->ticket, err) : ALDER_OK;
}

/* Gives a retry the refusal of its first try. That does not use up a key: the author may try again with other words. */
static enum alder_status repeat_refusal(struct replica *replica, const struct queued *queued,
                                        const struct publication *publication, const struct request *request,
                                        struct first_try *first, struct alder_error *err)
{
    struct refused_request refused;
    TRY(refused_next(replica_rows(replica), history_state(replica->history), request->order - 1, &refused, err));
    first->request = refused.request;
    struct alder_error cause;
    error_set(&cause, ALDER_REJECTED, "%.*s", (int)refused.reason.len, (const char *)refused.reason.data);
    enum alder_status status = refused.order == request->order ? ALDER_OK : ALDER_END;
    if (status == ALDER_OK && publication->key.len > 0)
        status = retry_check(replica->history, queued->author, publication, first, replica->now.steady_ms, err);
    if (status == ALDER_OK)
        return error_set(err, cause.status, "%s", cause.message);
    return status == ALDER_CONFLICT ? ALDER_END : status;
}

enum alder_status requests_retry(struct replica *replica, const struct queued *queued, struct publication *publication,
                                 struct alder_error *err)
{
    if (replica->requests.partial) /* Or a retry would not find its first try, and be published as well. */
        TRY(reload(replica, err));
    struct first_try first;
    TRY(ledger_find(replica, &queued->author->id, publication, &first, err));
    const struct request *request = pool_find(&replica->pool, &first.cid);
    if (request != NULL && request_waits(request)) {
        TRY(pool_read(replica, request, &first.request, err));
        return repeat(replica, queued, publication, &first, err);
    }
    struct sealed_request sealed;
    enum alder_status status = find_sealed(replica, &first.cid, &sealed, err);
    if (status == ALDER_OK) {
        first.cid = sealed.event;
        first.arrival = sealed.seal.arrival;
        return repeat(replica, queued, publication, &first, err);
    }
    return status == ALDER_END && request != NULL ? repeat_refusal(replica, queued, publication, request, &first, err)
                                                  : status;
}

/* The author may have been a publisher when it first used the key. */
static enum alder_status retry_own_event(struct replica *replica, const struct queued *queued,
                                         struct publication *publication, struct alder_error *err)
{
    struct first_try first;
    struct found_object found;
    if (publication->key.len == 0)
        return ALDER_END;
    TRY(retry_find(replica->history, &queued->author->id, publication->key, &first, err));
    /* Losing that right may have withdrawn the event, and then asking is the way to publish it. */
    enum alder_status status =
        history_get(replica_rows(replica), &first.cid, replica->now.steady_ms, &replica->scratch, &found, err);
    if (status == ALDER_OK && found.withdrawn)
        return ALDER_END;
    return status == ALDER_OK || status == ALDER_NOT_FOUND ? repeat(replica, queued, publication, &first, err) : status;
}

enum alder_status requests_make(struct replica *replica, const struct queued *queued, struct publication *publication,
                                struct alder_error *err)
{
    enum alder_status status = requests_retry(replica, queued, publication, err);
    if (status == ALDER_END)
        status = retry_own_event(replica, queued, publication, err);
    if (status != ALDER_END)
        return status;
    if (replica->pool.own_count >= POOL_OWN_MAX)
        return error_set(err, ALDER_LIMIT, "%d requests already wait for a publisher of this topic", POOL_OWN_MAX);
    struct buffer *bytes = &replica->scratch;
    buffer_clear(bytes);
    TRY(history_make_request(replica->history, queued->author, &publication->draft, replica->now, bytes, err));
    struct request request = {.id = cid_of(buffer_view(bytes)), .author = queued->author->id, .own = true};
    request.ttl_ms = queued->ttl_ms;
    const struct pool_author *author = pool_author(&replica->pool, &request.author);
    if (author != NULL)
        request.previous = author->last_own;
    TRY(add_ticket(replica, &request.id, queued->ticket, err));
    status = pool_add(replica, &request, buffer_view(bytes), err);
    if (status != ALDER_OK) {
        map_remove(&replica->requests.tickets, &(struct ticket_key){request.id, 0});
        return status;
    }
    ledger_note(replica, queued->author, publication, &request.id);
    publication->cid = request.id;
    sealer_wake(replica);
    return ALDER_OK;
}

bool requests_have_room(struct replica *replica, const struct peer_id *author, size_t size, bool first)
{
    const struct pool *pool = &replica->pool;
    const struct pool_author *held = pool_author(pool, author);
    /* An author's first is let in past the limit, or those that wait for it would keep it out for ever. */
    return map_get(&replica->requests.blocked, author) == NULL && pool->held_count < POOL_HELD_MAX &&
           pool->held_bytes + size <= replica->requests.held_bytes_max &&
           (held == NULL || held->waiting < replica->requests.per_author + first);
}

enum alder_status replica_block(struct replica *replica, const struct peer_id *author, bool blocked,
                                struct alder_error *err)
{
    if (!blocked)
        map_remove(&replica->requests.blocked, author);
    else if (map_put(&replica->requests.blocked, author) == NULL)
        return error_no_memory(err);
    replica->requests.review_ms = 0;
    replica_wake(replica, 0);
    return ALDER_OK;
}

void replica_limit_requests(struct replica *replica, size_t per_author)
{
    replica->requests.per_author = per_author;
}

void replica_limit_request_bytes(struct replica *replica, uint64_t bytes)
{
    replica->requests.held_bytes_max = (size_t)min_u64(bytes, POOL_HELD_BYTES_MAX);
}

size_t replica_request_bytes(const struct replica *replica)
{
    return replica->pool.held_bytes;
}

/* ---- Settling ---- */

static void remove_request(struct replica *replica, struct request *request)
{
    if (request->own && request->state == REQUEST_REFUSED)
        refused_forget(replica, request);
    sealer_forget(replica, request);
    pool_remove(replica, request);
}

bool requests_is_sealed(struct replica *replica, const struct cid *id)
{
    struct alder_error err;
    struct sealed_request sealed;
    return replica_check(replica, find_sealed(replica, id, &sealed, &err), &err);
}

/* Whether a seal of it could be withdrawn. The owner's always stand, and derived rules never change. */
static bool could_be_undone(const struct descriptor *descriptor)
{
    return descriptor != NULL && !descriptor_is_derived(descriptor) &&
           (descriptor->version > 1 || descriptor->publishers.peers.count != 1 ||
            !policy_may_publish(descriptor, &descriptor->owner));
}

static void note_sealed(struct replica *replica, struct request *request)
{
    struct pool_author *author = pool_author(&replica->pool, &request->author);
    if (author != NULL)
        author->progress_ms = replica->now.steady_ms;
    if (request->own && request_waits(request) && could_be_undone(history_descriptor(replica->history)))
        ledger_keep_sealed(replica, request);
    remove_request(replica, request);
}

bool requests_settle(struct replica *replica, struct request *request)
{
    struct alder_error err;
    struct sealed_request sealed;
    if (!replica_check(replica, find_sealed(replica, &request->id, &sealed, &err), &err))
        return false;
    if (request->own)
        receipts_note_own(replica, &sealed.seal, 0);
    answer_tickets(
        replica, &request->id,
        (struct replica_result){.kind = REPLICA_PUBLISHED, .cid = &sealed.event, .arrival = sealed.seal.arrival});
    note_sealed(replica, request);
    return true;
}

static void mark_refused(struct replica *replica, struct request *request, struct slice refusal)
{
    sealer_forget(replica, request);
    pool_refuse(replica, request, refusal);
    if (replica->pool.refused_count > 2 * REFUSED_MAX)
        replica->requests.review_ms = 0;
}

void requests_refuse(struct replica *replica, struct request *request, struct slice refusal)
{
    struct refusal decoded;
    struct alder_error cause;
    if (request->own && refusal_decode(&decoded, refusal, NULL) == ALDER_OK) {
        refusal_explain(&decoded, &cause);
        tell_author(replica, request, &cause);
    }
    mark_refused(replica, request, refusal);
    offers_return_refusal(replica, request, refusal);
}

void requests_on_change(struct replica *replica, const struct history_view *view, const struct history_change *change)
{
    bool stands = change->kind == CHANGE_STANDS;
    if (stands)
        offers_note_seal(replica, change);
    if (!change->requests || (stands && replica->pool.orders.count == 0))
        return;
    struct alder_error err;
    struct cid ids[SEAL_EVENTS_MAX];
    size_t count = 0;
    if (!replica_check(replica, history_seal_requests(view, change->seal.arrival, ids, &count, &err), &err))
        return;
    for (size_t i = 0; i < count; i++) {
        struct request *request = pool_find(&replica->pool, &ids[i]);
        if (stands && request != NULL && request->own)
            requests_settle(replica, request);
        else if (stands && request != NULL)
            note_sealed(replica, request);
        else if (!stands && request == NULL && !requests_is_sealed(replica, &ids[i]) &&
                 ledger_restore(replica, &ids[i]))
            offers_start_over(replica);
    }
    sealer_wake(replica);
}

/* Nobody takes a request that new rules forbid, and its author's later ones would wait behind it for ever. */
static bool is_still_allowed(struct replica *replica, const struct request *request,
                             const struct descriptor *descriptor, struct alder_error *cause)
{
    if (!policy_may_request(descriptor, &request->author)) {
        error_set(cause, ALDER_REJECTED, "the topic's rules no longer let %s ask to publish",
                  peer_id_format(&request->author).text);
        return false;
    }
    struct slice bytes;
    struct event event;
    if (cid_equal(&descriptor->cid, &replica->requests.rules) ||
        !replica_check(replica, pool_read(replica, request, &bytes, cause), cause) ||
        request_decode(&event, bytes, NULL) != ALDER_OK || policy_check_request(descriptor, &event, cause) == ALDER_OK)
        return true;
    error_wrap(cause, ALDER_REJECTED, "the topic's rules changed while the request waited");
    return false;
}

/* Has the author's next request wait for what this one waited for, and tells the publishers. */
static void pass_over(struct replica *replica, const struct request *request)
{
    struct pool *pool = &replica->pool;
    struct pool_author *author = pool_author(pool, &request->author);
    offers_start_over(replica);
    if (author != NULL && cid_equal(&author->last_own, &request->id)) {
        author->last_own = request->previous;
        return;
    }
    for (size_t i = pool_index_after(pool, request->order); i < pool->requests.count; i++) {
        if (cid_equal(&pool->requests.items[i].previous, &request->id)) {
            pool->requests.items[i].previous = request->previous;
            return;
        }
    }
}

/* Drops a request that has no future here. */
static void review_one(struct replica *replica, struct request *request, const struct descriptor *descriptor)
{
    bool stale = replica->now.steady_ms > request->held_ms + HELD_LIFE_MS;
    if (!request_waits(request)) {
        if (stale || replica->pool.refused_count > REFUSED_MAX)
            remove_request(replica, request);
        return;
    }
    if (request->state == REQUEST_SEALED || (replica->requests.reloaded && requests_settle(replica, request)))
        return;
    struct alder_error cause;
    bool allowed = descriptor == NULL || is_still_allowed(replica, request, descriptor, &cause);
    if (request->own && !allowed) {
        tell_author(replica, request, &cause);
        pass_over(replica, request);
        mark_refused(replica, request, (struct slice){0});
    }
    if (!request->own && (!allowed || stale || map_get(&replica->requests.blocked, &request->author) != NULL))
        remove_request(replica, request);
}

static void review(struct replica *replica)
{
    struct requests *requests = &replica->requests;
    const struct descriptor *descriptor = history_descriptor(replica->history);
    const struct cid *rules = &history_state(replica->history)->descriptor.cid;
    /* In the middle of a catch-up, the seals that hold them or the rules that allow them may be yet to come. */
    bool changed =
        !cid_equal(rules, &requests->rules) && replica->sync.round.phase == ROUND_NONE && !replica->commit_seen;
    if (!changed && !replica_due(replica, requests->review_ms))
        return;
    for (size_t i = 0; i < replica->pool.requests.count; i++)
        if (replica->pool.requests.items[i].state != REQUEST_GONE)
            review_one(replica, &replica->pool.requests.items[i], descriptor);
    requests->rules = *rules;
    requests->reloaded = false;
    requests->review_ms = replica->now.steady_ms + REVIEW_MS;
    replica_wake(replica, requests->review_ms);
    sealer_wake(replica);
}

void requests_tick(struct replica *replica)
{
    struct alder_error err;
    if (replica->requests.partial && !replica_check(replica, reload(replica, &err), &err))
        return;
    ledger_tick(replica);
    if (replica->pool.requests.count == 0) {
        replica->requests.reloaded = false;
        return;
    }
    review(replica);
    sealer_tick(replica);
    offers_tick(replica);
    pool_tidy(&replica->pool);
}

/* ---- Starting and stopping ---- */

/* Nothing enters the pool unless it was signed here or its signature holds. */
static bool is_pooled(void *pool, const struct cid *id)
{
    return pool_find(pool, id) != NULL;
}

enum alder_status requests_open(struct replica *replica, struct alder_error *err)
{
    struct random *random = replica->node->histories->random;
    map_init(&replica->requests.tickets, sizeof(struct ticket_key), sizeof(uint64_t), random);
    map_init(&replica->requests.blocked, sizeof(struct peer_id), 0, random);
    replica->requests.per_author = POOL_PER_AUTHOR;
    replica->requests.held_bytes_max = POOL_HELD_BYTES_MAX;
    pool_init(&replica->pool, random);
    history_set_verified_requests(replica->history, (struct verified_requests){is_pooled, &replica->pool});
    return reload(replica, err);
}

void requests_commit_failed(struct replica *replica, const struct alder_error *cause)
{
    struct alder_error err;
    replica_check(replica, reload(replica, &err), &err);
    fail_orphaned_tickets(replica, cause);
}

void requests_close(struct replica *replica, const struct alder_error *cause)
{
    pool_free(&replica->pool);
    fail_orphaned_tickets(replica, cause);
    map_free(&replica->requests.tickets);
    map_free(&replica->requests.blocked);
}
