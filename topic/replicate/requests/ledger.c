#include "topic/replicate/requests/ledger.h"

/* Each value starts with the time at which it expires. */
enum {
    EXPIRY_SIZE = 8,
    SESSION_LIFE_MS = 3600000,
    SEALED_LIFE_S = 30 * 24 * 3600,
    SWEEP_PAUSE_MS = 3600000,
    SWEEP_STEP_MS = 20,
    SWEEP_ROWS = 256,
};

/* ---- Tickets ---- */

enum alder_status ledger_add_ticket(struct ledger *ledger, const struct cid *id, uint64_t ticket,
                                    struct alder_error *err)
{
    struct ticket_key key = {*id, 0};
    while (map_get(&ledger->tickets, &key) != NULL)
        key.number++;
    uint64_t *place = map_put(&ledger->tickets, &key);
    if (place == NULL)
        return error_no_memory(err);
    *place = ticket;
    return ALDER_OK;
}

void ledger_cancel_ticket(struct ledger *ledger, const struct cid *id)
{
    map_remove(&ledger->tickets, &(struct ticket_key){*id, 0});
}

bool ledger_answer(struct ledger *ledger, const struct cid *id, struct replica_result result)
{
    struct map *tickets = &ledger->tickets;
    struct ticket_key key = {*id, 0};
    for (const uint64_t *ticket; (ticket = map_get(tickets, &key)) != NULL; key.number++) {
        result.ticket = *ticket;
        map_remove(tickets, &key);
        ledger->env->port->result(ledger->env->context, &result);
    }
    if (tickets->count == 0)
        map_free(tickets);
    return key.number > 0;
}

void ledger_fail_lost(struct ledger *ledger, const struct alder_error *cause)
{
    struct map *tickets = &ledger->tickets;
    for (size_t i = tickets->count; i-- > 0;) {
        struct ticket_key key = *(const struct ticket_key *)map_key_at(tickets, i);
        if (pool_find(ledger->pool, &key.id) != NULL)
            continue;
        env_fail(ledger->env, *(const uint64_t *)map_value_at(tickets, i), cause);
        map_remove(tickets, &key);
    }
}

/* ---- Refusals ---- */

static struct row_key refused_key(const struct topic_state *topic, uint64_t order)
{
    uint8_t number[STORE_NUMBER_SIZE];
    return row_key_of(topic, ROW_REFUSED, store_number(number, order));
}

void ledger_refuse(struct ledger *ledger, const struct request *request, const struct alder_error *cause)
{
    if (!ledger_answer(ledger, &request->id, (struct replica_result){.kind = REPLICA_FAILED, .cause = cause}))
        env_notify(ledger->env, REPLICA_NOTICE_REFUSED, "request %s: %s", cid_format(&request->id).text,
                   cause->message);
    struct alder_error err;
    struct slice bytes;
    if (!env_check(ledger->env, pool_read(ledger->pool, request, &bytes, &err), &err))
        return;
    struct buffer value = {0};
    dag_write_bytes(&value, slice_from_text(cause->message));
    dag_write_bytes(&value, bytes);
    struct row_key key = refused_key(history_state(ledger->env->history), request->order);
    row_put(ledger->env, STORE_REQUESTS, &key, &value);
}

void ledger_forget_refused(struct ledger *ledger, const struct request *request)
{
    struct row_key key = refused_key(history_state(ledger->env->history), request->order);
    row_delete(ledger->env, STORE_REQUESTS, &key);
}

enum alder_status refused_next(struct store *store, const struct topic_state *topic, uint64_t after,
                               struct refused_request *out, struct alder_error *err)
{
    struct row_key key = refused_key(topic, after);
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

/* ---- Names and sealed copies ---- */

static struct row_key sealed_key(const struct ledger *ledger, const struct cid *id)
{
    return row_key_of(history_state(ledger->env->history), ROW_SEALED, (struct slice){id->bytes, CID_SIZE});
}

/* A key outlasts a session, so where there is one it stands for both. */
static bool name_of(struct row_key *out, const struct ledger *ledger, const struct peer_id *author,
                    const struct publication *publication)
{
    const struct topic_state *topic = history_state(ledger->env->history);
    uint8_t name[2 * STORE_NUMBER_SIZE];
    store_number(name, publication->session);
    store_number(name + STORE_NUMBER_SIZE, publication->sequence);
    if (publication->key.len > 0)
        *out = row_key_of(topic, ROW_PUBLISH_KEY,
                          (struct slice){retry_key_hash(author, publication->key).bytes, CID_SIZE});
    else
        *out = row_key_of(topic, ROW_SESSION, (struct slice){name, sizeof name});
    return publication->key.len > 0 || publication->session != 0;
}

static struct buffer start_value(struct ledger *ledger, uint64_t life_ms)
{
    struct buffer value = {0};
    uint8_t expiry[EXPIRY_SIZE];
    bytes_put_uint(expiry, sizeof expiry, ledger->env->now.steady_ms + life_ms);
    buffer_append(&value, expiry, sizeof expiry);
    ledger->rows_remain = true;
    ledger->sweep_ms = min_u64(ledger->sweep_ms, ledger->env->now.steady_ms + SWEEP_PAUSE_MS);
    return value;
}

enum alder_status ledger_find(struct ledger *ledger, const struct peer_id *author,
                              const struct publication *publication, struct first_try *out, struct alder_error *err)
{
    struct row_key key;
    struct slice value;
    if (!name_of(&key, ledger, author, publication))
        return ALDER_END;
    TRY(store_get(row_store(ledger->env), STORE_REQUEST_STATES, row_key_view(&key), &value, err));
    *out = (struct first_try){0};
    if (!content_tag_read(&out->tag, value, EXPIRY_SIZE + CID_SIZE))
        return error_set(err, ALDER_CORRUPT, "the stored name of a request is %zu bytes long", value.len);
    memcpy(out->cid.bytes, value.data + EXPIRY_SIZE, CID_SIZE);
    return ALDER_OK;
}

void ledger_note(struct ledger *ledger, const struct identity *author, const struct publication *publication,
                 const struct cid *id)
{
    struct row_key key;
    if (!name_of(&key, ledger, &author->id, publication))
        return;
    struct buffer value = start_value(ledger, SESSION_LIFE_MS); /* Keys are never swept. */
    buffer_append(&value, id->bytes, CID_SIZE);
    if (publication->key.len > 0)
        buffer_append(&value, retry_tag(author, publication).bytes, CONTENT_TAG_SIZE);
    row_put(ledger->env, STORE_REQUEST_STATES, &key, &value);
}

void ledger_keep_sealed(struct ledger *ledger, const struct request *request)
{
    struct alder_error err;
    struct slice bytes;
    if (!env_check(ledger->env, pool_read(ledger->pool, request, &bytes, &err), &err))
        return;
    /* The copy must not outlive the event. */
    uint64_t life_ms = 1000ULL * SEALED_LIFE_S;
    struct buffer value = start_value(ledger, request->ttl_ms > 0 ? min_u64(request->ttl_ms, life_ms) : life_ms);
    pool_write_row(&value, request, bytes);
    struct row_key key = sealed_key(ledger, &request->id);
    row_put(ledger->env, STORE_REQUESTS, &key, &value);
}

/* ALDER_END if there is no copy. The bytes are borrowed as pool_read's are. */
static enum alder_status read_sealed(struct ledger *ledger, const struct cid *id, struct request *out,
                                     struct slice *bytes, uint64_t *expires_ms, struct alder_error *err)
{
    struct row_key key = sealed_key(ledger, id);
    struct slice value;
    TRY(store_get(row_store(ledger->env), STORE_REQUESTS, row_key_view(&key), &value, err));
    if (value.len < EXPIRY_SIZE)
        return ALDER_END;
    *expires_ms = bytes_get_uint(value.data, EXPIRY_SIZE);
    return pool_read_row(out, bytes, (struct slice){value.data + EXPIRY_SIZE, value.len - EXPIRY_SIZE}, err);
}

bool ledger_find_sealed(struct ledger *ledger, const struct cid *id, struct peer_id *author)
{
    struct alder_error err;
    struct request request = {0};
    bool found =
        env_check(ledger->env, read_sealed(ledger, id, &request, &(struct slice){0}, &(uint64_t){0}, &err), &err);
    *author = request.author;
    return found;
}

void ledger_forget_sealed(struct ledger *ledger, const struct cid *id)
{
    struct row_key key = sealed_key(ledger, id);
    row_delete(ledger->env, STORE_REQUESTS, &key);
}

bool ledger_restore(struct ledger *ledger, const struct cid *id)
{
    struct alder_error err;
    struct request request;
    struct slice bytes = {0};
    uint64_t expires_ms = 0;
    if (!env_check(ledger->env, read_sealed(ledger, id, &request, &bytes, &expires_ms, &err), &err) ||
        expires_ms <= ledger->env->now.steady_ms ||
        !env_check(ledger->env, pool_add(ledger->pool, &request, bytes, &err), &err))
        return false;
    ledger_forget_sealed(ledger, id);
    return true;
}

static bool has_expired(const struct ledger *ledger, struct slice value)
{
    if (value.len >= EXPIRY_SIZE && bytes_get_uint(value.data, EXPIRY_SIZE) > ledger->env->now.steady_ms)
        return false;
    if (ledger->past_sessions || value.len != EXPIRY_SIZE + CID_SIZE)
        return true;
    struct cid id;
    memcpy(id.bytes, value.data + EXPIRY_SIZE, CID_SIZE);
    return pool_find(ledger->pool, &id) == NULL;
}

/* Looks at one row. False at the end of its kind. */
static bool sweep_row(struct ledger *ledger)
{
    enum store_table table = ledger->past_sessions ? STORE_REQUESTS : STORE_REQUEST_STATES;
    struct row_key key =
        row_key_of(history_state(ledger->env->history), ledger->past_sessions ? ROW_SEALED : ROW_SESSION,
                   (struct slice){ledger->after, sizeof ledger->after});
    struct alder_error err;
    struct store_row row;
    enum alder_status status =
        store_seek(row_store(ledger->env), table, STORE_AFTER, row_key_view(&key), ROW_PREFIX_SIZE, &row, &err);
    memset(ledger->after, 0, sizeof ledger->after);
    if (!env_check(ledger->env, status, &err) || row.key.len > sizeof key.bytes)
        return false;
    key.len = row.key.len;
    memcpy(key.bytes, row.key.data, key.len);
    memcpy(ledger->after, key.bytes + ROW_PREFIX_SIZE, key.len - ROW_PREFIX_SIZE);
    if (has_expired(ledger, row.value))
        row_delete(ledger->env, table, &key);
    else
        ledger->rows_remain = true;
    return true;
}

void ledger_tick(struct ledger *ledger)
{
    if (!env_due(ledger->env, ledger->sweep_ms) || !env_may_write(ledger->env))
        return;
    ledger->sweep_ms = ledger->env->now.steady_ms + SWEEP_STEP_MS;
    for (size_t i = 0; i < SWEEP_ROWS; i++) {
        if (sweep_row(ledger))
            continue;
        ledger->past_sessions = !ledger->past_sessions;
        if (!ledger->past_sessions) {
            ledger->sweep_ms = ledger->rows_remain ? ledger->env->now.steady_ms + SWEEP_PAUSE_MS : MOMENT_NEVER;
            ledger->rows_remain = false;
            break;
        }
    }
    env_wake(ledger->env, ledger->sweep_ms);
}
