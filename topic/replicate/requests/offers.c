#include "topic/replicate/requests/offers.h"

#include "topic/replicate/requests/refusal.h"
#include "topic/replicate/state.h"
#include "topic/rules/policy.h"

enum {
    LIST_MAX = 256,
    WINDOW = 2048, /* Sent upstream and not sealed yet; below what a node holds of one author. */
    SPREAD_MS = 500,
    NEGLECT_MAX_MS = 10000,
    AGAIN_MS = 2000,
    AGAIN_MAX_MS = 300000,
};

/* ---- Sending ---- */

void offers_note_seal(struct replica *replica, const struct history_change *change)
{
    struct offers *offers = &replica->offers;
    bool lost = neighbours_by_serial(replica, offers->upstream) == NULL;
    if (change->requests) {
        sealer_note_seal(replica, change->own);
        offers->pause_ms = 0;
        offers->again_ms =
            min_u64(offers->again_ms, replica->now.steady_ms + AGAIN_MS + neighbours_patience_ms(replica));
    }
    if (change->events > 0 || lost)
        offers->upstream = feed_run_at(replica, change->position).source;
    if (lost)
        offers->sent = 0;
}

void offers_start_over(struct replica *replica)
{
    replica->offers.sent = 0;
    replica->offers.pause_ms = 0;
    replica->offers.again_ms = 0;
}

uint64_t offers_neglected_ms(const struct replica *replica, const struct request *request)
{
    uint64_t progress_ms = pool_author(&replica->pool, &request->author)->progress_ms;
    return min_u64(greatest(request->held_ms, progress_ms), request->held_ms + NEGLECT_MAX_MS);
}

/* Only the author's node can tell that the previous request needs no waiting for, from its absence alone. */
static struct cid previous_of(const struct replica *replica, struct request *request)
{
    bool settled = pool_predecessor(&replica->pool, request) == NULL && request->own;
    return settled ? (struct cid){{0}} : request->previous;
}

static void add_request(struct replica *replica, struct request *request, struct message_list *list)
{
    struct alder_error err;
    struct slice bytes;
    if (!replica_check(replica, pool_read(replica, request, &bytes, &err), &err))
        return;
    struct cid previous = previous_of(replica, request);
    dag_write_array(&list->items, 3);
    dag_write_bytes(&list->items, bytes);
    message_write_id(&list->items, &previous);
    dag_write_uint(&list->items, request->ttl_ms);
    list->count++;
}

static void send_list(struct replica *replica, const struct neighbour *to, enum message_type type,
                      struct message_list *list)
{
    if (list->count > 0)
        replica_send_list(replica, &to->member.contact.id, &(struct message){.type = type}, list);
}

static bool is_for(const struct request *request, const struct neighbour *neighbour)
{
    return request->state < REQUEST_SEALED && request->source != neighbour->serial;
}

static void send_upstream(struct replica *replica, const struct neighbour *upstream)
{
    const struct pool *pool = &replica->pool;
    size_t index = pool_index_after(pool, replica->offers.sent);
    size_t end =
        (size_t)min_u64(pool->requests.count, WINDOW + pool->requests.count - pool->own_count - pool->held_count);
    if (index >= end || !replica_has_room(replica, upstream, REPLICA_BULK))
        return;
    struct message_list list = {0};
    for (; index < end; index++) {
        struct request *request = &pool->requests.items[index];
        if (list.count == LIST_MAX || list.items.len >= MESSAGE_BATCH_BYTES) {
            replica_wake(replica, 0);
            break;
        }
        if (!replica_is_durable(replica, request->batch))
            break;
        if (is_for(request, upstream))
            add_request(replica, request, &list);
        replica->offers.sent = request->order;
    }
    replica->progressed |= list.count > 0;
    send_list(replica, upstream, MESSAGE_REQUEST_TO_PUBLISH, &list);
}

static void offer(struct replica *replica, struct neighbour *neighbour, uint64_t delay_ms)
{
    const struct pool *pool = &replica->pool;
    struct offer_link *link = &neighbour->offers;
    size_t index = pool_index_after(pool, link->offered);
    if (link->open_bytes > 0 || index == pool->requests.count || !replica_has_room(replica, neighbour, REPLICA_BULK) ||
        !replica_has_room(replica, neighbour, REPLICA_CONTROL))
        return;
    struct message_list list = {0};
    for (; index < pool->requests.count && list.count < LIST_MAX && link->open_bytes < MESSAGE_BATCH_BYTES; index++) {
        struct request *request = &pool->requests.items[index];
        if (is_for(request, neighbour)) {
            if (!replica_is_durable(replica, request->batch) ||
                !replica_due(replica, delay_ms > 0 ? offers_neglected_ms(replica, request) + delay_ms : 0))
                break;
            struct cid previous = previous_of(replica, request);
            dag_write_array(&list.items, 2);
            message_write_id(&list.items, &request->id);
            dag_write_bool(&list.items, cid_is_none(&previous));
            list.count++;
            link->open_bytes += request->size;
        }
        link->offered = request->order;
    }
    send_list(replica, neighbour, MESSAGE_OFFER, &list);
}

void offers_tick(struct replica *replica)
{
    struct offers *offers = &replica->offers;
    if (replica->pool.own_count + replica->pool.held_count == 0)
        return;
    uint64_t patience_ms = neighbours_patience_ms(replica);
    bool again = replica_due(replica, offers->again_ms);
    if (again) {
        offers->pause_ms = min_u64(greatest(2 * offers->pause_ms, AGAIN_MS + 2 * patience_ms), AGAIN_MAX_MS);
        offers->again_ms = replica->now.steady_ms + offers->pause_ms;
        replica_wake(replica, offers->again_ms);
    }
    const struct neighbour *upstream = neighbours_by_serial(replica, offers->upstream);
    if (upstream != NULL)
        send_upstream(replica, upstream);
    uint64_t delay_ms = upstream != NULL || sealer_identity(replica) != NULL ? SPREAD_MS + 2 * patience_ms : 0;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (again)
            neighbour->offers = (struct offer_link){0};
        offer(replica, neighbour, delay_ms);
    }
}

void offers_on_want(struct replica *replica, struct neighbour *from, const struct message *message)
{
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(message->list.items, &err);
    struct message_list list = {0};
    size_t allowed = replica_has_room(replica, from, REPLICA_BULK) ? from->offers.open_bytes : 0;
    for (size_t i = 0; i < min_u64(message->list.count, LIST_MAX); i++) {
        struct cid id = message_read_id(&reader);
        struct request *request = pool_find(&replica->pool, &id);
        if (request != NULL && request_waits(request) && request->size <= allowed) {
            allowed -= request->size;
            add_request(replica, request, &list);
        }
    }
    from->offers.open_bytes = 0;
    replica->progressed = true;
    send_list(replica, from, MESSAGE_REQUEST_TO_PUBLISH, &list);
    replica_well_formed(replica, from, &reader);
}

enum replica_request replica_request_state(const struct replica *replica, const struct cid *id)
{
    const struct request *request = pool_find(&replica->pool, id);
    if (request == NULL || !request_waits(request))
        return REPLICA_REQUEST_SETTLED;
    if (neighbours_by_serial(replica, replica->offers.upstream) != NULL && replica->offers.sent >= request->order)
        return REPLICA_REQUEST_PASSED_ON;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (neighbour->offers.offered < request->order || neighbour->offers.open_bytes > 0)
            return REPLICA_REQUEST_HERE;
    }
    return neighbours_next(replica, NULL) != NULL ? REPLICA_REQUEST_PASSED_ON : REPLICA_REQUEST_HERE;
}

void offers_return_refusal(struct replica *replica, const struct request *request, struct slice refusal)
{
    const struct neighbour *source = neighbours_by_serial(replica, request->source);
    if (source != NULL && replica_has_room(replica, source, REPLICA_CONTROL))
        replica_send(replica, &source->member.contact.id,
                     &(struct message){.type = MESSAGE_REFUSALS, .list = {1, refusal}});
}

/* ---- Receiving ---- */

/* Whether we lack the request. If not, takes note of what the neighbour says of it, and adds any refusal. */
static bool lacks(struct replica *replica, const struct cid *id, bool first, struct message_list *refusals)
{
    struct request *request = pool_find(&replica->pool, id);
    if (request == NULL)
        return !requests_is_sealed(replica, id);
    struct alder_error err;
    struct slice refusal;
    if (request->state == REQUEST_REFUSED && request->size > 0 &&
        replica_check(replica, pool_read(replica, request, &refusal, &err), &err)) {
        buffer_append(&refusals->items, refusal.data, refusal.len);
        refusals->count++;
    }
    if (first && !request->own && !cid_is_none(&request->previous)) {
        request->previous = (struct cid){{0}};
        request->retry_ms = 0;
        sealer_wake(replica);
    }
    return false;
}

static bool takes_requests(struct replica *replica, struct neighbour *from, const struct message *message)
{
    struct alder_error err;
    if (message->list.count > LIST_MAX) {
        error_set(&err, ALDER_LIMIT, "a list of %zu requests, at most %d are allowed", message->list.count, LIST_MAX);
        replica_malformed(replica, from, &err);
        return false;
    }
    return history_descriptor(replica->history) != NULL && replica->now.steady_ms >= replica->intake.resume_ms;
}

static void send_refusals(struct replica *replica, const struct neighbour *to, struct message_list *refusals)
{
    if (replica_has_room(replica, to, REPLICA_CONTROL))
        send_list(replica, to, MESSAGE_REFUSALS, refusals);
    buffer_free(&refusals->items);
}

void offers_on_offer(struct replica *replica, struct neighbour *from, const struct message *message)
{
    if (!takes_requests(replica, from, message))
        return;
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(message->list.items, &err);
    struct message_list wanted = {0};
    struct message_list refusals = {0};
    sealer_make_room(replica);
    for (size_t i = 0; i < message->list.count; i++) {
        message_read_tuple(&reader, 2);
        struct cid id = message_read_id(&reader);
        bool first = dag_read_bool(&reader);
        if (reader.status == ALDER_OK && lacks(replica, &id, first, &refusals) &&
            replica->pool.held_count < POOL_HELD_MAX) {
            message_write_id(&wanted.items, &id);
            wanted.count++;
        }
    }
    send_refusals(replica, from, &refusals);
    if (replica_well_formed(replica, from, &reader) && replica_has_room(replica, from, REPLICA_CONTROL))
        replica_send_list(replica, &from->member.contact.id, &(struct message){.type = MESSAGE_WANT}, &wanted);
    buffer_free(&wanted.items);
}

struct arriving {
    struct request request;
    struct slice bytes;
};

/* Reads one. If it is new and there is room for it, adds its signature to the batch and returns true. */
static bool read_request(struct replica *replica, struct dag_reader *reader, struct arriving *out,
                         struct signature_batch *batch, struct message_list *refusals)
{
    message_read_tuple(reader, 3);
    *out = (struct arriving){.bytes = dag_read_bytes(reader)};
    out->request.previous = message_read_id(reader);
    out->request.ttl_ms = min_u64(dag_read_uint(reader), OBJECT_NUMBER_MAX);
    out->request.id = cid_of(out->bytes);
    bool first = cid_is_none(&out->request.previous);
    if (reader->status != ALDER_OK || !lacks(replica, &out->request.id, first, refusals))
        return false;
    struct event event;
    reader->status = request_decode(&event, out->bytes, reader->err);
    if (reader->status != ALDER_OK)
        return false;
    /* It may only have crossed a change of the rules, so its sender is not to blame. */
    const struct descriptor *descriptor = history_descriptor(replica->history);
    if (policy_check_request(descriptor, &event, NULL) != ALDER_OK) {
        replica->node->counters.requests_refused++;
        return false;
    }
    out->request.author = event.author;
    if (!requests_have_room(replica, &event.author, out->bytes.len, first))
        return false;
    request_add_check(batch, out->bytes, &event, descriptor->linking);
    return true;
}

static void hold(struct replica *replica, struct neighbour *from, struct arriving *arriving, bool signed_by_author)
{
    struct request *request = &arriving->request;
    struct alder_error err;
    request->source = from->serial;
    if (!signed_by_author) {
        replica->node->counters.requests_refused++;
        neighbours_blame(replica, from, "a request's signature does not hold");
    } else if (pool_find(&replica->pool, &request->id) == NULL &&
               requests_have_room(replica, &request->author, arriving->bytes.len, cid_is_none(&request->previous))) {
        replica_check(replica, pool_add(replica, request, arriving->bytes, &err), &err);
        sealer_wake(replica);
    }
}

void offers_on_requests(struct replica *replica, struct neighbour *from, const struct message *message)
{
    if (!takes_requests(replica, from, message))
        return;
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(message->list.items, &err);
    struct arriving arriving[LIST_MAX];
    size_t count = 0;
    struct signature_batch batch = {0};
    struct message_list refusals = {0};
    sealer_make_room(replica);
    for (size_t i = 0; i < message->list.count && reader.status == ALDER_OK; i++)
        count += read_request(replica, &reader, &arriving[count], &batch, &refusals);
    send_refusals(replica, from, &refusals);
    if (replica_well_formed(replica, from, &reader) &&
        replica_check(replica, signature_batch_run(&batch, replica->node->histories->verifier, &err), &err))
        for (size_t i = 0; i < count; i++)
            hold(replica, from, &arriving[i], batch.checks.items[i].holds);
    signature_batch_free(&batch);
}

static enum alder_status take_refusal(struct replica *replica, struct slice encoded, struct alder_error *err)
{
    struct refusal refusal;
    TRY(refusal_decode(&refusal, encoded, err));
    struct request *request = pool_find(&replica->pool, &refusal.request);
    const struct descriptor *descriptor = history_descriptor(replica->history);
    if (request == NULL || request->state >= REQUEST_SEALED || descriptor == NULL ||
        !cid_equal(&refusal.topic, &descriptor->topic) || !policy_may_publish(descriptor, &refusal.publisher))
        return ALDER_OK;
    TRY(refusal_verify(&refusal, encoded, replica->node->histories->verifier, err));
    requests_refuse(replica, request, encoded);
    return ALDER_OK;
}

void offers_on_refusals(struct replica *replica, struct neighbour *from, const struct message *message)
{
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(message->list.items, &err);
    for (size_t i = 0; i < min_u64(message->list.count, LIST_MAX) && reader.status == ALDER_OK; i++)
        reader.status = take_refusal(replica, dag_skip(&reader), &err);
    replica_well_formed(replica, from, &reader);
}
