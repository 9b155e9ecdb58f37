#include "topic/replicate/requests/refused.h"

static struct row_key key_of(const struct topic_state *topic, uint64_t order)
{
    uint8_t number[STORE_NUMBER_SIZE];
    return row_key_of(topic, ROW_REFUSED, store_number(number, order));
}

void refused_keep(struct pool *pool, const struct request *request, const char *reason)
{
    struct alder_error err;
    struct slice bytes;
    if (!env_check(pool->env, pool_read(pool, request, &bytes, &err), &err))
        return;
    struct buffer value = {0};
    dag_write_bytes(&value, slice_from_text(reason));
    dag_write_bytes(&value, bytes);
    struct row_key key = key_of(history_state(pool->env->history), request->order);
    row_put(pool->env, STORE_REQUESTS, &key, &value);
}

void refused_forget(struct pool *pool, const struct request *request)
{
    struct row_key key = key_of(history_state(pool->env->history), request->order);
    row_delete(pool->env, STORE_REQUESTS, &key);
}

enum alder_status refused_next(struct store *store, const struct topic_state *topic, uint64_t after,
                               struct refused_request *out, struct alder_error *err)
{
    struct row_key key = key_of(topic, after);
    struct store_row row;
    TRY(store_seek(store, STORE_REQUESTS, STORE_AFTER, row_key_view(&key), ROW_PREFIX_SIZE, &row, err));
    struct dag_reader reader = dag_reader_of(row.value, err);
    out->reason = dag_read_bytes(&reader);
    out->request = dag_read_bytes(&reader);
    if (dag_finish(&reader) != ALDER_OK || row.key.len != key.len)
        return error_set(err, ALDER_CORRUPT, "a stored refusal is damaged");
    out->order = bytes_get_uint(row.key.data + ROW_PREFIX_SIZE, STORE_NUMBER_SIZE);
    return ALDER_OK;
}

enum alder_status refused_count(const struct history_view *view, uint64_t *count, struct alder_error *err)
{
    struct row_key prefix = row_key_of(&view->state, ROW_REFUSED, (struct slice){0});
    struct store_row row;
    enum alder_status status = store_first(view->store, STORE_REQUESTS, row_key_view(&prefix), &row, err);
    for (*count = 0; status == ALDER_OK; ++*count)
        status = store_next(view->store, STORE_REQUESTS, prefix.len, &row, err);
    return end_is_ok(status);
}
