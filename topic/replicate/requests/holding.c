#include "topic/replicate/requests/holding.h"

#include "topic/history/write/admit.h"
#include "topic/replicate/requests/refusal.h"
#include "topic/rules/policy.h"

/* Whether there is room for one more by another author. `first` is for a request that waits for no other. */
static bool has_room(struct requests *requests, const struct peer_id *author, size_t size, bool first)
{
    const struct pool *pool = &requests->pool;
    const struct pool_author *held = pool_author(pool, author);
    /* An author's first is let in past the limit, or those that wait for it would keep it out for ever. */
    return map_get(&requests->blocked, author) == NULL && pool->held_count < POOL_HELD_MAX &&
           pool->held_bytes + size <= pool->held_bytes_max &&
           history_keeper_takes(requests->env->history, size, true) &&
           (held == NULL || held->waiting < pool->per_author_max + first);
}

/* What a partner is told of the requests in its message that are settled already. */
struct answers {
    const struct neighbour *to;
    struct message_list refusals;
    struct message_list taken;
};

static void answers_free(struct answers *answers)
{
    message_list_free(&answers->refusals);
    message_list_free(&answers->taken);
}

static void send_answers(const struct answers *answers)
{
    if (!neighbour_has_room(answers->to, REPLICA_CONTROL))
        return;
    neighbour_send_any(answers->to, MESSAGE_REFUSALS, &answers->refusals);
    if (answers->to->phase == NEIGHBOUR_DEPOSITING)
        neighbour_send_any(answers->to, MESSAGE_TAKEN, &answers->taken);
}

/* Whether we lack the request. If not, takes note of what the neighbour says of it, and adds any answer. */
static bool lacks(struct requests *requests, const struct cid *id, bool first, struct answers *answers)
{
    struct request *request = pool_find(&requests->pool, id);
    struct alder_error err;
    struct sealed_request sealed;
    if (request == NULL || request->state == REQUEST_TAKEN) {
        enum alder_status status = request == NULL ? requests_find_sealed(requests, id, &sealed, &err)
                                                   : deposits_read_event(&requests->pool, request, &sealed.event, &err);
        if (!env_check(requests->env, status, &err))
            return request == NULL;
        deposits_add_taken(&answers->taken, id, &sealed.event);
        return false;
    }
    struct slice refusal;
    if (request->state == REQUEST_REFUSED && request->size > 0 &&
        env_check(requests->env, pool_read(&requests->pool, request, &refusal, &err), &err)) {
        buffer_append(&answers->refusals.items, refusal.data, refusal.len);
        answers->refusals.count++;
    }
    if (first && !request->own && !cid_is_none(&request->previous)) {
        request->previous = (struct cid){{0}};
        request->retry_ms = 0;
        pool_stir(&requests->pool);
    }
    return false;
}

static bool takes_requests(struct requests *requests, size_t count, struct dag_reader *items)
{
    if (count > REQUEST_LIST_MAX)
        dag_fail(items, "a list of %zu requests, at most %d are allowed", count, REQUEST_LIST_MAX);
    /* A mere sender to an inbox holds nothing for others. */
    const struct gate *gate = requests->neighbours->gate;
    bool holds = !gate_is_inbox(gate) || gate_is_inside(gate) || history_state(requests->env->history)->kept;
    return items->status == ALDER_OK && holds && history_descriptor(requests->env->history) != NULL &&
           !backoff_is_on(requests->backoff);
}

void holding_on_offer(struct requests *requests, struct neighbour *from, size_t count, struct dag_reader *items)
{
    if (!takes_requests(requests, count, items))
        return;
    SCOPED_LIST struct message_list wanted = {0};
    SCOPED(answers_free) struct answers answers = {.to = from};
    pool_make_room(&requests->pool);
    for (size_t i = 0; i < count; i++) {
        message_read_tuple(items, 2);
        struct cid id = message_read_id(items);
        bool first = dag_read_bool(items);
        if (items->status == ALDER_OK && lacks(requests, &id, first, &answers) &&
            requests->pool.held_count < POOL_HELD_MAX) {
            message_write_id(&wanted.items, &id);
            wanted.count++;
        }
    }
    send_answers(&answers);
    if (items->status == ALDER_OK && neighbour_has_room(from, REPLICA_CONTROL))
        neighbour_send_list(from, (struct message){.type = MESSAGE_WANT}, &wanted);
}

struct incoming {
    struct request request;
    struct slice bytes;
};

/* As the rest of read_request. The deletion of what is deleted already is of no use. */
static bool takes_deletion(struct requests *requests, const struct deletion *deletion, struct request *out,
                           struct signature_batch *batch, struct answers *answers)
{
    const struct descriptor *descriptor = history_descriptor(requests->env->history);
    *out = (struct request){.id = out->id, .author = deletion->deleter, .is_deletion = true};
    if (!cid_equal(&deletion->topic, &descriptor->topic) || !policy_may_delete(descriptor, &deletion->deleter) ||
        descriptor->ephemeral || requests_is_revoked(requests, &deletion->deleter, deletion->device) ||
        !has_room(requests, &out->author, deletion->encoded.len, true))
        return false;
    if (requests_is_deleted(requests, &deletion->target, &deletion->deleter)) {
        deposits_add_taken(&answers->taken, &out->id, &deletion->target);
        return false;
    }
    deletion_add_check(batch, deletion);
    return true;
}

/* Reads one request. If it is new and there is room for it, adds its signature to the batch and returns true. */
static bool read_request(struct requests *requests, struct dag_reader *reader, struct incoming *out,
                         struct signature_batch *batch, struct answers *answers)
{
    message_read_tuple(reader, 3);
    *out = (struct incoming){.bytes = dag_read_bytes(reader)};
    out->request.previous = message_read_id(reader);
    out->request.ttl_ms = min_u64(dag_read_uint(reader), OBJECT_NUMBER_MAX);
    out->request.id = cid_of(out->bytes);
    bool first = cid_is_none(&out->request.previous);
    if (reader->status != ALDER_OK || !lacks(requests, &out->request.id, first, answers))
        return false;
    struct deletion deletion;
    if (deletion_decode(&deletion, out->bytes, NULL) == ALDER_OK)
        return takes_deletion(requests, &deletion, &out->request, batch, answers);
    struct event event;
    reader->status = request_decode(&event, out->bytes, reader->err);
    if (reader->status != ALDER_OK)
        return false;
    /* The request may only have crossed a change of the rules, so its sender is not to blame. */
    const struct descriptor *descriptor = history_descriptor(requests->env->history);
    if (policy_check_request(descriptor, &event, NULL) != ALDER_OK ||
        requests_is_revoked(requests, &event.author, certificate_of_value(event.device).device)) {
        requests->env->node->counters.requests_refused++;
        return false;
    }
    out->request.author = event.author;
    if (!has_room(requests, &event.author, out->bytes.len, first) ||
        requests_is_deleted(requests, &out->request.id, &event.author))
        return false;
    request_add_check(batch, out->bytes, &event, descriptor->linking);
    return true;
}

/* A keeper takes an author's requests only in order. Else later ones could fill the room that an earlier one needs. */
static bool is_out_of_turn(struct requests *requests, const struct request *request)
{
    return topic_state_is_for_others(history_state(requests->env->history)) && !cid_is_none(&request->previous) &&
           pool_find(&requests->pool, &request->previous) == NULL && !requests_is_sealed(requests, &request->previous);
}

static void hold(struct requests *requests, struct neighbour *from, struct incoming *incoming, bool signed_by_author)
{
    struct request *request = &incoming->request;
    struct alder_error err;
    request->source = from->serial;
    if (!signed_by_author) {
        requests->env->node->counters.requests_refused++;
        neighbours_blame(requests->neighbours, from, "a request's signature does not hold");
    } else if (pool_find(&requests->pool, &request->id) == NULL && !is_out_of_turn(requests, request) &&
               has_room(requests, &request->author, incoming->bytes.len, cid_is_none(&request->previous))) {
        struct deletion deletion;
        if (env_check(requests->env, pool_add(&requests->pool, request, incoming->bytes, &err), &err) &&
            request->is_deletion && deletion_decode(&deletion, incoming->bytes, NULL) == ALDER_OK)
            requests_take_back(requests, &deletion);
    }
}

void holding_on_requests(struct requests *requests, struct neighbour *from, size_t count, struct dag_reader *items)
{
    if (!takes_requests(requests, count, items))
        return;
    struct incoming incoming[REQUEST_LIST_MAX];
    size_t taken = 0;
    SCOPED(signature_batch_free) struct signature_batch batch = {0};
    SCOPED(answers_free) struct answers answers = {.to = from};
    pool_make_room(&requests->pool);
    for (size_t i = 0; i < count && items->status == ALDER_OK; i++)
        taken += read_request(requests, items, &incoming[taken], &batch, &answers);
    send_answers(&answers);
    struct alder_error err;
    if (items->status == ALDER_OK &&
        env_check(requests->env, signature_batch_run(&batch, requests->env->node->histories->verifier, &err), &err))
        for (size_t i = 0; i < taken; i++)
            hold(requests, from, &incoming[i], batch.checks.items[i].holds);
}

static enum alder_status take_refusal(struct requests *requests, struct slice encoded, struct alder_error *err)
{
    struct refusal refusal;
    TRY(refusal_decode(&refusal, encoded, err));
    struct request *request = pool_find(&requests->pool, &refusal.request);
    const struct descriptor *descriptor = history_descriptor(requests->env->history);
    if (request == NULL || request->is_deletion || request->state >= REQUEST_SEALED || descriptor == NULL ||
        !cid_equal(&refusal.topic, &descriptor->topic) || !policy_may_publish(descriptor, &refusal.publisher) ||
        requests_is_revoked(requests, &refusal.publisher, signature_device_of(encoded)))
        return ALDER_OK;
    TRY(refusal_verify(&refusal, encoded, requests->env->node->histories->verifier, err));
    requests_refuse(requests, request, encoded);
    return ALDER_OK;
}

void holding_on_refusals(struct requests *requests, size_t count, struct dag_reader *items)
{
    for (size_t i = 0; i < min_u64(count, REQUEST_LIST_MAX) && items->status == ALDER_OK; i++)
        items->status = take_refusal(requests, dag_skip(items), items->err);
}
