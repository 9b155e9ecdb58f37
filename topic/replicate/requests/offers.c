#include "topic/replicate/requests/offers.h"

enum {
    WINDOW = 2048, /* Sent upstream and not sealed yet; below what a node holds of one author. */
    SPREAD_MS = 500,
    AGAIN_MS = 2000,
    AGAIN_MAX_MS = 300000,
};

static struct offers_link *link_of(const struct offers *offers, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, offers->annex);
}

void offers_note_seal(struct offers *offers, const struct history_change *change)
{
    bool lost = neighbours_by_serial(offers->neighbours, offers->upstream) == NULL;
    if (change->requests) {
        offers->pause_ms = 0;
        offers->again_ms = min_u64(offers->again_ms,
                                   offers->env->now.steady_ms + AGAIN_MS + neighbours_patience_ms(offers->neighbours));
    }
    if (change->events > 0 || lost)
        offers->upstream = changes_run_at(offers->neighbours->changes, change->position).source;
    if (lost)
        offers->sent = 0;
}

void offers_start_over(struct offers *offers)
{
    offers->sent = 0;
    offers->pause_ms = 0;
    offers->again_ms = 0;
}

/* Only the author's node can tell that the previous request needs no waiting for, from its absence alone. */
static struct cid previous_of(const struct offers *offers, struct request *request)
{
    bool settled = pool_predecessor(offers->pool, request) == NULL && request->own;
    return settled ? (struct cid){{0}} : request->previous;
}

static void add_request(struct offers *offers, struct request *request, struct message_list *list)
{
    struct alder_error err;
    struct slice bytes;
    if (!env_check(offers->env, pool_read(offers->pool, request, &bytes, &err), &err))
        return;
    struct cid previous = previous_of(offers, request);
    dag_write_array(&list->items, 3);
    dag_write_bytes(&list->items, bytes);
    message_write_id(&list->items, &previous);
    dag_write_uint(&list->items, request->ttl_ms);
    list->count++;
}

bool offers_may_give(const struct neighbours *neighbours, const struct neighbour *to, const struct request *request)
{
    return to->phase == NEIGHBOUR_ACTIVE || gate_admits(neighbours->gate, &to->credit) ||
           (request->own && to->is_own_keeper);
}

static bool is_for(const struct offers *offers, const struct request *request, const struct neighbour *neighbour)
{
    return request->state < REQUEST_SEALED && request->source != neighbour->serial &&
           offers_may_give(offers->neighbours, neighbour, request);
}

static void send_upstream(struct offers *offers, const struct neighbour *upstream)
{
    const struct pool *pool = offers->pool;
    size_t index = pool_index_after(pool, offers->sent);
    size_t end =
        (size_t)min_u64(pool->requests.count, WINDOW + pool->requests.count - pool->own_count - pool->held_count);
    if (index >= end || !neighbour_has_room(upstream, REPLICA_BULK))
        return;
    SCOPED_LIST struct message_list list = {0};
    for (; index < end; index++) {
        struct request *request = &pool->requests.items[index];
        if (list.count == REQUEST_LIST_MAX || list.items.len >= MESSAGE_BATCH_BYTES) {
            env_wake(offers->env, 0);
            break;
        }
        if (!env_is_durable(offers->env, request->batch))
            break;
        if (is_for(offers, request, upstream))
            add_request(offers, request, &list);
        offers->sent = request->order;
    }
    offers->env->progressed |= list.count > 0;
    neighbour_send_any(upstream, MESSAGE_REQUEST_TO_PUBLISH, &list);
}

static void offer(struct offers *offers, struct neighbour *neighbour, uint64_t delay_ms)
{
    const struct pool *pool = offers->pool;
    struct offers_link *link = link_of(offers, neighbour);
    size_t index = pool_index_after(pool, link->offered);
    if (link->open_bytes > 0 || index == pool->requests.count || !neighbour_has_room(neighbour, REPLICA_BULK) ||
        !neighbour_has_room(neighbour, REPLICA_CONTROL))
        return;
    SCOPED_LIST struct message_list list = {0};
    for (; index < pool->requests.count && list.count < REQUEST_LIST_MAX && link->open_bytes < MESSAGE_BATCH_BYTES;
         index++) {
        struct request *request = &pool->requests.items[index];
        if (is_for(offers, request, neighbour)) {
            if (!env_is_durable(offers->env, request->batch) ||
                !env_due(offers->env, delay_ms > 0 ? pool_neglected_ms(offers->pool, request) + delay_ms : 0))
                break;
            struct cid previous = previous_of(offers, request);
            dag_write_array(&list.items, 2);
            message_write_id(&list.items, &request->id);
            dag_write_bool(&list.items, cid_is_none(&previous));
            list.count++;
            link->open_bytes += request->size;
        }
        link->offered = request->order;
    }
    neighbour_send_any(neighbour, MESSAGE_OFFER, &list);
}

void offers_tick(struct offers *offers)
{
    if (offers->pool->own_count + offers->pool->held_count == 0)
        return;
    uint64_t patience_ms = neighbours_patience_ms(offers->neighbours);
    bool again = env_due(offers->env, offers->again_ms);
    if (again) {
        offers->pause_ms = min_u64(max_u64(2 * offers->pause_ms, AGAIN_MS + 2 * patience_ms), AGAIN_MAX_MS);
        offers->again_ms = offers->env->now.steady_ms + offers->pause_ms;
        env_wake(offers->env, offers->again_ms);
    }
    const struct neighbour *upstream = neighbours_by_serial(offers->neighbours, offers->upstream);
    if (upstream != NULL)
        send_upstream(offers, upstream);
    uint64_t delay_ms = upstream != NULL || env_publisher(offers->env) != NULL ? SPREAD_MS + 2 * patience_ms : 0;
    FOR_EACH_PARTNER (neighbour, offers->neighbours) {
        if (again)
            *link_of(offers, neighbour) = (struct offers_link){0};
        offer(offers, neighbour, delay_ms);
    }
}

void offers_on_want(struct offers *offers, struct neighbour *from, size_t count, struct dag_reader *ids)
{
    SCOPED_LIST struct message_list list = {0};
    size_t allowed = neighbour_has_room(from, REPLICA_BULK) ? link_of(offers, from)->open_bytes : 0;
    for (size_t i = 0; i < min_u64(count, REQUEST_LIST_MAX); i++) {
        struct cid id = message_read_id(ids);
        struct request *request = pool_find(offers->pool, &id);
        if (request != NULL && request_waits(request) && request->size <= allowed &&
            offers_may_give(offers->neighbours, from, request)) {
            allowed -= request->size;
            add_request(offers, request, &list);
        }
    }
    link_of(offers, from)->open_bytes = 0;
    offers->env->progressed = true;
    neighbour_send_any(from, MESSAGE_REQUEST_TO_PUBLISH, &list);
}

enum replica_request offers_request_state(const struct offers *offers, const struct cid *id)
{
    const struct request *request = pool_find(offers->pool, id);
    if (request == NULL || !request_waits(request))
        return REPLICA_REQUEST_SETTLED;
    if (neighbours_by_serial(offers->neighbours, offers->upstream) != NULL && offers->sent >= request->order)
        return REPLICA_REQUEST_PASSED_ON;
    enum replica_request state = REPLICA_REQUEST_HERE;
    FOR_EACH_PARTNER (neighbour, offers->neighbours) {
        if (!offers_may_give(offers->neighbours, neighbour, request))
            continue;
        state = REPLICA_REQUEST_PASSED_ON;
        if (link_of(offers, neighbour)->offered < request->order || link_of(offers, neighbour)->open_bytes > 0)
            return REPLICA_REQUEST_HERE;
    }
    return state;
}

void offers_return_refusal(struct offers *offers, const struct request *request, struct slice refusal)
{
    const struct neighbour *source = neighbours_partner_by_serial(offers->neighbours, request->source);
    if (source != NULL)
        neighbour_send_if_room(source, &(struct message){.type = MESSAGE_REFUSALS, .list = {1, refusal}});
}
