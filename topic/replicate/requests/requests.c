#include "topic/replicate/requests/requests.h"

#include "topic/history/graph/notes.h"
#include "topic/history/read/replay.h"
#include "topic/history/tables/deletions.h"
#include "topic/history/tables/devices.h"
#include "topic/history/write/admit.h"
#include "topic/replicate/requests/refusal.h"
#include "topic/rules/policy.h"

/* As long as a keeper holds a message, so that the pointer to one lasts as long. */
#define KEPT_LIFE_MS (UINT64_C(30) * 24 * 3600 * 1000)

enum { HELD_LIFE_MS = 14 * 24 * 3600 * 1000, REVIEW_MS = 3600000, REFUSED_MAX = 4096 };

enum alder_status requests_load(struct requests *requests, struct alder_error *err)
{
    requests->reloaded = true;
    requests->review_ms = 0;
    enum alder_status status = pool_load(&requests->pool, err);
    requests->partial = status != ALDER_OK;
    return status;
}

static enum alder_status open_committed(struct requests *requests, struct history_view *again,
                                        const struct history_view **out, struct alder_error *err)
{
    *out = env_view(requests->env);
    if (*out != NULL)
        return ALDER_OK;
    *out = again; /* Opening it once more gives the cause. */
    return history_committed(again, requests->env->history, err);
}

enum alder_status requests_find_sealed(struct requests *requests, const struct cid *id, struct sealed_request *out,
                                       struct alder_error *err)
{
    struct history_view again;
    const struct history_view *view;
    TRY(open_committed(requests, &again, &view, err));
    return history_find_request(view, id, out, err);
}

enum alder_status requests_find_deletion(struct requests *requests, const struct deletion *deletion,
                                         struct sealed_request *out, struct alder_error *err)
{
    struct history_view again;
    const struct history_view *view;
    struct standing_deletion found;
    *out = (struct sealed_request){.event = deletion->target};
    TRY(open_committed(requests, &again, &view, err));
    TRY(deletions_find(view, &(struct listed_event){deletion->target, .author = deletion->deleter}, &found, err));
    out->seal = found.seal;
    return ALDER_OK;
}

bool requests_is_deleted(struct requests *requests, const struct cid *id, const struct peer_id *author)
{
    struct alder_error err;
    struct deletion like = {.target = *id, .deleter = *author};
    return env_check(requests->env, requests_find_deletion(requests, &like, &(struct sealed_request){0}, &err), &err);
}

bool requests_is_revoked(struct requests *requests, const struct peer_id *peer, struct peer_id device)
{
    struct alder_error err;
    bool revoked = false;
    struct device_source known = devices_of_node(row_store(requests->env));
    env_check(requests->env, devices_is_revoked(known, peer, &device, &revoked, &err), &err);
    return revoked;
}

enum alder_status requests_block(struct requests *requests, const struct peer_id *author, bool blocked,
                                 struct alder_error *err)
{
    if (!blocked)
        map_remove(&requests->blocked, author);
    else if (map_put(&requests->blocked, author) == NULL)
        return error_no_memory(err);
    requests->review_ms = 0;
    env_wake(requests->env, 0);
    return ALDER_OK;
}

/* ---- Settling ---- */

void requests_remove(struct requests *requests, struct request *request)
{
    if (request->own && request->state == REQUEST_REFUSED)
        ledger_forget_refused(&requests->ledger, request);
    pool_remove(&requests->pool, request);
}

bool requests_is_sealed(struct requests *requests, const struct cid *id)
{
    struct alder_error err;
    struct sealed_request sealed;
    return env_check(requests->env, requests_find_sealed(requests, id, &sealed, &err), &err);
}

/* Whether the seal of a request could be taken back. Those of the owner's root always stand, and derived rules never
 * change. */
static bool could_be_undone(struct requests *requests, const struct held_seal *seal)
{
    const struct descriptor *descriptor = history_descriptor(requests->env->history);
    struct seal_record record;
    if (record_read(row_store(requests->env), seal->arrival, &record, NULL) == ALDER_OK &&
        record_has(&record, SEAL_BY_DEVICE))
        return true;
    return descriptor != NULL && !descriptor_is_derived(descriptor) &&
           (descriptor->rank > 1 || descriptor->publishers.peers.count != 1 ||
            !policy_may_publish(descriptor, &descriptor->owner));
}

static enum alder_status find_settling_seal(struct requests *requests, const struct request *request,
                                            struct sealed_request *out, struct alder_error *err)
{
    struct slice bytes;
    struct deletion deletion;
    if (!request->is_deletion || !request_waits(request))
        return requests_find_sealed(requests, &request->id, out, err);
    TRY(pool_read(&requests->pool, request, &bytes, err));
    TRY(deletion_decode(&deletion, bytes, err));
    return requests_find_deletion(requests, &deletion, out, err);
}

/* Whether the event that was made of a request is still here, so that a copy of it would not outlive that. */
static bool event_is_held(struct requests *requests, const struct request *request)
{
    struct sealed_request sealed;
    struct seal_record record;
    return requests_find_sealed(requests, &request->id, &sealed, NULL) == ALDER_OK &&
           record_read(row_store(requests->env), sealed.seal.arrival, &record, NULL) == ALDER_OK &&
           record_has_live_bodies(&record, requests->env->now.steady_ms);
}

static void note_sealed(struct requests *requests, struct request *request)
{
    const struct neighbour *depositor = deposits_source(requests->neighbours, request);
    struct sealed_request sealed;
    if (depositor != NULL && find_settling_seal(requests, request, &sealed, NULL) == ALDER_OK)
        deposits_tell(depositor, &request->id, &sealed.event);
    struct pool_author *author = pool_author(&requests->pool, &request->author);
    if (author != NULL)
        author->progress_ms = requests->env->now.steady_ms;
    requests_remove(requests, request);
}

bool requests_settle(struct requests *requests, struct request *request)
{
    struct alder_error err;
    struct sealed_request sealed;
    if (!env_check(requests->env, find_settling_seal(requests, request, &sealed, &err), &err))
        return false;
    if (request->own && sealed.seal.arrival > requests->own_seal.arrival)
        requests->own_seal = sealed.seal;
    ledger_answer(
        &requests->ledger, &request->id,
        (struct replica_result){.kind = REPLICA_PUBLISHED, .cid = &sealed.event, .arrival = sealed.seal.arrival});
    if (request->own && request_waits(request) && could_be_undone(requests, &sealed.seal) &&
        (request->is_deletion || event_is_held(requests, request)))
        ledger_keep_sealed(&requests->ledger, request);
    note_sealed(requests, request);
    return true;
}

static void mark_refused(struct requests *requests, struct request *request, struct slice refusal)
{
    pool_refuse(&requests->pool, request, refusal);
    if (requests->pool.refusal_count > 2 * REFUSED_MAX)
        requests->review_ms = 0;
}

void requests_refuse(struct requests *requests, struct request *request, struct slice refusal)
{
    struct refusal decoded;
    struct alder_error cause;
    if (request->own && refusal_decode(&decoded, refusal, NULL) == ALDER_OK) {
        refusal_explain(&decoded, &cause);
        ledger_refuse(&requests->ledger, request, &cause);
    }
    mark_refused(requests, request, refusal);
    offers_return_refusal(&requests->offers, request, refusal);
}

/* Has the author's next request wait for what this one waited for. The author's node tells the publishers. */
static void pass_over(struct requests *requests, const struct request *request)
{
    struct pool *pool = &requests->pool;
    struct pool_author *author = pool_author(pool, &request->author);
    if (request->own && request_waits(request))
        offers_start_over(&requests->offers);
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

/* ---- Deletions ---- */

static void stop_waiting_for(struct requests *requests, const struct request *deleted)
{
    struct alder_error cause;
    error_set(&cause, ALDER_REJECTED, "the request was deleted before it was published");
    ledger_answer(&requests->ledger, &deleted->id, (struct replica_result){.kind = REPLICA_FAILED, .cause = &cause});
    pass_over(requests, deleted);
}

/* Takes a request that has been deleted out of the pool, with all that is kept of its words. */
static void cancel(struct requests *requests, struct request *request)
{
    stop_waiting_for(requests, request);
    requests_remove(requests, request);
}

void requests_take_back(struct requests *requests, const struct deletion *deletion)
{
    struct request *request = pool_find(&requests->pool, &deletion->target);
    if (request == NULL || request->is_deletion || !peer_id_equal(&request->author, &deletion->deleter))
        return;
    if (request->state == REQUEST_REFUSED && request->own)
        ledger_forget_refused(&requests->ledger, request);
    if (request->state >= REQUEST_SEALED)
        return;
    stop_waiting_for(requests, request);
    /* The empty refusal keeps the request from being fetched again, and its author's others in order. */
    mark_refused(requests, request, (struct slice){0});
}

static void note_deletion(struct requests *requests, const struct deletion *deletion, bool stands)
{
    struct cid id = cid_of(deletion->encoded);
    struct request *asked = pool_find(&requests->pool, &id), *deleted;
    if (!stands && asked == NULL && !requests_is_deleted(requests, &deletion->target, &deletion->deleter) &&
        ledger_restore(&requests->ledger, &id))
        offers_start_over(&requests->offers);
    if (!stands)
        return;
    if (asked != NULL)
        requests_settle(requests, asked);
    deleted = pool_find(&requests->pool, &deletion->target);
    if (deleted != NULL && !requests_settle(requests, deleted) &&
        requests_is_deleted(requests, &deleted->id, &deleted->author))
        cancel(requests, deleted);
    struct peer_id author;
    if (ledger_find_sealed(&requests->ledger, &deletion->target, &author) &&
        requests_is_deleted(requests, &deletion->target, &author))
        ledger_forget_sealed(&requests->ledger, &deletion->target);
}

static void note_deletions(struct requests *requests, const struct history_change *change)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct alder_error err;
    struct seal_record record;
    struct bundle bundle;
    const struct history_view *view = env_view(requests->env);
    if (view == NULL ||
        !env_check(requests->env, record_read(view->store, change->seal.arrival, &record, &err), &err) ||
        !env_check(requests->env, record_read_remains(view->store, &record, &storage, &bundle, &err), &err))
        return;
    for (struct deletion deletion; deletion_next(&bundle.seal.deletes, &deletion);)
        note_deletion(requests, &deletion, change->kind == CHANGE_STANDS);
}

/* ---- Changes of the history, and of the rules ---- */

void requests_on_change(struct requests *requests, const struct history_change *change)
{
    bool stands = change->kind != CHANGE_WITHDRAWN && change->kind != CHANGE_VOIDED;
    if (change->kind == CHANGE_STANDS)
        offers_note_seal(&requests->offers, change);
    if (change->deletes && change->kind != CHANGE_FILLED)
        note_deletions(requests, change);
    if (!change->requests || (stands && requests->pool.orders.count == 0))
        return;
    struct alder_error err;
    struct record_requests sealed;
    const struct history_view *view = env_view(requests->env);
    if (view == NULL || !env_check(requests->env, notes_read_requests(view, change->seal.arrival, &sealed, &err), &err))
        return;
    for (size_t i = 0; i < sealed.count; i++) {
        struct request *request = pool_find(&requests->pool, &sealed.ids[i]);
        if (stands && request != NULL && request->own)
            requests_settle(requests, request);
        else if (stands && request != NULL)
            note_sealed(requests, request);
        else if (!stands && request == NULL && !requests_is_sealed(requests, &sealed.ids[i]) &&
                 ledger_restore(&requests->ledger, &sealed.ids[i]))
            offers_start_over(&requests->offers);
    }
    pool_stir(&requests->pool);
}

/* Nobody takes a request that new rules forbid, and its author's later ones would wait behind it for ever. */
static bool is_still_allowed(struct requests *requests, const struct request *request,
                             const struct descriptor *descriptor, struct alder_error *cause)
{
    if (!(request->is_deletion ? policy_may_delete : policy_may_request)(descriptor, &request->author)) {
        error_set(cause, ALDER_REJECTED, "the topic's rules no longer let %s ask to publish",
                  peer_id_format(&request->author).text);
        return false;
    }
    struct slice bytes;
    struct event event;
    if (cid_equal(&descriptor->cid, &requests->rules) ||
        !env_check(requests->env, pool_read(&requests->pool, request, &bytes, cause), cause) ||
        request_decode(&event, bytes, NULL) != ALDER_OK || policy_check_request(descriptor, &event, cause) == ALDER_OK)
        return true;
    error_wrap(cause, ALDER_REJECTED, "the topic's rules changed while the request waited");
    return false;
}

static bool has_new_revocations(const struct requests *requests)
{
    return requests->revocations_heard != requests->env->node->histories->revocations_heard;
}

/* It would be void once sealed. */
static bool is_by_revoked_device(struct requests *requests, const struct request *request, struct alder_error *cause)
{
    struct slice bytes;
    struct event event;
    if (requests->env->node->histories->last_fact == 0 ||
        !env_check(requests->env, pool_read(&requests->pool, request, &bytes, cause), cause) ||
        (!request->is_deletion && request_decode(&event, bytes, NULL) != ALDER_OK))
        return false;
    struct peer_id device =
        request->is_deletion ? signature_device_of(bytes) : certificate_of_value(event.device).device;
    if (!requests_is_revoked(requests, &request->author, device))
        return false;
    error_set(cause, ALDER_REJECTED, "the device that signed the request has been revoked");
    return true;
}

/* Drops a request that has no future here. */
static void review_one(struct requests *requests, struct request *request, const struct descriptor *descriptor)
{
    bool is_kept = request_waits(request) && topic_state_is_for_others(history_state(requests->env->history));
    bool stale = requests->env->now.steady_ms > request->held_ms + (is_kept ? KEPT_LIFE_MS : HELD_LIFE_MS);
    if (!request_waits(request)) {
        if (stale || requests->pool.refusal_count > REFUSED_MAX)
            requests_remove(requests, request);
        return;
    }
    if (request->state == REQUEST_SEALED || (requests->reloaded && requests_settle(requests, request)))
        return;
    if (requests->reloaded && requests_is_deleted(requests, &request->id, &request->author)) {
        cancel(requests, request);
        return;
    }
    struct alder_error cause;
    bool allowed =
        (descriptor == NULL || is_still_allowed(requests, request, descriptor, &cause)) &&
        !((requests->reloaded || has_new_revocations(requests)) && is_by_revoked_device(requests, request, &cause));
    if (request->own && !allowed && request->is_deletion) {
        ledger_answer(&requests->ledger, &request->id,
                      (struct replica_result){.kind = REPLICA_FAILED, .cause = &cause});
        requests_remove(requests, request);
    } else if (request->own && !allowed) {
        ledger_refuse(&requests->ledger, request, &cause);
        pass_over(requests, request);
        mark_refused(requests, request, (struct slice){0});
    }
    if (!request->own && (!allowed || stale || map_get(&requests->blocked, &request->author) != NULL))
        requests_remove(requests, request);
}

static void review(struct requests *requests, bool at_rest)
{
    const struct descriptor *descriptor = history_descriptor(requests->env->history);
    const struct cid *rules = &history_state(requests->env->history)->descriptor.cid;
    bool changed = at_rest && !cid_equal(rules, &requests->rules);
    if (!changed && !has_new_revocations(requests) && !env_due(requests->env, requests->review_ms))
        return;
    for (size_t i = 0; i < requests->pool.requests.count; i++)
        if (requests->pool.requests.items[i].state != REQUEST_GONE)
            review_one(requests, &requests->pool.requests.items[i], descriptor);
    requests->rules = *rules;
    requests->revocations_heard = requests->env->node->histories->revocations_heard;
    requests->reloaded = false;
    requests->review_ms = requests->env->now.steady_ms + REVIEW_MS;
    env_wake(requests->env, requests->review_ms);
    pool_stir(&requests->pool);
}

bool requests_tick(struct requests *requests, bool at_rest)
{
    struct alder_error err;
    if (requests->partial && !env_check(requests->env, requests_load(requests, &err), &err))
        return false;
    ledger_tick(&requests->ledger);
    if (requests->pool.requests.count == 0) {
        requests->reloaded = false;
        return false;
    }
    review(requests, at_rest);
    return true;
}

/* ---- Starting and stopping ---- */

/* Nothing enters the pool unless it was signed here or its signature holds. */
static bool is_pooled(void *pool, const struct cid *id)
{
    return pool_find(pool, id) != NULL;
}

void requests_init(struct requests *requests, struct neighbours *neighbours, const struct backoff *backoff,
                   size_t annex)
{
    struct env *env = neighbours->env;
    struct pool *pool = &requests->pool;
    *requests = (struct requests){.env = env, .neighbours = neighbours, .backoff = backoff};
    requests->ledger = (struct ledger){.env = env, .pool = pool};
    requests->offers = (struct offers){.env = env, .neighbours = neighbours, .pool = pool, .annex = annex};
    struct random *random = env->node->histories->random;
    map_init(&requests->ledger.tickets, sizeof(struct ticket_key), sizeof(uint64_t), random);
    map_init(&requests->blocked, sizeof(struct peer_id), 0, random);
    pool_init(pool, env);
    history_set_verified_requests(env->history, (struct verified_requests){is_pooled, pool});
}

void requests_commit_failed(struct requests *requests, const struct alder_error *cause)
{
    struct alder_error err;
    env_check(requests->env, requests_load(requests, &err), &err);
    ledger_fail_lost(&requests->ledger, cause);
}

void requests_close(struct requests *requests, const struct alder_error *cause)
{
    pool_free(&requests->pool);
    ledger_fail_lost(&requests->ledger, cause);
    map_free(&requests->ledger.tickets);
    map_free(&requests->blocked);
}
