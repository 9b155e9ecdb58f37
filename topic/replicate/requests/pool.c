#include "topic/replicate/requests/pool.h"

#include <stdlib.h>

#include "event/deletion.h"
#include "topic/history/write/files.h"

enum { NEGLECT_MAX_MS = 10000, HOPELESS_SETBACKS = 6 };

void pool_init(struct pool *pool, struct env *env)
{
    struct random *random = env->node->histories->random;
    *pool = (struct pool){.env = env, .per_author_max = POOL_PER_AUTHOR, .held_bytes_max = POOL_HELD_BYTES_MAX};
    map_init(&pool->orders, sizeof(struct cid), sizeof(uint64_t), random);
    map_init(&pool->authors, sizeof(struct peer_id), sizeof(struct pool_author), random);
}

void pool_free(struct pool *pool)
{
    free(pool->requests.items);
    map_free(&pool->orders);
    map_free(&pool->authors);
    memset(&pool->requests, 0, sizeof pool->requests);
    pool->own_count = pool->held_count = pool->refusal_count = 0;
    pool->held_bytes = pool->ready_ms = 0;
}

size_t pool_index_after(const struct pool *pool, uint64_t order)
{
    size_t low = 0;
    for (size_t high = pool->requests.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (pool->requests.items[middle].order <= order)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct request *pool_find(const struct pool *pool, const struct cid *id)
{
    const uint64_t *order = map_get(&pool->orders, id);
    return order != NULL ? &pool->requests.items[pool_index_after(pool, *order) - 1] : NULL;
}

const struct request *pool_predecessor(const struct pool *pool, struct request *request)
{
    const struct request *previous = pool_find(pool, &request->previous);
    for (size_t steps = 0; previous != NULL && previous->state == REQUEST_REFUSED; steps++) {
        /* More steps than refusals mean that a peer has chained them in a circle. */
        request->previous = steps < pool->refusal_count ? previous->previous : (struct cid){{0}};
        previous = pool_find(pool, &request->previous);
    }
    return previous != NULL && previous->state == REQUEST_TAKEN ? NULL : previous;
}

struct pool_author *pool_author(const struct pool *pool, const struct peer_id *author)
{
    return map_get(&pool->authors, author);
}

uint64_t pool_neglected_ms(const struct pool *pool, const struct request *request)
{
    uint64_t progress_ms = pool_author(pool, &request->author)->progress_ms;
    return min_u64(max_u64(request->held_ms, progress_ms), request->held_ms + NEGLECT_MAX_MS);
}

/* ---- Rows ---- */

static struct row_key key_of(const struct pool *pool, const struct request *request)
{
    uint8_t order[STORE_NUMBER_SIZE];
    return row_key_of(history_state(pool->env->history), ROW_POOL, store_number(order, request->order));
}

void pool_write_row(struct buffer *out, const struct request *request, struct slice bytes)
{
    message_write_id(out, &request->id);
    message_write_id(out, &request->previous);
    dag_write_bytes(out, (struct slice){request->author.bytes, PEER_ID_SIZE});
    dag_write_uint(out, request->order);
    dag_write_uint(out, request->ttl_ms);
    dag_write_uint(out, request->held_ms);
    dag_write_bool(out, request->own);
    dag_write_bool(out, request->state == REQUEST_REFUSED);
    dag_write_bytes(out, bytes);
    if (request->state == REQUEST_TAKEN)
        dag_write_bool(out, true);
}

enum alder_status pool_read_row(struct request *out, struct slice *bytes, struct slice row, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(row, err);
    *out = (struct request){.id = message_read_id(&reader)};
    out->previous = message_read_id(&reader);
    dag_read_fixed(&reader, out->author.bytes, PEER_ID_SIZE);
    out->order = dag_read_uint(&reader);
    out->ttl_ms = dag_read_uint(&reader);
    out->held_ms = dag_read_uint(&reader);
    out->own = dag_read_bool(&reader);
    out->state = dag_read_bool(&reader) ? REQUEST_REFUSED : REQUEST_UNDECIDED;
    *bytes = dag_read_bytes(&reader);
    out->size = (uint32_t)bytes->len;
    if (reader.rest.len > 0 && dag_read_bool(&reader))
        out->state = REQUEST_TAKEN;
    out->is_deletion = deletion_decode(&(struct deletion){0}, *bytes, NULL) == ALDER_OK;
    if (dag_finish(&reader) != ALDER_OK)
        return error_wrap(err, ALDER_CORRUPT, "stored request");
    /* Its signature was checked when it came, and is not checked again before it is sealed. */
    struct cid actual = cid_of(*bytes);
    if (request_waits(out) && !cid_equal(&actual, &out->id))
        return error_set(err, ALDER_CORRUPT, "stored request %s is damaged", cid_format(&out->id).text);
    return ALDER_OK;
}

static void write_row(struct pool *pool, struct request *request, struct slice bytes)
{
    struct buffer value = {0};
    pool_write_row(&value, request, bytes);
    struct row_key key = key_of(pool, request);
    row_put(pool->env, STORE_REQUESTS, &key, &value);
    request->batch = pool->env->written_batch;
    pool_stir(pool);
    pool->env->progressed = true;
}

enum alder_status pool_read(struct pool *pool, const struct request *request, struct slice *bytes,
                            struct alder_error *err)
{
    struct row_key key = key_of(pool, request);
    struct slice row;
    enum alder_status status = store_get(row_store(pool->env), STORE_REQUESTS, row_key_view(&key), &row, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "request %s is not in the store", cid_format(&request->id).text);
    struct request stored;
    return status == ALDER_OK ? pool_read_row(&stored, bytes, row, err) : status;
}

/* ---- Entries ---- */

static bool count_in(struct pool *pool, const struct request *request)
{
    if (!request_waits(request)) {
        pool->refusal_count++;
        return true;
    }
    struct pool_author *author = map_put(&pool->authors, &request->author);
    if (author == NULL)
        return false;
    author->waiting++;
    if (request->own && !request->is_deletion && (request->order > pool->last_order || cid_is_none(&author->last_own)))
        author->last_own = request->id;
    pool->own_count += request->own;
    pool->held_count += !request->own;
    pool->held_bytes += request->own ? 0 : request->size;
    return true;
}

static void count_out(struct pool *pool, const struct request *request)
{
    if (!request_waits(request)) {
        pool->refusal_count--;
        return;
    }
    if (--pool_author(pool, &request->author)->waiting == 0)
        map_remove(&pool->authors, &request->author);
    pool->own_count -= request->own;
    pool->held_count -= !request->own;
    pool->held_bytes -= request->own ? 0 : request->size;
}

static struct request *enter(struct pool *pool, struct request request)
{
    size_t index = pool_index_after(pool, request.order);
    struct request *place = ARRAY_INSERT(&pool->requests, index);
    if (place == NULL)
        return NULL;
    uint64_t *order = map_put(&pool->orders, &request.id);
    if (order == NULL || !count_in(pool, &request)) {
        map_remove(&pool->orders, &request.id);
        ARRAY_REMOVE(&pool->requests, index, 1);
        return NULL;
    }
    *order = request.order;
    *place = request;
    pool->last_order = max_u64(pool->last_order, request.order);
    return place;
}

enum alder_status pool_add(struct pool *pool, const struct request *request, struct slice bytes,
                           struct alder_error *err)
{
    struct request entry = *request;
    struct alder_error cause;
    size_t after = pool_index_after(pool, entry.order);
    const struct request *rival = after > 0 ? &pool->requests.items[after - 1] : NULL;
    /* Orders follow the clock, so that they also rise across restarts that find the pool empty. */
    if (entry.order == 0 || (rival != NULL && rival->order == entry.order && rival->state != REQUEST_GONE))
        entry.order = max_u64(pool->last_order + 1, pool->env->now.steady_ms << 10);
    entry.held_ms = pool->env->now.steady_ms;
    entry.size = (uint32_t)bytes.len;
    struct request *place = enter(pool, entry);
    if (place == NULL)
        return error_no_memory(err);
    if (place->own && request_waits(place))
        env_check(pool->env, history_hold_requested_file(pool->env->history, bytes, &cause), &cause);
    write_row(pool, place, bytes);
    return ALDER_OK;
}

/* Before the request's bytes go. */
static void drop_file(struct pool *pool, const struct request *request)
{
    struct alder_error err;
    struct slice bytes;
    if (request->own && request_waits(request) && history_state(pool->env->history)->files.charged_bytes > 0 &&
        env_check(pool->env, pool_read(pool, request, &bytes, &err), &err))
        env_check(pool->env, history_drop_requested_file(pool->env->history, bytes, &err), &err);
}

void pool_remove(struct pool *pool, struct request *request)
{
    drop_file(pool, request);
    count_out(pool, request);
    map_remove(&pool->orders, &request->id);
    request->state = REQUEST_GONE;
    pool_stir(pool);
    struct row_key key = key_of(pool, request);
    row_delete(pool->env, STORE_REQUESTS, &key);
    pool->env->progressed = true;
}

static void put_answer(struct pool *pool, struct request *request, enum request_state state, struct slice answer)
{
    drop_file(pool, request);
    count_out(pool, request);
    request->state = state;
    request->size = (uint32_t)answer.len;
    request->held_ms = pool->env->now.steady_ms;
    count_in(pool, request);
    write_row(pool, request, answer);
}

void pool_refuse(struct pool *pool, struct request *request, struct slice refusal)
{
    put_answer(pool, request, REQUEST_REFUSED, refusal);
}

void pool_note_taken(struct pool *pool, struct request *request, const struct cid *event)
{
    put_answer(pool, request, REQUEST_TAKEN, (struct slice){event->bytes, CID_SIZE});
}

void pool_make_room(struct pool *pool)
{
    if (pool->held_count < POOL_HELD_MAX / 8 * 7 && pool->held_bytes < POOL_HELD_BYTES_MAX / 2)
        return;
    for (size_t i = 0; i < pool->requests.count; i++) {
        struct request *request = &pool->requests.items[i];
        if (request->state >= REQUEST_SEALED || request->own)
            continue;
        /* Those that wait for a hopeless one are no better off, and usually come after it. */
        const struct request *previous = pool_predecessor(pool, request);
        if (previous != NULL && previous->state < REQUEST_SEALED && previous->setbacks >= HOPELESS_SETBACKS)
            request->setbacks = HOPELESS_SETBACKS;
    }
    for (size_t i = 0; i < pool->requests.count; i++) {
        struct request *request = &pool->requests.items[i];
        if (request->state < REQUEST_SEALED && !request->own && request->setbacks >= HOPELESS_SETBACKS)
            pool_remove(pool, request);
    }
}

void pool_tidy(struct pool *pool)
{
    /* Only once enough has gone to pay for the walk. */
    if (pool->requests.count - pool->orders.count <= pool->orders.count / 8)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < pool->requests.count; i++)
        if (pool->requests.items[i].state != REQUEST_GONE)
            pool->requests.items[kept++] = pool->requests.items[i];
    pool->requests.count = kept;
    if (kept == 0)
        pool_free(pool);
}

/* Moves to the next stored request, or with a zeroed row to the first. A damaged one is counted and passed over, so
 * that it does not keep the topic from opening. */
static enum alder_status next_row(struct request *out, struct store *store, const struct topic_state *topic,
                                  struct store_row *row, size_t *damaged, struct alder_error *err)
{
    struct row_key prefix = row_key_of(topic, ROW_POOL, (struct slice){0});
    for (struct slice bytes;; ++*damaged) {
        TRY(row->key.len == 0 ? store_first(store, STORE_REQUESTS, row_key_view(&prefix), row, err)
                              : store_next(store, STORE_REQUESTS, prefix.len, row, err));
        if (pool_read_row(out, &bytes, row->value, NULL) == ALDER_OK)
            return ALDER_OK;
    }
}

enum alder_status pool_load(struct pool *pool, struct alder_error *err)
{
    uint64_t last_order = pool->last_order;
    pool_free(pool);
    pool->last_order = 0;
    size_t damaged = 0;
    struct store_row row = {0};
    enum alder_status status = ALDER_OK;
    for (struct request request; status == ALDER_OK;) {
        status = next_row(&request, row_store(pool->env), history_state(pool->env->history), &row, &damaged, err);
        if (status == ALDER_OK && pool_find(pool, &request.id) == NULL && enter(pool, request) == NULL)
            status = error_no_memory(err);
    }
    if (damaged > 0)
        env_notify(pool->env, REPLICA_NOTICE_DAMAGE, "%zu waiting request%s damaged, and will not be passed on",
                   damaged, damaged == 1 ? " is" : "s are");
    pool->last_order = max_u64(pool->last_order, last_order);
    return end_is_ok(status);
}

enum alder_status pool_measure_stored(const struct history_view *view, uint64_t *bytes, struct alder_error *err)
{
    struct store_row row = {0};
    struct request request;
    enum alder_status status;
    *bytes = 0;
    while ((status = next_row(&request, view->store, &view->state, &row, &(size_t){0}, err)) == ALDER_OK)
        *bytes += !request.own && request_waits(&request) ? request.size : 0;
    return end_is_ok(status);
}

enum alder_status pool_count_stored(const struct history_view *view, size_t *own, size_t *held, struct alder_error *err)
{
    struct store_row row = {0};
    struct request request;
    enum alder_status status;
    *own = *held = 0;
    while ((status = next_row(&request, view->store, &view->state, &row, &(size_t){0}, err)) == ALDER_OK)
        *(request.own ? own : held) += request_waits(&request);
    return end_is_ok(status);
}
