#include "topic/replicate/requests/holding.h"

#include "topic/replicate/requests/refusal.h"
#include "topic/rules/policy.h"

/* Whether there is room for one more by another author. `first` is for a request that waits for no other. */
static bool has_room(struct holding *holding, const struct peer_id *author, size_t size, bool first)
{
    const struct pool *pool = &holding->requests->pool;
    const struct pool_author *held = pool_author(pool, author);
    /* An author's first is let in past the limit, or those that wait for it would keep it out for ever. */
    return map_get(&holding->requests->blocked, author) == NULL && pool->held_count < POOL_HELD_MAX &&
           pool->held_bytes + size <= holding->bytes_max &&
           (held == NULL || held->waiting < holding->per_author_max + first);
}

/* Whether we lack the request. If not, takes note of what the neighbour says of it, and adds any refusal. */
static bool lacks(struct holding *holding, const struct cid *id, bool first, struct message_list *refusals)
{
    struct request *request = pool_find(&holding->requests->pool, id);
    if (request == NULL)
        return !requests_is_sealed(holding->requests, id);
    struct alder_error err;
    struct slice refusal;
    if (request->state == REQUEST_REFUSED && request->size > 0 &&
        env_check(holding->env, pool_read(&holding->requests->pool, request, &refusal, &err), &err)) {
        buffer_append(&refusals->items, refusal.data, refusal.len);
        refusals->count++;
    }
    if (first && !request->own && !cid_is_none(&request->previous)) {
        request->previous = (struct cid){{0}};
        request->retry_ms = 0;
        pool_stir(&holding->requests->pool);
    }
    return false;
}

static bool takes_requests(struct holding *holding, struct neighbour *from, const struct message *message)
{
    struct alder_error err;
    if (message->list.count > REQUEST_LIST_MAX) {
        error_set(&err, ALDER_LIMIT, "a list of %zu requests, at most %d are allowed", message->list.count,
                  REQUEST_LIST_MAX);
        neighbours_malformed(holding->neighbours, from, &err);
        return false;
    }
    return history_descriptor(holding->env->history) != NULL && !backoff_is_on(holding->backoff);
}

static void send_refusals(const struct neighbour *to, struct message_list *refusals)
{
    if (neighbour_has_room(to, REPLICA_CONTROL) && refusals->count > 0)
        neighbour_send_list(to, &(struct message){.type = MESSAGE_REFUSALS}, refusals);
    buffer_free(&refusals->items);
}

void holding_on_offer(struct holding *holding, struct neighbour *from, const struct message *message)
{
    if (!takes_requests(holding, from, message))
        return;
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(message->list.items, &err);
    struct message_list wanted = {0};
    struct message_list refusals = {0};
    pool_make_room(&holding->requests->pool);
    for (size_t i = 0; i < message->list.count; i++) {
        message_read_tuple(&reader, 2);
        struct cid id = message_read_id(&reader);
        bool first = dag_read_bool(&reader);
        if (reader.status == ALDER_OK && lacks(holding, &id, first, &refusals) &&
            holding->requests->pool.held_count < POOL_HELD_MAX) {
            message_write_id(&wanted.items, &id);
            wanted.count++;
        }
    }
    send_refusals(from, &refusals);
    if (neighbours_well_formed(holding->neighbours, from, &reader) && neighbour_has_room(from, REPLICA_CONTROL))
        neighbour_send_list(from, &(struct message){.type = MESSAGE_WANT}, &wanted);
    buffer_free(&wanted.items);
}

struct incoming {
    struct request request;
    struct slice bytes;
};

/* Reads one request. If it is new and there is room for it, adds its signature to the batch and returns true. */
static bool read_request(struct holding *holding, struct dag_reader *reader, struct incoming *out,
                         struct signature_batch *batch, struct message_list *refusals)
{
    message_read_tuple(reader, 3);
    *out = (struct incoming){.bytes = dag_read_bytes(reader)};
    out->request.previous = message_read_id(reader);
    out->request.ttl_ms = min_u64(dag_read_uint(reader), OBJECT_NUMBER_MAX);
    out->request.id = cid_of(out->bytes);
    bool first = cid_is_none(&out->request.previous);
    if (reader->status != ALDER_OK || !lacks(holding, &out->request.id, first, refusals))
        return false;
    struct event event;
    reader->status = request_decode(&event, out->bytes, reader->err);
    if (reader->status != ALDER_OK)
        return false;
    /* The request may only have crossed a change of the rules, so its sender is not to blame. */
    const struct descriptor *descriptor = history_descriptor(holding->env->history);
    if (policy_check_request(descriptor, &event, NULL) != ALDER_OK) {
        holding->env->node->counters.requests_refused++;
        return false;
    }
    out->request.author = event.author;
    if (!has_room(holding, &event.author, out->bytes.len, first))
        return false;
    request_add_check(batch, out->bytes, &event, descriptor->linking);
    return true;
}

static void hold(struct holding *holding, struct neighbour *from, struct incoming *incoming, bool signed_by_author)
{
    struct request *request = &incoming->request;
    struct alder_error err;
    request->source = from->serial;
    if (!signed_by_author) {
        holding->env->node->counters.requests_refused++;
        neighbours_blame(holding->neighbours, from, "a request's signature does not hold");
    } else if (pool_find(&holding->requests->pool, &request->id) == NULL &&
               has_room(holding, &request->author, incoming->bytes.len, cid_is_none(&request->previous))) {
        env_check(holding->env, pool_add(&holding->requests->pool, request, incoming->bytes, &err), &err);
    }
}

void holding_on_requests(struct holding *holding, struct neighbour *from, const struct message *message)
{
    if (!takes_requests(holding, from, message))
        return;
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(message->list.items, &err);
    struct incoming incoming[REQUEST_LIST_MAX];
    size_t count = 0;
    struct signature_batch batch = {0};
    struct message_list refusals = {0};
    pool_make_room(&holding->requests->pool);
    for (size_t i = 0; i < message->list.count && reader.status == ALDER_OK; i++)
        count += read_request(holding, &reader, &incoming[count], &batch, &refusals);
    send_refusals(from, &refusals);
    if (neighbours_well_formed(holding->neighbours, from, &reader) &&
        env_check(holding->env, signature_batch_run(&batch, holding->env->node->histories->verifier, &err), &err))
        for (size_t i = 0; i < count; i++)
            hold(holding, from, &incoming[i], batch.checks.items[i].holds);
    signature_batch_free(&batch);
}

static enum alder_status take_refusal(struct holding *holding, struct slice encoded, struct alder_error *err)
{
    struct refusal refusal;
    TRY(refusal_decode(&refusal, encoded, err));
    struct request *request = pool_find(&holding->requests->pool, &refusal.request);
    const struct descriptor *descriptor = history_descriptor(holding->env->history);
    if (request == NULL || request->state >= REQUEST_SEALED || descriptor == NULL ||
        !cid_equal(&refusal.topic, &descriptor->topic) || !policy_may_publish(descriptor, &refusal.publisher))
        return ALDER_OK;
    TRY(refusal_verify(&refusal, encoded, holding->env->node->histories->verifier, err));
    requests_refuse(holding->requests, request, encoded);
    return ALDER_OK;
}

void holding_on_refusals(struct holding *holding, struct neighbour *from, const struct message *message)
{
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(message->list.items, &err);
    for (size_t i = 0; i < min_u64(message->list.count, REQUEST_LIST_MAX) && reader.status == ALDER_OK; i++)
        reader.status = take_refusal(holding, dag_skip(&reader), &err);
    neighbours_well_formed(holding->neighbours, from, &reader);
}
