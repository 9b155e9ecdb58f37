#include "topic/replicate/requests/ask.h"

#include "topic/history/read/replay.h"

/* Gives the publication the result of its first try, if that had the same content. */
static enum alder_status repeat(struct requests *requests, const struct requester *by, struct publication *publication,
                                const struct first_try *first, struct alder_error *err)
{
    if (publication->key.len > 0)
        TRY(retry_check(requests->env->history, by->author, publication, first, requests->env->now.steady_ms, err));
    publication->cid = first->cid;
    publication->arrival = first->arrival;
    return first->arrival == 0 ? ledger_add_ticket(&requests->ledger, &first->cid, by->ticket, err) : ALDER_OK;
}

/* Gives a retry the refusal of its first try. That does not use up a key: the author may try again with other words. */
static enum alder_status repeat_refusal(struct requests *requests, const struct requester *by,
                                        const struct publication *publication, const struct request *request,
                                        struct first_try *first, struct alder_error *err)
{
    struct refused_request refused;
    TRY(refused_next(row_store(requests->env), history_state(requests->env->history), request->order - 1, &refused,
                     err));
    first->request = refused.request;
    struct alder_error cause; /* The reason is only borrowed from the store. */
    error_set(&cause, ALDER_REJECTED, "%.*s", (int)refused.reason.len, (const char *)refused.reason.data);
    enum alder_status status = refused.order == request->order ? ALDER_OK : ALDER_END;
    if (status == ALDER_OK && publication->key.len > 0)
        status = retry_check(requests->env->history, by->author, publication, first, requests->env->now.steady_ms, err);
    if (status == ALDER_OK)
        return error_set(err, cause.status, "%s", cause.message);
    return status == ALDER_CONFLICT ? ALDER_END : status;
}

enum alder_status ask_again(struct requests *requests, const struct requester *by, struct publication *publication,
                            struct alder_error *err)
{
    if (requests->partial) /* Or a retry would not find its first try, and be published as well. */
        TRY(requests_load(requests, err));
    struct first_try first;
    TRY(ledger_find(&requests->ledger, &by->author->id, publication, &first, err));
    const struct request *request = pool_find(&requests->pool, &first.cid);
    if (request != NULL && request_waits(request)) {
        TRY(pool_read(&requests->pool, request, &first.request, err));
        return repeat(requests, by, publication, &first, err);
    }
    if (request != NULL && request->state == REQUEST_TAKEN) {
        TRY(deposits_read_event(&requests->pool, request, &first.cid, err));
        publication->cid = first.cid;
        publication->is_taken = true;
        if (publication->key.len == 0)
            return ALDER_OK;
        return retry_check(requests->env->history, by->author, publication, &first, requests->env->now.steady_ms, err);
    }
    struct sealed_request sealed;
    enum alder_status status = requests_find_sealed(requests, &first.cid, &sealed, err);
    if (status == ALDER_OK) {
        first.cid = sealed.event;
        first.arrival = sealed.seal.arrival;
        return repeat(requests, by, publication, &first, err);
    }
    return status == ALDER_END && request != NULL ? repeat_refusal(requests, by, publication, request, &first, err)
                                                  : status;
}

/* The author may have been a publisher when it first used the key. */
static enum alder_status retry_own_event(struct requests *requests, const struct requester *by,
                                         struct publication *publication, struct alder_error *err)
{
    struct first_try first;
    struct found_object found;
    if (publication->key.len == 0)
        return ALDER_END;
    TRY(retry_find(requests->env->history, &by->author->id, publication->key, &first, err));
    /* Losing that right may have withdrawn the event, and then asking is the way to publish it. */
    enum alder_status status = history_get(row_store(requests->env), &first.cid, requests->env->now.steady_ms,
                                           &requests->env->scratch, &found, err);
    if (status == ALDER_OK && found.withdrawn)
        return ALDER_END;
    return status == ALDER_OK || status == ALDER_NOT_FOUND ? repeat(requests, by, publication, &first, err) : status;
}

enum alder_status ask_to_publish(struct requests *requests, const struct requester *by, struct publication *publication,
                                 struct alder_error *err)
{
    enum alder_status status = ask_again(requests, by, publication, err);
    if (status == ALDER_END)
        status = retry_own_event(requests, by, publication, err);
    if (status != ALDER_END)
        return status;
    if (requests->pool.own_count >= POOL_OWN_MAX)
        return error_set(err, ALDER_LIMIT, "%d requests already wait for a publisher of this topic", POOL_OWN_MAX);
    struct buffer *bytes = &requests->env->scratch;
    buffer_clear(bytes);
    TRY(history_make_request(requests->env->history, by->author, &publication->draft, requests->env->now, bytes, err));
    struct request request = {.id = cid_of(buffer_view(bytes)), .author = by->author->id, .own = true};
    request.ttl_ms = by->ttl_ms;
    const struct pool_author *author = pool_author(&requests->pool, &request.author);
    if (author != NULL)
        request.previous = author->last_own;
    TRY(ledger_add_ticket(&requests->ledger, &request.id, by->ticket, err));
    status = pool_add(&requests->pool, &request, buffer_view(bytes), err);
    if (status != ALDER_OK) {
        ledger_cancel_ticket(&requests->ledger, &request.id);
        return status;
    }
    ledger_note(&requests->ledger, by->author, publication, &request.id);
    publication->cid = request.id;
    return ALDER_OK;
}
